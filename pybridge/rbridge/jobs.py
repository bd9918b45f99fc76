"""Runs an operation on a thread of its own, so that it can ask R for work while R's stack holds no Python frame."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import itertools
import queue
import threading
from collections.abc import Callable
from typing import Any

from pybridge.errors import PipelineError
from pybridge.rbridge.vectors import Node

# The waiting thread wakes this often, because reticulate and Ctrl-C may have work for it.
_POLL_SECONDS = 0.05

_current: contextvars.ContextVar[Job | None] = contextvars.ContextVar("job", default=None)
_numbers = itertools.count()
_waiting: dict[int, Job] = {}


class Abandoned(BaseException):
    """R jumped out of the call that this work was for."""


def ask_r(request: Node) -> Any:
    """Has R's main loop serve `request`, and waits for the answer."""
    job = _current.get()
    if job is None:
        raise PipelineError(
            "this dataset holds an R function, so only R can read it.",
            "Read it with R's pybridge functions, or apply the function in Python.",
        )
    job.replies.put({"request": request, "job": job.number})
    answer = job.answers.get()
    if answer is Abandoned:
        job.answers.put(Abandoned)
        raise Abandoned
    return answer


class Job:
    """The thread lasts for one operation, so none is alive when R forks."""

    def __init__(self, work: Callable[[], Node]) -> None:
        self.number = next(_numbers) % 2**31
        self.replies: queue.SimpleQueue[Node] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)

    def _run(self, work: Callable[[], Node]) -> None:
        _current.set(self)
        try:
            self.replies.put(work())
        except BaseException as error:
            self.replies.put({"raised": error})

    def start(self) -> Node:
        return self.proceed(self.thread.start)

    def _wait(self) -> Node:
        # Not inline: Python lets a Ctrl-C at the end of a loop escape a `try` that starts with that loop.
        while True:
            with contextlib.suppress(queue.Empty):
                return self.replies.get(timeout=_POLL_SECONDS)

    def proceed(self, wake: Callable[[], None]) -> Node:
        """Sets the thread going, and returns its next request or the operation's result."""
        try:
            wake()
            reply = self._wait()
        except KeyboardInterrupt:
            self.answers.put(Abandoned)
            if self.thread.is_alive():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self.thread.ident or 0), ctypes.py_object(Abandoned)
                )
                self.thread.join(1)
            raise
        if "request" in reply:
            _waiting[self.number] = self
            return reply
        self.thread.join()
        if "raised" in reply:
            raise reply["raised"]
        return reply


def resume(number: int, answer: Any) -> Node:
    job = _waiting.pop(number)
    return job.proceed(lambda: job.answers.put(answer))


def abandon(number: int) -> Node:
    job = _waiting.pop(number, None)
    if job is not None:
        job.answers.put(Abandoned)
        job.thread.join()
    return {}
