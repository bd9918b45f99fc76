"""One pass over a dataset, read from R."""

from __future__ import annotations

import contextvars
import time
from collections.abc import Callable, Hashable
from typing import Any

from pybridge.dataset import Dataset
from pybridge.errors import PipelineError
from pybridge.rbridge.outbound import Outbound
from pybridge.rbridge.storage import Storage
from pybridge.rbridge.vectors import Node

_END = {"kind": "end"}
_QUICK_SECONDS = 0.1
_FIRST_CHUNK, _LARGEST_CHUNK = 64, 8192

# The types chosen so far in this pass for the input of each R function.
_storages: contextvars.ContextVar[dict[Hashable, Storage]] = contextvars.ContextVar("storages")


def storage_for(function: Hashable) -> Storage:
    storages = _storages.get(None)
    if storages is None:  # An operation that reads a whole dataset, on a thread of its own.
        _storages.set(storages := {})
    return storages.setdefault(function, Storage())


class Pass:
    """An iterator's elements as nodes. After a failure or an interrupt it refuses to go on with some missing."""

    def __init__(self, dataset: Dataset) -> None:
        self.iterator = iter(dataset)
        self._outbound = Outbound(Storage())
        self._storages: dict[Hashable, Storage] = {}
        self._failure: Exception | None = None
        self._limit = _FIRST_CHUNK

    def next(self) -> Any:
        return self._guarded(self._next)

    def chunk(self) -> Any:
        """A list of the next elements: as many as come quickly, so that R can show progress."""
        return self._guarded(self._chunk)

    def close(self) -> None:
        self.iterator.close()

    def restore(self, state: Any) -> None:
        self.iterator.set_state(state)
        self._failure = None

    def _next(self) -> Any:
        element = next(self.iterator, _END)
        return _END if element is _END else self._outbound.value(element)

    def _chunk(self) -> Node:
        started = time.monotonic()
        chunk = self.iterator.pull(self._limit)
        if time.monotonic() - started < _QUICK_SECONDS:
            self._limit = min(2 * self._limit, _LARGEST_CHUNK)
        return _END if chunk is None else self._outbound.chunk(chunk)

    def _guarded(self, read: Callable[[], Any]) -> Any:
        if self._failure is not None:
            raise self._failure
        token = _storages.set(self._storages)
        try:
            return read()
        except BaseException as error:
            stopped = PipelineError("this iterator was interrupted, and may have lost elements.", "Make a new one.")
            self._failure = error if isinstance(error, Exception) else stopped
            self.iterator.close()
            raise
        finally:
            _storages.reset(token)
