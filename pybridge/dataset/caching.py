"""Keeps a dataset's elements in memory after the first whole pass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pybridge.columns import Chunk, Rows, Table, concat_chunks
from pybridge.dataset import leaks
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Indexed, InMemory, Probed
from pybridge.dataset.stage import Cursor, SameCount
from pybridge.errors import Error
from pybridge.structure.normalize import copy_element
from pybridge.structure.specs import leaf_spec
from pybridge.structure.tree import Tree


@dataclass(eq=False, repr=False)
class Cache(Probed, SameCount):
    name = "cache"

    def __post_init__(self) -> None:
        self.stored: Chunk | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "stored": None}

    def open(self, run: Run) -> Cursor:
        stored = self.stored
        if isinstance(stored, Table):
            return InMemory(stored).open(run)
        if stored is not None:
            return Indexed(len(stored), lambda first, last: _copied(stored.take(slice(first, last))))
        # Always the first order, so that a pass cut short, or resumed elsewhere, fills the cache alike.
        upstream = self.upstream.open(run.first().unguarded(leaks.check_skip))
        return upstream if run.probing else _Filling(upstream, self)

    def spec(self, probe: bool) -> Any:
        # Once full it must not go upstream again: that may be an iterator which is used up.
        if probe and self.stored is not None:
            return self.upstream.known_spec() or super().spec(probe)
        return self.upstream.spec_from(probe)

    def is_eager(self) -> bool:
        return self.stored is not None or super().is_eager()

    def reorders_each_pass(self) -> bool:
        return False


def _copied(chunk: Chunk) -> Chunk:
    return chunk if isinstance(chunk, Table) else Rows(list(map(copy_element, chunk)))


class _Filling(Cursor):
    def __init__(self, upstream: Cursor, stage: Cache) -> None:
        super().__init__(upstream)
        self._stage = stage
        self._chunks: list[Chunk] = []

    def _pull(self, limit: int) -> Chunk | None:
        chunk = self.inputs[0].pull(limit)
        if chunk is None:
            self._stage.stored, self._chunks = _compacted(concat_chunks(self._chunks)), []
        else:
            self._chunks.append(_copied(chunk))
        return chunk

    def close(self) -> None:
        self._chunks = []
        super().close()


def _compacted(chunk: Chunk) -> Chunk:
    """Rows as columns, which pad faster, if they all have one type: none would then change."""
    if isinstance(chunk, Table) or not chunk:
        return chunk
    tree = Tree.of(chunk.items[0])
    try:
        types = {tuple(leaf_spec(leaf).relaxed() for leaf in tree.flatten(row)) for row in chunk}
        return Table.of(chunk.items, snapshot=True) if len(types) == 1 else chunk
    except (Error, TypeError):  # Their structures differ, or they hold datasets.
        return chunk
