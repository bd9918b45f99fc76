"""Little-endian loads and stores at any byte offset of a contiguous array.

Everything is int64, so no index wraps around. Like ordinary indexing, these are checked under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
WORD = ir.IntType(64)


def processor_has(families: tuple[str, ...], feature: str) -> bool:
    """Whether we compile for one of these families with this LLVM feature. numba keeps a cache for each processor."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return triple.startswith(families) and f"+{feature}" in features.split(",")


def inlined(function: Function) -> Function:
    """A piece of a kernel that is compiled once, whichever constants it is called with, and pasted into callers."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


def called(function: Function) -> Function:
    """Like `inlined`, for a piece that is large or rarely reached."""
    return cast(Function, register_jitable(forceinline=False, error_model="numpy", _nrt=False)(function))


def pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, size: Any, to: Any) -> Any:
    """Emits the address of `size` bytes at offset `at`, as a pointer to the LLVM type `to`."""
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        limit = builder.add(builder.mul(view.nitems, view.itemsize), WORD(1))
        for edge in (at, size, builder.add(at, size)):
            cgutils.do_boundscheck(context, builder, edge, limit)
    address = builder.gep(builder.bitcast(view.data, ir.IntType(8).as_pointer()), [at])
    return builder.bitcast(address, to.as_pointer())


def _loader(size: int) -> Callable[[Any, int], int]:
    def load(typing: Any, array: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            place = pointer(context, builder, array, arguments[0], arguments[1], WORD(size), ir.IntType(8 * size))
            return builder.zext(builder.load(place, align=1), WORD)

        return types.int64(array, types.int64), generate

    return cast(Callable[[Any, int], int], intrinsic(load))


def _storer(size: int) -> Callable[[Any, int, int], None]:
    def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            place = pointer(context, builder, array, arguments[0], arguments[1], WORD(size), ir.IntType(8 * size))
            builder.store(builder.trunc(arguments[2], ir.IntType(8 * size)), place, align=1)

        return types.void(array, types.int64, types.int64), generate

    return cast(Callable[[Any, int, int], None], intrinsic(store))


def _copy(typing: Any, target: Any, target_at: Any, source: Any, source_at: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into = pointer(context, builder, target, arguments[0], arguments[1], arguments[4], ir.IntType(8))
        out_of = pointer(context, builder, source, arguments[2], arguments[3], arguments[4], ir.IntType(8))
        cgutils.raw_memcpy(builder, into, out_of, arguments[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), generate


def _fill(typing: Any, target: Any, at: Any, byte: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into = pointer(context, builder, target, arguments[0], arguments[1], arguments[3], ir.IntType(8))
        cgutils.memset(builder, into, arguments[3], arguments[2])

    return types.void(target, types.int64, types.uint8, types.int64), generate


def _keep_apart(typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.void(), generate


# Stops LLVM from pasting the function that calls this into its callers, whose loops would lose registers to it.
keep_apart: Callable[[], None] = intrinsic(_keep_apart)
load8, load16, load32, load64 = _loader(1), _loader(2), _loader(4), _loader(8)
store8, store32, store64 = _storer(1), _storer(4), _storer(8)
copy: Callable[[Any, int, Any, int, int], None] = intrinsic(_copy)
fill: Callable[[Any, int, Any, int], None] = intrinsic(_fill)

_SHORT = 32


@inlined
def append(target: Any, target_at: int, source: Any, source_at: int, size: int) -> None:
    """`copy` between byte arrays, free to overwrite what follows: one fixed-size move beats a call to memcpy."""
    if size <= _SHORT and source_at + _SHORT <= source.size and target_at + _SHORT <= target.size:
        copy(target, target_at, source, source_at, _SHORT)
    else:
        copy(target, target_at, source, source_at, size)
