"""Where random order comes from: a stage's seed, the number of the pass, and the epoch within it."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.dataset.stage import Stage
from pybridge.structure.arguments import whole

# How many elements a stage asks for when reading ahead is unobservable. Results never depend on it.
CHUNK_ROWS = 8192

Key = tuple[int, int]  # A seed and the number of a pass.
Lane = tuple[tuple[int, int], ...]  # The shards between a random stage and the dataset being iterated.


class Drawn(int):
    """A seed that was drawn for the user (from R's generator, say) and so may differ between processes."""


class Randomness:
    """A stage's seed, and its count of passes: the one mutable part of a dataset, which gives each pass a new order.

    Passes are counted for each lane, so that the shards of one shuffle stay disjoint in whatever order they are read.
    """

    def __init__(self, seed: Any = None, renews: bool = True) -> None:
        self.chosen = seed is not None and not isinstance(seed, Drawn)
        self.seed = int(np.random.default_rng().integers(2**52)) if seed is None else whole("seed", seed, None)
        self.renews = renews
        self.passes: collections.Counter[Lane] = collections.Counter()

    def identity(self) -> Any:
        return [self.seed if self.chosen else None, self.renews]


def random_sources(root: Stage) -> dict[Randomness, Lane]:
    """Each `Randomness` at or upstream of `root`, in a fixed order, with its lane."""
    found: dict[Randomness, Lane] = {}
    waiting: list[tuple[Stage, Lane]] = [(root, ())]
    while waiting:
        stage, lane = waiting.pop()
        if (randomness := stage.randomness()) is not None:
            found.setdefault(randomness, lane)
        lane += getattr(stage, "lane", ())
        waiting += [(upstream, lane) for upstream in reversed(stage.inputs())]
    return found


@dataclass(frozen=True)
class Run:
    """What the cursors of one pass share. `path` holds the epoch of each `repeat` downstream, and the like."""

    keys: dict[Randomness, Key]
    chunk_rows: int
    path: tuple[int, ...] = ()
    # A probing run only looks at one element, for its spec, and must leave no trace.
    probing: bool = False
    # Checks that stages downstream ask for on each dataset that a function returns.
    guards: frozenset[Callable[[Stage], None]] = frozenset()

    @staticmethod
    def start(root: Stage, keys: list[Key] | None = None) -> Run:
        """The next pass over `root`, or the one that had these `keys`, from which later passes then go on."""
        sources = random_sources(root)
        if keys is None:
            keys = [(randomness.seed, randomness.passes[lane]) for randomness, lane in sources.items()]
        for (randomness, lane), (seed, number) in zip(sources.items(), keys, strict=True):
            randomness.seed, randomness.passes[lane] = seed, number + 1
        return Run(dict(zip(sources, keys, strict=True)), CHUNK_ROWS)

    @staticmethod
    def probe(root: Stage) -> Run:
        return Run({randomness: (randomness.seed, 0) for randomness in random_sources(root)}, 1, probing=True)

    def within(self, step: int) -> Run:
        """For one of several passes that this one makes over an input."""
        return Run(self.keys, self.chunk_rows, (*self.path, step), self.probing, self.guards)

    def guarded(self, check: Callable[[Stage], None]) -> Run:
        return dataclasses.replace(self, guards=self.guards | {check})

    def unguarded(self, check: Callable[[Stage], None]) -> Run:
        return dataclasses.replace(self, guards=self.guards - {check}) if check in self.guards else self

    def first(self) -> Run:
        """The first pass, whichever this is."""
        return dataclasses.replace(self, keys={source: (seed, 0) for source, (seed, _) in self.keys.items()}, path=())

    def nested(self, inner: Stage, owner: Randomness, step: int) -> Run:
        """For a dataset that a function returned. What is unseeded in it takes after `owner`, so that it can resume."""
        for check in self.guards:
            check(inner)
        seed, number = self.keys[owner]
        keys = {
            source: (source.seed if source.chosen or not source.renews else seed + 1 + order, number)
            for order, source in enumerate(random_sources(inner))
        }
        return Run({**self.keys, **keys}, self.chunk_rows, (*self.path, step), self.probing, self.guards)

    def bits(self, randomness: Randomness, *stream: int) -> np.random.PCG64:
        """A stream of random bits. Unlike a Generator's methods, numpy keeps these the same in every release."""
        seed, number = self.keys[randomness]
        place = (number, len(self.path), *self.path) if randomness.renews else ()
        return np.random.PCG64(np.random.SeedSequence(seed % 2**64, spawn_key=(*place, *stream)))


def uniform(bits: np.random.PCG64, count: int) -> np.typing.NDArray[np.float64]:
    """`count` numbers in [0, 1), one for each step of `bits`."""
    return (bits.random_raw(count) >> np.uint64(11)) * 2.0**-53


def permutation(bits: np.random.PCG64, count: int) -> np.typing.NDArray[np.int64]:
    # Sorting random keys that end in their own index is quicker than argsort, and has no ties.
    index_bits = np.uint64((1 << max(count - 1, 0).bit_length()) - 1)
    keys = (bits.random_raw(count) & ~index_bits) | np.arange(count, dtype=np.uint64)
    keys.sort()
    return (keys & index_bits).astype(np.int64)
