"""Turns chunks into Arrow record batches of one schema."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pybridge import dataset
from pybridge.adapters.arrow import names
from pybridge.columns import Chunk, Column, Loose, RaggedColumn, Rows, Spans, SparseColumn, Stacked, Table
from pybridge.dataset.stage import Stage
from pybridge.errors import DTypeError, Error, PipelineError, ShapeError, StructureError
from pybridge.padding.stacking import ragged_batches, stack_column
from pybridge.structure import arrays, dtypes
from pybridge.structure.dtypes import Array, DType
from pybridge.structure.nest import flatten
from pybridge.structure.specs import ArraySpec, NoneSpec, RaggedSpec, SparseSpec, Spec, relax
from pybridge.structure.tree import Tree

_SAMPLE_ROWS = 256
_SAMPLE_BYTES = 16 << 20
_TABLE_ROWS = 8192
_ONE_TYPE = "Give the field one kind, rank and dtype in every element: the first elements settle the Arrow schema."


def record_batch_reader(stage: Stage) -> Any:
    chunks = chunks_of(stage)
    spec, started = settled_spec(stage, chunks)
    encoder = Encoder(spec, keeps_shapes=False)
    return pa.RecordBatchReader.from_batches(encoder.schema, encoder.batches(itertools.chain(started, chunks)))


def chunks_of(stage: Stage) -> Iterator[Chunk]:
    """One pass. Rows are gathered into chunks whose ends do not depend on how they were pulled."""
    with contextlib.closing(dataset.Iterator(stage)) as iterator:
        rows: list[Any] = []
        size, limit = 0, _TABLE_ROWS if stage.is_eager() else 1
        try:
            while (chunk := iterator.pull(limit)) is not None:
                if isinstance(chunk, Table) and len(chunk) > 1 and not rows:
                    yield chunk
                    continue
                for row in chunk:
                    rows.append(row)
                    size += sum(getattr(leaf, "nbytes", 0) for leaf in flatten(row))
                    if len(rows) == _SAMPLE_ROWS or size > _SAMPLE_BYTES:
                        complete, rows, size = rows, [], 0
                        yield Rows(complete)
        except Exception:
            yield from [Rows(rows)] * bool(rows)
            raise
        yield from [Rows(rows)] * bool(rows)


def settled_spec(stage: Stage, chunks: Iterator[Chunk]) -> tuple[Any, list[Chunk]]:
    """The elements' spec, and the chunks that were read to find it."""
    if stage.known_spec() is not None:
        return stage.known_spec(), []
    first = next(chunks, None)
    if first is None:
        raise PipelineError("this dataset is empty, so it has no Arrow schema.", "Give it an element.")
    return relax(first.table().spec()), [first]


class Encoder:
    """With `keeps_shapes`, arrays whose later axes vary come back as arrays. Without, they are plain nested lists."""

    def __init__(self, spec: Any, keeps_shapes: bool) -> None:
        self._tree = Tree.of(spec)
        self._specs: list[Spec] = self._tree.flatten(spec)
        self._keeps_shapes = keeps_shapes
        self.schema = self._batch([None] * len(self._specs), 0).schema

    def batches(self, chunks: Iterator[Chunk]) -> Iterator[Any]:
        done = 0
        for chunk in chunks:
            try:
                table = chunk.table()
                columns = self._tree.flatten(table.tree.build(table.columns))
                batch = self._batch(Table(self._tree, columns, len(table)).typed_like(self._specs).columns, len(table))
            except Error as error:
                raise error.at(index=None if error.index is None else done + error.index) from None
            done += len(chunk)
            yield batch

    def _batch(self, columns: Any, count: int) -> Any:
        """Columns that are None stand for no rows."""
        leaves = []
        for path, column, spec in zip(self._tree.paths, columns, self._specs, strict=True):
            try:
                leaves.append(self._array(column, spec, count))
            except Error as error:
                raise error.at(path=path) from None
        if self._tree.kind is None:
            return pa.RecordBatch.from_arrays(leaves, [names.BARE])
        return pa.RecordBatch.from_struct_array(_nested(self._tree, iter(leaves), count))

    def _array(self, column: Column | None, spec: Spec, count: int) -> Any:
        if not isinstance(spec, ArraySpec | NoneSpec):
            raise DTypeError("Arrow cannot hold a dataset or an optional.", "Turn it into arrays first, with `map`.")
        if column is not None and _kind(column.spec()) != _kind(spec):
            raise _misfit(column, spec)
        if not isinstance(spec, ArraySpec):
            return pa.nulls(count)
        if isinstance(spec, SparseSpec):
            return _sparse(column, spec)
        depth = max((axis for axis, size in enumerate(spec.shape, 1) if size is None), default=0)
        if isinstance(spec, RaggedSpec):
            depth = max(depth, spec.ragged_rank + 1)
        elif depth > 1 and self._keeps_shapes:
            return _shaped(column, spec)
        if column is None:
            empty = np.empty((0, *(size or 0 for size in spec.shape[depth:])), spec.dtype)
            return _lists(empty, [np.empty(0, np.int64)] * depth, spec.dtype)
        if not depth:
            return _lists(next(stack_column(column, [0, count])), [], spec.dtype)
        if isinstance(column, Spans) and depth == 1:
            return _lists(column.in_use(), [column.lengths], spec.dtype)
        rows = next(ragged_batches(column, [0, count], depth))
        return _lists(rows.flat_values, rows.nested_row_lengths, spec.dtype)


def _kind(spec: Spec) -> tuple[bool, int | None]:
    return isinstance(spec, SparseSpec), len(spec.shape) if isinstance(spec, ArraySpec) else None


def _misfit(column: Column, spec: Spec) -> Error:
    return ShapeError("{got:literal} where {wanted:literal} is expected.", _ONE_TYPE, got=column.spec(), wanted=spec)


def _nested(tree: Tree, leaves: Iterator[Any], count: int) -> Any:
    if tree.kind is None:
        return next(leaves)
    keys = names.of_tuple(len(tree.keys)) if tree.kind is tuple else list(tree.keys)
    if not all(isinstance(key, str) for key in keys):
        raise StructureError("Arrow's names are text, but these are {keys:literal}.", "Rename the fields.", keys=keys)
    children = [_nested(child, leaves, count) for child in tree.children]
    return pa.StructArray.from_arrays(children, keys) if children else pa.array([{}] * count, pa.struct([]))


def _lists(values: Array, levels: Any, dtype: DType) -> Any:
    """A list for each of `levels`, around a fixed-size list for each later axis of `values`."""
    array = _scalars(dtypes.cast_exactly(values, dtype).reshape(-1), dtype)
    for axis in range(values.ndim - 1, 0, -1):
        kind, count = pa.list_(array.type, values.shape[axis]), int(np.prod(values.shape[:axis]))
        array = pa.Array.from_buffers(kind, count, [None], children=[array])
    for lengths in reversed(levels):
        array = pa.LargeListArray.from_arrays(arrays.offsets(lengths), array)
    return array


def _scalars(values: Array, dtype: DType) -> Any:
    if dtype.kind == "O":
        return pa.array(values, pa.large_binary() if dtypes.tag(dtype, "name") == "bytes" else pa.large_string())
    if not dtype.metadata:  # A tag, such as a factor's levels, would be lost.
        with contextlib.suppress(pa.ArrowNotImplementedError):
            return pa.array(values)
    raise DTypeError("Arrow has no type for {dtype:dtype}.", "Convert the field to numbers or text.", dtype=dtype)


def _sparse(column: Column | None, spec: ArraySpec) -> Any:
    if not isinstance(column, SparseColumn):
        none, no_rows = np.empty(0, np.int64), np.empty((0, len(spec.shape)), np.int64)
        column = SparseColumn(Spans(no_rows, none, none), Spans(none, none, none), no_rows)
    index = np.dtype(np.int64)
    parts = [
        _lists(column.indices.in_use(), [column.indices.lengths], index),
        _lists(column.values.in_use(), [column.values.lengths], spec.dtype),
        _lists(column.shapes, [], index),
    ]
    return pa.StructArray.from_arrays(parts, names.SPARSE)


def _shaped(column: Column | None, spec: ArraySpec) -> Any:
    if isinstance(column, RaggedColumn):
        raise _misfit(column, spec)
    if isinstance(column, Stacked):
        column = column.spans()
    if isinstance(column, Spans):
        inner = np.broadcast_to(column.values.shape[1:], (len(column.lengths), len(spec.shape) - 1))
        cells, shapes = column.in_use().reshape(-1), np.column_stack([column.lengths, inner])
    elif isinstance(column, Loose):
        cells, shapes = arrays.concatenate([item.reshape(-1) for item in column.items]), column.shapes()
    else:
        cells, shapes = np.empty(0), np.empty((0, len(spec.shape)), np.int64)
    parts = [_lists(cells, [shapes.prod(axis=1)], spec.dtype), _lists(shapes, [], shapes.dtype)]
    return pa.StructArray.from_arrays(parts, names.SHAPED)
