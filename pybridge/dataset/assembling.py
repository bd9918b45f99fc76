"""The part that all batching stages share: from groups of elements to outputs, with errors in their turn."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from pybridge.columns import Chunk, Column, Rows, Table
from pybridge.columns.chunk import is_untyped
from pybridge.dataset.buffers import END, Tracking
from pybridge.dataset.forms import Maker
from pybridge.dataset.stage import Cursor, Stage
from pybridge.errors import Error, Path
from pybridge.structure.specs import NoneSpec, Spec, specs_by_path


class Groups(NamedTuple):
    """Group `i` is elements `bounds[i]` to `bounds[i + 1]` of the chunk. `positions` are theirs in the input."""

    chunk: Chunk
    bounds: list[int]
    positions: Any

    def each(self) -> Iterator[Groups]:
        for first, last in itertools.pairwise(self.bounds):
            yield Groups(self.chunk.take(slice(first, last)), [0, last - first], self.positions[first:last])


class Assembler:
    """Makes outputs from groups of the elements of `upstream`."""

    def __init__(self, upstream: Stage) -> None:
        self.known_spec = upstream.known_spec()
        self._last_typed: dict[Path, Column] = {}

    def outputs(self, groups: Groups, make: Maker) -> Iterator[Any]:
        """Plans a table's groups together. Rows, and a table with a fault somewhere, go group by group."""
        if len(groups.bounds) == 2:
            return self._made(groups, make, None)
        if isinstance(groups.chunk, Table):
            try:
                return self._made(groups, make, make(groups.chunk, groups.bounds))
            except Error:
                pass
        return itertools.chain.from_iterable(self._made(group, make, None) for group in groups.each())

    def _made(self, groups: Groups, make: Maker, planned: Iterator[Any] | None) -> Iterator[Any]:
        try:
            yield from planned or make(self._table(groups.chunk), groups.bounds)
        except Error as error:
            raise error.at(index=None if error.index is None else groups.positions[error.index]) from None

    def _table(self, chunk: Chunk) -> Table:
        """A field that is empty throughout a batch takes its declared type, or the one that it last had."""
        if not isinstance(chunk, Rows):
            return chunk
        table = chunk.table()
        fields = zip(table.tree.paths, table.columns, strict=True)
        self._last_typed.update((path, column) for path, column in fields if not is_untyped(column))
        if not table.is_untyped():
            return table
        declared = specs_by_path(self.known_spec)
        return table.typed_like([declared.get(path) or self._last_spec(path) for path in table.tree.paths])

    def _last_spec(self, path: Path) -> Spec:
        return self._last_typed[path].spec() if path in self._last_typed else NoneSpec()


class Grouping(Tracking):
    """A cursor that makes one output from each group. It makes them one at a time, so that memory is reused."""

    def __init__(self, upstream: Cursor) -> None:
        super().__init__(upstream)
        self._outputs: Iterator[Any] = iter(())

    @abstractmethod
    def _next_outputs(self) -> Iterator[Any] | None:
        """Reads on, and returns the outputs that this completed, if any. None at the end."""

    def _pull(self, limit: int) -> Chunk | None:
        while (output := next(self._outputs, END)) is END:
            outputs = self._next_outputs()
            if outputs is None:
                return None
            self._outputs = outputs
        return Rows([output])

    def close(self) -> None:
        self._outputs = iter(())
        super().close()
