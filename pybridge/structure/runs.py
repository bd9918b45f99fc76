"""Pads and joins runs of an array's rows, for any dtype, and refuses results that memory cannot hold."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

from pybridge.errors import LimitError
from pybridge.structure.arrays import is_masked, ranges, tidy
from pybridge.structure.dtypes import Array, DType, Indices

ALWAYS_FITS = 64 << 20
_WORTH_A_THREAD = 6 << 20
_BYTE = np.dtype(np.uint8)


@functools.cache
def _kernels() -> ModuleType:
    from pybridge.kernels import rows

    return rows


def free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available + psutil.swap_memory().free)
    with contextlib.suppress(OSError, ValueError):  # psutil reports the host, not the container.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def fits_in_memory(size: int) -> bool:
    return size <= ALWAYS_FITS or size <= free_memory()


def allocate(shape: tuple[int, ...], dtype: DType) -> Array:
    """`np.empty`, but an error rather than an array that the system would kill us for filling."""
    size = math.prod(shape) * dtype.itemsize
    if fits_in_memory(size):
        with contextlib.suppress(MemoryError):
            return np.empty(shape, dtype)
    raise LimitError(
        "a dense result of shape {shape:shape} takes {gigabytes:,.1f} GB, which is more than the free memory.",
        "Keep the data sparse or ragged, or work on less of it at a time.",
        shape=shape,
        gigabytes=size / 1e9,
    )


def _bytes_of(array: Array) -> Array:
    raw: Array = np.ndarray(array.nbytes, _BYTE, np.ascontiguousarray(array))
    # numba compiles apart for read-only arrays, so hand it one kind.
    raw.setflags(write=False)
    return raw


@functools.lru_cache(maxsize=64)
def _pattern(cell: bytes) -> Array:
    """A cell of padding, or one byte if that is all it repeats."""
    return np.frombuffer(cell[:1] if len(set(cell)) == 1 else cell, _BYTE)


def in_parts(work: Callable[[int, int], object], first: int, last: int, size: int) -> None:
    """Runs `work` on rows `first` to `last`. Many bytes are shared with a thread: one core cannot fill the bus."""
    if size < _WORTH_A_THREAD or last - first < 2 or (os.cpu_count() or 1) < 2:
        work(first, last)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1, "pybridge-copy") as helper:
        other_half = helper.submit(work, (first + last) // 2, last)
        work(first, (first + last) // 2)
    other_half.result()


def _runs(starts: Indices, lengths: Indices, lefts: Indices | int) -> Indices:
    runs = np.empty((3, len(starts)), np.int64)
    runs[0], runs[1], runs[2] = starts, lengths, lefts
    return runs


def pad_runs(
    values: Array,
    starts: Indices,
    lengths: Indices,
    lefts: Indices | int,
    fill: Array,
    batches: Iterable[tuple[int, int, int]],
) -> Iterator[Array]:
    """For each `(first, last, width)`, runs `first` to `last` as an array `[last - first, width, ...]`.

    A run is `values[start : start + length]`, placed after `left` rows of `fill`. It must fit the width.
    """
    if is_masked(values) or is_masked(fill):
        return _pad_masked(values, starts, lengths, lefts, fill, list(batches))
    if values.dtype.hasobject:
        return _pad_objects(values, starts, lengths, np.broadcast_to(lefts, len(starts)), fill, batches)
    return _pad_bytes(values, _runs(starts, lengths, lefts), fill, batches)


def _pad_bytes(values: Array, runs: Indices, fill: Array, batches: Iterable[tuple[int, int, int]]) -> Iterator[Array]:
    copy, source, dtype, inner = _kernels().pad_runs, _bytes_of(values), values.dtype, values.shape[1:]
    row_bytes = math.prod(inner) * dtype.itemsize
    pattern = _pattern(fill.tobytes())
    for first, last, width in batches:
        size = (last - first) * width * row_bytes
        if size < _WORTH_A_THREAD:
            out = np.empty((last - first, width, *inner), dtype)
            if size:
                copy(np.ndarray(size, _BYTE, out), source, runs, first, last, row_bytes, pattern)
        else:
            out = allocate((last - first, width, *inner), dtype)
            in_parts(functools.partial(_pad_part, out, first, source, runs, row_bytes, pattern), first, last, size)
        yield out
        del out  # So that the next batch can have its memory, which is still in the CPU's cache.


def _pad_part(
    out: Array, origin: int, source: Array, runs: Indices, row_bytes: int, pattern: Array, first: int, last: int
) -> None:
    part = out[first - origin : last - origin]
    _kernels().pad_runs(np.ndarray(part.nbytes, _BYTE, part), source, runs, first, last, row_bytes, pattern)


def _pad_objects(
    values: Array,
    starts: Indices,
    lengths: Indices,
    lefts: Indices,
    fill: Array,
    batches: Iterable[tuple[int, int, int]],
) -> Iterator[Array]:
    for first, last, width in batches:
        out = allocate((last - first, width, *values.shape[1:]), values.dtype)
        out[...] = fill
        places = zip(starts[first:last].tolist(), lengths[first:last].tolist(), lefts[first:last].tolist(), strict=True)
        for row, (start, length, left) in enumerate(places):
            out[row, left : left + length] = values[start : start + length]
        yield out


def _pad_masked(
    values: Array,
    starts: Indices,
    lengths: Indices,
    lefts: Indices | int,
    fill: Array,
    batches: list[tuple[int, int, int]],
) -> Iterator[Array]:
    data = pad_runs(np.asarray(values), starts, lengths, lefts, np.asarray(fill), batches)
    if not is_masked(values):  # Only the padding is missing, so every run can read the same stretch of mask.
        absent = np.zeros((int(lengths.max(initial=0)), *values.shape[1:]), bool)
        starts = np.zeros_like(starts)
    else:
        absent = np.ma.getmaskarray(values)
    masks = pad_runs(absent, starts, lengths, lefts, np.ma.getmaskarray(fill), batches)
    return (tidy(np.ma.MaskedArray(batch, mask)) for batch, mask in zip(data, masks, strict=True))


def join_runs(values: Array, starts: Indices, lengths: Indices) -> Array:
    """The runs end to end, in a new array."""
    if len(starts) and (starts[1:] == starts[:-1] + lengths[:-1]).all():
        return tidy(values[starts[0] : starts[-1] + lengths[-1]].copy())
    if is_masked(values) or values.dtype.hasobject:
        return tidy(values[ranges(starts, lengths)])
    out = np.empty((int(lengths.sum()), *values.shape[1:]), values.dtype)
    if out.size:
        row_bytes = out.nbytes // len(out)
        _kernels().join_runs(
            np.ndarray(out.nbytes, _BYTE, out), _bytes_of(values), _runs(starts, lengths, 0), row_bytes
        )
    return out


def filled(shape: tuple[int, ...], fill: Array, masked: bool) -> Array:
    """An array of `fill`, which can take missing values if `masked`."""
    out = allocate(shape, fill.dtype)
    out[...] = np.asarray(fill)
    return np.ma.MaskedArray(out, np.full(shape, is_masked(fill))) if masked or is_masked(fill) else out
