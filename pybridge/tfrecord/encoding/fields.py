"""Cuts elements into the fields of a record. Unlike in a dataset, a record may lack a field."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.columns import Column, Loose, RaggedColumn, Spans, SparseColumn, Stacked, Table
from pybridge.columns.chunk import is_untyped
from pybridge.errors import DTypeError, Error, Path, StructureError
from pybridge.structure.dtypes import Array
from pybridge.structure.ragged import Ragged, deepen, join_rows
from pybridge.structure.sparse import Sparse
from pybridge.structure.tree import LEAF
from pybridge.tfrecord.decoding.decoder import Key
from pybridge.tfrecord.encoding.choosing import Form
from pybridge.tfrecord.encoding.storing import Nested, missing_cells

RAW, EXAMPLE, SEQUENCE = "bytes", "a `dict`", "a pair of a context and a sequence"
_ELEMENTS = "Write each record as a `dict` of features, a `tuple` of two of those (context and sequence), or bytes."


class Field(NamedTuple):
    """One field's values, in the records where it is `present`. Of sparse values, `nested` has the stored ones."""

    form: Form
    nested: Nested
    present: Array
    sparse: SparseColumn | None = None

    def locate(self, error: Error) -> Error:
        """Turns the error's index among those present into the record's."""
        return _located(error, self.present)


def _located(error: Error, present: Array) -> Error:
    return error.at(index=int(np.flatnonzero(present)[error.index or 0]) if present.any() else 0)


def path_of_key(key: Key, message: str | None) -> Path:
    return (int(key.is_list), key.name) if message == SEQUENCE else (key.name,)


def message_of(element: Any) -> str:
    """Which kind of record an element makes."""
    if isinstance(element, Mapping):
        return EXAMPLE
    if isinstance(element, tuple | list) and len(element) == 2 and all(isinstance(part, Mapping) for part in element):
        return SEQUENCE
    if isinstance(element, bytes | bytearray) or (
        isinstance(element, np.ndarray) and not element.ndim and type(element.item()) is bytes
    ):
        return RAW
    raise StructureError("{element:literal} cannot be a record.", _ELEMENTS, element=element)


def check_messages(elements: Sequence[Any], message: str) -> None:
    if set(map(type, elements)) == {dict if message == EXAMPLE else bytes} and message != SEQUENCE:
        return
    for index, element in enumerate(elements):
        try:
            if (found := message_of(element)) != message:
                raise StructureError(
                    f"{found}, but the first record is {message}.", "Write one kind of record to a file."
                )
        except Error as error:
            raise error.at(index=index) from None


def stored_values(leaf: Any) -> Any:
    return leaf.flat_values if isinstance(leaf, Ragged) else leaf.values if isinstance(leaf, Sparse) else leaf


def fields_of_rows(elements: Sequence[Any], message: str) -> Iterator[tuple[Key, Field]]:
    for is_list, group in enumerate([elements] if message == EXAMPLE else zip(*elements, strict=True)):
        names: dict[Any, Any] = {}
        for element in group:
            names.update(element)
        for name in names:
            key = _key(name, bool(is_list))
            values = list(map(operator.methodcaller("get", name), group))
            present = np.ones(len(values), bool)
            if {type(None), type(np.ma.masked)} & set(map(type, values)):
                present = np.array([value is not None and value is not np.ma.masked for value in values])
                values = [value for value, kept in zip(values, present.tolist(), strict=True) if kept]
            try:
                table = Table.of(values or [None])
                if table.tree != LEAF:
                    raise _nested_field()
                yield key, _field(table.columns[0], present)
            except Error as error:
                raise _located(error, present).at(path=path_of_key(key, message)) from None


def fields_of_table(table: Table, message: str) -> Iterator[tuple[Key, Field]]:
    depth = 1 if message == EXAMPLE else 2
    for path, column in zip(table.tree.paths, table.columns, strict=True):
        try:
            if len(path) > depth:
                raise _nested_field()
            yield _key(path[-1], depth == 2 and path[0] == 1), _field(column, np.ones(len(table), bool))
        except Error as error:
            raise error.at(path=path[:depth], index=0) from None


def _key(name: Any, is_list: bool) -> Key:
    if not isinstance(name, str):
        raise StructureError("a feature's name must be a string, not {name:literal}.", name=name)
    return Key(name, is_list)


def _nested_field() -> StructureError:
    remedy = "A record has one level of names, and each holds values of one type. Give every part a name of its own."
    return StructureError("a feature cannot hold a `dict`, a `tuple`, or a list of mixed values.", remedy)


def _field(column: Column, present: Array) -> Field:
    if isinstance(column, SparseColumn):
        values, shapes = column.values.joined(), column.shapes
        shape = tuple(int(sizes[0]) if (sizes == sizes[0]).all() else None for sizes in shapes.T)
        form = Form(_known_dtype(values), shape, is_sparse=True, has_gaps=not present.all())
        return Field(form, Nested(values, (column.values.lengths,)), present, column)
    if isinstance(column, Loose) and not column.holds_arrays():
        if column.items[0] is not None:
            raise DTypeError("a dataset or an optional cannot be written.", "Turn it into arrays first.")
        return Field(Form(has_gaps=True), Nested(np.empty(0), ()), np.zeros_like(present))
    nested = _nested(column)
    if len(nested.flat) and not nested.flat.size:  # Rows that hold nothing can be counted only by their lengths.
        rows = deepen(Ragged._trusted(*nested), nested.rank)
        nested = Nested(rows.flat_values, rows.nested_row_lengths)
    if not nested.levels and (missing := missing_cells(nested.flat)) is not None:
        present = present.copy()
        present[present] = ~missing
        nested = Nested(np.asarray(nested.flat)[~missing], ())
    first = (
        column.values.shape[1:2]
        if isinstance(column, Stacked) and len(nested.levels) < 2
        else (None,) * len(nested.levels)
    )
    form = Form(
        _known_dtype(nested.flat),
        None if is_untyped(column) else (*first, *nested.flat.shape[1:]),
        ragged_rank=max(0, len(nested.levels) - 1),
        is_vector=bool(nested.levels),
        has_gaps=not present.all(),
    )
    return Field(form, nested, present)


def _known_dtype(values: Array) -> np.dtype[Any] | None:
    # An empty list is float64 for want of a type.
    return values.dtype if values.size or values.dtype != np.float64 else None


def _nested(column: Column) -> Nested:
    if isinstance(column, Stacked):
        if column.values.ndim == 1:
            return Nested(column.array(), ())
        column = column.spans()
    if isinstance(column, Spans):
        return Nested(column.in_use(), (column.lengths,))
    rows = column.stack(0, len(column.first_sizes())) if isinstance(column, RaggedColumn) else join_rows(column.items)  # type: ignore[attr-defined]
    return Nested(rows.flat_values, rows.nested_row_lengths)
