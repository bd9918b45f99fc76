"""Unpacking a run of varints. Their lengths are unpredictable, so neither loop branches on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from pybridge.kernels.codes import MALFORMED
from pybridge.kernels.words import WORD, inlined, load8, pointer, processor_has, store64

_LANES = 8
_LONGEST = 4  # Bytes in the longest varint that fits a 32-bit lane.

# For each mask of eight bits, the places of its set bits first.
_SET_BITS = np.argsort(1 - (np.arange(256)[:, None] >> np.arange(_LANES) & 1), kind="stable").astype(np.int32)


def _permute(builder: Any, values: Any, order: Any) -> Any:
    if processor_has(("x86_64",), "avx2"):
        shape = ir.FunctionType(values.type, [values.type, order.type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.avx2.permd"), [values, order]
        )
    permuted = values
    for lane in map(ir.IntType(32), range(_LANES)):
        value = builder.extract_element(values, builder.extract_element(order, lane))
        permuted = builder.insert_element(permuted, value, lane)
    return permuted


def _unpack_lanes(typing: Any, data: Any, at: Any, out: Any, put: Any, set_bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow, lanes, wide = (ir.VectorType(ir.IntType(bits), _LANES) for bits in (8, 32, 64))

        def load(back: int) -> Any:
            start = builder.sub(arguments[1], WORD(back))
            return builder.load(pointer(context, builder, data, arguments[0], start, WORD(_LANES), narrow), align=1)

        def continues(vector: Any) -> Any:
            return builder.icmp_signed("<", vector, narrow([0] * _LANES))

        def bits(flags: Any) -> Any:
            return builder.zext(builder.bitcast(flags, ir.IntType(_LANES)), WORD)

        # Each lane gets the value of a varint that would end at its byte.
        values = builder.zext(load(0), lanes)
        longer = continues(load(1))
        for back in range(1, _LONGEST):
            low_bits = builder.zext(builder.and_(load(back), narrow([0x7F] * _LANES)), lanes)
            values = builder.select(longer, builder.or_(builder.shl(values, lanes([7] * _LANES)), low_bits), values)
            longer = builder.and_(longer, continues(load(back + 1)))

        # The lanes where one does end move to the front.
        ends = builder.xor(bits(continues(load(0))), WORD(0xFF))
        row = pointer(context, builder, set_bits, arguments[4], builder.mul(ends, WORD(32)), WORD(32), lanes)
        packed = _permute(builder, values, builder.load(row, align=4))
        target = pointer(context, builder, out, arguments[2], arguments[3], WORD(8 * _LANES), wide)
        builder.store(builder.zext(packed, wide), target, align=1)
        return builder.select(builder.icmp_signed("==", bits(longer), WORD(0)), builder.ctpop(ends), WORD(0))

    return types.int64(data, types.int64, out, types.int64, set_bits), generate


# Stores the varints that end within eight bytes of `at` and returns their count, or 0 if one is too long for a lane.
_unpack_short: Callable[[Any, int, Any, int, Any], int] = intrinsic(_unpack_lanes)


@inlined
def unpack_varints(data: Any, at: int, end: int, out: Any, put: int) -> int:
    """Stores `data[at:end]` as int64 from byte `put` of `out`, and returns the next `put` or MALFORMED.

    `out` must have eight bytes free for each byte read. The run must follow its field's tag or length, whose last byte
    ends a varint, at least four bytes into `data`.
    """
    while at + _LANES <= end:
        count = _unpack_short(data, at, out, put, _SET_BITS)
        if count == 0:
            break
        put += 8 * count
        at += _LANES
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
