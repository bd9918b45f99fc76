"""Splits a pass over a pipeline into shares, for loader workers, ranks and Ray tasks, which each run one.

Sources are split, and the stages after them run on each share by itself. That would change the meaning of a stage
that depends on positions, such as `take`: up to there, each process runs the pipeline alike and keeps its share.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybridge.dataset.batching import Unbatch, Windows
from pybridge.dataset.budgeting import Pack, TokenBatches
from pybridge.dataset.caching import Cache
from pybridge.dataset.chaining import Concatenate, Repeat, Union
from pybridge.dataset.grouping import Buckets
from pybridge.dataset.interleaving import Interleave, Sample
from pybridge.dataset.mapping import Enumerate, Map, Scan
from pybridge.dataset.prefetching import Prefetch
from pybridge.dataset.randomness import Key, Randomness, Run, random_sources
from pybridge.dataset.selecting import Filter, Part, Shard, Skip, Take
from pybridge.dataset.shuffling import Shuffle
from pybridge.dataset.stage import Cursor, SameCount, Stage, Step
from pybridge.dataset.zipping import Zip
from pybridge.errors import PipelineError

# A number of shares and which one this is. Each in a sequence splits the share before it: a rank's, then a worker's.
Place = tuple[int, int]

_SPLIT_THROUGH = (Map, Filter, Interleave, Unbatch, Shuffle, Repeat, Concatenate, Cache, Prefetch)
_BY_LENGTH = (Buckets, TokenBatches, Pack)
# Stages whose elements' positions do not depend on any element's value.
_POSITIONAL = (
    *(Map, Scan, Enumerate, Take, Skip, Shard, Part, Windows, Zip),
    *(Shuffle, Repeat, Concatenate, Sample, Cache, Prefetch),
)


@dataclass(eq=False, repr=False)
class _Keyed(SameCount):
    """Runs its input with these seeds and, if given, these numbers of passes."""

    seeds: dict[Randomness, int]
    numbers: dict[Randomness, int]
    name = "share"

    def open(self, run: Run) -> Cursor:
        keys = {
            source: (self.seeds.get(source, seed), self.numbers.get(source, number))
            for source, (seed, number) in run.keys.items()
        }
        return self.upstream.open(dataclasses.replace(run, keys=keys))


class Share:
    """One process's part of `root`. All who split it must be given the same `keys`, as from `next_keys`."""

    def __init__(self, root: Stage, keys: Sequence[Key], places: Sequence[Place]) -> None:
        self._keys = dict(zip(random_sources(root), keys, strict=True))
        self._places = [place for place in places if place[0] > 1]
        # Whether the shares overlap unless all have the same keys and epoch.
        self.has_common_order = False
        self._stage = self._split(root, False) if self._places else root

    def epoch(self, number: int) -> Stage:
        """The stage for a pass. Each share shuffles in an order of its own, or neighbours would stay together."""
        seeds = {source: self._own_seed(seed) for source, (seed, _) in self._keys.items()}
        return _Keyed(self._stage, seeds, {source: first + number for source, (_, first) in self._keys.items()})

    def split_source(self, stage: Stage, count: int, index: int) -> Stage | None:
        return stage.split(count, index)

    def _own_seed(self, seed: int) -> int:
        if not self._places:
            return seed
        place = tuple(index for _, index in self._places)
        return int(np.random.SeedSequence(seed % 2**64, spawn_key=place).generate_state(1, np.uint64)[0])

    def _split(self, stage: Stage, batched_later: bool) -> Stage:
        if not _splits_through(stage, batched_later):
            return self._keep_share(stage)
        if isinstance(stage, (Windows, Unbatch, *_BY_LENGTH)):
            batched_later = not isinstance(stage, Unbatch)
        return with_inputs(stage, [self._split(upstream, batched_later) for upstream in stage.inputs()])

    def _keep_share(self, stage: Stage) -> Stage:
        for count, index in self._places:
            part = self.split_source(stage, count, index)
            if part is None:
                _refuse_unless_alike(stage, stage)
            stage = part or Shard(stage, count, index)
        self.has_common_order |= bool(random_sources(stage))
        return _Keyed(stage, {source: self._keys[source][0] for source in random_sources(stage)}, {})


def next_keys(root: Stage) -> list[Key]:
    """The random keys of the next pass over `root`, which this uses up."""
    return list(Run.start(root).keys.values())


def with_inputs(stage: Stage, inputs: Sequence[Stage]) -> Stage:
    if isinstance(stage, Step):
        return dataclasses.replace(stage, upstream=inputs[0])
    return dataclasses.replace(stage, stages=tuple(inputs)) if isinstance(stage, Union | Zip) else stage


def _splits_through(stage: Stage, batched_later: bool) -> bool:
    if isinstance(stage, Windows):
        # Batches that are batched again are sequences, cut from a longer one: their members must stay neighbours.
        return stage.origin not in ("window", "sliding_window_batch") and not batched_later
    if isinstance(stage, Sample):
        return not stage.stop_on_empty
    # "indexed", from the layer above, fetches a record for each number.
    return isinstance(stage, _SPLIT_THROUGH + _BY_LENGTH) or stage.name == "indexed"


class UnsplittableError(PipelineError):
    """Only one process can run this pipeline."""


def _refuse_unless_alike(stage: Stage, last: Stage) -> None:
    """Users' code may be random, so it must have no say in which element is at which position."""
    if stage.is_eager():
        return
    if not isinstance(stage, _POSITIONAL):
        before = "" if stage is last else ", and `{last}` comes after it"
        raise UnsplittableError(
            "this pipeline cannot be split: `{cause}` may give other elements in each process" + before + ".",
            cause=stage.label(),
            last=last.label(),
        )
    for upstream in stage.inputs():
        _refuse_unless_alike(upstream, last)
