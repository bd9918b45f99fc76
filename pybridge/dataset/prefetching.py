"""Reads ahead on another thread."""

from __future__ import annotations

import collections
import contextlib
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

from pybridge.columns import Chunk
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import EVERYTHING, Cursor, Relay, SameCount
from pybridge.errors import PipelineError

_CHOSEN_SIZE = 4
# How long closing waits for a call that is under way. The thread ends by itself when that call returns.
_PATIENCE_SECONDS = 5.0


@dataclass(eq=False, repr=False)
class Prefetch(SameCount):
    """A `size` of None leaves the choice to us: a thread only where user code could use the time."""

    size: int | None = field(compare=False)
    name = "prefetch"

    def open(self, run: Run) -> Cursor:
        upstream, eager = self.upstream.open(run), self.upstream.is_eager()
        if run.probing or self.size == 0 or not self.upstream.is_threadsafe() or (self.size is None and eager):
            return _Passing(upstream)
        return _Prefetching(upstream, self.size or _CHOSEN_SIZE, eager)


class _Passing(Relay):
    def _pull(self, limit: int) -> Chunk | None:
        return self.upstream.pull(limit)


class _Prefetching(Relay):
    def __init__(self, upstream: Cursor, size: int, eager: bool) -> None:
        super().__init__(upstream)
        self._size = size
        self._eager = eager
        self._last = EVERYTHING
        self._changed = threading.Condition()
        self._reading = threading.Lock()
        self._queue: collections.deque[Chunk | BaseException | None] = collections.deque()
        self._queued = 0
        self._closed = False
        self._thread: threading.Thread | None = None

    def expect_at_most(self, count: int) -> None:
        self._last = min(self._last, count)
        super().expect_at_most(count)

    def _work(self) -> None:
        try:
            item: Chunk | BaseException | None = None
            while room := self._wait_for_room():
                try:
                    with self._reading:
                        room = min(room if self._eager else 1, self._last - self.upstream.position)
                        item = self.upstream.pull(room) if room else None
                except BaseException as error:
                    item = error
                with self._changed:
                    self._queue.append(item)
                    self._changed.notify_all()
                    if item is None or isinstance(item, BaseException):
                        return
                    self._queued += len(item)
        finally:
            with self._reading:
                self.upstream.close()

    def _wait_for_room(self) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._queued < self._size)
            return 0 if self._closed else self._size - self._queued

    def _pull(self, limit: int) -> Chunk | None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="pybridge-prefetch", daemon=True)
            self._thread.start()
        if not self._thread.is_alive() and not self._queue:
            raise PipelineError("this iterator was started in another process.", "Start a new one after forking.")
        with self._changed:
            self._changed.wait_for(lambda: self._queue)
            item = self._queue.popleft()
            if isinstance(item, BaseException):
                raise item
            if item is not None:
                if len(item) > limit:
                    self._queue.appendleft(item.take(slice(limit, None)))
                    item = item.take(slice(limit))
                self._queued -= len(item)
                self._changed.notify_all()
            return item

    def _bookmark(self, position: int) -> Any:
        with self._reading:
            return super()._bookmark(position)

    def close(self) -> None:
        if self._thread is None:
            super().close()
        elif self._thread.is_alive() and not sys.is_finalizing():  # At exit the thread is stopped wherever it was.
            with self._changed:
                self._closed = True
                self._changed.notify_all()
            with contextlib.suppress(RuntimeError):  # The garbage collector may call this on the thread itself.
                self._thread.join(_PATIENCE_SECONDS)
        self._queue.clear()
