"""Runs the decoder kernel over records, and gives what each feature holds in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.errors import ArgumentError, Path
from pybridge.kernels import codes
from pybridge.structure.dtypes import Array, Indices
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.kinds import DTYPE_OF_KIND, FLOAT32, INT64

_MAX_CELLS = 1 << 19
_NEW_NAMES_AT_ONCE = 4096
_BYTE, _INT32 = np.dtype(np.uint8), np.dtype(np.int32)
_NO_STEPS, _NO_NEW_NAMES = np.empty(0, _INT32), np.empty((0, 3), INT64)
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
        from pybridge.kernels import decoder

        self._decode = decoder.decode
        self._keys = list(kinds)
        self._paths = paths or [(key.name,) for key in kinds]
        self._watchful = watchful
        self._has_lists = any(key.is_list for key in kinds)
        self._sections = codes.LISTS if watchful or self._has_lists else codes.CONTEXT
        names = [encoded_name(key.name) for key in kinds]
        rows, at = [], 0
        for (key, kind), name in zip(kinds.items(), names, strict=True):
            rows.append((codes.LISTS if key.is_list else codes.CONTEXT, kind, at, len(name)))
            at += len(name)
        slots = np.array(rows, INT64).reshape(-1, 4)
        self._table = np.frombuffer(b"".join(names) + bytes(8), _BYTE), slots, np.full(4 << len(rows).bit_length(), -1)
        decoder.fill_buckets(*self._table)
        self._growth = 1.0  # Bytes decoded for each byte read, last time.
        self.max_records = max(1, _MAX_CELLS // max(1, len(rows)))

    def decode(self, data: bytes, spans: Indices) -> list[Stored]:
        records, slots = len(spans), len(self._keys)
        size = spans.item(-1) - spans.item(0) + 1 if records else 1
        cells, totals = np.empty((slots, 2, records), INT64), np.empty((slots, 8), INT64)
        steps = np.empty(size // 2, _INT32) if self._has_lists else _NO_STEPS
        new_names = np.empty((_NEW_NAMES_AT_ONCE, 3), INT64) if self._watchful else _NO_NEW_NAMES
        room = int(size * self._growth * 1.125) + min(8 * size, 1 << 15)
        view = np.frombuffer(data, _BYTE)
        while True:
            out = np.empty(room, _BYTE)
            status, record, slot, detail = self._decode(
                view, spans, *self._table, self._sections, new_names, cells, totals, out, steps
            )
            if status != codes.NO_ROOM:
                break
            room = max(2 * room, detail)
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
    keys = {}
    for section, start, stop in rows.tolist():
        try:
            keys[Key(data[start:stop].decode(), section == codes.LISTS)] = None
        except UnicodeError:
            record = int(np.searchsorted(spans[:, 1], stop))
            raise FeatureError("the record is not an Example: a name in it is not UTF-8.", _RAW, index=record) from None
    return list(keys)
