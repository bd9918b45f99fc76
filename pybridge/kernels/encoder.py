"""Encodes columns as Example and SequenceExample records; `decoder` gives the messages.

A message's length comes before its content, so entries are written backwards, from the end of the buffer.
"""

from typing import Any

from pybridge.kernels.codes import ABSENT, FLOAT_LIST, INT64_LIST, NO_KIND
from pybridge.kernels.compiler import kernel
from pybridge.kernels.wire import DELIMITED, FIRST, SECOND
from pybridge.kernels.words import called, copy, inlined, load64, store8, store32


@called
def _prepend_long_varint(out: Any, put: int, value: int) -> int:
    size = 10 if value < 0 else 1
    while size < 9 and value >> 7 * size:
        size += 1
    put -= size
    for place in range(size - 1):
        store8(out, put + place, value >> 7 * place | 0x80)
    store8(out, put + size - 1, 1 if value < 0 else value >> 7 * (size - 1))
    return put


@inlined
def _prepend_varint(out: Any, put: int, value: int) -> int:
    """Writes a varint that ends at `put`, and returns its start. It may overwrite the three bytes before that."""
    if value >> 21:
        return _prepend_long_varint(out, put, value)
    second, third = (0x7F - value) >> 63, (0x3FFF - value) >> 63  # All ones where that byte is needed.
    word = value & 0x7F | (value & 0x3F80) << 1 | (value & 0x1FC000) << 2 | second & 0x80 | third & 0x8000
    size = 1 - second - third
    store32(out, put - 4, word << 8 * (4 - size))
    return put - size


@called
def _enclose(out: Any, put: int, end: int, tag: int) -> int:
    """Makes `out[put:end]` the content of a field, and returns the field's start."""
    put = _prepend_varint(out, put, end - put) - 1
    store8(out, put, tag)
    return put


@kernel
def encode_entries(
    key: Any, kind: int, is_list: bool, values: Any, sizes: Any, counts: Any, steps: Any, out: Any, put: int, edges: Any
) -> None:
    """Writes one feature's map entry for each record, ending at `put`; record i's is `out[edges[i]:edges[i + 1]]`.

    `values` are the bytes of all values, and `sizes` the size of each if they are of the bytes kind. `counts` has the
    number of values in each Feature, and `steps` the number of Features in each record, or ABSENT.
    """
    at, value, feature = values.size, sizes.size, counts.size
    edges[steps.size] = put
    for record in range(steps.size - 1, -1, -1):
        entry_end = put
        for _ in range(steps[record]):
            feature -= 1
            count, end = counts[feature], put
            if kind == FLOAT_LIST:
                at -= 4 * count
                put -= 4 * count
                copy(out, put, values, at, 4 * count)
            elif kind == INT64_LIST:
                for _ in range(count):
                    at -= 8
                    put = _prepend_varint(out, put, load64(values, at))
            else:
                for _ in range(count):
                    value -= 1
                    at -= sizes[value]
                    copy(out, put - sizes[value], values, at, sizes[value])
                    put = _enclose(out, put - sizes[value], put, FIRST)
            if count and kind >= FLOAT_LIST:
                put = _enclose(out, put, end, FIRST)
            if kind != NO_KIND:
                put = _enclose(out, put, end, kind << 3 | DELIMITED)
            if is_list:
                put = _enclose(out, put, end, FIRST)
        if steps[record] != ABSENT:
            put = _enclose(out, put, entry_end, SECOND)
            copy(out, put - key.size, key, 0, key.size)
            put = _enclose(out, _enclose(out, put - key.size, put, FIRST), entry_end, FIRST)
        edges[record] = put


@kernel
def assemble(entries: Any, edges: Any, context_count: int, out: Any, lengths: Any) -> int:
    """Gathers each record's entries into a message, at the end of `out`, and returns where the first one starts.

    `edges` has a row for each feature; the rows after the first `context_count` are feature lists.
    """
    put: int = out.size
    for record in range(lengths.size - 1, -1, -1):
        record_end = end = put
        for row in range(len(edges) - 1, -1, -1):
            size = edges[row, record + 1] - edges[row, record]
            put -= size
            copy(out, put, entries, edges[row, record], size)
            if row == context_count:
                put = end = _enclose(out, put, end, SECOND)
        if context_count:
            put = _enclose(out, put, end, FIRST)
        lengths[record] = record_end - put
    return put
