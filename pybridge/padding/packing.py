"""Lays several elements end to end in one row of a fixed length."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pybridge.columns import Column, Loose, Spans, Stacked, Table
from pybridge.errors import Error, ShapeError
from pybridge.padding.options import Bound, PadOptions
from pybridge.padding.padder import Padder, check_alike
from pybridge.padding.plan import cut
from pybridge.padding.rules import Rule
from pybridge.structure.arrays import offsets, ranges
from pybridge.structure.dtypes import Array, Indices
from pybridge.structure.fills import default_fill
from pybridge.structure.runs import join_runs, pad_runs
from pybridge.structure.specs import NoneSpec, Spec, TensorSpec
from pybridge.structure.tree import LEAF, Tree


class Packed(NamedTuple):
    values: Any
    segment_ids: Any
    positions: Any


_ZERO = np.array(0, np.int64)


def _unpackable() -> ShapeError:
    problem = "`pack` takes scalars, and dense arrays that differ only on their first axis."
    return ShapeError(problem, "Drop this field, or make it dense, with `map`.")


class Packer:
    """A scalar field is repeated along its element's segment, so that every field of a row has one length."""

    def __init__(self, length: int, options: PadOptions, known_spec: Any) -> None:
        self._length = length
        self.padder = Padder(options, known_spec, Bound("length", length, False))

    def rows(self, table: Table, bounds: list[int]) -> Iterator[Any]:
        """A row from elements `bounds[i]` to `bounds[i + 1]`, which fit it once cut."""
        rules = self.padder.rules(table)
        sequences = rules.with_axes(range(len(rules.fields)))
        check_alike(table, sequences, "Give an element's sequences one length, or drop a field with `map`.", "pack")
        measured = rules.sequences(sequences)[0]
        try:
            kept, _ = cut(np.asarray(table.columns[measured].first_sizes()), rules.fields[measured], 0)
        except Error as error:
            raise error.at(path=rules.fields[measured].path) from None
        ends = offsets(kept)[bounds]

        def in_rows(cells: Array, fill: Array) -> Iterator[Array]:
            each_row = [(row, row + 1, self._length) for row in range(len(bounds) - 1)]
            return (rows[0] for rows in pad_runs(cells, ends[:-1], np.diff(ends), 0, fill, each_row))

        fields: list[Iterator[Any]] = []
        for column, rule in zip(table.columns, rules.fields, strict=True):
            if isinstance(rule.spec, NoneSpec):
                fields.append(column.leaves())
            else:
                cells = _cells(column, rule, kept)
                fields.append(
                    in_rows(cells, rule.fill.astype(cells.dtype) if rule.sizes else default_fill(cells.dtype))
                )
        numbers = offsets(kept > 0)[1:]
        numbers -= np.repeat(np.append(0, numbers)[bounds[:-1]], np.diff(bounds))
        fields += [in_rows(np.repeat(numbers, kept), _ZERO), in_rows(ranges(0, kept), _ZERO)]
        return _packed_tree(table.tree).build_each(fields, len(bounds) - 1)

    def spec(self, element_spec: Any) -> Any:
        tree = Tree.of(element_spec)
        self.padder.spec(element_spec, None)  # Checks the options.
        fields: list[Spec] = []
        for path, spec in zip(tree.paths, tree.flatten(element_spec), strict=True):
            if not isinstance(spec, TensorSpec | NoneSpec):
                raise _unpackable().at(path=path)
            fields.append(spec.with_shape((self._length, *spec.shape[1:])) if isinstance(spec, TensorSpec) else spec)
        return _packed_tree(tree).build([*fields, *[TensorSpec([self._length], np.int64)] * 2])


def _packed_tree(tree: Tree) -> Tree:
    return Tree(Packed, Packed._fields, (tree, LEAF, LEAF))


def _cells(column: Column, rule: Rule, kept: Indices) -> Array:
    if isinstance(column, Stacked):
        if not rule.sizes:
            return column.array().repeat(kept)
        column = column.spans()
    if isinstance(column, Loose) and column.holds_arrays():
        column = Table.of(column.items, snapshot=True).columns[0]
    if not isinstance(column, Spans):
        raise _unpackable().at(path=rule.path)
    return join_runs(column.values, column.starts + (column.lengths - kept if rule.truncate == "left" else 0), kept)
