"""What cursors keep between pulls: elements read ahead, elements held back, and places to resume from."""

from __future__ import annotations

import bisect
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows, concat_chunks
from pybridge.columns.chunk import bytes_to_join
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import EVERYTHING, Cursor, Relay, Stage, ended_early
from pybridge.structure.dtypes import Indices


class Feed(Relay):
    """Reads ahead where that is unobservable, so that small pulls are cheap. With `as_rows` it hands out `Rows`."""

    def __init__(self, stage: Stage, run: Run, as_rows: bool = False) -> None:
        super().__init__(stage.open(run))
        self.eager = stage.is_eager()
        self._ahead = run.chunk_rows if self.eager else 0
        self._as_rows = as_rows
        self._chunk: Chunk = Rows([])
        self._rows: Iterator[Any] | None = None
        self.waiting = 0

    def refill(self, limit: int) -> bool:
        """Gets more elements if none is waiting. False at the end."""
        if not self.waiting:
            self._chunk, self._rows = _NOTHING, None  # Lets the next chunk reuse this one's memory.
            chunk = self.upstream.pull(limit if limit > self._ahead else self._ahead)
            if chunk is None:
                return False
            self._chunk, self.waiting = chunk, len(chunk)
        return True

    def _peek(self, count: int) -> Chunk:
        first = len(self._chunk) - self.waiting
        return self._chunk if count == len(self._chunk) else self._chunk.take(slice(first, first + count))

    def _pull(self, limit: int) -> Chunk | None:
        if not self.waiting and not self.refill(limit):
            return None
        count = min(limit, self.waiting)
        if self._as_rows:
            self._rows = self._rows or iter(self._peek(self.waiting))
            chunk: Chunk = Rows(list(itertools.islice(self._rows, count)))
        else:
            chunk, self._rows = self._peek(count), None
        self.waiting -= count
        return chunk

    def next_row(self) -> Any:
        """One element; `END` at the end."""
        if not self.waiting:
            if not self.refill(1):
                return END
            self._rows = iter(self._chunk)
        elif self._rows is None:
            self._rows = iter(self._peek(self.waiting))
        row = next(self._rows)
        self.waiting -= 1
        self.position += 1
        return row

    def discard(self, count: int) -> None:
        buffered = min(count, self.waiting)
        self.waiting, self._rows = self.waiting - buffered, None
        self.upstream.discard(count - buffered)
        self.position = self.upstream.position - self.waiting

    def close(self) -> None:
        self._chunk, self._rows, self.waiting = _NOTHING, None, 0
        super().close()


_NOTHING = Rows([])
END = object()


def gather(cursor: Cursor, at_least: int, at_most: int) -> tuple[list[Chunk], Exception | None]:
    """Chunks until there are `at_least` elements, the input ends, or it fails; and the failure."""
    chunks: list[Chunk] = []
    count = 0
    try:
        while count < at_least and (chunk := cursor.pull(min(at_most - count, EVERYTHING))) is not None:
            chunks.append(chunk)
            count += len(chunk)
    except Exception as error:
        return chunks, error
    return chunks, None


class Pool:
    """Elements that a stage holds back, found by their position in its input.

    A pool that is filled `in_bulk`, each time with about as many as it holds, stays in columns: adding copies what
    is left of the old ones, so a survivor does not keep its chunk alive. Otherwise it keeps rows, as it also does
    once that copy would be large.
    """

    def __init__(self, in_bulk: bool) -> None:
        self.in_bulk = in_bulk
        self._rows: dict[int, Any] = {}
        self._held: Chunk = _NOTHING
        self._positions: Indices = np.empty(0, np.int64)
        self._alive = np.empty(0, bool)
        self.size = 0

    def add(self, chunks: list[Chunk], positions: range | Indices) -> None:
        """Takes over `chunks`. `positions` ascend, and follow all earlier ones."""
        if self.in_bulk and chunks:
            if self.size:
                survivors = np.flatnonzero(self._alive)
                chunks.insert(0, self._held.take(survivors))
                positions = np.concatenate([self._positions[survivors], _as_array(positions)])
            self._held, self.size = _NOTHING, 0
            self.in_bulk = bytes_to_join(chunks) <= _MOST_BYTES_TO_COPY
        self.size += len(positions)
        if self.in_bulk and chunks:
            self._held, self._positions = concat_chunks(chunks), _as_array(positions)
            self._alive = np.ones(self.size, bool)
        numbers = iter(positions if isinstance(positions, range) else positions.tolist())
        while chunks and not self.in_bulk:
            self._rows.update((number, row) for row, number in zip(chunks.pop(0), numbers, strict=False))

    def take(self, positions: Indices) -> Chunk:
        """Removes and returns elements."""
        self.size -= len(positions)
        if not self.in_bulk or not len(positions):
            return Rows(list(map(self._rows.pop, positions.tolist())))
        first, last = self._positions[[0, -1]]
        contiguous = last - first + 1 == len(self._positions)
        places = positions - first if contiguous else np.searchsorted(self._positions, positions)
        self._alive[places] = False
        return self._held.take(places)

    def refill(self, cursor: Cursor, until: int, wanted: Callable[[Chunk, int], Any]) -> None:
        """For resuming: reads up to position `until`, keeping what `wanted` marks, given a chunk and its position."""
        while cursor.position < until:
            first = cursor.position
            chunk = cursor.read(min(until - first, max(256, self.size // 4)))
            if chunk is None:
                raise ended_early()
            kept = np.flatnonzero(wanted(chunk, first))
            if len(kept):
                self.add([chunk.take(kept)], kept + first)


_MOST_BYTES_TO_COPY = 64 << 20


def _as_array(positions: range | Indices) -> Indices:
    return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions


def merge(parts: Sequence[Chunk], sources: Indices) -> Chunk:
    """Interleaves `parts`, which are in ascending order of source: element `i` is the next from source `sources[i]`."""
    if len(parts) == 1:
        return parts[0]
    places = np.empty(len(sources), np.int64)
    places[np.argsort(sources, kind="stable")] = np.arange(len(sources))
    return concat_chunks(parts).take(places)


class Landmarks:
    """Places that a cursor has passed and could restart from, each a tuple that starts with its position.

    They are kept densely near the present and ever more thinly before it, so that they take little memory, and
    restarting from one replays a small part more than the stages downstream were holding.
    """

    def __init__(self, *first: Any) -> None:
        self._marks: list[tuple[Any, ...]] = [first]

    def add(self, *mark: Any) -> None:
        if self._marks[-1][0] == mark[0] and len(self._marks) > 1:
            self._marks.pop()
        self._marks.append(mark)
        if len(self._marks) > 512:
            kept = self._marks[:1]
            for older in self._marks[1:]:
                if (older[0] - kept[-1][0]) * 8 >= mark[0] - older[0]:
                    kept.append(older)
            self._marks = kept

    def before(self, position: int) -> tuple[Any, ...]:
        """The latest one at or before `position`."""
        return self._marks[max(0, bisect.bisect_right(self._marks, position, key=operator.itemgetter(0)) - 1)]


class Tracking(Cursor):
    """A cursor that resumes from landmarks of the form (own position, input's position)."""

    def __init__(self, upstream: Cursor) -> None:
        super().__init__(upstream)
        self.upstream = upstream
        self._landmarks = Landmarks(0, 0)

    def note_landmark(self) -> None:
        """To be called when all that was read from the input has been handed out."""
        self._landmarks.add(self.position, self.upstream.position)

    def _bookmark(self, position: int) -> Any:
        own, upstream = self._landmarks.before(position)
        return [own, self.upstream.bookmark(upstream)]

    def _seek(self, mark: Any) -> None:
        self.position = mark[0]
        self.upstream.seek(mark[1])
        self._landmarks = Landmarks(self.position, self.upstream.position)
