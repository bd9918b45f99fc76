"""Stages that group neighbouring elements, into batches or windows, and `unbatch`, which undoes it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows, concat_chunks, slices_of
from pybridge.dataset.assembling import Assembler, Grouping, Groups
from pybridge.dataset.buffers import END, Feed, Tracking, gather
from pybridge.dataset.forms import Form, Maker
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import INFINITE, UNKNOWN, Cursor, Step
from pybridge.errors import Error, ShapeError
from pybridge.structure.nest import flatten, map_structure
from pybridge.structure.specs import ArraySpec, NoneSpec, SparseSpec, rank_of, specs_by_path

_MOST_WINDOW_INDICES = 1 << 18


@dataclass(eq=False, repr=False)
class Windows(Step):
    """Group `i` is `elements[i * shift :: stride][:size]`. Batches are windows that neither overlap nor leave gaps."""

    size: int
    shift: int
    stride: int
    drop_remainder: bool
    form: Form
    origin: str
    name = "windows"

    @property
    def span(self) -> int:
        return (self.size - 1) * self.stride + 1

    @functools.cached_property
    def maker(self) -> Maker:
        return self.form.maker(self.upstream.known_spec())

    def open(self, run: Run) -> Cursor:
        return (_Batching if (self.shift, self.stride) == (self.size, 1) else _Windowing)(self, run)

    def spec(self, probe: bool) -> Any:
        spec = self.upstream.spec_from(probe)
        size = self.size if self.drop_remainder else None
        return None if spec is None else self.form.spec(spec, self.upstream.known_spec(), size)

    def windows_in(self, count: int, only_full: bool) -> int:
        return len(range(0, count - (self.span - 1 if only_full else 0), self.shift))

    def cardinality(self) -> int:
        count = self.upstream.cardinality()
        return count if count < 0 else self.windows_in(count, self.drop_remainder)

    def label(self) -> str:
        return f"{self.origin}({self.size})"


class _Neighbours(Grouping):
    def __init__(self, stage: Windows, run: Run) -> None:
        super().__init__(stage.upstream.open(run))
        self._stage = stage
        self._assembler = Assembler(stage.upstream)
        self._make = stage.maker
        self._ahead = run.chunk_rows if stage.upstream.is_eager() else 0
        self._held: Chunk = Rows([])  # The last elements read, from the start of the next group.

    def _bookmark(self, position: int) -> Any:
        return [position, self.upstream.bookmark(min(position * self._stage.shift, self.upstream.position))]

    def _seek(self, mark: Any) -> None:
        self.position = mark[0]
        self.upstream.seek(mark[1])

    def close(self) -> None:
        self._held = Rows([])
        super().close()


class _Batching(_Neighbours):
    def _next_outputs(self) -> Iterator[Any] | None:
        size, chunk = self._stage.size, self._held
        if not chunk:
            chunk = self.upstream.pull(max(size, self._ahead - self._ahead % size)) or chunk
        # Only a batch that straddles two chunks is joined, so the rest of their values are copied once.
        if 0 < len(chunk) < size and (rest := self.upstream.read(size - len(chunk))) is not None:
            chunk = concat_chunks([chunk, rest])
        count, self._held = len(chunk), Rows([])
        if not count or (count < size and self._stage.drop_remainder):
            return None
        first = self.upstream.position - count
        if count > size and count % size:
            count -= count % size
            chunk, self._held = chunk.take(slice(count)), chunk.take(slice(count, None))
        return self._assembler.outputs(
            Groups(chunk, [*range(0, count, size), count], range(first, first + count)), self._make
        )


class _Windowing(_Neighbours):
    _input_error: Exception | None = None

    def _next_outputs(self) -> Iterator[Any] | None:
        stage, start = self._stage, self.position * self._stage.shift
        if len(self._held) < stage.span and self._input_error is None:
            self.upstream.discard(max(0, start - self.upstream.position))
            missing = stage.span - len(self._held)
            chunks, self._input_error = gather(self.upstream, missing, missing + self._ahead)
            self._held = concat_chunks([self._held, *chunks] if self._held else chunks)
        held = self._held
        at_end = len(held) < stage.span
        if at_end and self._input_error is not None:
            raise self._input_error
        count = stage.windows_in(len(held), stage.drop_remainder or not at_end)
        if not count:
            return None
        width = min(stage.size, len(held))
        count = min(count, max(1, _MOST_WINDOW_INDICES // width))
        members = np.arange(count)[:, None] * stage.shift + np.arange(width) * stage.stride
        inside = members < len(held)
        members, bounds = members[inside], [0, *inside.sum(axis=1).cumsum().tolist()]
        self._held = held.take(slice(count * stage.shift, None))
        return self._assembler.outputs(Groups(held.take(members), bounds, members + start), self._make)


@dataclass(eq=False, repr=False)
class Unbatch(Step):
    name = "unbatch"

    def open(self, run: Run) -> Cursor:
        return _Unbatching(Feed(self.upstream, run))

    def spec(self, probe: bool) -> Any:
        spec = self.upstream.spec_from(probe)
        for path, field in specs_by_path(spec).items():
            if not isinstance(field, NoneSpec) and rank_of(field) < 1 + isinstance(field, SparseSpec):
                problem = "`unbatch` needs a batch axis, but this is {spec:literal}."
                raise ShapeError(problem, "Use it on a dataset of batches.", path=path, spec=field)
        return None if spec is None else map_structure(lambda field: field.unbatched(), spec)

    def cardinality(self) -> int:
        count = self.upstream.cardinality()
        sizes = {field.shape[0] for field in flatten(self.upstream.known_spec()) if isinstance(field, ArraySpec)} - {
            None
        }
        if count in (0, INFINITE):
            return count
        return count * (sizes.pop() or 0) if count > 0 and len(sizes) == 1 else UNKNOWN


class _Unbatching(Tracking):
    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self._feed = feed
        self._rows: Chunk = Rows([])
        self._sent = 0

    def _pull(self, limit: int) -> Chunk | None:
        while self._sent == len(self._rows):
            self.note_landmark()
            if (batch := self._feed.next_row()) is END:
                return None
            try:
                self._rows, self._sent = slices_of(batch), 0
            except Error as error:
                raise error.at(index=self._feed.position - 1) from None
        first, self._sent = self._sent, min(self._sent + limit, len(self._rows))
        return self._rows.take(slice(first, self._sent))
