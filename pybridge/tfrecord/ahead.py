"""Works a little ahead of a reader, on a second core.

The thread ends by itself as soon as the reader pauses, and starts again when it goes on. So a loop that is abandoned
leaves none behind, and a fork only has to wait for the item in hand.
"""

from __future__ import annotations

import collections
import functools
import os
import threading
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEPTH = 2
_ALONE_AT_FIRST = 2  # Items made with no thread, which a small input or a first look does not repay.
_IDLE_SECONDS = 0.005
_working: set[Ahead[Any, Any]] = set()


def settle() -> None:
    """Returns when no thread is reading ahead. Call it before a fork that bypasses `os.fork`."""
    for ahead in list(_working):
        ahead.pause()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=settle, after_in_child=_working.clear)


def _has_spare_core() -> bool:
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1) > 1


class _Job(Generic[Result]):
    """Work that is done once, by whichever thread comes to it first."""

    def __init__(self, work: Callable[[], Result] | None, error: BaseException | None = None) -> None:
        self.work, self._error = work, error
        self._lock = threading.Lock()

    def do(self) -> None:
        with self._lock:
            work, self.work = self.work, None
            try:
                if work is not None:
                    self._result = work()
            except BaseException as error:
                self._error = error

    def result(self) -> Result:
        self.do()
        if self._error is not None:
            raise self._error
        return self._result


class Ahead(Generic[Item, Result]):
    """`map(finish, items)`. The thread makes the items, and when it is far enough ahead, finishes them too."""

    def __init__(self, items: Generator[Item, None, None], finish: Callable[[Item], Result], allowed: bool) -> None:
        self._items, self._finish = items, finish
        self._alone = _ALONE_AT_FIRST if allowed and _has_spare_core() else -1
        self._changed = threading.Condition()
        self._ready: collections.deque[_Job[Result]] = collections.deque()
        self._thread: threading.Thread | None = None
        self._running = self._pausing = self._ended = self._closed = False

    def __iter__(self) -> Ahead[Item, Result]:
        return self

    def __next__(self) -> Result:
        if self._alone:
            self._alone -= 1
            return self._finish(next(self._items))
        with self._changed:
            while not self._ready:
                if not self._keep_going():
                    self._alone = -1
                    return next(self)
                self._changed.wait()
            job = self._ready.popleft()
            self._keep_going()
            self._changed.notify_all()
        return job.result()

    def _keep_going(self) -> bool:
        if not (self._running or self._ended):
            thread = threading.Thread(target=self._work, name="pybridge-read-ahead")
            self._running, self._pausing = True, False
            _working.add(self)
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:  # The interpreter is closing, or may start no more threads.
                self._running = False
                _working.discard(self)
        return self._running

    def _next_task(self) -> Callable[[], None] | None:
        if len(self._ready) < _DEPTH and not self._ended:
            return self._make
        # Only the last: the reader is about to take the first, and would stand idle while we did it.
        return self._ready[-1].do if len(self._ready) > 1 and self._ready[-1].work is not None else None

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pausing or self._ended or self._next_task(), _IDLE_SECONDS)
                task = None if self._pausing else self._next_task()
                if task is None:
                    self._running = False
                    if self._closed:
                        self._ready.clear()
                        self._items.close()
                    _working.discard(self)
                    self._changed.notify_all()
                    return
            task()

    def _make(self) -> None:
        try:
            job = _Job(functools.partial(self._finish, next(self._items)))
        except BaseException as error:  # StopIteration too.
            job, self._ended = _Job(None, error), True
        with self._changed:
            self._ready.append(job)
            self._changed.notify_all()

    def pause(self) -> None:
        with self._changed:
            self._pausing, thread = True, self._thread
            self._changed.notify_all()
        # The garbage collector may close a reader on any thread, this one's included.
        if thread is not None and thread is not threading.current_thread():
            thread.join()

    def close(self) -> None:
        self._closed = True
        self.pause()
        if not self._running:
            self._ready.clear()
            self._items.close()
