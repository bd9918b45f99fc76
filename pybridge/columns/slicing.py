"""Cuts one element along its first axis into many, without copying."""

from __future__ import annotations

from typing import Any

import numpy as np

from pybridge.columns.building import ragged_column
from pybridge.columns.chunk import Table
from pybridge.columns.column import Column, Loose, Spans, SparseColumn, Stacked
from pybridge.errors import Path, ShapeError
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.tree import Tree


def slices_of(element: Any) -> Table:
    """The table whose element `i` holds row `i` of every field."""
    tree = Tree.of(element)
    leaves = tree.flatten(element)
    count = None
    first_path: Path = ()
    for path, leaf in zip(tree.paths, leaves, strict=True):
        if leaf is None:
            continue
        shape = leaf.shape if isinstance(leaf, np.ndarray | Sparse | Ragged) else ()
        if len(shape) < 1 + isinstance(leaf, Sparse):
            remedy = "Give every field a first axis, and a sparse one two. For a list of elements, use `from_list`."
            raise ShapeError("a value of shape {shape:shape} cannot be cut into rows.", remedy, path=path, shape=shape)
        if count is None:
            count, first_path = shape[0], path
        elif shape[0] != count:
            raise ShapeError(
                "has {got} rows, but field {other:path} has {count}.",
                "Give every field a row for each element. For a list of elements, use `from_list`.",
                path=path,
                got=shape[0],
                other=first_path,
                count=count,
            )
    if count is None:
        raise ShapeError("there is no field to cut into rows.", "Give at least one array.")
    return Table(tree, [_sliced(leaf, count) for leaf in leaves], count)


def _sliced(leaf: Any, count: int) -> Column:
    if leaf is None:
        return Loose([None] * count)
    if isinstance(leaf, Ragged):
        return ragged_column(leaf)
    if isinstance(leaf, Sparse):
        indices = Spans.packed(
            np.ascontiguousarray(leaf.indices[:, 1:]), np.bincount(leaf.indices[:, 0], minlength=count)
        )
        shapes = np.broadcast_to(leaf.dense_shape[1:], (count, len(leaf.dense_shape) - 1))
        return SparseColumn(indices, Spans(leaf.values, indices.starts, indices.lengths), shapes)
    return Stacked(leaf)
