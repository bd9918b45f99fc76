"""Undoes padding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pybridge.columns import Column, slices_of
from pybridge.errors import Error, ShapeError
from pybridge.padding.plan import left_of
from pybridge.padding.rules import SIDES
from pybridge.structure.arguments import one_of
from pybridge.structure.arrays import tidy
from pybridge.structure.dtypes import Indices
from pybridge.structure.normalize import normalize
from pybridge.structure.options import read_option
from pybridge.structure.sparse import Sparse, index_array
from pybridge.structure.tree import Tree


def unpad(values: Any, lengths: Any, side: Any = "right") -> list[Any]:
    """The elements of a padded batch, cut back to `lengths`. `side` is the one that they were padded on.

    >>> pb.unpad(*pb.pad([[1, 2], [3]], return_lengths=True))
    [array([1, 2]), array([3])]
    """
    batch = normalize(values)
    table = slices_of(batch)
    tree, leaves = table.tree, table.tree.flatten(batch)
    sides = {field: one_of("side", s.value, SIDES) for s in read_option("side", side, tree) for field in s.fields}
    fields = [column.leaves() for column in table.columns]
    for setting in read_option("lengths", lengths, tree, _is_lengths):
        for field in setting.fields:
            shape = getattr(leaves[field], "shape", ())
            if len(shape) > 1 or (shape and len(setting.fields) == 1):
                try:
                    kept = _checked(index_array("lengths", setting.value), shape)
                except Error as error:
                    raise error.at(path=tree.paths[field]) from None
                lefts = left_of(np.array(shape[1 : 1 + kept.shape[1]]) - kept, sides.get(field, "right"))
                fields[field] = _cut(table.columns[field], lefts, kept)
    return list(tree.build_each(fields, len(table)))


def _is_lengths(option: Any, node: Tree, fields: range) -> bool:
    return node.kind is None or all(isinstance(item, int | float | np.number) for item in option)


def _checked(lengths: Indices, shape: tuple[Any, ...]) -> Indices:
    kept = lengths[:, None] if lengths.ndim == 1 else lengths
    if kept.ndim != 2 or len(kept) != shape[0] or kept.shape[1] >= len(shape) or None in shape:
        problem = "`lengths` has shape {got:shape}, which does not suit a batch of shape {shape:shape}."
        raise ShapeError(
            problem, "Give a length for each element, as `return_lengths` does.", got=lengths.shape, shape=shape
        )
    outside = ((kept < 0) | (kept > shape[1 : 1 + kept.shape[1]])).any(axis=1)
    if outside.any():
        index = int(outside.argmax())
        problem = "the length {length:literal} is outside a batch of shape {shape:shape}."
        raise ShapeError(
            problem, "Pass the lengths of this batch.", index=index, length=lengths[index].tolist(), shape=shape
        )
    return kept


def _cut(column: Column, lefts: Indices, kept: Indices) -> Iterator[Any]:
    for value, starts, ends in zip(column.leaves(), lefts.tolist(), (lefts + kept).tolist(), strict=True):
        if isinstance(value, Sparse):
            axes = slice(len(starts))
            inside = ((value.indices[:, axes] >= starts) & (value.indices[:, axes] < ends)).all(axis=1)
            value.indices[:, axes] -= starts
            value.dense_shape[axes] = np.subtract(ends, starts)
            yield Sparse._trusted(value.indices[inside], value.values[inside], value.dense_shape)
        else:
            yield tidy(value[tuple(map(slice, starts, ends))].copy())
