"""Unpacking a run of varints. Their lengths are unpredictable, so neither loop branches on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from pybridge.kernels.codes import MALFORMED
from pybridge.kernels.words import WORD, inlined, load8, pointer, processor_has, store64

SLACK = 64  # Bytes of `out` that may be overwritten after the last value.
_HAS_VECTORS = processor_has(("x86_64",), "avx2")
_STRIDE = 8
_LONGEST = 4  # Bytes in the longest varint that fits a 32-bit lane.


def _shuffles() -> Any:
    """For 16 bytes whose last eight are new: which go to each lane, so that lane i holds the i-th varint to end.

    A row is chosen by how many bytes of the first varint are old, and by which new bytes end one. -1 gives zero.
    """
    is_end = np.arange(256)[:, None] >> np.arange(_STRIDE) & 1
    lasts = np.argsort(1 - is_end, kind="stable") + _STRIDE
    firsts = np.tile(np.roll(lasts + 1, 1, axis=1), (_LONGEST, 1, 1))
    firsts[:, :, 0] = _STRIDE - np.arange(_LONGEST)[:, None]
    places = firsts[..., None] + np.arange(_LONGEST)
    return np.where(places <= lasts[..., None], places, -1).astype(np.int8)


_SHUFFLES = _shuffles()


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    shape = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.x86.avx2.{name}"), operands)


def _vector(bits: int, count: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _unpack_lanes(typing: Any, data: Any, at: Any, size: Any, out: Any, put: Any, shuffles: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not _HAS_VECTORS:
            return WORD(-1)
        half, whole, wide = _vector(8, 16), _vector(8, 32), _vector(64, 8)
        start = builder.sub(arguments[1], WORD(_STRIDE))
        window = builder.load(pointer(context, builder, data, arguments[0], start, WORD(16), half), align=1)
        signs = builder.zext(builder.bitcast(builder.icmp_signed("<", window, half([0] * 16)), ir.IntType(16)), WORD)
        in_run = builder.sub(builder.shl(WORD(1 << _STRIDE), arguments[2]), WORD(1 << _STRIDE - _LONGEST))
        continues = builder.and_(signs, in_run)
        pairs = builder.and_(continues, builder.lshr(continues, WORD(1)))
        too_long = builder.icmp_signed("!=", builder.and_(pairs, builder.lshr(pairs, WORD(2))), WORD(0))
        ends = builder.lshr(builder.xor(continues, in_run), WORD(_STRIDE))
        old = builder.ctlz(builder.not_(builder.shl(continues, WORD(64 - _STRIDE))), ir.IntType(1)(1))
        row = builder.shl(builder.or_(builder.shl(builder.and_(old, WORD(3)), WORD(8)), ends), WORD(5))
        shuffle = builder.load(pointer(context, builder, shuffles, arguments[5], row, WORD(32), whole), align=1)

        twice = builder.shuffle_vector(window, window, _vector(32, 32)([*range(16)] * 2))
        digits = builder.and_(_call(builder, "pshuf.b", whole, twice, shuffle), whole([0x7F] * 32))
        halves = _call(builder, "pmadd.ub.sw", _vector(16, 16), whole([1, 1 << 7] * 16), digits)
        values = _call(builder, "pmadd.wd", _vector(32, 8), halves, _vector(16, 16)([1, 1 << 14] * 8))
        target = pointer(context, builder, out, arguments[3], arguments[4], WORD(SLACK), wide)
        builder.store(builder.zext(values, wide), target, align=1)
        return builder.select(too_long, WORD(-1), builder.ctpop(ends))

    return types.int64(data, types.int64, types.int64, out, types.int64, shuffles), generate


# Stores the varints that end within `size` bytes of `at`, and returns their count, or -1 if it cannot.
_unpack_short: Callable[[Any, int, int, Any, int, Any], int] = intrinsic(_unpack_lanes)


@inlined
def is_one_varint(word: int, size: int) -> bool:
    """Whether the `size` low bytes of `word`, whose others are zero, make exactly one varint."""
    return word & ~0x7F7F7F7F7F7F7F7F == 0x0080808080808080 >> 8 * (8 - size)


@inlined
def varint_value(word: int) -> int:
    word = word & 0x007F007F007F007F | (word & 0x7F007F007F007F00) >> 1
    word = word & 0x00003FFF00003FFF | (word & 0x3FFF00003FFF0000) >> 2
    return word & 0x0FFFFFFF | (word & 0x0FFFFFFF00000000) >> 4


@inlined
def unpack_varints(data: Any, at: int, end: int, out: Any, put: int) -> int:
    """Stores `data[at:end]` as int64 from byte `put` of `out`, and returns the next `put` or MALFORMED.

    `out` must have eight bytes free for each byte read, and SLACK. The run must follow its field's tag or length,
    whose last byte ends a varint, at least eight bytes into `data`.
    """
    if load8(data, end - 1) >= 0x80:
        return MALFORMED
    limit = min(end, data.size - _STRIDE + 1)
    while at < limit:
        count = _unpack_short(data, at, min(end - at, _STRIDE), out, put, _SHUFFLES)
        if count < 0:
            break
        put += 8 * count
        at += _STRIDE
    if at >= end:
        return put
    while load8(data, at - 1) >= 0x80:
        at -= 1
    value = shift = 0
    while at < end and shift < 70:
        byte = load8(data, at)
        value |= (byte & 0x7F) << shift
        store64(out, put, value)
        more = -(byte >> 7)
        put += 8 & ~more
        value &= more
        shift = (shift + 7) & more
        at += 1
    return MALFORMED if shift else put
