"""One pass over a dataset, read from R."""

from __future__ import annotations

import contextlib
import contextvars
import time
from collections.abc import Hashable
from typing import Any

from pybridge.columns import Chunk, Rows, concat_chunks
from pybridge.dataset import Dataset
from pybridge.errors import Error, Path, PipelineError
from pybridge.rbridge.outbound import Outbound
from pybridge.rbridge.storage import Storage
from pybridge.rbridge.vectors import Node
from pybridge.structure.dtypes import STRING
from pybridge.structure.specs import TensorSpec, specs_by_path

# A crossing carries more and more elements, until it takes this long or holds this much.
_SECONDS, _CELLS, _ELEMENTS = 0.05, 1 << 20, 8192

# The types chosen so far in this pass for the input of each R function.
_storages: contextvars.ContextVar[dict[Hashable, Storage]] = contextvars.ContextVar("storages")


def storage_for(function: Hashable) -> Storage:
    storages = _storages.get(None)
    if storages is None:  # An operation that reads a whole dataset, on a thread of its own.
        _storages.set(storages := {})
    return storages.setdefault(function, Storage())


def string_fields(dataset: Dataset) -> set[Path]:
    """The fields known to hold one string."""
    string = TensorSpec((), STRING)
    return {path for path, spec in specs_by_path(dataset.stage.known_spec()).items() if spec == string}


class Pass:
    """An iterator's elements as nodes. After a failure or an interrupt it refuses to go on with some missing."""

    def __init__(self, dataset: Dataset) -> None:
        self._iterator = iter(dataset)
        self._eager = dataset.stage.is_eager()
        self._outbound = Outbound(Storage())
        self._outbound.storage.strings |= string_fields(dataset)
        self._storages: dict[Hashable, Storage] = {}
        self._failure: Exception | None = None
        self._unsent: Chunk = Rows([])
        self._limit = 1

    def read(self, wants_all: bool) -> Node | None:
        """A list of the next elements, or None at the end. It has several only if that cannot show or R `wants_all`."""
        if self._failure is not None:
            raise self._failure
        token = _storages.set(self._storages)
        try:
            return self._read(self._limit if self._eager or wants_all else 1)
        except BaseException as error:
            stopped = PipelineError("this iterator was interrupted, and may have lost elements.", "Make a new one.")
            self._failure = error if isinstance(error, Exception) else stopped
            self._iterator.close()
            raise
        finally:
            _storages.reset(token)

    def _read(self, limit: int) -> Node | None:
        if not self._unsent:
            started, self._outbound.cells = time.monotonic(), 1
            chunk = self._gather(limit, started + _SECONDS)
            if chunk is None:
                return None
            try:
                node = self._outbound.chunk(chunk)
            except Error:  # Those before the one that R cannot hold are delivered first.
                self._unsent = chunk
            else:
                growth = min(2, _SECONDS / (time.monotonic() - started + 1e-6), _CELLS / self._outbound.cells)
                self._limit = max(1, min(int(len(chunk) * growth), _ELEMENTS), self._limit // 2)
                return node
        node = self._outbound.chunk(self._unsent.take(slice(1)))
        self._unsent = self._unsent.take(slice(1, None))
        return node

    def _gather(self, limit: int, deadline: float) -> Chunk | None:
        first = self._iterator.pull(limit)
        if not isinstance(first, Rows):
            return first
        chunks: list[Chunk] = [first]
        # Batches come one at a time. If one fails, the iterator fails again on the next read.
        with contextlib.suppress(Exception):
            while (limit := limit - len(chunks[-1])) > 0 and time.monotonic() < deadline:
                if (chunk := self._iterator.pull(limit)) is None:
                    break
                chunks.append(chunk)
        return concat_chunks(chunks)

    def close(self) -> None:
        self._iterator.close()

    def state(self, unread: int) -> dict[str, Any]:
        """The state before the last `unread` elements that went to R."""
        feed = self._iterator._feed
        return self._iterator.get_state() | {"bookmark": feed.bookmark(feed.position - unread - len(self._unsent))}

    def restore(self, state: Any) -> None:
        self._iterator.set_state(state)
        self._failure, self._unsent = None, Rows([])
