"""Stages that fill a budget of cells: `batch_by_tokens` and `pack`."""

from __future__ import annotations

import bisect
import itertools
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows, concat_chunks
from pybridge.dataset.assembling import Assembler, Grouping, Groups
from pybridge.dataset.buffers import gather
from pybridge.dataset.forms import Maker
from pybridge.dataset.measuring import Measure
from pybridge.dataset.randomness import Randomness, Run, permutation
from pybridge.dataset.stage import Cursor, Step, lasts_as_long
from pybridge.padding import Bound, Padder, PadOptions
from pybridge.padding.packing import Packer
from pybridge.structure.dtypes import Indices


def budget_bounds(lengths: list[int], budget: int) -> list[int]:
    """Cuts `lengths` into runs whose count times longest is within `budget`. An empty element counts as one cell."""
    bounds, longest = [0], 1
    for index, length in enumerate(lengths):
        if length > longest:
            longest = length
        if (index - bounds[-1] + 1) * longest > budget and index > bounds[-1]:
            bounds.append(index)
            longest = length or 1
    return [*bounds, len(lengths)]


@dataclass(eq=False, repr=False)
class TokenBatches(Step):
    max_tokens: int
    sort_window: int | None
    options: PadOptions
    source: Randomness
    name = "batch_by_tokens"

    def padder(self) -> Padder:
        return Padder(self.options, self.upstream.known_spec(), Bound("max_tokens", self.max_tokens, False))

    def open(self, run: Run) -> Cursor:
        return _Sorting(self, run, self.sort_window) if self.sort_window else _Filling(self, run)

    def spec(self, probe: bool) -> Any:
        spec = self.upstream.spec_from(probe)
        return None if spec is None else self.padder().spec(spec, None)

    def cardinality(self) -> int:
        return lasts_as_long(self.upstream)

    def randomness(self) -> Randomness | None:
        return self.source if self.sort_window else None

    def reorders_each_pass(self) -> bool:
        return bool(self.sort_window) or super().reorders_each_pass()

    def label(self) -> str:
        return f"batch_by_tokens({self.max_tokens})"


class _Measuring(Grouping):
    def __init__(self, stage: Step, run: Run, padder: Padder, make: Maker) -> None:
        super().__init__(stage.upstream.open(run))
        self._assembler = Assembler(stage.upstream)
        self._measure = Measure(padder, padded=True)
        self._make = make


class _Filling(_Measuring):
    """Keeps the order. A batch goes out when the next element does not fit it."""

    def __init__(self, stage: TokenBatches, run: Run) -> None:
        padder = stage.padder()
        super().__init__(stage, run, padder, padder.batches)
        self._budget = stage.max_tokens
        self._ahead = run.chunk_rows if stage.upstream.is_eager() else 1
        self._held: list[Chunk] = []
        self._lengths: list[int] = []
        self._input_error: Exception | None = None

    def _next_outputs(self) -> Iterator[Any] | None:
        first = self.upstream.position - sum(map(len, self._held))
        self._landmarks.add(self.position, first)
        longest, at_end = max(self._lengths, default=1), False
        while not at_end and (len(self._lengths) < 2 or len(self._lengths) * longest <= self._budget):
            if self._input_error is not None:
                raise self._input_error
            chunk = self.upstream.pull(self._ahead)
            at_end = chunk is None
            if chunk is not None:
                lengths, self._input_error = self._measure(chunk, first + len(self._lengths))
                self._held.append(chunk)
                self._lengths += lengths.tolist()
                longest = max(longest, int(lengths.max(initial=1)))
        if not self._lengths:
            return None
        bounds = budget_bounds(self._lengths, self._budget)[: None if at_end else -1]
        joined, end = concat_chunks(self._held), bounds[-1]
        self._held, self._lengths = [joined.take(slice(end, None))], self._lengths[end:]
        return self._assembler.outputs(Groups(joined.take(slice(end)), bounds, range(first, first + end)), self._make)

    def close(self) -> None:
        self._held, self._lengths = [], []
        super().close()


class _Arranging(_Measuring):
    """Reads a window of elements at a time, and arranges it into groups."""

    def __init__(self, stage: Step, run: Run, padder: Padder, make: Maker, window: int) -> None:
        super().__init__(stage, run, padder, make)
        self._window = window

    @abstractmethod
    def _arrange(self, lengths: Indices, first: int) -> list[Any]:
        """The members of each group. `first` is the window's position."""

    def _next_outputs(self) -> Iterator[Any] | None:
        first = self.upstream.position
        self.note_landmark()
        chunks, error = gather(self.upstream, self._window, self._window)
        chunk = concat_chunks(chunks) if chunks else Rows([])
        if chunk:
            lengths, unmeasurable = self._measure(chunk, first)
            error = unmeasurable or error
        if error is not None:
            raise error
        if not chunk:
            return None
        groups = self._arrange(lengths, first)
        if not groups:
            return iter(())
        members, bounds = np.concatenate(groups), [0, *itertools.accumulate(map(len, groups))]
        return self._assembler.outputs(Groups(chunk.take(members), bounds, members + first), self._make)


class _Sorting(_Arranging):
    """Sorts by length, with ties at random, and sends the batches out in random order."""

    def __init__(self, stage: TokenBatches, run: Run, window: int) -> None:
        padder = stage.padder()
        super().__init__(stage, run, padder, padder.batches, window)
        self._stage = stage
        self._run = run

    def _arrange(self, lengths: Indices, first: int) -> list[Any]:
        bits = self._run.bits(self._stage.source, first)
        order = permutation(bits, len(lengths))
        order = order[np.argsort(lengths[order], kind="stable")]
        bounds = budget_bounds(lengths[order].tolist(), self._stage.max_tokens)
        return [order[bounds[batch] : bounds[batch + 1]] for batch in permutation(bits, len(bounds) - 1)]


@dataclass(eq=False, repr=False)
class Pack(Step):
    length: int
    window: int
    options: PadOptions
    name = "pack"

    def open(self, run: Run) -> Cursor:
        return _Packing(self, run, Packer(self.length, self.options, self.upstream.known_spec()))

    def spec(self, probe: bool) -> Any:
        spec = self.upstream.spec_from(probe)
        return None if spec is None else Packer(self.length, self.options, self.upstream.known_spec()).spec(spec)

    def cardinality(self) -> int:
        return lasts_as_long(self.upstream)

    def label(self) -> str:
        return f"pack({self.length})"


class _Packing(_Arranging):
    def __init__(self, stage: Pack, run: Run, packer: Packer) -> None:
        super().__init__(stage, run, packer.padder, packer.rows, stage.window)
        self._length = stage.length

    def _arrange(self, lengths: Indices, first: int) -> list[Any]:
        return best_fit(lengths, self._length)


def best_fit(lengths: Indices, capacity: int) -> list[list[int]]:
    """Puts each element, longest first, in the fullest row with room. Rows and members keep the input's order."""
    rows: list[list[int]] = []
    rooms: list[tuple[int, int]] = []  # The room left in a row, and its number, in ascending order.
    order = np.argsort(-lengths, kind="stable")
    for index, length in zip(order.tolist(), lengths[order].tolist(), strict=True):
        place = bisect.bisect_left(rooms, (length, 0))
        room, row = rooms.pop(place) if place < len(rooms) else (capacity, len(rows))
        if row == len(rows):
            rows.append([])
        rows[row].append(index)
        bisect.insort(rooms, (room - length, row))
    return sorted(map(sorted, rows))
