"""Writes large arrays straight into R's memory. reticulate would copy each twice, and could not change its type."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

from pybridge.rbridge.storage import CELLS, Stored
from pybridge.structure.arrays import is_masked
from pybridge.structure.dtypes import Array

# The arrays of the last reply, for which R is about to allocate room.
_unfilled: list[list[Stored]] = []


def promise(arrays: list[Stored]) -> int:
    """The ticket with which R has these filled."""
    _unfilled.append(arrays)
    return len(_unfilled) - 1


def forget_promises() -> None:
    _unfilled.clear()


def fill(ticket: int, targets: list[Array]) -> None:
    arrays, _unfilled[ticket] = _unfilled[ticket], []
    for stored, target in zip(arrays, targets, strict=True):
        copy_cells(stored, writable(target, CELLS[stored.type][0]))


def writable(view: Array, cell: Any) -> Array:
    """The memory of a new R array, which reticulate shows in place but marks read-only. R checks this on loading."""
    step = view.strides[0]
    if view.base is None or step != np.dtype(cell).itemsize:
        raise RuntimeError("reticulate did not show R's array in place")
    memory: Any = _MEMORY.from_address(view.__array_interface__["data"][0])
    return np.ndarray(view.shape, cell, memory, order="F")


# ctypes makes, and keeps, a class for each length. numpy needs only a length that is large enough.
_MEMORY = ctypes.c_char * (sys.maxsize // 2)


def copy_cells(stored: Stored, target: Array) -> None:
    np.copyto(target, stored.values, "unsafe")
    if is_masked(stored.values):
        absent = np.ma.getmaskarray(stored.values)
        if stored.type == "complex":  # R has several complex NAs, and those that came from it are still there.
            absent = absent & ~np.isnan(target)
        np.copyto(target, CELLS[stored.type][1], where=absent)
