"""Copies runs of rows. The loops work on bytes, so one compilation serves every dtype."""

import numpy as np
from numpy.typing import NDArray

from pybridge.kernels.compiler import kernel
from pybridge.kernels.words import copy, fill, inlined

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

# The rows of a `runs` array: where each run starts in the source, its length, and the padding before it.
START, LENGTH, LEFT = range(3)


@inlined
def _fill_gap(out: Bytes, at: int, count: int, pattern: Bytes) -> None:
    if pattern.size == 1:
        fill(out, at, pattern[0], count)
    elif count:
        copy(out, at, pattern, 0, pattern.size)
        done = pattern.size
        while done < count:
            step = min(done, count - done)
            copy(out, at + done, out, at, step)
            done += step


@kernel
def pad_runs(out: Bytes, source: Bytes, runs: Indices, first: int, last: int, row_bytes: int, pattern: Bytes) -> None:
    """Gives runs `first` to `last` an equal share of `out` each, and fills the gaps, writing each byte once."""
    share = out.size // (last - first)
    done = 0
    for run in range(first, last):
        at = (run - first) * share + runs[LEFT, run] * row_bytes
        count = runs[LENGTH, run] * row_bytes
        _fill_gap(out, done, at - done, pattern)
        copy(out, at, source, runs[START, run] * row_bytes, count)
        done = at + count
    _fill_gap(out, done, out.size - done, pattern)


@kernel
def join_runs(out: Bytes, source: Bytes, runs: Indices, row_bytes: int) -> None:
    """Copies the runs into `out`, end to end."""
    at = 0
    for run in range(runs.shape[1]):
        count = runs[LENGTH, run] * row_bytes
        copy(out, at, source, runs[START, run] * row_bytes, count)
        at += count
