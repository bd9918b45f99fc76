"""Batches one column without padding: stacked, ragged or sparse. Errors are raised at once; the copying is lazy."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pybridge.columns import Column, Loose, RaggedColumn, Spans, SparseColumn, Stacked
from pybridge.errors import DTypeError, ShapeError
from pybridge.structure.arrays import concatenate, offsets
from pybridge.structure.dtypes import Indices
from pybridge.structure.ragged import Ragged, deepen, join_rows
from pybridge.structure.runs import pad_runs
from pybridge.structure.sparse import Sparse


def stack_column(column: Column, bounds: list[int]) -> Iterator[Any]:
    """Batches of elements `bounds[i]` to `bounds[i + 1]`, whose dense values must agree in shape."""
    if isinstance(column, Stacked) and column.order is None and type(column.values) is np.ndarray:
        return map(np.ndarray.copy, map(column.values.__getitem__, map(slice, bounds, bounds[1:])))
    if isinstance(column, Stacked | RaggedColumn):
        return map(column.stack, bounds, bounds[1:])
    if isinstance(column, SparseColumn):
        return sparse_batches(column, bounds, np.maximum.reduceat(column.shapes, bounds[:-1]))
    if isinstance(column, Spans):
        _check_even(column.lengths[:, None], column.values.shape[1:], bounds)
        batches = zip(bounds, bounds[1:], column.lengths[bounds[:-1]].tolist(), strict=False)
        return pad_runs(column.values, column.starts, column.lengths, 0, np.zeros((), column.values.dtype), batches)
    assert isinstance(column, Loose)
    if column.holds_arrays():
        _check_even(column.shapes(), (), bounds)
        return (
            concatenate([item[None] for item in column.items[first:last]]) for first, last in itertools.pairwise(bounds)
        )
    if column.items[0] is not None:
        raise DTypeError(
            "a dataset or an optional cannot be batched.", "Turn it into arrays first, with `flat_map` or `map`."
        )
    return itertools.repeat(None, len(bounds) - 1)


def _check_even(shapes: Indices, inner: tuple[int, ...], bounds: list[int]) -> None:
    firsts = np.repeat(shapes[bounds[:-1]], np.diff(bounds), axis=0)
    uneven = (shapes != firsts).any(axis=1)
    if uneven.any():
        index = int(uneven.argmax())
        raise ShapeError(
            "has shape {got:shape}, but the first of its batch has {first:shape}.",
            "Use `padded_batch` to pad them to one shape, or `ragged_batch` to keep them uneven.",
            index=index,
            got=(*shapes[index].tolist(), *inner),
            first=(*firsts[index].tolist(), *inner),
        )


def sparse_batches(column: SparseColumn, bounds: list[int], shapes: Indices) -> Iterator[Sparse]:
    """Batch `i` has the dense shape `shapes[i]` after its first axis."""
    counts, sizes = column.indices.lengths, np.diff(bounds)
    rows = np.arange(len(counts)) - np.repeat(bounds[:-1], sizes)
    dense_shapes = np.column_stack([sizes, shapes])
    totals = np.diff(offsets(counts)[bounds]).tolist()
    for number, (first, last) in enumerate(itertools.pairwise(bounds)):
        part = slice(first, last)
        indices = np.empty((totals[number], dense_shapes.shape[1]), np.int64)
        indices[:, 0] = rows[part].repeat(counts[part])
        indices[:, 1:] = column.indices.take(part).in_use()
        yield Sparse._trusted(indices, column.values.take(part).joined(), dense_shapes[number].copy())


def ragged_batches(column: Column, bounds: list[int], depth: int) -> Iterator[Ragged]:
    """Batches whose first `depth` axes, after the batch's own, are ragged."""
    for first, last in itertools.pairwise(bounds):
        part = column.take(slice(first, last))
        if isinstance(part, Stacked):
            part = part.spans()
        if isinstance(part, Spans):
            batch = Ragged._trusted(part.joined(), (part.lengths.copy(),))
        elif isinstance(part, RaggedColumn):
            batch = part.stack(0, last - first)
        else:
            batch = join_rows(part.items if isinstance(part, Loose) else list(part.leaves()))
        yield deepen(batch, depth)


def dense_to_sparse_batches(column: Column, bounds: list[int], row_shape: Sequence[int | None]) -> Iterator[Sparse]:
    """Batches with an entry for every cell of every element."""
    for axis, (sizes, size) in enumerate(zip(shapes_of(column).T, row_shape, strict=True)):
        if size is not None and sizes.max() > size:
            index = int((sizes > size).argmax())
            raise ShapeError(
                "{got} long on axis {axis:ordinal}, but `row_shape` allows {size}.",
                "Pass `None` for that size to take the longest.",
                index=index,
                got=int(sizes[index]),
                axis=axis,
                size=size,
            )

    def widened(batch: Sparse) -> Sparse:
        batch.dense_shape[1:] = [
            got if size is None else size for got, size in zip(batch.shape[1:], row_shape, strict=True)
        ]
        return batch

    return (widened(ragged.to_sparse()) for ragged in ragged_batches(column, bounds, 1))


def shapes_of(column: Column) -> Indices:
    """For a column with axes: a row for each value, with its largest size on each."""
    if isinstance(column, Stacked):
        column = column.spans()
    if isinstance(column, Spans):
        return np.column_stack(
            [column.lengths, *(np.full(len(column.lengths), size) for size in column.values.shape[1:])]
        )
    if isinstance(column, SparseColumn):
        return column.shapes
    return column.shapes() if isinstance(column, Loose) else np.array([row.bounding_shape() for row in column.leaves()])
