"""Where elements come from: memory, a range, random numbers, or a user's generator."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Column, Rows, Stacked, Table
from pybridge.dataset.buffers import END
from pybridge.dataset.conforming import AnyShape, conform_to_spec
from pybridge.dataset.randomness import Randomness, Run
from pybridge.dataset.stage import INFINITE, Cursor, Stage
from pybridge.errors import ArgumentError, Error, PipelineError
from pybridge.structure.dtypes import DType
from pybridge.structure.nest import flatten
from pybridge.structure.normalize import copy_element, owned_result, spec_of
from pybridge.structure.specs import TensorSpec, relax
from pybridge.structure.tree import LEAF

# Rows of this many bytes are worth selecting by index until the batch is made.
_WIDE_ROW = 256


class Indexed(Cursor):
    """A pass over `count` elements, any range of which `between` can produce."""

    def __init__(self, count: int, between: Callable[[int, int], Chunk]) -> None:
        super().__init__()
        self._count = count
        self._between = between

    def _pull(self, limit: int) -> Chunk | None:
        end = min(self.position + limit, self._count)
        return self._between(self.position, end) if end > self.position else None

    def discard(self, count: int) -> None:
        self.position = min(self.position + count, self._count)


@dataclass(eq=False, repr=False)
class InMemory(Stage):
    """The elements of a table. `declared` may say more than the columns do; None takes theirs."""

    table: Table
    declared: Any = None
    origin: str = "from_list"
    names: list[str] | None = None  # For a list of files: what a saved state must match.
    name = "in_memory"

    def __post_init__(self) -> None:
        if self.declared is None and self.table.columns:
            self.declared = self.table.spec()
        self.table = Table(self.table.tree, list(map(_by_index_if_wide, self.table.columns)), len(self.table))

    def open(self, run: Run) -> Cursor:
        return Indexed(len(self.table), self.between)

    def between(self, first: int, last: int) -> Chunk:
        return self.table if last - first == len(self.table) else self.table.take(slice(first, last))

    def spec(self, probe: bool) -> Any:
        return self.declared

    def cardinality(self) -> int:
        return len(self.table)

    def label(self) -> str:
        return self.origin

    def identity(self) -> Any:
        return [len(self.table), self.declared, self.names]

    def split(self, count: int, index: int) -> Stage:
        return dataclasses.replace(self, table=self.table.take(np.arange(index, len(self.table), count)))


def _by_index_if_wide(column: Column) -> Column:
    if isinstance(column, Stacked) and column.order is None and column.values[:1].nbytes >= _WIDE_ROW:
        return Stacked(column.values, np.arange(len(column)))
    return column


def vector_table(values: np.typing.NDArray[Any]) -> Table:
    return Table(LEAF, [Stacked(values)], len(values))


@dataclass(eq=False, repr=False)
class Range(Stage):
    numbers: range
    dtype: DType
    name = "range"

    def open(self, run: Run) -> Cursor:
        return Indexed(len(self.numbers), self._between)

    def _between(self, first: int, last: int) -> Chunk:
        part = self.numbers[first : min(last, first + (1 << 20))]
        return vector_table((part.start + part.step * np.arange(len(part))).astype(self.dtype, copy=False))

    def spec(self, probe: bool) -> Any:
        return TensorSpec((), self.dtype)

    def cardinality(self) -> int:
        return len(self.numbers)

    def split(self, count: int, index: int) -> Stage:
        return Range(self.numbers[index::count], self.dtype)


@dataclass(eq=False, repr=False)
class Random(Stage):
    source: Randomness
    name = "random"

    def open(self, run: Run) -> Cursor:
        def between(first: int, last: int) -> Chunk:
            bits = run.bits(self.source).advance(first)
            return vector_table((bits.random_raw(min(last - first, 1 << 20)) >> np.uint64(32)).astype(np.int64))

        return Indexed(2**63, between)

    def spec(self, probe: bool) -> Any:
        return TensorSpec((), np.int64)

    def cardinality(self) -> int:
        return INFINITE

    def randomness(self) -> Randomness:
        return self.source


class Probed(Stage):
    """A stage whose elements come from user code, so that only evaluating one shows their spec."""

    _probed = None

    def spec(self, probe: bool) -> Any:
        if probe and self._probed is None and (element := first_element(self)) is not END:
            self._probed = self._spec_of_sample(element)
        return self._probed if probe else None

    def _spec_of_sample(self, element: Any) -> Any:
        return relax(spec_of(element))


@dataclass(eq=False, repr=False)
class Generated(Probed):
    """What a user's function or iterable yields, checked against `signature` if there is one."""

    generator: Any = field(compare=False)
    args: tuple[Any, ...]
    signature: Any
    name = "from_generator"
    calls_user_code = True

    def __post_init__(self) -> None:
        self._last: Iterator[Any] | None = None
        # An iterator that was started to find the spec, and what it yielded: the next pass begins with these.
        self._peeked: tuple[Iterator[Any], list[Any]] | None = None
        self._peeked_in = 0  # The process: a forked copy must not share the iterator.

    def __getstate__(self) -> dict[str, Any]:
        is_one_shot = self._last is self.generator
        return vars(self) if is_one_shot else {**vars(self), "_last": None, "_peeked": None}

    def begin(self, probing: bool) -> tuple[Iterator[Any], list[Any]]:
        """An iterator, and the elements that were already taken from it."""
        if self._peeked is None or (self._peeked_in != os.getpid() and self._last is not self.generator):
            produced = self.generator(*copy_element(self.args)) if callable(self.generator) else self.generator
            try:
                iterator = iter(produced)
            except TypeError:
                problem = "`generator` must be, or return, something to iterate over, not {value:literal}."
                raise ArgumentError(problem, value=produced) from None
            if iterator is self._last:
                remedy = "Pass a function that makes a new iterator on each call, or `cache` the dataset."
                raise PipelineError("this dataset reads an iterator, which can be read only once.", remedy)
            self._last, self._peeked, self._peeked_in = iterator, (iterator, []), os.getpid()
        started = self._peeked
        if not probing:
            self.forget_peek()
        return started

    def forget_peek(self) -> None:
        self._peeked = None

    def open(self, run: Run) -> Cursor:
        return _Generating(self, run.probing)

    def spec(self, probe: bool) -> Any:
        if self.signature is None or any(isinstance(field, AnyShape) for field in flatten(self.signature)):
            return super().spec(probe)
        return self.signature


class _Generating(Cursor):
    def __init__(self, stage: Generated, probing: bool) -> None:
        super().__init__()
        self._stage = stage
        self._probing = probing
        self._iterator: Iterator[Any] | None = None
        self._peeked: list[Any] = []

    def _pull(self, limit: int) -> Chunk | None:
        if self._iterator is None:
            self._iterator, self._peeked = self._stage.begin(self._probing)
        rows = list(map(copy_element, self._peeked[self.position : self.position + limit]))
        try:
            for _ in itertools.repeat(None, limit - len(rows)):
                rows.append(self._next(self._iterator))
                if self._probing:
                    self._peeked.append(copy_element(rows[-1]))
        except StopIteration:
            pass
        except BaseException as error:
            if self._probing:  # The iterator is finished, and would pass for one that had ended.
                self._stage.forget_peek()
            if not isinstance(error, Exception):
                raise
            if isinstance(error, Error) and error.index is None:
                error.at(index=self.position + len(rows))
            return self.before_failing(Rows(rows), error)
        return Rows(rows) if rows else None

    def _next(self, iterator: Iterator[Any]) -> Any:
        if self._stage.signature is None:
            return owned_result(next, (iterator,), False)
        return conform_to_spec(next(iterator), self._stage.signature)

    def close(self) -> None:
        iterator, self._iterator, self._peeked = self._iterator, iter(()), []
        # An iterator that the user holds, such as an open file, is theirs to close.
        if not self._probing and callable(self._stage.generator) and hasattr(iterator, "gi_frame"):
            iterator.close()  # type: ignore[union-attr]


def first_element(stage: Stage) -> Any:
    """An element, evaluated without using it up; `END` if there is none."""
    cursor = stage.open(Run.probe(stage))
    try:
        chunk = cursor.pull(1)
        return END if chunk is None else chunk.rows()[0]
    finally:
        cursor.close()
