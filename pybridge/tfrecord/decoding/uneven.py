"""Shapes decoded values as `VarLenFeature`, `RaggedFeature` and `SparseFeature` ask.

Row lengths and indices come from the file, so each is checked against its own record: no value can move to another.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pybridge.columns import RaggedColumn, Spans, SparseColumn
from pybridge.columns.building import ragged_column
from pybridge.structure.arrays import offsets, ranges
from pybridge.structure.dtypes import Array, Indices
from pybridge.structure.ragged import Ragged
from pybridge.structure.runs import allocate
from pybridge.tfrecord.decoding.decoder import Stored
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.features import RaggedFeature, SparseFeature

_MAX_ROW_ID = 2**31 - 1


def _owners(counts: Indices) -> Indices:
    return np.repeat(np.arange(len(counts)), counts)


def _sparse(indices: Indices, values: Array, counts: Indices, shapes: Indices) -> SparseColumn:
    spans = Spans.packed(values, counts)
    return SparseColumn(Spans(indices, spans.starts, counts), spans, shapes)


def var_len_column(stored: Stored) -> SparseColumn:
    sizes = stored.sizes.astype(np.int64)
    if not stored.key.is_list:
        return _sparse(ranges(0, sizes)[:, None], stored.values, stored.counts, sizes[:, None])
    steps = stored.lengths()
    longest = np.zeros_like(steps)
    longest[steps > 0] = np.maximum.reduceat(sizes, offsets(steps)[:-1][steps > 0])
    indices = np.stack([np.repeat(ranges(0, steps), sizes), ranges(0, sizes)], axis=1)
    return _sparse(indices, stored.values, stored.counts, np.stack([steps, longest], axis=1))


def ragged_feature_column(feature: RaggedFeature, stored: Stored, parts: Sequence[Stored]) -> Spans | RaggedColumn:
    """`parts` are the features that the partitions name, in order."""
    values, items, parts = stored.values, stored.sizes.astype(np.int64), list(parts)
    levels: list[Indices] = []
    for kind, source in reversed(feature.partitions):
        if kind == "uniform_row_length":
            _refuse(items % source != 0, stored, "the values do not make whole rows of {length}.", length=source)
            items = items // source
            if levels:
                levels.insert(0, np.full(items.sum(), source))
            else:
                values = values.reshape(len(values) // source, source, *values.shape[1:])
            continue
        part = parts.pop()
        if stored.key.is_list and (differ := part.lengths() != stored.lengths()).any():
            problem = "the feature list {name:literal} has another number of steps than the values."
            raise FeatureError(problem, index=int(differ.argmax()), name=source)
        lengths, items = _row_lengths(kind, part, items)
        levels.insert(0, lengths)
    outer = (stored.lengths(), items) if stored.key.is_list else (items,)
    return ragged_column(Ragged._trusted(values, (*outer, *levels)))


def _refuse(wrong_cells: Any, stored: Stored, problem: str, **values: Any) -> None:
    if wrong_cells.any():
        record = stored.record_of_cell(int(wrong_cells.argmax()))
        raise FeatureError(problem, "Check that the feature is declared as it was written.", index=record, **values)


def _row_lengths(kind: str, part: Stored, items: Indices) -> tuple[Indices, Indices]:
    """The lengths of all rows, and the number of rows in each cell, which has `items` to share out."""
    given, rows = part.values, part.sizes.astype(np.int64)
    cells, edges, filled = _owners(rows), offsets(rows), rows > 0
    firsts, lasts = edges[:-1][filled], edges[1:][filled] - 1
    rises = np.diff(given, prepend=0)
    rises[firsts] = given[firsts]

    def refuse(wrong_values: Array, wrong_cells: Array | bool = False) -> None:
        wrong = (np.bincount(cells[wrong_values], minlength=len(rows)) > 0) | wrong_cells
        _refuse(
            wrong, part, "the {kind:code} in {name:literal} do not divide the values.", kind=kind, name=part.key.name
        )

    outside = (given < 0) | (given > (_MAX_ROW_ID if kind == "value_rowids" else items[cells]))
    refuse(outside if kind == "row_lengths" else outside | (rises < 0))
    if kind == "value_rowids":
        refuse(outside, rows != items)
        rows[filled] = given[lasts] + 1
        lengths = allocate((int(rows.sum()),), rows.dtype)
        lengths[:] = 0
        np.add.at(lengths, offsets(rows)[cells] + given, 1)
        return lengths, rows
    if kind == "row_starts":
        lengths = np.roll(rises, -1)
        lengths[lasts] = items[filled] - given[lasts]
    elif kind == "row_splits":
        refuse(firsts[given[firsts] != 0])
        lengths, rows = np.delete(rises, firsts), rows - filled
    else:
        lengths = given if kind == "row_lengths" else rises
    refuse(outside, np.diff(offsets(lengths)[offsets(rows)]) != items)
    return lengths, rows


def sparse_feature_column(feature: SparseFeature, stored: Stored, parts: Sequence[Stored]) -> SparseColumn:
    """`parts` are the indices on each axis, and then the shapes if they are stored."""
    rank, counts = len(feature.index_key), stored.counts
    if isinstance(feature.size, str):
        problem = "{name:literal} does not hold a shape of rank {rank}."
        _refuse(parts[rank].counts != rank, stored, problem, name=feature.size, rank=rank)
        shapes = parts[rank].values.reshape(-1, rank)
        _refuse((shapes < 0).any(axis=1), stored, problem, name=feature.size, rank=rank)
    else:
        shapes = np.tile(feature.size, (len(counts), 1))
    for part in parts[:rank]:
        _refuse(
            part.counts != counts, stored, "{name:literal} does not have one index for each value.", name=part.key.name
        )
    indices, values, records = np.stack([part.values for part in parts[:rank]], axis=1), stored.values, _owners(counts)

    def refuse(wrong: Any, what: str) -> None:
        if wrong.any():
            first = int(wrong.argmax())
            record, index = int(records[first]), indices[first].tolist()
            raise FeatureError(f"the stored index {index} {what}.", index=record, shape=shapes[record].tolist())

    refuse(((indices < 0) | (indices >= shapes[records])).any(axis=1), "is outside the size {shape:shape}")
    if _out_of_order(indices, records).any():
        order = np.lexsort((*indices.T[::-1], records))
        indices, values = indices[order], values[order]
        refuse(_out_of_order(indices, records), "is given twice")
    return _sparse(indices, values, counts, shapes)


def _out_of_order(indices: Indices, records: Indices) -> Array:
    """Whether each index but the last fails to come before the next one of its record."""
    ascends: Array = np.zeros(max(0, len(records) - 1), bool)
    for axis in (*indices.T[::-1], records):
        ascends = (axis[:-1] < axis[1:]) | ((axis[:-1] == axis[1:]) & ascends)
    return ~ascends
