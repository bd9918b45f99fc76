"""How every kernel is compiled, and the two memory primitives that numba lacks."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first call, without the GIL, and keeps the result on disk."""
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def inline(function: Function) -> Function:
    """A small piece of a kernel. It allocates nothing, so its arrays need no reference counts."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", _nrt=False))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Explains the one-time wait to someone who is watching."""

    told = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("pybridge.")
        if ours and not self.told and sys.stderr is not None and sys.stderr.isatty():
            self.told = True
            print("pybridge: compiling, once for this installation (a few seconds).", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, ir.IntType(8).as_pointer()), [offset])


def _copy_bytes(typing: Any, target: Any, target_at: Any, source: Any, source_at: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into = _address(context, builder, target, arguments[0], arguments[1])
        out_of = _address(context, builder, source, arguments[2], arguments[3])
        cgutils.raw_memcpy(builder, into, out_of, arguments[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), generate


def _set_bytes(typing: Any, target: Any, target_at: Any, byte: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into = _address(context, builder, target, arguments[0], arguments[1])
        cgutils.memset(builder, into, arguments[3], arguments[2])

    return types.void(target, types.int64, types.uint8, types.int64), generate


# memcpy and memset on contiguous arrays, with offsets and counts in bytes. The caller checks the bounds.
copy_bytes: Callable[[Any, Any, Any, Any, Any], None] = intrinsic(_copy_bytes)
set_bytes: Callable[[Any, Any, Any, Any], None] = intrinsic(_set_bytes)
