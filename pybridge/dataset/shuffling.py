"""Shuffling, through a buffer or all at once. It moves positions, and leaves the values where they are.

With a buffer of `size`, each element after the first `size - 1` takes a slot drawn from all `size`, and the one that
was there (itself, for the last slot) goes out. What remains at the end goes out in a random permutation.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows
from pybridge.dataset.buffers import Pool, gather
from pybridge.dataset.randomness import Randomness, Run, permutation, uniform
from pybridge.dataset.stage import EVERYTHING, Cursor, SameCount
from pybridge.structure.dtypes import Indices

_SLOTS, _REMAINDER = range(2)  # The two streams of random bits.


@dataclass(eq=False, repr=False)
class Shuffle(SameCount):
    size: int
    source: Randomness
    name = "shuffle"

    def open(self, run: Run) -> Cursor:
        return self.upstream.open(run) if run.probing else _Shuffling(self, run)

    def randomness(self) -> Randomness:
        return self.source

    def reorders_each_pass(self) -> bool:
        return self.source.renews or super().reorders_each_pass()

    def label(self) -> str:
        return "shuffle" if self.size == EVERYTHING else f"shuffle({self.size})"


class _Shuffling(Cursor):
    def __init__(self, stage: Shuffle, run: Run) -> None:
        self._upstream = stage.upstream.open(run)
        super().__init__(self._upstream)
        self._size = stage.size
        self._source = stage.source
        self._run = run
        self._pool = Pool(stage.upstream.is_eager())
        self._bits: np.random.PCG64 | None = None
        self._slots: list[int] = []  # Input positions. Until the first swap, slot i holds position i.
        self._swaps = 0
        self._ready: Chunk = Rows([])
        self._sent = 0
        self._input_ended = False
        self._input_error: Exception | None = None

    def _pull(self, limit: int) -> Chunk | None:
        while self._sent == len(self._ready):
            if self._input_ended:
                return self.before_failing(None, self._input_error)
            self._ready, self._sent = Rows([]), 0
            self._ready = self._pool.take(self._next_positions(limit))
        first, self._sent = self._sent, min(self._sent + limit, len(self._ready))
        return self._ready.take(slice(first, self._sent))

    def _next_positions(self, limit: int) -> Indices:
        first = self._upstream.position
        missing = max(0, self._size - 1 - first)
        if self._pool.in_bulk:
            at_least, at_most = missing + 1 + self._pool.size // 2, missing + self._pool.size + self._run.chunk_rows
        else:
            at_least, at_most = missing + 1, missing + limit
        chunks, self._input_error = gather(self._upstream, at_least, at_most)
        end = self._upstream.position
        self._input_ended = end - first < at_least
        self._pool.add(chunks, range(first, end))
        out = self._swap_in(range(first + missing, end))
        if not self._input_ended or self._input_error is not None:
            return out
        held = np.sort(np.array(self._slots[:-1], np.int64)) if self._slots else np.arange(end)
        return np.concatenate([out, held[permutation(self._run.bits(self._source, _REMAINDER), len(held))]])

    def _draws(self, bits: np.random.PCG64, count: int) -> Indices:
        return (uniform(bits, count) * self._size).astype(np.int64)

    def _bits_at(self, swap: int) -> np.random.PCG64:
        return self._run.bits(self._source, _SLOTS).advance(swap)

    def _swap_in(self, arrivals: range) -> Indices:
        out = []
        if arrivals:
            self._bits = self._bits or self._bits_at(self._swaps)
            slots = self._slots = self._slots or list(range(self._size))
            for slot, arrival in zip(self._draws(self._bits, len(arrivals)).tolist(), arrivals, strict=True):
                slots[-1] = arrival
                out.append(slots[slot])
                slots[slot] = arrival
            self._swaps += len(arrivals)
        return np.array(out, np.int64)

    def _held_after(self, swaps: int) -> Indices:
        """The position in each slot but the last, found by going back through the draws until all are seen."""
        held, end = np.full(self._size, -1), swaps
        while end and (held[:-1] < 0).any():
            start = max(0, end - 4 * self._size)
            np.maximum.at(held, self._draws(self._bits_at(start), end - start), np.arange(start, end) + self._size - 1)
            end = start
        return np.where(held < 0, np.arange(self._size), held)[:-1]

    def _bookmark(self, position: int) -> Any:
        swaps = min(position, self._swaps)
        if not swaps:
            return None
        return [swaps, self._upstream.bookmark(int(self._held_after(swaps).min(initial=swaps + self._size - 1)))]

    def _seek(self, mark: Any) -> None:
        self.position = self._swaps = mark[0]
        held = self._held_after(self._swaps)
        self._slots = [*held.tolist(), 0]
        self._upstream.seek(mark[1])
        held.sort()

        def is_held(chunk: Chunk, first: int) -> Any:
            inside = held[np.searchsorted(held, first) : np.searchsorted(held, first + len(chunk))]
            return np.bincount(inside - first, minlength=len(chunk))

        self._pool.refill(self._upstream, self._swaps + self._size - 1, is_held)

    def close(self) -> None:
        self._pool, self._ready, self._sent, self._slots, self._input_ended = Pool(False), Rows([]), 0, [], True
        super().close()
