"""Stages that read whole datasets one after another: repeat and concatenate."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Table
from pybridge.dataset import leaks
from pybridge.dataset.buffers import Landmarks
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Indexed, InMemory
from pybridge.dataset.stage import EVERYTHING, INFINITE, UNKNOWN, Cursor, Stage, Step
from pybridge.errors import StructureError
from pybridge.structure.specs import join_specs

_SHORT_EPOCH = 256


class _Chaining(Cursor):
    """Reads passes 0 to `count`. An endless chain ends at the first empty pass."""

    def __init__(self, open_pass: Callable[[int], Cursor], count: int) -> None:
        super().__init__()
        self._open_pass = open_pass
        self._count = count
        self._number = 0
        self._starts = Landmarks(0, 0)
        self._previous: Cursor | None = None  # Closed, and kept for bookmarks of what is still held downstream.

    def _pull(self, limit: int) -> Chunk | None:
        while self._number < self._count:
            if not self.inputs:
                self.inputs = [self._open_pass(self._number)]
                self._starts.add(self.position, self._number)
            chunk = self.inputs[0].pull(limit)
            if chunk is not None:
                return chunk
            if self._count == EVERYTHING and not self.inputs[0].position:
                break
            self._previous = self.inputs.pop()
            self._previous.close()
            self._number += 1
        return None

    def _bookmark(self, position: int) -> Any:
        start, number = self._starts.before(position)
        recent = {self._number: self.inputs[0] if self.inputs else None, self._number - 1: self._previous}
        cursor = recent.get(number)
        return [start, number, [0, None] if cursor is None else cursor.bookmark(min(position - start, cursor.position))]

    def _seek(self, mark: Any) -> None:
        start, self._number, inner = mark
        self._starts = Landmarks(start, self._number)
        self.inputs = [self._open_pass(self._number)]
        self.inputs[0].seek(inner)
        self.position = start + self.inputs[0].position


def _cycling(table: Table, count: int, most: int) -> Cursor:
    """Many epochs of a small table in one chunk, where opening each would cost more than its elements."""

    def between(first: int, last: int) -> Chunk:
        return table.take(np.arange(first, min(last, first + most)) % len(table))

    return Indexed(min(len(table) * count, EVERYTHING), between)


@dataclass(eq=False, repr=False)
class Repeat(Step):
    count: int
    name = "repeat"

    def open(self, run: Run) -> Cursor:
        if isinstance(self.upstream, InMemory) and 0 < len(self.upstream.table) < _SHORT_EPOCH:
            return _cycling(self.upstream.table, self.count, run.chunk_rows)
        return _Chaining(lambda epoch: self.upstream.open(run.unguarded(leaks.check_skip).within(epoch)), self.count)

    def cardinality(self) -> int:
        once = self.upstream.cardinality()
        if not once or not self.count:
            return 0
        # As in tf.data, an endless repeat of an unknown length is taken to be endless.
        return INFINITE if self.count == EVERYTHING else once if once < 0 else once * self.count

    def reorders_each_pass(self) -> bool:
        # Skipping into a repeated shuffle is how people resume, not how they split.
        return self.count == 1 and super().reorders_each_pass()

    def label(self) -> str:
        return "repeat" if self.count == EVERYTHING else f"repeat({self.count})"


@dataclass(eq=False, repr=False)
class Union(Stage):
    """A stage whose elements come from several datasets, which must agree in structure and type."""

    stages: tuple[Stage, ...]

    def inputs(self) -> tuple[Stage, ...]:
        return self.stages

    def spec(self, probe: bool) -> Any:
        specs = [(stage, stage.spec_from(probe)) for stage in self.stages]
        known = [spec for _, spec in specs if spec is not None]
        common = functools.reduce(self._joined, known) if known else None
        return common if probe or all(spec is not None or not stage.cardinality() for stage, spec in specs) else None

    def _joined(self, first: Any, second: Any) -> Any:
        common = join_specs(first, second)
        if common is None:
            raise StructureError(
                f"`{self.name}` cannot mix elements of {{first:literal}} with {{second:literal}}.",
                "Give the datasets the same structure, ranks and dtypes, with `map` if need be.",
                first=first,
                second=second,
            )
        return common


@dataclass(eq=False, repr=False)
class Concatenate(Union):
    name = "concatenate"

    def open(self, run: Run) -> Cursor:
        return _Chaining(lambda number: self.stages[number].open(run.within(number)), len(self.stages))

    def cardinality(self) -> int:
        counts = [stage.cardinality() for stage in self.stages]
        return INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)
