"""CRC32C inside a kernel: the processor's instruction where it has one, tables elsewhere."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from pybridge.kernels.words import WORD, called, inlined, load8, load32, load64, processor_has

_POLYNOMIAL = 0x82F63B78
_ALL_ONES = 0xFFFFFFFF
_MASK_DELTA = 0xA282EAD8
_LANE = 128  # Bytes in each of three runs that are summed side by side, to hide the instruction's latency.


def _zero_byte_tables() -> Any:
    """Row n holds the state that each one-byte state becomes after n + 1 zero bytes."""
    first = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        first = (first >> 1) ^ ((first & 1) * np.uint32(_POLYNOMIAL))
    rows = [first]
    for _ in range(_LANE - 1):
        rows.append(first[rows[-1] & 0xFF] ^ (rows[-1] >> 8))
    return np.array(rows)


_TABLES = _zero_byte_tables()
_PAST_WORD, _PAST_LANE = _TABLES[:8].copy(), _TABLES[-4:].copy()


@inlined
def _look_up(tables: Any, row: int, byte: int) -> int:
    return load32(tables, 1024 * row + 4 * (byte & 0xFF))


def _add_word_by_table(state: int, word: int) -> int:
    word ^= state
    state = 0
    for place in range(8):
        state ^= _look_up(_PAST_WORD, 7 - place, word >> (8 * place))
    return state


def _by_instruction(name: str, state_type: Any) -> Any:
    def add_word(typing: Any, state: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            shape = ir.FunctionType(state_type, [state_type, WORD])
            instruction = cgutils.get_or_insert_function(builder.module, shape, name)
            return builder.zext(
                builder.call(instruction, [builder.trunc(arguments[0], state_type), arguments[1]]), WORD
            )

        return types.int64(types.int64, types.int64), generate

    return intrinsic(add_word)


if processor_has(("x86_64",), "crc32"):
    _add_word = _by_instruction("llvm.x86.sse42.crc32.64.64", WORD)
elif processor_has(("aarch64", "arm64"), "crc"):
    _add_word = _by_instruction("llvm.aarch64.crc32cx", ir.IntType(32))
else:
    _add_word = inlined(_add_word_by_table)


@inlined
def _past_lane(state: int) -> int:
    low = _look_up(_PAST_LANE, 3, state) ^ _look_up(_PAST_LANE, 2, state >> 8)
    return low ^ _look_up(_PAST_LANE, 1, state >> 16) ^ _look_up(_PAST_LANE, 0, state >> 24)


@inlined
def _masked(state: int) -> int:
    crc = state ^ _ALL_ONES
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & _ALL_ONES


@inlined
def length_checksum(length: int) -> int:
    """The masked CRC32C of a record's eight length bytes."""
    return _masked(_add_word(_ALL_ONES, length))


@called
def checksum(data: Any, at: int, end: int) -> int:
    """The masked CRC32C of `data[at:end]`."""
    state = _ALL_ONES
    while at + 3 * _LANE <= end:
        first = second = third = 0
        lane_end = at + _LANE
        while at < lane_end:
            first = _add_word(first, load64(data, at))
            second = _add_word(second, load64(data, at + _LANE))
            third = _add_word(third, load64(data, at + 2 * _LANE))
            at += 8
        state = _past_lane(_past_lane(_past_lane(state) ^ first) ^ second) ^ third
        at += 2 * _LANE
    while at + 8 <= end:
        state = _add_word(state, load64(data, at))
        at += 8
    while at < end:
        state = _look_up(_PAST_WORD, 0, state ^ load8(data, at)) ^ (state >> 8)
        at += 1
    return _masked(state)
