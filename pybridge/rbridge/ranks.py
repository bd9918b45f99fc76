"""R cannot tell a scalar from a vector of length one. Before elements are batched, this settles which a field is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows, Spans, Stacked, Table, concat_chunks
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import Cursor, Relay, SameCount, Stage
from pybridge.errors import Path, ShapeError, StructureError
from pybridge.structure.arguments import is_size
from pybridge.structure.arrays import as_array
from pybridge.structure.options import read_option
from pybridge.structure.specs import Shape, TensorSpec, leaf_spec
from pybridge.structure.tree import Tree

Ranks = dict[Path, int]


def _ranks(tree: Tree, specs: list[Any]) -> Ranks:
    return {path: len(spec.shape) for path, spec in zip(tree.paths, specs, strict=True) if isinstance(spec, TensorSpec)}


def _runs(chunk: Chunk) -> Iterator[tuple[Chunk, Tree, Ranks]]:
    """The chunk in parts, within each of which every field has one rank."""
    if isinstance(chunk, Table):
        yield chunk, chunk.tree, _ranks(chunk.tree, [column.spec() for column in chunk.columns])
        return
    for row in chunk:
        tree = Tree.of(row)
        yield Rows([row]), tree, _ranks(tree, list(map(leaf_spec, tree.flatten(row))))


def shaped_as_vectors(padded_shapes: Any, tree: Tree, ranks: Ranks) -> set[Path]:
    """The fields that `padded_shapes` gives one axis. A shape for several fields leaves scalars beside others alone."""

    def is_one_shape(option: Any, node: Tree, fields: range) -> bool:
        each_may_be_a_size = len(option) == len(node.children) and all(ranks.get(tree.paths[f], 0) < 2 for f in fields)
        return all(map(is_size, option)) and (node.kind is None or not each_may_be_a_size)

    try:
        settings = read_option("padded_shapes", padded_shapes, tree, is_one_shape)
    except StructureError:  # Padding will say what is wrong.
        return set()
    vectors: set[Path] = set()
    for value, _, fields in settings:
        paths = [tree.paths[field] for field in fields]
        has_one_axis = len(value) == 1 if isinstance(value, list | tuple) else is_size(value) and value != -1
        if has_one_axis and not any(map(ranks.get, paths)):
            vectors.update(paths)
    return vectors


def promoted(chunk: Chunk, tree: Tree, paths: set[Path]) -> Chunk:
    """The chunk with the scalars at `paths` as vectors of length one."""
    if not paths:
        return chunk
    if isinstance(chunk, Rows):
        leaves = zip(tree.paths, tree.flatten(chunk.items[0]), strict=True)
        return Rows([tree.build(as_array(leaf).reshape(1) if path in paths else leaf for path, leaf in leaves)])
    ones = np.ones(len(chunk), np.int64)
    columns = [
        Spans.packed(column.array(), ones) if path in paths and isinstance(column, Stacked) else column
        for path, column in zip(tree.paths, chunk.columns, strict=True)
    ]
    return Table(tree, columns, len(chunk))


def shaped(table: Table, padded_shapes: Any) -> Table:
    """A whole list of elements, with the fields that `padded_shapes` calls vectors made so."""
    if padded_shapes is None:
        return table
    ((_, tree, ranks),) = _runs(table)
    return promoted(table, tree, shaped_as_vectors(padded_shapes, tree, ranks)).table()


@dataclass(eq=False, repr=False)
class SettleRanks(SameCount):
    """A field is a vector if `padded_shapes` says so, or if it is one in any of the first `deciders` elements."""

    padded_shapes: Any
    deciders: int
    name = "settle_ranks"

    def open(self, run: Run) -> Cursor:
        return _Settling(self.upstream.open(run), self)

    def spec(self, probe: bool) -> Any:
        spec = self.upstream.spec_from(probe)
        if spec is None:
            return None
        tree = Tree.of(spec)
        specs = tree.flatten(spec)
        ranks = _ranks(tree, specs)
        vectors = shaped_as_vectors(self.padded_shapes, tree, ranks) & ranks.keys()
        return tree.build(
            field.with_shape(Shape([None])) if path in vectors else field
            for path, field in zip(tree.paths, specs, strict=True)
        )


class _Settling(Relay):
    def __init__(self, upstream: Cursor, stage: SettleRanks) -> None:
        super().__init__(upstream)
        self._stage = stage
        # Keyed by the `repr` of a path, so that it can go into a bookmark.
        self._decided: dict[str, int] | None = None

    def _pull(self, limit: int) -> Chunk | None:
        chunks: list[Chunk] = []
        failure, wanted = None, 1 if self._decided is not None else min(limit, self._stage.deciders)
        try:
            while (held := sum(map(len, chunks))) < wanted and (chunk := self.upstream.pull(limit - held)) is not None:
                chunks.append(chunk)
        except Exception as error:
            failure = error
        runs = [run for chunk in chunks for run in _runs(chunk)]
        if runs and self._decided is None:
            self._decided = self._decide(runs)
        decided, settled = self._decided or {}, []
        for part, tree, ranks in runs:
            changed = {path for path, rank in ranks.items() if {rank, decided.get(repr(path))} == {0, 1}}
            if late := [path for path in changed if ranks[path]]:
                failure = _late_vector(min(late, key=tree.paths.index))
                break
            settled.append(promoted(part, tree, changed))
        return self.before_failing(concat_chunks(settled) if settled else None, failure)

    def _decide(self, runs: list[tuple[Chunk, Tree, Ranks]]) -> dict[str, int]:
        highest: Ranks = {}
        for _, _, ranks in runs:
            highest |= {path: max(rank, highest.get(path, 0)) for path, rank in ranks.items()}
        highest |= dict.fromkeys(shaped_as_vectors(self._stage.padded_shapes, runs[0][1], highest), 1)
        return {repr(path): rank for path, rank in highest.items()}

    def _bookmark(self, position: int) -> Any:
        return [super()._bookmark(position), self._decided]

    def _seek(self, mark: Any) -> None:
        super()._seek(mark[0])
        self._decided = mark[1]


def _late_vector(path: Path) -> ShapeError:
    return ShapeError(
        "a vector, but every value in the first batch had length one, so they were taken for scalars.",
        "Return `as.array(x)` from your function to mark a vector, or give it `shape(NA)` in `padded_shapes`.",
        path=path,
    )


def settled(stage: Stage, padded_shapes: Any, deciders: int) -> Stage:
    """`stage`, followed by `SettleRanks` if it may need that."""
    from_lists = any(part.label() in ("from_list", "from_tensors") for part in stage.walk())
    if not stage.is_threadsafe() or (from_lists and padded_shapes is not None):
        return SettleRanks(stage, padded_shapes, deciders)
    return stage
