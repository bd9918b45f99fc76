"""Reads several datasets in step."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pybridge.columns import Chunk, Rows, Table
from pybridge.dataset.buffers import Feed
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import EVERYTHING, INFINITE, UNKNOWN, Cursor, Stage
from pybridge.structure.tree import Tree


@dataclass(eq=False, repr=False)
class Zip(Stage):
    """`tree` has a leaf for each of `stages`."""

    stages: tuple[Stage, ...]
    tree: Tree
    name = "zip"

    def inputs(self) -> tuple[Stage, ...]:
        return self.stages

    def open(self, run: Run) -> Cursor:
        return _Zipping(self, run)

    def spec(self, probe: bool) -> Any:
        specs = [stage.spec_from(probe) for stage in self.stages]
        return None if any(spec is None for spec in specs) else self.tree.build(specs)

    def cardinality(self) -> int:
        finite = [count for stage in self.stages if (count := stage.cardinality()) != INFINITE]
        return 0 if 0 in finite else min(finite, default=INFINITE)


class _Zipping(Cursor):
    def __init__(self, stage: Zip, run: Run) -> None:
        self._feeds = [Feed(upstream, run) for upstream in stage.stages]
        super().__init__(*self._feeds)
        self._tree = stage.tree
        # User code is asked last, and only for as many elements as the other inputs are sure to match.
        self._asking_order = sorted(self._feeds, key=lambda feed: not feed.eager)
        lazy = [upstream.cardinality() for upstream in stage.stages if not upstream.is_eager()]
        self._most = 1 if UNKNOWN in lazy[1:] else EVERYTHING
        self._last = min((count for count in lazy if count >= 0), default=EVERYTHING)

    def _pull(self, limit: int) -> Chunk | None:
        count = min(limit, self._most, self._last - self.position)
        for feed in self._asking_order:
            if not count or not feed.refill(count):
                return None
            count = min(count, feed.waiting)
        chunks = [feed.pull(count) or Rows([]) for feed in self._feeds]
        tables = [chunk for chunk in chunks if isinstance(chunk, Table)]
        if len(tables) < len(chunks):
            return Rows(list(self._tree.build_each(map(iter, chunks), count)))
        columns = list(itertools.chain.from_iterable(table.columns for table in tables))
        return Table(_grafted(self._tree, (table.tree for table in tables)), columns, count)

    def _bookmark(self, position: int) -> Any:
        return [feed.bookmark(position) for feed in self._feeds]

    def _seek(self, mark: Any) -> None:
        for feed, bookmark in zip(self._feeds, mark, strict=True):
            feed.seek(bookmark)
        self.position = self._feeds[0].position


def _grafted(tree: Tree, branches: Iterator[Tree]) -> Tree:
    if tree.kind is None:
        return next(branches)
    return Tree(tree.kind, tree.keys, tuple(_grafted(child, branches) for child in tree.children))
