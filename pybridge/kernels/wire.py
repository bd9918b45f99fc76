"""Reading protobuf's wire format. No function reads past the `end` that it is given."""

# ruff: noqa: SIM109 (numba compiles `in` far more slowly than comparisons.)
from typing import Any

from pybridge.kernels.codes import MALFORMED, MAX_GROUP_DEPTH
from pybridge.kernels.words import called, inlined, keep_apart, load8

VARINT, FIXED64, DELIMITED, GROUP_START, GROUP_END, FIXED32 = range(6)

# Every field of an Example is number 1, 2 or 3, and delimited, except for numbers that were not packed.
FIRST, SECOND, THIRD = (number << 3 | DELIMITED for number in (1, 2, 3))
ONE_FLOAT, ONE_INT = 1 << 3 | FIXED32, 1 << 3 | VARINT
_PUSH = 0x1E3779B97F4A7C15
_POP = (pow(_PUSH, -1, 2**64) + 2**63) % 2**64 - 2**63


@inlined
def read_varint(data: Any, at: int, end: int) -> tuple[int, int]:
    """The value, and the offset after it or MALFORMED."""
    value = shift = 0
    while at < end and shift < 70:
        byte = load8(data, at)
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, MALFORMED


@called
def _read_token(data: Any, at: int, end: int) -> tuple[int, int, int]:
    """Like `read_field`, but the start and the end of a group each count as an empty field."""
    tag, start = read_varint(data, at, end)
    if start < 0 or start - at > 5 or tag < 8 or tag >> 32:
        return MALFORMED, end, end
    wire_type = tag & 7
    size = -1
    if wire_type == VARINT or wire_type == DELIMITED:
        value, after = read_varint(data, start, end)
        if after >= 0 and wire_type == VARINT:
            size = after - start
        elif after >= 0 and after - start <= 5:
            start, size = after, value
    elif wire_type == FIXED64:
        size = 8
    elif wire_type == FIXED32:
        size = 4
    elif wire_type < FIXED32:
        size = 0
    if size < 0 or size > end - start:
        return MALFORMED, end, end
    return tag, start, start + size


@called
def _read_any_field(data: Any, at: int, end: int) -> tuple[int, int, int]:
    keep_apart()
    tag, start, stop = _read_token(data, at, end)
    # The numbers of the open groups are pushed onto a hash, which only their own end tags bring back to zero.
    inner, depth, opened = tag, 0, 0
    while True:
        if inner & 7 == GROUP_START:
            depth, opened = depth + 1, (opened + (inner >> 3)) * _PUSH
        elif inner & 7 == GROUP_END:
            depth, opened = depth - 1, opened * _POP - (inner >> 3)
        if inner < 0 or depth < 0 or depth > MAX_GROUP_DEPTH or (depth == 0 and opened != 0):
            return MALFORMED, end, end
        if depth == 0:
            return tag, start, stop
        inner, _, stop = _read_token(data, stop, end)


@inlined
def read_field(data: Any, at: int, end: int) -> tuple[int, int, int]:
    """The tag of the field at `at`, or MALFORMED, and where its content starts and stops."""
    if at + 2 <= end:
        tag = load8(data, at)
        size = load8(data, at + 1)
        if tag & 0x87 == DELIMITED and tag != DELIMITED:
            if size < 0x80:
                if at + 2 + size <= end:
                    return tag, at + 2, at + 2 + size
            elif at + 3 <= end:
                size += (load8(data, at + 2) - 1) << 7
                if size < 0x4000 and at + 3 + size <= end:
                    return tag, at + 3, at + 3 + size
    return _read_any_field(data, at, end)
