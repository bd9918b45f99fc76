"""Stages that keep some elements and drop the rest: by count, by position or by a predicate."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk
from pybridge.dataset import leaks
from pybridge.dataset.buffers import Feed, Tracking
from pybridge.dataset.functions import Function, located, scalars_of
from pybridge.dataset.randomness import Lane, Randomness, Run, permutation, uniform
from pybridge.dataset.stage import INFINITE, UNKNOWN, Cursor, Relay, Step
from pybridge.errors import DTypeError
from pybridge.structure.dtypes import Indices


@dataclass(eq=False, repr=False)
class Take(Step):
    count: int
    name = "take"

    def open(self, run: Run) -> Cursor:
        return _Taking(self.upstream.open(run), self.count)

    def cardinality(self) -> int:
        available = self.upstream.cardinality()
        return self.count if available == INFINITE or not self.count else min(available, self.count)

    def label(self) -> str:
        return f"take({self.count})"


class _Taking(Relay):
    def __init__(self, upstream: Cursor, count: int) -> None:
        super().__init__(upstream)
        self._count = count
        upstream.expect_at_most(count)

    def _pull(self, limit: int) -> Chunk | None:
        left = self._count - self.position
        return self.upstream.pull(min(limit, left)) if left else None


@dataclass(eq=False, repr=False)
class Skip(Step):
    count: int
    name = "skip"

    def open(self, run: Run) -> Cursor:
        return _Skipping(self.upstream.open(run.guarded(leaks.check_skip) if self.count else run), self.count)

    def cardinality(self) -> int:
        available = self.upstream.cardinality()
        return available if available < 0 else max(0, available - self.count)

    def label(self) -> str:
        return f"skip({self.count})"


class _Skipping(Cursor):
    def __init__(self, upstream: Cursor, count: int) -> None:
        super().__init__(upstream)
        self._upstream = upstream
        self._count = count

    def _pull(self, limit: int) -> Chunk | None:
        if self._upstream.position < self._count:
            self._upstream.discard(self._count - self._upstream.position)
        return self._upstream.pull(limit)

    def _bookmark(self, position: int) -> Any:
        return self._upstream.bookmark(position + self._count)

    def _seek(self, mark: Any) -> None:
        self._upstream.seek(mark)
        self.position = self._upstream.position - self._count


# Given a chunk and its position in the input: which elements to keep, and a failure after them.
Chooser = Callable[[Chunk, int], tuple[Indices, Exception | None]]


class _Selecting(Tracking):
    def __init__(self, upstream: Cursor, choose: Chooser) -> None:
        super().__init__(upstream)
        self._choose = choose

    def _pull(self, limit: int) -> Chunk | None:
        self.note_landmark()
        while (chunk := self.upstream.pull(limit)) is not None:
            kept, error = self._choose(chunk, self.upstream.position - len(chunk))
            if len(kept) or error is not None:
                return self.before_failing(chunk if len(kept) == len(chunk) else chunk.take(kept), error)
        return None


def _truth(value: Any) -> bool:
    if not isinstance(value, int):
        raise DTypeError("the predicate returned {value:literal}.", "Return one `True` or `False`.", value=value)
    return bool(value)


def _truths(predicate: Function, chunk: Chunk, stage: str, first: int) -> tuple[list[bool], Exception | None]:
    truths, error = scalars_of(*predicate.each(chunk), _truth)
    return truths, error and located(error, stage, first + len(truths))


@dataclass(eq=False, repr=False)
class Filter(Step):
    predicate: Function
    name = "filter"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        return _Selecting(Feed(self.upstream, run, self.predicate.takes_rows), self._choose)

    def _choose(self, chunk: Chunk, first: int) -> tuple[Indices, Exception | None]:
        truths, error = _truths(self.predicate, chunk, self.name, first)
        return np.array(truths, bool).nonzero()[0], error


@dataclass(eq=False, repr=False)
class TakeWhile(Step):
    predicate: Function
    name = "take_while"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        return _TakingWhile(Feed(self.upstream, run, self.predicate.takes_rows), self.predicate)


class _TakingWhile(Relay):
    def __init__(self, feed: Feed, predicate: Function) -> None:
        super().__init__(feed)
        self._predicate = predicate
        # Any element may be the last, so users' code upstream has demand for only one.
        self._in_bulk = feed.eager and predicate.stops_at_false

    def _pull(self, limit: int) -> Chunk | None:
        chunk = self.upstream.pull(limit if self._in_bulk else 1)
        if chunk is None:
            return None
        count, rest = 0, chunk
        while True:
            truths, error = _truths(self._predicate, rest, "take_while", self.position + count)
            count += sum(truths)
            if count == len(chunk):
                return chunk
            if error is not None or not all(truths):
                self.ended = error is None
                return self.before_failing(chunk.take(slice(count)), error)
            rest = chunk.take(slice(count, None))


@dataclass(eq=False, repr=False)
class Shard(Step):
    count: int
    index: int
    guarded: bool = False  # Not where all shards are given the same keys.
    name = "shard"

    @property
    def lane(self) -> Lane:
        return ((self.count, self.index),)

    def open(self, run: Run) -> Cursor:
        return _Selecting(self.upstream.open(run.guarded(leaks.check_shard) if self.guarded else run), self._choose)

    def _choose(self, chunk: Chunk, first: int) -> tuple[Indices, None]:
        return np.arange((self.index - first) % self.count, len(chunk), self.count), None

    def cardinality(self) -> int:
        available = self.upstream.cardinality()
        return available if available < 0 else len(range(self.index, available, self.count))

    def label(self) -> str:
        return f"shard({self.count}, {self.index})"


@dataclass(eq=False, repr=False)
class Part(Step):
    """The elements that a fixed draw puts between the fractions `low` and `high`.

    The draw is a permutation of each block of positions. Where the length is unknown, blocks are small, since the
    last one will be cut short.
    """

    low: float
    high: float
    source: Randomness
    name = "split"
    _SMALL_BLOCK, _LARGE_BLOCK = 100, 1 << 20

    def _ranks(self, size: int, offset: float = 0.5) -> range:
        return range(int(self.low * size + offset), int(self.high * size + offset))

    def open(self, run: Run) -> Cursor:
        total = self.upstream.cardinality()
        size = self._LARGE_BLOCK if total > 0 else self._SMALL_BLOCK

        @functools.lru_cache(maxsize=1)
        def chosen_in(block: int) -> Any:
            bits, count = run.bits(self.source, block), min(size, total - block * size) if total > 0 else size
            # A random offset gives a fraction too small for one block its share of many.
            wanted = self._ranks(count) if total > 0 else self._ranks(count, float(uniform(bits, 1)[0]))
            ranks = permutation(bits, count)
            return (ranks >= wanted.start) & (ranks < wanted.stop)

        def choose(chunk: Chunk, first: int) -> tuple[Indices, None]:
            end = first + len(chunk)
            blocks = range(first // size, (end - 1) // size + 1)
            parts = [chosen_in(block)[max(0, first - block * size) : end - block * size] for block in blocks]
            return np.flatnonzero(np.concatenate(parts)), None

        return _Selecting(self.upstream.open(run.guarded(leaks.check_split)), choose)

    def cardinality(self) -> int:
        total = self.upstream.cardinality()
        blocks, rest = divmod(total, self._LARGE_BLOCK)
        return UNKNOWN if total < 0 else blocks * len(self._ranks(self._LARGE_BLOCK)) + len(self._ranks(rest))

    def randomness(self) -> Randomness:
        return self.source
