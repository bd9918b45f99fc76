"""The decoder's first pass: looks each entry's name up in a hash table of slots, and notes where the entry is."""

from typing import Any

from pybridge.kernels.codes import (
    DONE,
    FOREIGN,
    MALFORMED,
    NEW_NAMES,
)
from pybridge.kernels.compiler import kernel
from pybridge.kernels.wire import FIRST, SECOND, read_field
from pybridge.kernels.words import called, inlined, keep_apart, load16, load32, load64, store64

SECTION, KIND, NAME_AT, NAME_SIZE = range(4)  # The columns of `slots`.
_EMPTY = -1
_GOLDEN = -0x61C8864680B583EB


@inlined
def short_word(data: Any, at: int, size: int) -> int:
    """The first `size` bytes at `at`, or eight if there are more. `data` must have at least eight."""
    start = min(at, data.size - 8)
    return (load64(data, start) >> 8 * (at - start)) & ((2 << 8 * min(size, 8) - 1) - 1)


@inlined
def _slot(slots: Any, slot: int, column: int) -> int:
    return load64(slots, 32 * slot + 8 * column)


@inlined
def _look_up(data: Any, at: int, size: int, section: int, names: Any, slots: Any, buckets: Any) -> tuple[int, int]:
    """The place in the hash table that holds this name's slot, or would, and the slot or _EMPTY."""
    head = short_word(data, at, size) if size else 0
    code = (head + section) * _GOLDEN
    done = 8
    while done < size:
        code = ((code >> 32) ^ code ^ short_word(data, at + done, size - done)) * _GOLDEN
        done += 8
    bucket: int = (code >> 32 & 0xFFFFFFFF) * buckets.size >> 32
    while True:
        slot = load64(buckets, 8 * bucket)
        if slot == _EMPTY:
            return bucket, slot
        name_at = _slot(slots, slot, NAME_AT)
        if load64(names, name_at) == head and _slot(slots, slot, NAME_SIZE) == size:
            done = 8
            while done < size and short_word(data, at + done, size - done) == load64(names, name_at + done):
                done += 8
            if done >= size and _slot(slots, slot, SECTION) == section:
                return bucket, slot
        bucket = (bucket + 1) & (buckets.size - 1)


@kernel
def fill_buckets(names: Any, slots: Any, buckets: Any) -> None:
    """Enters every slot in a hash table of -1s, whose size is a power of two above their number.

    In `names`, eight zero bytes follow each name.
    """
    for slot in range(len(slots)):
        at, size = slots[slot, NAME_AT], slots[slot, NAME_SIZE]
        buckets[_look_up(names, at, size, slots[slot, SECTION], names, slots, buckets)[0]] = slot


@called
def _locate_short(
    data: Any,
    at: int,
    end: int,
    section: int,
    names: Any,
    slots: Any,
    buckets: Any,
    cells: Any,
    record: int,
    every: bool,
) -> int:
    """Does `locate`'s work while entries are a key and then a value, under 128 bytes in all, as in a table.

    Returns the first entry that is not, or that lacks a slot though `every` name should have one.
    """
    keep_apart()
    row = 8 * cells.shape[2]
    while at + 6 <= end:
        head = load32(data, at)
        value_at, stop = at + 4 + (head >> 24), at + 2 + (head >> 8 & 0xFF)
        if head & 0x80FF80FF != FIRST | FIRST << 16 or value_at + 2 > stop or stop > end:
            break
        if load16(data, value_at) != SECOND | (stop - value_at - 2) << 8:
            break
        slot = _look_up(data, at + 4, head >> 24, section, names, slots, buckets)[1]
        if slot != _EMPTY:
            store64(cells, 2 * slot * row + 8 * record, value_at)
            store64(cells, (2 * slot + 1) * row + 8 * record, stop)
        elif every:
            break
        at = stop
    return at


@called
def locate(
    data: Any, spans: Any, names: Any, slots: Any, buckets: Any, sections: int, cells: Any, new_names: Any
) -> tuple[int, int, int]:
    """Sets `cells[slot, :, record]` to the start and stop of the slot's last entry, less a leading key."""
    for cell in range(cells.size):
        store64(cells, 8 * cell, 0)
    new_count = first_new = 0
    every = len(new_names) > 0
    for record in range(len(spans)):
        at, end = spans[record, 0], spans[record, 1]
        familiar = at == end
        while at < end:
            tag, entry_at, at = read_field(data, at, end)
            if tag < 0:
                return MALFORMED, record, -1
            section = tag >> 3
            if tag != FIRST and tag != SECOND:
                continue
            familiar = True
            while entry_at < at and section <= sections:
                entry_at = _locate_short(data, entry_at, at, section, names, slots, buckets, cells, record, every)
                if entry_at == at:
                    break
                tag, start, entry_at = read_field(data, entry_at, at)
                if tag < 0:
                    return MALFORMED, record, -1
                if tag != FIRST:
                    continue
                key_at = key_end = field_at = start
                while field_at < entry_at:
                    tag, content_at, stop = read_field(data, field_at, entry_at)
                    if tag == FIRST:
                        key_at, key_end = content_at, stop
                        start = stop if field_at == start else start
                    field_at = stop
                if tag < 0:
                    return MALFORMED, record, -1
                slot = _look_up(data, key_at, key_end - key_at, section, names, slots, buckets)[1]
                if slot != _EMPTY:
                    cells[slot, 0, record] = start
                    cells[slot, 1, record] = entry_at
                elif new_count < len(new_names):
                    first_new = first_new if new_count else record
                    new_names[new_count, 0] = section
                    new_names[new_count, 1] = key_at
                    new_names[new_count, 2] = key_end
                    new_count += 1
        if not familiar:
            return FOREIGN, record, -1
    return NEW_NAMES if new_count else DONE, first_new, new_count
