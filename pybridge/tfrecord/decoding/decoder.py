"""Runs the decoder kernel over records, and gives what each feature holds in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.errors import ArgumentError, Path
from pybridge.kernels import codes
from pybridge.structure.dtypes import Array, Indices
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.kinds import DTYPE_OF_KIND, FLOAT32, INT64

_MAX_CELLS = 1 << 19
_NEW_NAMES_AT_FIRST = 128  # Most will be repeats, so there is room for more only as names prove many.
_LARGEST_GUESS = 64 << 20
_BYTE, _INT32 = np.dtype(np.uint8), np.dtype(np.int32)
_NO_STEPS = np.empty(0, _INT32)
_RAW = "`TFRecordDataset` reads records of any kind as bytes."


class Key(NamedTuple):
    """A name among a record's features, or among its feature lists."""

    name: str
    is_list: bool


class Stored(NamedTuple):
    """One feature of many records. A cell is one Feature message: a record's, or a step's in a feature list."""

    key: Key
    kind: int
    values: Array  # For the bytes kind, each value's start and stop in the data.
    counts: Indices  # Values in each record.
    steps: Indices  # Steps in each record, or ABSENT.
    sizes: Array  # Values in each cell.
    fewest: int  # Of the sizes.
    most: int
    missing: int  # Records that lack it.

    def record_of_value(self, value: int) -> int:
        return int(np.searchsorted(np.cumsum(self.counts), value, "right"))

    def record_of_cell(self, cell: int) -> int:
        return int(np.searchsorted(np.cumsum(self.lengths()), cell, "right")) if self.key.is_list else int(cell)

    def lengths(self) -> Indices:
        """Each record's steps in a feature list, and otherwise its values."""
        if not self.key.is_list:
            return self.counts
        return np.maximum(self.steps, 0) if self.missing else self.steps


class NewNames(Exception):
    """The records hold `keys` that the decoder lacks, the first of them in `record`."""

    def __init__(self, keys: list[Key], record: int) -> None:
        self.keys, self.record = keys, record


class Decoder:
    """Decodes the features in `kinds`; one of NO_KIND takes the kind that it finds.

    A `watchful` decoder raises `NewNames` for any other feature. Errors have the record's number as their `index`.
    """

    def __init__(self, kinds: dict[Key, int], watchful: bool, paths: Sequence[Path] = ()) -> None:
        from pybridge.kernels import decoder, locator

        self.kernel = decoder.decode
        self._keys = list(kinds)
        self._paths = paths or [(key.name,) for key in kinds]
        self._watchful = watchful
        self._has_lists = any(key.is_list for key in kinds)
        self._sections = codes.LISTS if watchful or self._has_lists else codes.CONTEXT
        names = [encoded_name(key.name) for key in kinds]
        rows, at = [], 0
        for (key, kind), name in zip(kinds.items(), names, strict=True):
            rows.append((codes.LISTS if key.is_list else codes.CONTEXT, kind, at, len(name)))
            at += len(name) + 8
        slots = np.array(rows, INT64).reshape(-1, 4)
        self._table = (
            np.frombuffer(bytes(8).join([*names, b""]), _BYTE),
            slots,
            np.full(4 << len(rows).bit_length(), -1),
        )
        locator.fill_buckets(*self._table)
        # Bytes decoded for each byte read: last time, or at first a guess. A small integer grows eightfold.
        self._growth = 6.0 if {codes.NO_KIND, codes.INT64_LIST} & set(kinds.values()) else 1.0
        self.max_records = max(1, _MAX_CELLS // max(1, len(rows)))

    def arguments(self, spans: Indices, size: int, room: int) -> tuple[Any, ...]:
        """What the kernel takes after the data, for records of `size` bytes in all and `room` bytes of values."""
        cells, totals = np.empty((len(self._keys), 2, len(spans)), INT64), np.empty((len(self._keys), 8), INT64)
        steps = np.empty(size // 2, _INT32) if self._has_lists else _NO_STEPS
        new_names = np.empty((_NEW_NAMES_AT_FIRST + 4 * len(self._keys) if self._watchful else 0, 3), INT64)
        return spans, *self._table, self._sections, new_names, cells, totals, np.empty(room, _BYTE), steps

    def decode(self, data: bytes, spans: Indices) -> list[Stored]:
        size = spans.item(-1) - spans.item(0) + 1 if len(spans) else 1
        room = min(int(size * self._growth * 1.125), size + _LARGEST_GUESS) + min(8 * size + 64, 1 << 15)
        view = np.frombuffer(data.ljust(8), _BYTE)
        while True:
            try:
                arguments = self.arguments(spans, size, room)
            except MemoryError:
                problem, remedy = "there is not enough memory to decode this record.", "Ask for fewer features."
                raise FeatureError(problem, remedy, index=len(spans) - 1) from None
            status, record, slot, detail = self.kernel(view, *arguments)
            if status != codes.NO_ROOM:
                break
            arguments, room = (), max(2 * room, detail)
        new_names, cells, totals, out, steps = arguments[-5:]
        if status == codes.NEW_NAMES:
            raise NewNames(_keys_at(data, spans, new_names[:detail]), record)
        if status != codes.DONE:
            raise self._failure(status, slot, detail, totals).at(index=record)
        self._growth = detail / size
        found = []
        for slot, (kind, at, count, steps_at, step_count, fewest, most, missing) in enumerate(totals.tolist()):
            key, counts = self._keys[slot], cells[slot, 0]
            shape = count if kind > codes.BYTES_LIST else (count, 2)
            values: Array = np.ndarray(shape, FLOAT32 if kind == codes.FLOAT_LIST else INT64, out, at if count else 0)
            sizes = steps[steps_at : steps_at + step_count] if key.is_list else counts
            found.append(Stored(key, kind, values, counts, cells[slot, 1], sizes, fewest, most, missing))
        return found

    def _failure(self, status: int, slot: int, stored_kind: int, totals: Indices) -> FeatureError:
        path = self._paths[slot] if slot >= 0 else None
        if status == codes.FOREIGN:
            return FeatureError("the record is a protobuf message, but not an Example or a SequenceExample.", _RAW)
        if status == codes.MALFORMED:
            return FeatureError("the record is not a well-formed Example or SequenceExample.", _RAW, path=path)
        got, wanted = DTYPE_OF_KIND[stored_kind], DTYPE_OF_KIND[totals.item(slot, 0)]
        return FeatureError(
            "the record holds {got:dtype} where {wanted:dtype} is expected.",
            "Declare the dtype that is stored. If records differ in it, leave this feature out of `features`.",
            path=path,
            got=got,
            wanted=wanted,
        )


def encoded_name(name: str) -> bytes:
    try:
        return name.encode()
    except UnicodeError:
        raise ArgumentError("the feature name {name:literal} is not valid Unicode.", name=name) from None


def _keys_at(data: bytes, spans: Indices, rows: Indices) -> list[Key]:
    keys: dict[Key, None] = {}
    for section, start, stop in rows.tolist():
        try:
            keys[Key(data[start:stop].decode(), section == codes.LISTS)] = None
        except UnicodeError:
            record = int(np.searchsorted(spans[:, 1], stop))
            raise FeatureError("the record is not an Example: a name in it is not UTF-8.", _RAW, index=record) from None
    return list(keys)
