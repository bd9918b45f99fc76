"""Turns chunks of elements into framed records, and learns the schema that reads them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.columns import Chunk, Table
from pybridge.errors import ArgumentError, DTypeError, Error, LimitError, ShapeError
from pybridge.kernels.codes import ABSENT, BYTES_LIST, FLOAT_LIST, FRAME_SIZE, INT64_LIST, MAX_RECORD_SIZE, NO_KIND
from pybridge.structure import dtypes
from pybridge.structure.arrays import as_array, offsets
from pybridge.structure.dtypes import Array, DType, Indices
from pybridge.tfrecord.decoding.decoder import Key, encoded_name
from pybridge.tfrecord.decoding.parser import Parser
from pybridge.tfrecord.decoding.survey import suggest
from pybridge.tfrecord.encoding import fields
from pybridge.tfrecord.encoding.choosing import Form, feature_for, stored_dtype, widened
from pybridge.tfrecord.encoding.fields import EXAMPLE, RAW, SEQUENCE, Field
from pybridge.tfrecord.encoding.storing import Nested, Part, converted, nested_parts, sparse_parts
from pybridge.tfrecord.features import Feature, FixedLenFeature, VarLenFeature, Wanted
from pybridge.tfrecord.kinds import FLOAT32, FLOAT64, INT64, kind_of
from pybridge.tfrecord.schema import Schema

_FIELD_HEADER = 11  # A tag and the longest length.
_NO_SIZES = np.empty(0, INT64)


class Framed(NamedTuple):
    data: Array
    ends: Indices


class _Entries(NamedTuple):
    """The arguments of `encode_entries` for one stored feature."""

    key: Array
    kind: int
    is_list: bool
    values: Array
    sizes: Indices
    counts: Indices
    steps: Indices

    def room(self) -> int:
        headers = 3 * len(self.steps) + 3 * len(self.counts) + len(self.sizes)
        values = len(self.values) * 10 // 8 if self.kind == INT64_LIST else len(self.values)
        return values + _FIELD_HEADER * headers + len(self.key) * len(self.steps)


class Encoder:
    """A chunk that is refused leaves no trace, so writing can go on after an error.

    With `doubles`, a field that turns out to hold doubles counts as declared with that dtype.
    """

    def __init__(self, features: Wanted, sequence_features: Wanted | None, doubles: DType | None = None) -> None:
        self._doubles = doubles
        groups = (features, sequence_features or {})
        self.declared = {
            Key(name, bool(is_list)): wanted for is_list, group in enumerate(groups) for name, wanted in group.items()
        }
        Parser(*({name: f for name, f in group.items() if isinstance(f, Feature)} for group in groups))  # type: ignore[arg-type]
        self._forms: dict[Key, Form] = {}
        self._message = None if sequence_features is None else SEQUENCE
        self.records = 0

    def encode(self, chunk: Chunk) -> Framed:
        declared = self.declared
        try:
            message = self._message or fields.message_of(chunk.take(slice(1)).rows()[0])
            fields.check_messages(chunk.take(slice(1)).rows() if isinstance(chunk, Table) else chunk.items, message)
            framed = _frame(*_raw(chunk)) if message == RAW else self._messages(chunk, message)
        except Error as error:
            self.declared = declared
            raise error.at(index=self.records + (error.index or 0)) from None
        self._message = message
        self.records += len(chunk)
        return framed

    def takes_values_of(self, element: Any) -> bool:
        """Whether the values of a normalised element are sure to fit, given that one of its form has been encoded."""
        groups = () if self._message == RAW else (element,) if self._message == EXAMPLE else element
        return all(
            self._takes(Key(name, bool(is_list)), leaf)
            for is_list, group in enumerate(groups)
            for name, leaf in group.items()
        )

    def _takes(self, key: Key, leaf: Any) -> bool:
        wanted = self.declared.get(key)
        dtype = wanted.dtype if isinstance(wanted, Feature) else self._forms[key].dtype if wanted is None else wanted
        values = fields.stored_values(leaf)
        if leaf is None or dtype is None or (isinstance(values, str | bytes) and values.isascii()):
            return True
        if isinstance(wanted, VarLenFeature) and values is not leaf:
            return False
        if type(values) is np.float64 and dtype == FLOAT32 and abs(values) < 1e38:
            return wanted is not None or float(np.float32(values)) == values
        values = as_array(values)
        if type(values) is np.ndarray and values.dtype == dtype and dtype.kind in "bif":
            return True
        try:
            nested = converted(Nested(values.reshape(-1), ()), dtype, wanted is not None)
            if dtype.kind == "O":
                _text(nested.flat.tolist(), dtype, nested)
        except Error:
            return False
        return True

    def schema(self) -> Schema | None:
        if self._message == RAW:
            return None
        groups: tuple[dict[str, Feature], ...] = ({}, {})
        for key in self._forms | self.declared:
            groups[key.is_list][key.name] = self._feature(key, self._forms.get(key, Form(has_gaps=True)), final=True)
        return Schema(groups[0], groups[1] if self._message == SEQUENCE else None, self.records)

    def check_declared_were_seen(self) -> None:
        for key, wanted in self.declared.items():
            if self.records and key not in self._forms and not isinstance(wanted, Feature):
                error = ArgumentError(
                    "it is declared, but no element has this field.", "Declare only fields that are written."
                )
                raise suggest(error, key, self._forms).at(path=fields.path_of_key(key, self._message))

    def _feature(self, key: Key, form: Form, final: bool = False) -> Feature:
        wanted = self.declared.get(key)
        if isinstance(wanted, Feature):
            return wanted
        return feature_for(key.name, key.is_list, form if wanted is None else form._replace(dtype=wanted), final)

    def _messages(self, chunk: Chunk, message: str) -> Framed:
        given = dict(
            fields.fields_of_table(chunk, message)
            if isinstance(chunk, Table)
            else fields.fields_of_rows(chunk.items, message)
        )
        if self._doubles is not None:
            untyped = [key for key in given if self._forms.get(key, Form()).dtype is None]
            doubles = [key for key in untyped if (dtype := given[key].form.dtype) is not None and dtype == FLOAT64]
            self.declared = dict.fromkeys(doubles, self._doubles) | self.declared
        absent = Field(Form(has_gaps=True), Nested(np.empty(0), ()), np.zeros(len(chunk), bool))
        required = {key: None for key, wanted in self.declared.items() if isinstance(wanted, Feature)}
        forms: dict[Key, Form] = {}
        entries: dict[Key, _Entries] = {}
        for key in self._forms | given | required:
            field = given.get(key, absent)
            try:
                forms[key] = self._form(key, field)
                for name, stored in self._field_entries(key, forms[key], field):
                    if entries.setdefault(Key(name, key.is_list), stored) is not stored:
                        raise ArgumentError(
                            "the name {name:literal} would be stored twice.", "Rename a field.", name=name
                        )
            except Error as error:
                raise error.at(path=fields.path_of_key(key, message)) from None
        framed = _frame(*_assemble(sorted(entries.values(), key=lambda stored: stored.is_list), len(chunk)))
        self._forms = forms
        return framed

    def _form(self, key: Key, field: Field) -> Form:
        old, new = self._forms.get(key, Form(has_gaps=self.records > 0)), field.form
        wanted = self.declared.get(key)
        try:
            dtype = None if new.dtype is None else stored_dtype(new.dtype)
            new = new._replace(dtype=dtype if wanted is None else None)
            form = new if isinstance(wanted, Feature) else widened(old, new, key.is_list)
        except Error as error:
            raise field.locate(error) from None
        if isinstance(wanted, Feature):
            may_lack = getattr(wanted, "allow_missing", True) or not key.is_list
            may_lack = wanted.default_value is not None if isinstance(wanted, FixedLenFeature) else may_lack
        else:
            may_lack = not (key.is_list or form.is_vector or form.is_sparse)
        if form.has_gaps and not may_lack:
            raise ShapeError(
                "some records have no value for this field, and would not come back as they are.",
                "Only a scalar can be missing. Give an empty list, or declare a feature that has a `default_value`.",
                index=int(field.present.argmin()),
            )
        return form

    def _field_entries(self, key: Key, form: Form, field: Field) -> list[tuple[str, _Entries]]:
        if not field.present.any():
            return []
        try:
            feature, is_declared = self._feature(key, form), key in self.declared
            nested = converted(field.nested, feature.dtype, is_declared)
            if field.sparse is None:
                parts = nested_parts(key.name, feature, key.is_list, nested)
            else:
                parts = sparse_parts(key.name, feature, key.is_list, field.sparse, nested.flat)
            dtype = feature.dtype if is_declared or form.dtype is not None else None
            stored = [_entries(parts[0], dtype, field.present, nested)]
            stored += [_entries(part, INT64, field.present, nested) for part in parts[1:]]
        except Error as error:
            raise field.locate(error) from None
        return [(part.name, entries) for part, entries in zip(parts, stored, strict=True)]


def _bytes_of(values: Array | bytes, dtype: DType | None = None) -> Array:
    """Read-only whatever the source, since numba would compile again for a writable array."""
    flat = values if isinstance(values, bytes) else np.ascontiguousarray(values, dtype).reshape(-1).data.toreadonly()
    return np.frombuffer(flat, np.uint8)


def _entries(part: Part, dtype: DType | None, present: Array, nested: Nested) -> _Entries:
    """With no `dtype` yet, the features are empty and are written with no kind."""
    kind = NO_KIND if dtype is None else kind_of(dtype)
    counts, sizes = np.array(part.counts, INT64), _NO_SIZES
    if kind != BYTES_LIST:
        values = _bytes_of(part.values if kind else b"", FLOAT32 if kind == FLOAT_LIST else INT64)
    elif dtype == FLOAT64:
        values, sizes, counts = _bytes_of(part.values, FLOAT64), 8 * counts[counts > 0], np.minimum(counts, 1)
    else:
        values, sizes = _text(part.values.reshape(-1).tolist(), dtype, nested)
    steps = np.full(len(present), ABSENT)
    steps[present] = 1 if part.steps is None else part.steps
    return _Entries(_bytes_of(encoded_name(part.name)), kind, part.steps is not None, values, sizes, counts, steps)


def _text(items: list[Any], dtype: DType | None, nested: Nested) -> tuple[Array, Indices]:
    try:
        if items and isinstance(items[0], str):
            items = list(map(str.encode, items))
        elif dtype is not None and dtypes.tag(dtype, "name") == "string":
            list(map(bytes.decode, items))
    except (UnicodeEncodeError, UnicodeDecodeError) as error:
        index = nested.record_of(items.index(error.object))
        raise DTypeError(
            "{value:literal} is not valid text.", "Write it as bytes.", index=index, value=error.object
        ) from None
    return _bytes_of(b"".join(items)), np.fromiter(map(len, items), INT64, len(items))


def _raw(chunk: Chunk) -> tuple[Array, Indices]:
    rows = chunk.rows()
    records = [row.item() if isinstance(row, np.ndarray) else row for row in rows]
    fields.check_messages(records, RAW)
    return _bytes_of(b"".join(records)), np.fromiter(map(len, records), INT64, len(records))


def _assemble(features: Sequence[_Entries], count: int) -> tuple[Array, Indices]:
    from pybridge.kernels import encoder

    edges = np.empty((len(features), count + 1), INT64)
    # Both kernels may scribble on a few bytes before what they write.
    entries = np.empty(sum(stored.room() for stored in features) + 8, np.uint8)
    put = len(entries)
    for stored, row in zip(features, edges, strict=True):
        encoder.encode_entries(*stored, entries, put, row)
        put = row.item(0)
    messages, lengths = np.empty(len(entries) - put + 2 * _FIELD_HEADER * count + 8, np.uint8), np.empty(count, INT64)
    start = encoder.assemble(entries, edges, sum(not stored.is_list for stored in features), messages, lengths)
    return _bytes_of(messages[start:]), lengths


def _frame(messages: Array, lengths: Indices) -> Framed:
    from pybridge.kernels.framing import frame

    if lengths.max() > MAX_RECORD_SIZE:
        problem, remedy = "the record takes {size:,} bytes, but the limit is {limit:,}.", "Cut it into several."
        raise LimitError(problem, remedy, index=int(lengths.argmax()), size=int(lengths.max()), limit=MAX_RECORD_SIZE)
    out = np.empty(len(messages) + FRAME_SIZE * len(lengths), np.uint8)
    frame(messages, lengths, out)
    return Framed(out, offsets(lengths + FRAME_SIZE)[1:])
