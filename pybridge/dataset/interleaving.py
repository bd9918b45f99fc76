"""Stages that take turns between datasets: flat_map, interleave and sample_from_datasets."""

from __future__ import annotations

import bisect
import collections
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pybridge.columns import Chunk
from pybridge.dataset.buffers import END, Feed, Landmarks, merge
from pybridge.dataset.chaining import Union
from pybridge.dataset.functions import Function, located
from pybridge.dataset.randomness import Randomness, Run, uniform
from pybridge.dataset.sources import first_element
from pybridge.dataset.stage import INFINITE, UNKNOWN, Cursor, Stage, Step, ended_early
from pybridge.errors import PipelineError
from pybridge.structure.normalize import spec_of
from pybridge.structure.specs import relax


def _merged(feeds: Any, sources: list[int], counts: list[int]) -> Chunk | None:
    """Takes `counts[i]` waiting elements from feed `sources[i]`, in turn."""
    if len(sources) <= 1:
        return feeds[sources[0]].pull(counts[0]) if sources else None
    order = np.repeat(sources, counts)
    return merge(
        [feeds[source].pull(count) for source, count in enumerate(np.bincount(order).tolist()) if count], order
    )


@dataclass(eq=False, repr=False)
class Interleave(Step):
    """Takes `block_length` elements in turn from each of `cycle_length` datasets that `function` makes."""

    function: Function
    cycle_length: int
    block_length: int
    source: Randomness
    origin: str
    name = "interleave"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        return _Interleaving(self, run)

    def inner(self, element: Any, index: int) -> Stage:
        try:
            result = self.function.of_element(element)
        except Exception as error:
            raise located(error, self.origin, index)  # noqa: B904  # It is the same error, or carries its cause.
        stage = getattr(result, "stage", None)
        if not isinstance(stage, Stage):
            problem = f"the function in `{self.origin}` returned {{value:literal}}, which is not a dataset."
            raise PipelineError(problem, "Wrap it with `from_list` or `from_tensor_slices`.", index=index, value=result)
        return stage

    def spec(self, probe: bool) -> Any:
        if not probe or (element := first_element(self.upstream)) is END:
            return None
        inner = self.inner(element, 0).spec(probe)
        if inner is None:  # The first dataset is empty, and of no known type.
            inner = None if (element := first_element(self)) is END else spec_of(element)
        return None if inner is None else relax(inner)

    def randomness(self) -> Randomness:
        return self.source

    def label(self) -> str:
        return self.origin


class _Slot(NamedTuple):
    index: int  # type: ignore[assignment]  # The input element that the dataset was made from.
    feed: Feed


class _Interleaving(Cursor):
    def __init__(self, stage: Interleave, run: Run) -> None:
        self._outer = Feed(stage.upstream, run)
        super().__init__(self._outer)
        self._stage = stage
        self._run = run
        self._slots: dict[int, _Slot] = {}
        self._turn = 0
        self._used = 0  # Of the current block.
        self._outer_ended = False
        self._landmarks = Landmarks(0, 0, 0, 0, ())

    def _open(self, element: Any, index: int) -> _Slot:
        inner = self._stage.inner(element, index)
        return _Slot(index, Feed(inner, self._run.nested(inner, self._stage.source, index)))

    def _advance(self) -> None:
        self._turn, self._used = (self._turn + 1) % self._stage.cycle_length, 0
        if self._outer_ended and self._slots and self._turn not in self._slots:
            self._turn = min((turn for turn in self._slots if turn > self._turn), default=min(self._slots))

    def _make_ready(self, limit: int) -> bool:
        """Moves on until the dataset whose turn it is has an element waiting. False at the end."""
        while self._slots or not self._outer_ended:
            slot = self._slots.get(self._turn)
            if slot is not None:
                if slot.feed.refill(min(limit, self._stage.block_length - self._used)):
                    return True
                self._slots.pop(self._turn).feed.close()
            elif not self._outer_ended and (element := self._outer.next_row()) is not END:
                self._slots[self._turn] = self._open(element, self._outer.position - 1)
                continue
            else:
                self._outer_ended = True
            self._advance()
        return False

    def _landmark(self) -> tuple[Any, ...]:
        slots = [(turn, slot.index, slot.feed.position) for turn, slot in self._slots.items()]
        return self.position, self._outer.position, self._turn, self._used, slots

    def _pull(self, limit: int) -> Chunk | None:
        self._landmarks.add(*self._landmark())
        if not self._make_ready(limit):
            return None
        # Go on while elements are waiting. Anything that could run user code or fail is left for the next pull.
        cycle, block = self._stage.cycle_length, self._stage.block_length
        rounds = 0
        if len(self._slots) == cycle and not self._used:
            rounds = min(limit // cycle, *(slot.feed.waiting for slot in self._slots.values())) // block
        turns = [*range(self._turn, cycle), *range(self._turn)] * rounds if rounds else []
        counts, taken = [block] * len(turns), dict.fromkeys(self._slots, rounds * block)
        limit -= len(turns) * block
        while limit and (slot := self._slots.get(self._turn)) and (ready := slot.feed.waiting - taken[self._turn]):
            count = min(ready, limit, block - self._used)
            turns.append(self._turn)
            counts.append(count)
            taken[self._turn] += count
            limit -= count
            self._used += count
            if self._used == block:
                self._advance()
        return _merged({turn: slot.feed for turn, slot in self._slots.items()}, turns, counts)

    def _bookmark(self, position: int) -> Any:
        own, read, turn, used, slots = self._landmarks.before(position)
        still_open = {slot.index: slot.feed for slot in self._slots.values()}
        inner = [
            [place, index, still_open[index].bookmark(taken) if index in still_open else [taken, None]]
            for place, index, taken in slots
        ]
        return [own, read, turn, used, inner, self._outer.bookmark(min([read, *(index for _, index, _ in slots)]))]

    def _seek(self, mark: Any) -> None:
        self.position, read, self._turn, self._used, inner, outer = mark
        self._outer.seek(outer)
        for place, index, bookmark in sorted(inner, key=lambda slot: slot[1]):
            self._outer.discard(index - self._outer.position)
            if (element := self._outer.next_row()) is END:
                raise ended_early()
            self._slots[place] = self._open(element, index)
            self._slots[place].feed.seek(bookmark)
        self._outer.discard(read - self._outer.position)
        self._landmarks = Landmarks(*self._landmark())

    def close(self) -> None:
        for slot in self._slots.values():
            slot.feed.close()
        super().close()


@dataclass(eq=False, repr=False)
class Sample(Union):
    weights: tuple[float, ...]
    stop_on_empty: bool
    source: Randomness
    name = "sample_from_datasets"

    def open(self, run: Run) -> Cursor:
        return _Sampling(self, run)

    def cardinality(self) -> int:
        counts = [stage.cardinality() for stage in self.stages]
        if all(count == INFINITE for count in counts) or (INFINITE in counts and not self.stop_on_empty):
            return INFINITE
        return UNKNOWN if self.stop_on_empty or UNKNOWN in counts else sum(counts)

    def randomness(self) -> Randomness:
        return self.source

    def reorders_each_pass(self) -> bool:
        return self.source.renews or super().reorders_each_pass()


class _Sampling(Cursor):
    """Each draw picks one of the datasets not yet found empty. A draw that finds one empty is used up."""

    def __init__(self, stage: Sample, run: Run) -> None:
        self._feeds = [Feed(upstream, run.within(number)) for number, upstream in enumerate(stage.stages)]
        super().__init__(*self._feeds)
        self._stage = stage
        self._run = run
        self._draws: collections.deque[float] = collections.deque()
        self._drawn = 0
        self._set_alive(list(range(len(self._feeds))))
        self._landmarks = Landmarks(*self._landmark())

    def _set_alive(self, alive: list[int]) -> None:
        self._alive = alive
        self._cumulative = list(itertools.accumulate(self._stage.weights[source] for source in alive))

    def _landmark(self) -> tuple[Any, ...]:
        return self.position, self._drawn, self._alive, [feed.position for feed in self._feeds]

    def _pull(self, limit: int) -> Chunk | None:
        self._landmarks.add(*self._landmark())
        sources: list[int] = []
        taken = [0] * len(self._feeds)
        while len(sources) < limit and self._alive:
            if not self._draws:
                self._draws.extend(uniform(self._run.bits(self._stage.source).advance(self._drawn), 1024).tolist())
            place = bisect.bisect(self._cumulative, self._draws[0] * self._cumulative[-1], hi=len(self._alive) - 1)
            source = self._alive[place]
            if self._feeds[source].waiting == taken[source] and sources:
                break
            if self._feeds[source].refill(1):
                sources.append(source)
                taken[source] += 1
            else:
                self._set_alive(
                    [] if self._stage.stop_on_empty else [other for other in self._alive if other != source]
                )
            self._draws.popleft()
            self._drawn += 1
        return _merged(self._feeds, sources, [1] * len(sources))

    def _bookmark(self, position: int) -> Any:
        own, drawn, alive, taken = self._landmarks.before(position)
        return [own, drawn, alive, [feed.bookmark(count) for feed, count in zip(self._feeds, taken, strict=True)]]

    def _seek(self, mark: Any) -> None:
        self.position, self._drawn, alive, bookmarks = mark
        self._set_alive(alive)
        for feed, bookmark in zip(self._feeds, bookmarks, strict=True):
            feed.seek(bookmark)
        self._landmarks = Landmarks(*self._landmark())
