"""Stages that group elements by a key: buckets of similar length, and windows by key."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk
from pybridge.dataset.assembling import Assembler, Grouping, Groups
from pybridge.dataset.buffers import Feed, Landmarks, Pool, gather
from pybridge.dataset.forms import Form, Maker
from pybridge.dataset.functions import Function, plain
from pybridge.dataset.keys import Key, as_key, ascending, key_leaf, keys_from
from pybridge.dataset.measuring import Measure
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Probed
from pybridge.dataset.stage import Cursor, Step, lasts_as_long
from pybridge.padding import Bound, Padder, PadOptions
from pybridge.structure.arguments import whole
from pybridge.structure.specs import relax


class _ByKey(Grouping):
    """Sends a group out when it is full, and at the end those that are not, in ascending order of key."""

    def __init__(self, stage: Step, run: Run, takes_rows: bool, smallest: int, drop_remainder: bool) -> None:
        super().__init__(Feed(stage.upstream, run, takes_rows))
        self.assembler = Assembler(stage.upstream)
        self._ahead = run.chunk_rows if stage.is_eager() else 0
        self._smallest = smallest
        self._drop_remainder = drop_remainder
        self._pool = Pool(stage.is_eager())
        self._open: dict[Key, tuple[list[int], int]] = {}  # The positions of a group's members, and its full size.
        self._input_error: Exception | None = None
        self._landmarks = Landmarks(0, 0, [])
        self._marked_at = 0

    @abstractmethod
    def _keys(self, chunk: Chunk, first: int) -> tuple[list[Key], Exception | None]: ...

    @abstractmethod
    def _size(self, key: Key) -> int: ...

    @abstractmethod
    def _make(self, groups: Groups, keys: list[Key]) -> Iterator[Any]: ...

    def _demand(self) -> int:
        """How many elements must come before any group can be full."""
        if len(self._open) > 32:
            return 1
        return min([self._smallest, *(size - len(members) for members, size in self._open.values())])

    def _next_outputs(self) -> Iterator[Any] | None:
        if self._input_error is not None:
            raise self._input_error
        first = self.upstream.position
        if first - self._marked_at >= 4 * len(self._open) and not self.upstream.ended:
            self._marked_at = first
            self._landmarks.add(self.position, first, [members[0] for members, _ in self._open.values()])
        at_least = 1 + self._pool.size // 2 if self._pool.in_bulk else 1
        chunks, self._input_error = gather(
            self.upstream, at_least, at_least + self._ahead if self._ahead else self._demand()
        )
        if not chunks and self._input_error is None:
            left = [] if self._drop_remainder else [(key, self._open[key][0]) for key in ascending(self._open)]
            self._open.clear()
            return self._outputs_of(left) if left else None
        full: list[tuple[Key, list[int]]] = []
        try:
            position = first
            for chunk in chunks:
                self._assign(chunk, position, full)
                position += len(chunk)
        except Exception as error:
            self._input_error = error
        self._pool.add(chunks, range(first, self.upstream.position))
        return self._outputs_of(full) if full else iter(())

    def _assign(self, chunk: Chunk, first: int, full: list[tuple[Key, list[int]]]) -> None:
        keys, error = self._keys(chunk, first)
        groups = self._open
        for position, key in enumerate(keys, first):
            group = groups.get(key)
            if group is None:
                group = groups[key] = ([], self._size(key))
            group[0].append(position)
            if len(group[0]) == group[1]:
                full.append((key, groups.pop(key)[0]))
        if error is not None:
            raise error

    def _outputs_of(self, groups: list[tuple[Key, list[int]]]) -> Iterator[Any]:
        positions = np.fromiter(itertools.chain.from_iterable(members for _, members in groups), np.int64)
        bounds = [0, *itertools.accumulate(len(members) for _, members in groups)]
        return self._make(Groups(self._pool.take(positions), bounds, positions), [key for key, _ in groups])

    def _bookmark(self, position: int) -> Any:
        own, read, firsts = self._landmarks.before(position)
        return [own, read, firsts, self.upstream.bookmark(min([read, *firsts]))]

    def _seek(self, mark: Any) -> None:
        self.position, self._marked_at, firsts, upstream = mark
        self._landmarks = Landmarks(self.position, self._marked_at, firsts)
        self.upstream.seek(upstream)
        openers = set(firsts)

        def rejoins(chunk: Chunk, first: int) -> list[bool]:
            keys, error = self._keys(chunk, first)
            if error is not None:
                raise error
            joined = []
            for position, key in enumerate(keys, first):
                if position in openers:
                    self._open[key] = ([], self._size(key))
                joined.append(key in self._open)
                if joined[-1]:
                    self._open[key][0].append(position)
            return joined

        self._pool.refill(self.upstream, self._marked_at, rejoins)

    def close(self) -> None:
        self._pool, self._open = Pool(False), {}
        super().close()


@dataclass(eq=False, repr=False)
class Buckets(Step):
    """`length` is a function, a field's name or path, or None. `to_boundary` is read against the element."""

    length: Any
    boundaries: tuple[int, ...]
    sizes: tuple[int, ...]
    options: PadOptions
    to_boundary: Any
    drop_remainder: bool
    form: Form
    name = "bucket_by_sequence_length"

    def is_eager(self) -> bool:
        return not isinstance(self.length, Function) and super().is_eager()

    def open(self, run: Run) -> Cursor:
        return _Bucketing(self, run)

    def padder(self, bucket: int, known_spec: Any) -> Padder:
        """For padding to the boundary. The last bucket has none, so its elements must be cut to fit the one before."""
        width = self.boundaries[min(bucket, len(self.boundaries) - 1)] - 1
        return Padder(self.options, known_spec, Bound("pad_to_bucket_boundary", width, True, self.to_boundary))

    def spec(self, probe: bool) -> Any:
        spec, known = self.upstream.spec_from(probe), self.upstream.known_spec()
        if spec is None:
            return None
        size = self.sizes[0] if self.drop_remainder and len(set(self.sizes)) == 1 else None
        return (
            self.form.spec(spec, known, size)
            if self.to_boundary is False
            else relax(self.padder(0, known).spec(spec, size))
        )

    def cardinality(self) -> int:
        return lasts_as_long(self.upstream)


class _Bucketing(_ByKey):
    def __init__(self, stage: Buckets, run: Run) -> None:
        takes_rows = isinstance(stage.length, Function) and stage.length.takes_rows
        super().__init__(stage, run, takes_rows, min(stage.sizes), stage.drop_remainder)
        self._stage = stage
        known = self.assembler.known_spec
        self._measure = Measure(
            Padder(stage.options, known), None if isinstance(stage.length, Function) else stage.length
        )
        self._maker = stage.form.maker(known)
        self._boundaries = np.array(stage.boundaries, np.int64)
        buckets = () if stage.to_boundary is False else range(len(stage.sizes))
        self._makers: dict[Key, Maker] = {bucket: stage.padder(bucket, known).batches for bucket in buckets}

    def _keys(self, chunk: Chunk, first: int) -> tuple[list[Key], Exception | None]:
        if isinstance(self._stage.length, Function):
            lengths, error = keys_from(self._stage.length, chunk, _as_length, self._stage.name, first)
        else:
            lengths, error = self._measure(chunk, first)
        return self._boundaries.searchsorted(lengths, "right").tolist(), error

    def _size(self, key: Key) -> int:
        return self._stage.sizes[int(key)]

    def _make(self, groups: Groups, keys: list[Key]) -> Iterator[Any]:
        if not self._makers:
            return self.assembler.outputs(groups, self._maker)
        makers = map(self._makers.__getitem__, keys)
        return itertools.chain.from_iterable(map(self.assembler.outputs, groups.each(), makers))


def _as_length(value: Any) -> int:
    return whole("the result of element_length_func", value, 0)


@dataclass(eq=False, repr=False)
class KeyedWindows(Probed, Step):
    """Pairs of a key and a dataset of up to `size` of its elements, where `size` may be a function of the key."""

    key_function: Function
    size: int | Function
    form: Form
    name = "group_by_window"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        return _KeyedWindowing(self, run)


class _KeyedWindowing(_ByKey):
    def __init__(self, stage: KeyedWindows, run: Run) -> None:
        smallest = stage.size if isinstance(stage.size, int) else 1
        super().__init__(stage, run, stage.key_function.takes_rows, smallest, False)
        self._stage = stage
        self._maker = stage.form.maker(self.assembler.known_spec)

    def _keys(self, chunk: Chunk, first: int) -> tuple[list[Key], Exception | None]:
        keys, error = keys_from(self._stage.key_function, chunk, as_key, self._stage.name, first)
        return keys, error

    def _size(self, key: Key) -> int:
        size = self._stage.size
        return size if isinstance(size, int) else whole("the result of window_size_func", plain(size(key_leaf(key))))

    def _make(self, groups: Groups, keys: list[Key]) -> Iterator[Any]:
        return zip(map(key_leaf, keys), self.assembler.outputs(groups, self._maker), strict=True)
