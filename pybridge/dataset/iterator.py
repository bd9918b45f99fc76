"""One pass over a dataset, which can be saved and resumed."""

from __future__ import annotations

import copy
import threading
from collections.abc import Mapping
from typing import Any, Self

from pybridge.columns import Chunk
from pybridge.dataset.buffers import END, Feed
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import Stage
from pybridge.errors import ArgumentError, PipelineError
from pybridge.structure.optional import Optional

STATE_VERSION = 1


class Iterator:
    """What `iter(dataset)` gives. It ends its threads and closes its files at the end, on an error, or when dropped.

    >>> numbers = pb.Dataset.range(10).shuffle(seed=1)
    >>> first, second = iter(numbers), iter(numbers)
    >>> _ = next(first)
    >>> second.set_state(first.get_state())
    >>> list(first) == list(second)
    True
    """

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._lock = threading.RLock()
        self._start(Run.start(stage))

    def _start(self, run: Run) -> None:
        self._keys = list(run.keys.values())
        self._feed = Feed(self._stage, run)
        self._failure: Exception | None = None
        self._closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock:
            try:
                element = self._after_closing() if self._closed else self._feed.next_row()
            except BaseException as error:
                self._fail(error)
                raise
            if element is END:
                self.close()
                raise StopIteration
            return element

    def pull(self, limit: int) -> Chunk | None:
        """For bridges and adapters: a chunk of up to `limit` elements, or None at the end."""
        with self._lock:
            try:
                chunk = self._after_closing() if self._closed else self._feed.pull(limit)
            except BaseException as error:
                self._fail(error)
                raise
            if chunk is None or chunk is END:
                self.close()
                return None
            return chunk

    def _after_closing(self) -> Any:
        # A failed pass goes on failing, so that it is never taken for one that ended.
        if self._failure is not None:
            raise self._failure
        return END

    def _fail(self, error: BaseException) -> None:
        remedy = "Start a new iterator. To go on from here, give it this one's `get_state`."
        self._failure = error if isinstance(error, Exception) else PipelineError("this pass was interrupted.", remedy)
        self.close()

    def get_next(self) -> Any:
        """As `next(iterator)`."""
        return next(self)

    def get_next_as_optional(self) -> Optional:
        """The next element as an `Optional`, which is empty past the end."""
        element = next(self, END)
        return Optional.empty(self._stage.known_spec()) if element is END else Optional.from_value(element)

    def get_state(self) -> dict[str, Any]:
        """A small JSON value from which `set_state` continues with exactly the elements that would come next."""
        from pybridge.dataset.encoding import fingerprint

        with self._lock:
            bookmark = copy.deepcopy(self._feed.bookmark(self._feed.position))
        keys = [list(key) for key in self._keys]
        return {"version": STATE_VERSION, "pipeline": fingerprint(self._stage), "keys": keys, "bookmark": bookmark}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Continues from a state of the same pipeline. Later passes over the dataset go on from that one too."""
        from pybridge.dataset.encoding import fingerprint

        damaged = ArgumentError("this is not an iterator's state.", "Pass what `get_state` returned, unchanged.")
        if not isinstance(state, Mapping) or "version" not in state:
            raise damaged
        if state["version"] != STATE_VERSION:
            problem = "this state has format {version:literal}, but this release reads format {known}."
            raise PipelineError(problem, "Upgrade pybridge.", version=state["version"], known=STATE_VERSION)
        if state.get("pipeline") != fingerprint(self._stage):
            remedy = "Build the dataset exactly as it was when the state was saved, or start afresh."
            raise PipelineError("this state is from other stages, options or files.", remedy)
        try:
            keys = [(int(seed), int(number)) for seed, number in state["keys"]]
            position, mark = copy.deepcopy(state["bookmark"])
            if len(keys) != len(self._keys) or position < 0:
                raise damaged
        except (KeyError, TypeError, ValueError):
            raise damaged from None
        with self._lock:
            self.close()
            self._start(Run.start(self._stage, keys))
            try:
                self._feed.seek([position, mark])
            except BaseException as error:
                self._fail(error)
                raise

    def close(self) -> None:
        """Ends the pass now."""
        if not self._closed:
            self._closed = True
            self._feed.close()

    def __del__(self) -> None:
        if hasattr(self, "_closed"):
            self.close()
