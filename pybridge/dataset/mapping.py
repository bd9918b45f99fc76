"""Stages that make one element from each: map, enumerate and scan."""

from __future__ import annotations

import collections
import contextlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pybridge.columns import Chunk, Rows, Stacked, Table
from pybridge.dataset.buffers import END, Feed, Landmarks
from pybridge.dataset.conforming import StateKeeper
from pybridge.dataset.encoding import decode_element, encode_element, is_small
from pybridge.dataset.functions import Function, located
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Probed
from pybridge.dataset.stage import EVERYTHING, Cursor, Relay, SameCount
from pybridge.structure.normalize import copy_element
from pybridge.structure.specs import TensorSpec
from pybridge.structure.tree import LEAF, Tree

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


@dataclass(eq=False, repr=False)
class Map(Probed, SameCount):
    function: Function
    threads: int = field(default=1, compare=False)
    name = "map"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        feed = Feed(self.upstream, run, self.function.takes_rows)
        if self.threads > 1 and self.function.threadsafe and not run.probing:
            return _MappingOnThreads(feed, self.function, self.threads)
        return _Mapping(feed, self.function)


class _Mapping(Relay):
    def __init__(self, feed: Feed, function: Function) -> None:
        super().__init__(feed)
        self._function = function

    def _pull(self, limit: int) -> Chunk | None:
        chunk = self.upstream.pull(limit)
        if chunk is None:
            return None
        results, error = self._function.each(chunk)
        if error is None:
            return results
        return self.before_failing(results, located(error, "map", self.position + len(results)))


class _MappingOnThreads(Relay):
    """Keeps a call running on each thread, so it works ahead of demand by up to that many elements."""

    def __init__(self, feed: Feed, function: Function, threads: int) -> None:
        super().__init__(feed)
        self._feed = feed
        self._function = function
        self._threads = threads
        self._executor: ThreadPoolExecutor | None = None
        self._calls: collections.deque[Future[Any]] = collections.deque()
        self._last = EVERYTHING
        self._upstream_error: Exception | None = None

    def expect_at_most(self, count: int) -> None:
        self._last = min(self._last, count)
        super().expect_at_most(count)

    def _submit_up_to(self, end: int) -> None:
        if self._executor is None:
            from concurrent.futures import ThreadPoolExecutor

            self._executor = ThreadPoolExecutor(self._threads, "pybridge-map")
        try:
            while (
                self._feed.position < end and self._upstream_error is None and (row := self._feed.next_row()) is not END
            ):
                self._calls.append(self._executor.submit(self._function.of_element, row))
        except Exception as error:
            self._upstream_error = error

    def _pull(self, limit: int) -> Chunk | None:
        ahead = max(self._threads, min(limit, 2 * self._threads))
        self._submit_up_to(min(self.position + ahead, self._last))
        if not self._calls:
            return self.before_failing(None, self._upstream_error)
        try:
            return Rows([self._calls.popleft().result()])
        except Exception as error:
            return self.before_failing(None, located(error, "map", self.position))

    def close(self) -> None:
        if self._executor is not None:
            # The garbage collector may call this on one of the pool's own threads, which cannot wait for itself.
            with contextlib.suppress(RuntimeError):
                self._executor.shutdown(cancel_futures=True)
        self._calls.clear()
        super().close()


@dataclass(eq=False, repr=False)
class Enumerate(SameCount):
    start: int
    name = "enumerate"

    def open(self, run: Run) -> Cursor:
        return _Enumerating(self.upstream.open(run), self.start)

    def spec(self, probe: bool) -> Any:
        spec = self.upstream.spec_from(probe)
        return None if spec is None else (TensorSpec((), np.int64), spec)


class _Enumerating(Relay):
    def __init__(self, upstream: Cursor, start: int) -> None:
        super().__init__(upstream)
        self._start = start

    def _pull(self, limit: int) -> Chunk | None:
        chunk = self.upstream.pull(limit)
        if chunk is None:
            return None
        numbers = self._start + self.position + np.arange(len(chunk))
        if isinstance(chunk, Rows):
            return Rows(list(zip(numbers, chunk, strict=True)))
        return Table(Tree.tuple_of([LEAF, chunk.tree]), [Stacked(numbers), *chunk.columns], len(chunk))


@dataclass(eq=False, repr=False)
class Scan(Probed, SameCount):
    initial_state: Any
    function: Function
    name = "scan"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        return _Scanning(Feed(self.upstream, run, self.function.takes_rows), self.initial_state, self.function)


class _Scanning(Cursor):
    _LANDMARK_EVERY = 128

    def __init__(self, feed: Feed, initial_state: Any, function: Function) -> None:
        super().__init__(feed)
        self._feed = feed
        self._function = function
        self._state = copy_element(initial_state)
        self._keeper = StateKeeper(initial_state)
        self._tree = Tree.of(initial_state)
        self._landmarks = Landmarks(0, None)

    def _pull(self, limit: int) -> Chunk | None:
        if self.position % self._LANDMARK_EVERY == 0 and self.position and is_small(self._state):
            self._landmarks.add(self.position, copy_element(self._state))
        chunk = self._feed.pull(min(limit, self._LANDMARK_EVERY - self.position % self._LANDMARK_EVERY))
        if chunk is None:
            return None
        self._state, outputs, error = self._function.scan(self._state, chunk, self._keeper.checked)
        return self.before_failing(outputs, error and located(error, "scan", self.position + len(outputs)))

    def _bookmark(self, position: int) -> Any:
        own, state = self._landmarks.before(position)
        return [self._feed.bookmark(own), encode_element(self._tree, state)] if own else None

    def _seek(self, mark: Any) -> None:
        self._feed.seek(mark[0])
        self.position, self._state = self._feed.position, decode_element(self._tree, mark[1])
        self._landmarks = Landmarks(self.position, copy_element(self._state))
