"""The methods that choose elements and their order, without looking at them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pybridge.dataset import leaks
from pybridge.dataset.api.base import Base, stage_of, tuning
from pybridge.dataset.api.sources import shares_of
from pybridge.dataset.caching import Cache
from pybridge.dataset.chaining import Concatenate, Repeat
from pybridge.dataset.mapping import Enumerate
from pybridge.dataset.prefetching import Prefetch
from pybridge.dataset.randomness import Randomness
from pybridge.dataset.selecting import Part, Shard, Skip, Take
from pybridge.dataset.shuffling import Shuffle
from pybridge.dataset.stage import EVERYTHING, UNKNOWN, refuse_endless
from pybridge.errors import ArgumentError, LimitError
from pybridge.structure.arguments import flag, whole
from pybridge.structure.runs import fits_in_memory

if TYPE_CHECKING:
    from pybridge.dataset.api import Dataset

_BYTES_TO_SHUFFLE_ONE = 32


def _count(value: int | None) -> int:
    """None and -1 mean all, or for ever."""
    count = tuning("count", value, 0)
    return EVERYTHING if count is None else min(count, EVERYTHING)


class Order(Base):
    def shuffle(
        self, buffer_size: int | None = None, seed: int | None = None, reshuffle_each_iteration: bool | None = True
    ) -> Dataset:
        """Shuffles through a buffer or, with no `buffer_size`, all of the dataset. Each pass has a new order.

        With a `seed`, the sequence of orders is the same in every process.

        >>> letters = pb.Dataset.from_list(list("abcdefgh")).shuffle(seed=0)
        >>> first, second = list(letters), list(letters)
        >>> first != second, sorted(first) == sorted(second)
        (True, True)
        """
        everything = buffer_size is None or whole("buffer_size", buffer_size, None) in (-1, UNKNOWN)
        if everything:
            refuse_endless(self.stage, "shuffle", "Shuffle before `repeat`, or give a `buffer_size`.")
        size = EVERYTHING if everything else min(whole("buffer_size", buffer_size), EVERYTHING)
        if not fits_in_memory(min(size, self.cardinality()) * _BYTES_TO_SHUFFLE_ONE):
            raise LimitError("the order of so many elements does not fit in memory.", "Give a smaller `buffer_size`.")
        renews = reshuffle_each_iteration is None or flag("reshuffle_each_iteration", reshuffle_each_iteration)
        return self._checked(Shuffle(self.stage, size, Randomness(seed, renews)))

    def repeat(self, count: int | None = None) -> Dataset:
        """The dataset `count` times over, or for ever. Repeating an empty dataset ends.

        >>> list(pb.Dataset.from_list(["a", "b"]).repeat(2))
        ['a', 'b', 'a', 'b']
        """
        return self._checked(Repeat(self.stage, _count(count)))

    def take(self, count: int) -> Dataset:
        """The first `count` elements, or all for -1.

        >>> list(pb.Dataset.from_list(["a", "b"]).repeat().take(3))
        ['a', 'b', 'a']
        """
        number = _count(count)
        return self._of(self.stage) if number == EVERYTHING else self._checked(Take(self.stage, number))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` elements, or none for -1. After a shuffle that reshuffles, use `split`.

        >>> list(pb.Dataset.from_list(["a", "b"]).skip(1))
        ['b']
        """
        number = _count(count)
        if number:
            leaks.check_skip(self.stage)
        return self._checked(Take(self.stage, 0) if number == EVERYTHING else Skip(self.stage, number))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """Every `num_shards`-th element, from number `index`. After a shuffle, that needs a seed.

        >>> list(pb.Dataset.from_list(list("abcde")).shard(2, 1))
        ['b', 'd']
        """
        count, number = whole("num_shards", num_shards), whole("index", index, 0)
        if number >= count:
            raise ArgumentError(
                "`index` counts from 0 and must be below `num_shards`, {count}, but is {got}.", count=count, got=number
            )
        leaks.check_shard(self.stage)
        return self._checked(Shard(self.stage, count, number, guarded=True))

    def split(self, fractions: Sequence[float], seed: int = 0) -> tuple[Dataset, ...]:
        """Disjoint random parts, in the dataset's order, which are the same on every pass and in every process.

        >>> train, test = pb.Dataset.range(10).split([0.8, 0.2], seed=1)
        >>> len(train), len(test), set(train) & set(test)
        (8, 2, set())
        """
        shares = shares_of("fractions", fractions)
        if not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise ArgumentError("`fractions` must add up to 1, but they make {total:g}.", total=sum(shares))
        leaks.check_split(self.stage)
        edges = [0.0, *(min(edge, 1.0) for edge in itertools.accumulate(shares[:-1])), 1.0]
        source = Randomness(0 if seed is None else seed, renews=False)
        return tuple(self._checked(Part(self.stage, low, high, source)) for low, high in itertools.pairwise(edges))

    def concatenate(self, dataset: Dataset) -> Dataset:
        """This dataset and then another, of the same structure, ranks and dtypes.

        >>> list(pb.Dataset.from_list(["a"]).concatenate(pb.Dataset.from_list(["b"])))
        ['a', 'b']
        """
        both = (self.stage, stage_of("dataset", dataset))
        parts = (part for stage in both for part in (stage.stages if isinstance(stage, Concatenate) else (stage,)))
        return self._checked(Concatenate(tuple(parts)))

    def enumerate(self, start: int = 0) -> Dataset:
        """Pairs of a count and an element.

        >>> list(pb.Dataset.from_list(["a"]).enumerate(1))
        [(np.int64(1), 'a')]
        """
        if whole("start", start, None) > EVERYTHING:
            raise ArgumentError("`start` is {start}, which leaves int64 no room to count.", start=start)
        return self._checked(Enumerate(self.stage, int(start)))

    def cache(self, filename: str | None = "") -> Dataset:
        """Keeps the elements in memory after the first whole pass, so that the stages before it run once.

        >>> words = pb.Dataset.from_generator(iter(["a", "b"])).cache()
        >>> list(words), list(words)
        (['a', 'b'], ['a', 'b'])
        """
        if filename:
            raise ArgumentError(
                "`cache` keeps elements in memory only.", "To keep them in a file, use `write_tfrecords`."
            )
        refuse_endless(self.stage, "cache", "Cache before `repeat`.")
        return self._checked(Cache(self.stage))

    def prefetch(self, buffer_size: int | None = None) -> Dataset:
        """Prepares up to `buffer_size` elements on another thread. With none, or `pb.AUTOTUNE`, we choose.

        >>> list(pb.Dataset.from_list(["a", "b"]).map(str.upper).prefetch(2))
        ['A', 'B']
        """
        return self._checked(Prefetch(self.stage, tuning("buffer_size", buffer_size, 0)))
