"""Decodes Example and SequenceExample records into columns.

    Example         { Features features = 1 }
    SequenceExample { Features context = 1; FeatureLists feature_lists = 2 }
    Features        { map<string, Feature> feature = 1 }
    FeatureLists    { map<string, FeatureList> feature_list = 1 }
    FeatureList     { repeated Feature feature = 1 }
    Feature         { oneof: BytesList = 1, FloatList = 2, Int64List = 3 }, each { repeated value = 1 }

A slot is one wanted name in one of the two maps. The first pass finds each slot's entry in each record. The second
decodes slot after slot, so that a slot's values lie together: floats, int64s, or the (start, stop) of each bytes value.
"""

# ruff: noqa: SIM109 (numba compiles `in` far more slowly than comparisons.)
from typing import Any

from pybridge.kernels.codes import (
    ABSENT,
    BYTES_LIST,
    CONTEXT,
    DONE,
    FLOAT_LIST,
    INT64_LIST,
    MALFORMED,
    NO_KIND,
    NO_ROOM,
    WRONG_KIND,
)
from pybridge.kernels.compiler import kernel
from pybridge.kernels.locator import KIND, SECTION, locate, short_word
from pybridge.kernels.varints import SLACK, is_one_varint, unpack_varints, varint_value
from pybridge.kernels.wire import DELIMITED, FIRST, ONE_FLOAT, ONE_INT, SECOND, THIRD, read_field
from pybridge.kernels.words import append, called, copy, inlined, keep_apart, load32, load64, store32, store64

SEEN_KIND, VALUES_AT, VALUE_COUNT, STEPS_AT, STEP_COUNT, FEWEST, MOST, MISSING = range(8)  # The columns of `totals`.
_MOVE = 32


@inlined
def _read_feature(data: Any, at: int, end: int, kind: int, out: Any, first: int, put: int) -> tuple[int, int]:
    """Merges a Feature into the one of `kind` stored in `out[first:put]`. Returns the kind or a failure, and `put`."""
    while at < end:
        tag, list_at, at = read_field(data, at, end)
        if tag < 0:
            return MALFORMED, put
        if tag != FIRST and tag != SECOND and tag != THIRD:
            continue
        if tag >> 3 != kind:
            kind, put = tag >> 3, first
        while list_at < at:
            tag, start, list_at = read_field(data, list_at, at)
            size = list_at - start
            if tag < 0:
                return MALFORMED, put
            if kind == FLOAT_LIST and (tag == FIRST or tag == ONE_FLOAT):
                if size & 3:
                    return MALFORMED, put
                if put + size > out.size:
                    return NO_ROOM, put + size
                append(out, put, data, start, size)
                put += size
            elif kind == INT64_LIST and (tag == FIRST or tag == ONE_INT):
                if put + 8 * size + SLACK > out.size:
                    return NO_ROOM, put + 8 * size + SLACK
                put = unpack_varints(data, start, list_at, out, put)
                if put < 0:
                    return MALFORMED, put
            elif kind == BYTES_LIST and tag == FIRST:
                if put + 16 > out.size:
                    return NO_ROOM, put + 16
                store64(out, put, start)
                store64(out, put + 8, list_at)
                put += 16
    return kind, put


@called
def _repeat_step(data: Any, at: int, end: int, size: int, out: Any, put: int) -> int:
    """Copies the steps from `at` that are six bytes of tags and lengths and then `size` bytes of floats, as most are.

    Returns how many there were.
    """
    keep_apart()
    header = FIRST | (size + 4) << 8 | SECOND << 16 | (size + 2) << 24 | FIRST << 32 | size << 40
    # Moves of a fixed size overshoot, so the last steps of `data` and of `out` are left to the caller.
    last = min(end - 6 - size, data.size - 6 - size - _MOVE)
    room, count = out.size - size - _MOVE, 0
    while at <= last and put <= room and load64(data, at) & 0xFFFF_FFFF_FFFF == header:
        copy(out, put, data, at + 6, _MOVE)
        if size > _MOVE:
            copy(out, put, data, at + 6, size)
        at += 6 + size
        put += size
        count += 1
    return count


@called
def _read_scalars(data: Any, kind: int, cells: Any, record: int, out: Any, put: int) -> int:
    """Decodes records from `record` while each has one value of `kind` in the shortest form, as in a table.

    Returns the first record that does not.
    """
    keep_apart()
    width = 4 if kind == FLOAT_LIST else 8 if kind == INT64_LIST else 16
    tags = SECOND | (kind << 3 | DELIMITED) << 16 | FIRST << 32
    last = min(cells.shape[1], record + (out.size - put) // width)
    while record < last:
        at, end = cells[0, record], cells[1, record]
        size = end - at - 6
        if not 0 <= size < 0x7C or short_word(data, at, 6) != tags | (size + 4) << 8 | (size + 2) << 24 | size << 40:
            return record
        if kind == BYTES_LIST:
            store64(out, put, at + 6)
            store64(out, put + 8, end)
        elif kind == FLOAT_LIST and size == 4:
            store32(out, put, load32(data, at + 6))
        elif kind == INT64_LIST and 0 < size <= 8 and is_one_varint(short_word(data, at + 6, size), size):
            store64(out, put, varint_value(short_word(data, at + 6, size)))
        else:
            return record
        put += width
        cells[0, record], cells[1, record] = 1, 0
        record += 1
    return record


@inlined
def _count(kind: int, size: int) -> int:
    return size >> (2 if kind == FLOAT_LIST else 3 if kind == INT64_LIST else 4)


@called
def _read_slot(data: Any, is_list: bool, cells: Any, totals: Any, out: Any, steps: Any) -> tuple[int, int, int]:
    """Decodes one slot's entries. Returns how it ended, the record, and `put` or, if wrong, the stored kind."""
    wanted, put, step = totals[SEEN_KIND], totals[VALUES_AT], totals[STEPS_AT]
    fewest, most, missing = 1 << 62, 0, 0
    record = 0
    while record < cells.shape[1]:
        at, end = cells[0, record], cells[1, record]
        record_put, record_step = put, step
        kind = NO_KIND
        while at < end:
            tag, value_at, at = read_field(data, at, end)
            while tag == SECOND and value_at < at:
                first, start = record_put, value_at
                if is_list:
                    step_tag, start, value_at = read_field(data, value_at, at)
                    if step_tag < 0:
                        return MALFORMED, record, 0
                    if step_tag != FIRST:
                        continue
                    first, kind = put, NO_KIND
                else:
                    value_at = at
                kind, put = _read_feature(data, start, value_at, kind, out, first, put)
                if kind < 0:
                    return kind, record, put
                if is_list:
                    wanted = wanted or kind
                    if kind and kind != wanted:
                        return WRONG_KIND, record, kind
                    size, repeats = put - first, 0
                    if kind == FLOAT_LIST and 0 < size < 0x7C:
                        repeats = _repeat_step(data, value_at, at, size, out, put)
                        value_at += repeats * (6 + size)
                        put += repeats * size
                    count = _count(kind, size)
                    fewest, most = min(fewest, count), max(most, count)
                    for _ in range(repeats + 1):
                        store32(steps, 4 * step, count)
                        step += 1
        wanted = totals[SEEN_KIND] = wanted or kind
        if kind and kind != wanted:
            return WRONG_KIND, record, kind
        count = _count(wanted, put - record_put)
        present = end > 0 if is_list else kind != NO_KIND
        if not is_list:
            fewest, most = min(fewest, count), max(most, count)
        missing += not present
        cells[0, record] = count
        cells[1, record] = step - record_step if present else ABSENT
        record += 1
        if count == 1 and not is_list:
            repeats = _read_scalars(data, kind, cells, record, out, put) - record
            put += repeats * (put - record_put)
            record += repeats
    totals[VALUE_COUNT] = _count(wanted, put - totals[VALUES_AT])
    totals[STEP_COUNT] = step - totals[STEPS_AT]
    totals[FEWEST], totals[MOST], totals[MISSING] = fewest, most, missing
    return DONE, 0, put


@kernel
def decode(
    data: Any,
    spans: Any,
    names: Any,
    slots: Any,
    buckets: Any,
    sections: int,
    new_names: Any,
    cells: Any,
    totals: Any,
    out: Any,
    steps: Any,
) -> tuple[int, int, int, int]:
    """Decodes the records `data[start:stop]` for each row of `spans`, looking at the maps numbered up to `sections`.

    Fills `out` with values, `steps` with the number of values in each step, `cells[slot, :, record]` with the numbers
    of values and of steps, and `totals[slot]`. `steps` needs a place for every two bytes of the records. Names that
    have no slot are listed in `new_names` as (section, start, stop); with no rows there, they are passed over.

    Returns how it ended, the record and slot at fault, and a detail: the bytes of `out` used or known to be needed, the
    kind that was stored, or the number of new names.
    """
    status, record, detail = locate(data, spans, names, slots, buckets, sections, cells, new_names)
    if status != DONE:
        return status, record, -1, detail
    put = step = 0
    for slot in range(len(slots)):
        total = totals[slot]
        total[SEEN_KIND], total[VALUES_AT], total[STEPS_AT] = slots[slot, KIND], put, step
        status, record, put = _read_slot(data, slots[slot, SECTION] != CONTEXT, cells[slot], total, out, steps)
        if status != DONE:
            return status, record, slot, put
        put += -put & 7
        step += total[STEP_COUNT]
    return DONE, 0, -1, put


@kernel
def join(data: Any, spans: Any, out: Any) -> None:
    """Writes `data[start:stop]` for each row of `spans` to `out`, each followed by a zero byte."""
    put = 0
    for row in range(len(spans)):
        size = spans[row, 1] - spans[row, 0]
        append(out, put, data, spans[row, 0], size)
        out[put + size] = 0
        put += size + 1
