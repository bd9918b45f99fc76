"""The ways to start a dataset."""

from __future__ import annotations

import builtins
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pybridge.columns import Loose, Table, slices_of
from pybridge.dataset.api.base import Base, stage_of
from pybridge.dataset.conforming import declared_signature
from pybridge.dataset.files import find_files
from pybridge.dataset.interleaving import Sample
from pybridge.dataset.randomness import Randomness
from pybridge.dataset.sources import Generated, InMemory, Random, Range, vector_table
from pybridge.dataset.zipping import Zip
from pybridge.errors import ArgumentError
from pybridge.padding.padder import listed
from pybridge.structure import dtypes
from pybridge.structure.arguments import flag, whole
from pybridge.structure.nest import map_structure
from pybridge.structure.normalize import copy_element, normalize, spec_of
from pybridge.structure.tree import LEAF, Tree

if TYPE_CHECKING:
    from pybridge.dataset.api import Dataset


class Sources(Base):
    @classmethod
    def from_list(cls, elements: Iterable[Any]) -> Dataset:
        """An element for each item, copied now. Items may differ in length, but not in structure or rank.

        >>> list(pb.Dataset.from_list([[1, 2], [3]]))
        [array([1, 2]), array([3])]
        """
        rows = listed(elements)
        return cls._of(InMemory(Table.of(rows, snapshot=True) if rows else Table(LEAF, [], 0)))

    @classmethod
    def from_tensors(cls, tensors: Any) -> Dataset:
        """One element.

        >>> list(pb.Dataset.from_tensors(([1, 2], "a")))
        [(array([1, 2]), 'a')]
        """
        element = normalize(tensors)
        return cls._of(InMemory(Table.of([element], snapshot=True), spec_of(element), "from_tensors"))

    @classmethod
    def from_tensor_slices(cls, tensors: Any) -> Dataset:
        """An element for each row of the fields, which are copied now and must have equally many rows.

        >>> list(pb.Dataset.from_tensor_slices({"x": [[1, 2], [3]], "y": ["a", "b"]}))
        [{'x': array([1, 2]), 'y': 'a'}, {'x': array([3]), 'y': 'b'}]
        """
        whole_batch = copy_element(normalize(tensors))
        table = slices_of(whole_batch)
        spec = map_structure(lambda field: field.unbatched(), spec_of(whole_batch))
        return cls._of(InMemory(table, spec, "from_tensor_slices"))

    @classmethod
    def from_generator(
        cls,
        generator: Any,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
    ) -> Dataset:
        """What `generator(*args)` yields, or the items of an iterable. It is never read ahead.

        No signature is needed. If there is one, each element is cast to it and checked against it.

        >>> list(pb.Dataset.from_generator(lambda: ([7] * n for n in (1, 2))))
        [array([7]), array([7, 7])]
        """
        if not callable(generator) and not isinstance(generator, Iterable):
            raise ArgumentError("`generator` must be a function or an iterable, not {value:literal}.", value=generator)
        signature = declared_signature(output_signature, output_types, output_shapes)
        return cls._of(Generated(generator, tuple(() if args is None else args), signature))

    @classmethod
    def range(cls, *args: int, output_type: Any = "int64") -> Dataset:
        """The numbers of Python's `range(*args)`.

        >>> next(iter(pb.Dataset.range(1, 10, 3).batch(3)))
        array([1, 4, 7])
        """
        bounds = [whole("range", bound, None) for bound in args]
        if not 1 <= len(bounds) <= 3 or bounds[2:] == [0]:
            raise ArgumentError("`range` takes a stop; a start and a stop; or those and a step that is not 0.")
        numbers, dtype = builtins.range(*bounds), dtypes.as_dtype(output_type)
        dtypes.cast_exactly(np.array([*numbers[:2], *numbers[-2:], 0], np.int64), dtype)
        return cls._of(Range(numbers, dtype))

    @classmethod
    def random(cls, seed: int | None = None, rerandomize_each_iteration: bool | None = None) -> Dataset:
        """Endless random int64 values from 0 to 2**32 - 1. With a seed, every pass gives the same, unless told not to.

        >>> numbers = pb.Dataset.random(seed=4).take(3)
        >>> list(numbers) == list(numbers)
        True
        """
        return cls._of(Random(_renewing(seed, rerandomize_each_iteration)))

    @classmethod
    def list_files(cls, file_pattern: Any, shuffle: bool | None = None, seed: int | None = None) -> Dataset:
        """The paths that match one or more patterns, sorted unless `shuffle` is set. No match is an error.

        >>> pathlib.Path("a.txt").touch()
        >>> list(pb.Dataset.list_files("*.txt"))
        ['.../a.txt']
        """
        paths = np.array(find_files(file_pattern), dtypes.STRING)
        files = cls._of(InMemory(vector_table(paths), None, "list_files", paths.tolist()))
        return files.shuffle(seed=seed) if shuffle is not None and flag("shuffle", shuffle) else files

    @classmethod
    def zip(cls, *args: Any, datasets: Any = None) -> Dataset:
        """Reads datasets in step, until one ends. Elements are nested like the arguments.

        >>> letters = pb.Dataset.from_list(["a", "b"])
        >>> list(pb.Dataset.zip({"letter": letters, "n": pb.Dataset.range(9)}))
        [{'letter': 'a', 'n': np.int64(0)}, {'letter': 'b', 'n': np.int64(1)}]
        """
        if (datasets is None) == (not args):
            raise ArgumentError("`zip` needs datasets, either as its arguments or as `datasets`.")
        nested = normalize(datasets if not args else args[0] if len(args) == 1 else args)
        tree = Tree.of(nested)
        leaves = tree.flatten(nested)
        if all(leaf is None for leaf in leaves):
            raise ArgumentError("`zip` needs at least one dataset.")
        empty_field = cls._of(InMemory(Table(LEAF, [Loose([None] * 1024)], 1024))).repeat()
        stages = tuple(stage_of("datasets", empty_field if leaf is None else leaf) for leaf in leaves)
        return cls._checked(Zip(stages, tree))

    @classmethod
    def sample_from_datasets(
        cls,
        datasets: Sequence[Dataset],
        weights: Sequence[float] | None = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Draws each element from one of `datasets`, by `weights`, until all end (or any, if told to stop).

        >>> mixed = pb.Dataset.sample_from_datasets([pb.Dataset.range(2), pb.Dataset.range(10, 12)], seed=0)
        >>> sorted(map(int, mixed))
        [0, 1, 10, 11]
        """
        if not isinstance(datasets, list | tuple) or not datasets:
            raise ArgumentError("`datasets` must be a list of one or more datasets.")
        shares = [1.0] * len(datasets) if weights is None else shares_of("weights", weights)
        if len(shares) != len(datasets):
            raise ArgumentError("there are {got} `weights` for {count} datasets.", got=len(shares), count=len(datasets))
        stages = [stage_of("datasets", dataset) for dataset in datasets]
        drawn_from = tuple(stage for stage, share in builtins.zip(stages, shares, strict=True) if share)
        stop = flag("stop_on_empty_dataset", stop_on_empty_dataset)
        return cls._checked(
            Sample(drawn_from, tuple(filter(None, shares)), stop, _renewing(seed, rerandomize_each_iteration))
        )


def _renewing(seed: Any, rerandomize: Any) -> Randomness:
    randomness = Randomness(seed)
    randomness.renews = (
        not randomness.chosen if rerandomize is None else flag("rerandomize_each_iteration", rerandomize)
    )
    return randomness


def shares_of(name: str, values: Any) -> list[float]:
    try:
        shares = [float(value) for value in values]
    except (TypeError, ValueError):
        shares = []
    if not all(0 <= share < math.inf for share in shares) or not any(shares):
        raise ArgumentError(
            "{name:code} must be numbers, none negative and not all 0, not {value:literal}.", name=name, value=values
        )
    return shares
