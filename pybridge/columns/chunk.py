"""What stages pass to each other: a `Table` of columns, or `Rows` as a user's code made them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from pybridge.columns.building import build_columns
from pybridge.columns.column import Column, Loose, Selection, Spans, Stacked
from pybridge.structure.specs import Spec, TensorSpec
from pybridge.structure.tree import Tree


class Table:
    """Elements of one structure, as a column for each leaf. It is never written to, so anyone may share it."""

    __slots__ = ("columns", "length", "tree")

    def __init__(self, tree: Tree, columns: Sequence[Column], length: int) -> None:
        self.tree = tree
        self.columns = columns
        self.length = length

    @staticmethod
    def of(elements: Sequence[Any], snapshot: bool = False) -> Table:
        """From one or more elements, normalised or not. A `snapshot` shares no memory with them."""
        return Table(*build_columns(elements, snapshot), len(elements))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return self.tree.build_each([column.leaves() for column in self.columns], self.length)

    def rows(self) -> list[Any]:
        return list(self)

    def table(self) -> Table:
        return self

    def take(self, selection: Selection) -> Table:
        length = len(range(self.length)[selection]) if isinstance(selection, slice) else len(selection)
        return Table(self.tree, [column.take(selection) for column in self.columns], length)

    def spec(self) -> Any:
        return self.tree.build(column.spec() for column in self.columns)

    def layout(self) -> Hashable:
        return self.tree, *[column.layout() for column in self.columns]

    def is_untyped(self) -> bool:
        """Whether some field holds only empty lists or only None, and so does not show its type."""
        return any(map(is_untyped, self.columns))

    def typed_like(self, specs: Sequence[Spec]) -> Table:
        """This table, with its untyped fields given the types in `specs`."""
        columns = list(self.columns)
        for field, (column, spec) in enumerate(zip(columns, specs, strict=True)):
            if is_untyped(column) and isinstance(spec, TensorSpec):
                if isinstance(column, Spans) and spec.shape:
                    empty = np.empty((0, *(size or 0 for size in spec.shape[1:])), spec.dtype)
                    columns[field] = Spans(empty, column.starts, column.lengths)
                elif isinstance(column, Loose) and not spec.shape and spec.dtype.kind == "O":
                    columns[field] = Stacked(np.full(self.length, None, spec.dtype))
        return Table(self.tree, columns, self.length)


def is_untyped(column: Column) -> bool:
    if isinstance(column, Spans):
        return column.is_blank()
    return isinstance(column, Loose) and bool(column.items) and column.items[0] is None


class Rows:
    """Normalised elements. Whoever receives the chunk owns them, and may hand them to a user."""

    __slots__ = ("items",)

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def rows(self) -> list[Any]:
        return self.items

    def table(self) -> Table:
        return Table.of(self.items)

    def take(self, selection: Selection) -> Rows:
        if isinstance(selection, slice):
            return Rows(self.items[selection])
        return Rows(list(map(self.items.__getitem__, selection.tolist())))


Chunk = Table | Rows


def concat_chunks(chunks: Sequence[Chunk]) -> Chunk:
    """Joins chunks. Tables that differ in type become rows, so that dtypes unify over a batch and never a chunk."""
    if len(chunks) == 1:
        return chunks[0]
    tables = [chunk for chunk in chunks if isinstance(chunk, Table)]
    if tables and len(tables) == len(chunks):
        layout = tables[0].layout()
        if all(table.layout() == layout for table in tables[1:]):
            fields = zip(*(table.columns for table in tables), strict=True)
            return Table(tables[0].tree, [type(parts[0]).concat(parts) for parts in fields], sum(map(len, tables)))
    return Rows([row for chunk in chunks for row in chunk])


def bytes_to_join(chunks: Sequence[Chunk]) -> int:
    """About how much `concat_chunks` would copy. Values that all the chunks share are not copied."""
    total = 0
    for parts in zip(*(chunk.columns for chunk in chunks if isinstance(chunk, Table)), strict=False):
        buffers = {id(buffer): buffer.nbytes for buffer in (part.buffer() for part in parts) if buffer is not None}
        total += sum(buffers.values()) if len(buffers) > 1 else 0
    return total
