"""How every kernel is compiled."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first call, without the GIL, and keeps the result on disk."""
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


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
