"""Turns Arrow arrays into columns, a buffer at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybridge.adapters.arrow import names
from pybridge.columns import Column, Loose, Spans, SparseColumn, Stacked, Table
from pybridge.columns.building import ragged_column
from pybridge.errors import DTypeError, Error, ShapeError, StructureError
from pybridge.structure.arrays import offsets
from pybridge.structure.dtypes import BYTES, STRING, Array, Indices
from pybridge.structure.nest import map_structure
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.tree import MAX_DEPTH, Tree, too_deep

_LISTS = (pa.ListType, pa.LargeListType, pa.ListViewType, pa.LargeListViewType)
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())


def table_of(batch: Any) -> Table:
    """The rows of a `RecordBatch`. Numbers are not copied."""
    if batch.schema.names == [names.BARE]:
        columns = _column(batch.column(0), 0)
    else:
        columns = _fields(batch.schema.names, batch.columns, _column, 0)
    tree = Tree.of(columns)
    return Table(tree, tree.flatten(columns), batch.num_rows)


def spec_of_schema(schema: Any) -> Any:
    return table_of(pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)).spec()


def _fields(keys: list[str], arrays: Sequence[Any], convert: Callable[[Any, int], Any], depth: int) -> Any:
    if len(set(keys)) < len(keys):
        repeated = next(key for key in keys if keys.count(key) > 1)
        raise StructureError("two columns are named {name:literal}.", "Rename one of them.", name=repeated)
    is_tuple = bool(keys) and keys == names.of_tuple(len(keys))
    fields = {}
    for key, array in zip(range(len(keys)) if is_tuple else keys, arrays, strict=True):
        try:
            fields[key] = convert(array, depth + 1)
        except Error as error:
            raise error.at(path=(key,)) from None
    return tuple(fields.values()) if is_tuple else fields


def _column(array: Any, depth: int) -> Any:
    """Columns, nested as the array's structs are."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if pa.types.is_null(array.type):
        return Loose([None] * len(array))
    if not pa.types.is_struct(array.type):
        return map_structure(
            lambda rows: ragged_column(rows) if isinstance(rows, Ragged) else Stacked(rows), _values(array, depth)
        )
    keys = [field.name for field in array.type]
    if keys in (names.SPARSE, names.SHAPED):
        parts = [_values(part, depth + 1) for part in array.flatten()]
        return _sparse(*parts) if keys == names.SPARSE else _shaped(*parts)
    return _fields(keys, array.flatten(), _column, depth)


def _values(array: Any, depth: int) -> Any:
    """Arrays or `Ragged` values with a row for each of the array's. A list of structs becomes a dict of lists."""
    if depth > MAX_DEPTH:
        raise too_deep()
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType):
        axes = [axis + 1 for axis in kind.permutation or range(len(kind.shape))]
        return _values(array.storage, depth).reshape(len(array), *kind.shape).transpose(0, *axes)
    if isinstance(kind, pa.BaseExtensionType):
        return _values(array.storage, depth + 1)
    if isinstance(kind, pa.DictionaryType):
        words = array.dictionary  # Arrow cannot pick from string views, which polars uses.
        words = words.cast(pa.large_string()) if words.type == pa.string_view() else words
        return _values(words.take(array.indices), depth + 1)
    if isinstance(kind, pa.RunEndEncodedType):
        return _values(pc.run_end_decode(array), depth + 1)
    if isinstance(kind, pa.MapType):
        return _values(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))), depth)
    if isinstance(kind, pa.StructType):
        return _fields([field.name for field in kind], array.flatten(), _values, depth)
    if isinstance(kind, _LISTS):
        lengths = pc.list_value_length(array)
        lengths = (lengths.fill_null(0) if array.null_count else lengths).to_numpy().astype(np.int64, copy=False)
        return map_structure(lambda items: _cut(items, lengths), _values(array.flatten(), depth + 1))
    if isinstance(kind, pa.FixedSizeListType):
        return map_structure(lambda items: _fold(items, len(array), kind.list_size), _values(_slots(array), depth + 1))
    return _scalars(array)


def _cut(items: Array | Ragged, lengths: Indices) -> Ragged:
    if isinstance(items, Ragged):
        return Ragged._trusted(items.flat_values, (lengths, *items.nested_row_lengths))
    return Ragged._trusted(items, (lengths,))


def _fold(items: Array | Ragged, count: int, size: int) -> Array | Ragged:
    if isinstance(items, Ragged):
        return _cut(items, np.full(count, size, np.int64))
    return items.reshape(count, size, *items.shape[1:])


def _slots(lists: Any) -> Any:
    """The items of fixed-size lists. Those of a null list are null."""
    size = lists.type.list_size
    items = lists.values.slice(lists.offset * size, len(lists) * size)
    if not lists.null_count:
        return items
    return items.take(pa.array(np.arange(len(items)), mask=_is_null(lists).repeat(size)))


def _is_null(array: Any) -> Array:
    absent: Array = array.is_null().to_numpy(zero_copy_only=False)
    return absent


def _scalars(array: Any) -> Array:
    kind, types = array.type, pa.types
    values: Array
    if kind in _STRINGS or kind in _BINARIES or types.is_fixed_size_binary(kind):
        values = array.to_numpy(zero_copy_only=False).astype(STRING if kind in _STRINGS else BYTES)
    elif types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        values = array.to_numpy(zero_copy_only=False)
    elif types.is_null(kind):
        values = _scalars(array.cast(pa.float64()))
    elif not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        remedy = "Cast the column to a number or to text, or leave it out with `columns`."
        raise DTypeError("the Arrow type {kind} has no numpy dtype.", remedy, kind=str(kind))
    elif array.null_count:  # pyarrow would turn integers into floats, to hold NaN.
        filled = array.fill_null(pa.array(np.zeros(1, array[:0].to_numpy(zero_copy_only=False).dtype))[0])
        values = np.ma.MaskedArray(filled.to_numpy(zero_copy_only=False), _is_null(array))
    else:
        values = array.to_numpy(zero_copy_only=False)
    return values


def _sparse(indices: Ragged, values: Ragged, shapes: Indices) -> SparseColumn:
    counts = indices.row_lengths()
    if not np.array_equal(counts, values.row_lengths()) or (indices.flat_values >= shapes.repeat(counts, 0)).any():
        raise ShapeError("the indices of this sparse column do not fit its values or its shape.")
    rows = np.column_stack([np.arange(len(counts)).repeat(counts), indices.flat_values])
    checked = Sparse(rows, values.flat_values, [len(counts), *shapes.max(axis=0, initial=0)])
    return SparseColumn(
        Spans.packed(np.ascontiguousarray(checked.indices[:, 1:]), counts), Spans.packed(checked.values, counts), shapes
    )


def _shaped(cells: Ragged, shapes: Indices) -> Column:
    flat = cells.flat_values
    if not len(shapes):  # Only the spec is wanted: arrays that differ on every axis show it.
        return Loose([np.empty((size,) * shapes.shape[1], flat.dtype) for size in (0, 1)])
    if (shapes < 0).any() or not np.array_equal(shapes.prod(axis=1), cells.row_lengths()):
        raise ShapeError("the shapes in this column do not fit its cells.")
    if (shapes[:, 1:] == shapes[0, 1:]).all() and math.prod(shapes[0, 1:]):
        return Spans.packed(flat.reshape(-1, *shapes[0, 1:]), shapes[:, 0].copy())
    bounds = itertools.pairwise(offsets(cells.row_lengths()).tolist())
    return Loose([flat[start:end].reshape(shape) for (start, end), shape in zip(bounds, shapes, strict=True)])
