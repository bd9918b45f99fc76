"""Reads the nodes that R sends (see send.R) as chunks of elements."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Column, Loose, Rows, Spans, Stacked, Table, slices_of
from pybridge.errors import DTypeError, Error, Path, ShapeError
from pybridge.rbridge.vectors import RAW_BYTES, Node, from_r
from pybridge.structure import arrays, dtypes
from pybridge.structure.dtypes import Array, DType
from pybridge.structure.normalize import normalize
from pybridge.structure.optional import Optional
from pybridge.structure.ragged import Ragged, conform, join_rows
from pybridge.structure.sparse import Sparse
from pybridge.structure.tree import LEAF, Tree


def read_chunk(node: Node) -> Chunk:
    """The elements in `node`. Those that differ in type stay apart, as rows."""
    return _Reader(node).read(node, ())


def read_value(node: Node) -> Any:
    return next(rows_of(read_chunk(node)))


def rows_of(chunk: Chunk) -> Iterator[Any]:
    """A missing string stays an array with no axes, because as None it would go back to R as NULL."""
    if isinstance(chunk, Rows):
        return iter(chunk)

    def leaves(column: Column) -> Iterator[Any]:
        if isinstance(column, Stacked) and column.values.dtype.kind == "O":
            return (dtypes.missing(column.values.dtype) if leaf is None else leaf for leaf in column.leaves())
        return column.leaves()

    return chunk.tree.build_each(map(leaves, chunk.columns), len(chunk))


def _keys(node: Node) -> tuple[Hashable, ...]:
    return tuple(range(len(node["fields"])) if node["names"] is None else node["names"].tolist())


def _single(column: Column, count: int) -> Table:
    return Table(LEAF, [column], count)


def _joined(node: Node, fields: Sequence[Chunk], count: int) -> Chunk:
    kind = tuple if node["names"] is None else dict
    tables = [field for field in fields if isinstance(field, Table)]
    if len(tables) < len(fields):
        return Rows(list(Tree(kind, _keys(node), (LEAF,) * len(fields)).build_each(map(rows_of, fields), count)))
    tree = Tree(kind, _keys(node), tuple(table.tree for table in tables))
    return Table(tree, [column for table in tables for column in table.columns], count)


def _leaves(node: Node, path: Path) -> Iterator[tuple[Path, Node]]:
    if node["kind"] == "leaf":
        yield path, node
    elif node["kind"] == "list":
        for key, field in zip(_keys(node), node["fields"], strict=True):
            yield from _leaves(field, (*path, key))
    elif node["kind"] == "mixed":
        for group in node["groups"]:
            yield from _leaves(group["node"], path)


class _Reader:
    """R has no scalars and a bare NA has no type, so each field is surveyed over all the elements first."""

    def __init__(self, node: Node) -> None:
        self.values: dict[int, Array] = {}
        self.vectors: set[Path] = set()
        self.types: dict[Path, DType] = {}
        for path, leaf in _leaves(node, ()):
            try:
                values = self.values[id(leaf)] = from_r(leaf)
            except Error as error:
                raise error.at(path=path) from None
            if leaf["sequence"] or len(values) != leaf["count"] or not leaf["lengths"].all():
                self.vectors.add(path)
            if not _is_untyped(values):
                self.types.setdefault(path, values.dtype)

    def read(self, node: Node, path: Path) -> Chunk:
        kind, count = node["kind"], node["count"]
        if kind == "leaf":
            return self._leaf(node, path)
        if kind == "null":
            return _single(Loose([None] * count), count)
        if kind == "list":
            fields = [self.read(field, (*path, key)) for key, field in zip(_keys(node), node["fields"], strict=True)]
            return _joined(node, fields, count)
        if kind == "mixed":
            rows: list[Any] = [None] * count
            for group in node["groups"]:
                for position, row in zip(group["rows"].tolist(), rows_of(self.read(group["node"], path)), strict=True):
                    rows[position] = row
            return Rows(rows)
        try:
            return Rows(_ragged(node) if kind == "ragged" else list(map(_OBJECTS[kind], node["values"])))
        except Error as error:
            raise error.at(path=path) from None

    def _leaf(self, node: Node, path: Path) -> Table:
        values, count, lengths = self.values[id(node)], node["count"], node["lengths"].astype(np.int64)
        if path in self.types and _is_untyped(values):
            values = dtypes.missing(self.types[path]).reshape(1).repeat(len(values))
        if node["bytes"]:
            strings = [view.tobytes() for view in Spans.packed(values, lengths).views()]
            return _single(Stacked(np.array(strings, RAW_BYTES)), count)
        if node["dims"] is not None:
            pairs = zip(Spans.packed(values, lengths).views(), node["dims"].T.tolist(), strict=True)
            items = [arrays.tidy(cells.reshape(dim, order="F").copy()) for cells, dim in pairs]
            return Table.of(items) if count > 1 else _single(Loose(items), 1)
        return _single(Spans.packed(values, lengths) if path in self.vectors else Stacked(values), count)


def _is_untyped(values: Array) -> bool:
    """Whether this is `logical()`, or nothing but R's bare NA."""
    return values.dtype.kind == "b" and (not values.size or (arrays.is_masked(values) and np.ma.count(values) == 0))


def _ragged(node: Node) -> list[Any]:
    rows = read_chunk(node["items"]).rows()
    if not all(isinstance(row, np.ndarray | Ragged) for row in rows):
        raise DTypeError("a ragged value holds only vectors, arrays and unnamed lists of them.")
    try:
        joined = join_rows(conform(rows) if rows else [np.empty(0)])
    except Error as error:
        error.index = None
        raise
    if not rows:
        joined = joined[:0]
    return list(Ragged.from_row_lengths(joined, node["lengths"]))


def _sparse(parts: Node) -> Sparse:
    return Sparse(*(read_value(parts[name]) for name in ("indices", "values", "dense_shape")))


def _byte_array(parts: Node) -> Array:
    return np.array(list(map(bytes, parts["values"])), RAW_BYTES).reshape(parts["dim"], order="F").copy()


def _optional(held: list[Node]) -> Optional:
    return Optional.from_value(read_value(held[0])) if held else Optional.empty()


_OBJECTS: dict[str, Any] = {"sparse": _sparse, "byte_arrays": _byte_array, "optional": _optional, "python": normalize}


def read_slices(node: Node) -> Table:
    """The table with an element for each row of the structure in `node`."""
    parts = dict(_cut(node, ()))
    if not parts:
        raise ShapeError("there is no field to cut into rows.", "Give at least one vector, array or data frame column.")
    first, count = next((path, len(part)) for path, part in parts.items())
    for path, part in parts.items():
        if len(part) != count:
            raise ShapeError(
                "has {got} rows, but field {other:path} has {count}.",
                "Here every plain list is structure. Mark a list of sequences with `ragged()` or `I()`, "
                "or give a list of elements to `from_list`.",
                path=path,
                got=len(part),
                other=first,
                count=count,
            )

    def assemble(node: Node, path: Path) -> Chunk:
        if path in parts:
            return parts[path]
        if node["kind"] == "null":
            return _single(Loose([None] * count), count)
        fields = [assemble(field, (*path, key)) for key, field in zip(_keys(node), node["fields"], strict=True)]
        return _joined(node, fields, count)

    return assemble(node, ()).table()


def _cut(node: Node, path: Path) -> Iterator[tuple[Path, Table]]:
    if node["kind"] == "list":
        for key, field in zip(_keys(node), node["fields"], strict=True):
            yield from _cut(field, (*path, key))
    elif node["kind"] != "null":
        try:
            yield path, _sliced(node)
        except Error as error:
            raise error.at(path=path) from None


def _sliced(node: Node) -> Table:
    if node["kind"] == "slices":
        return slices_of(read_value(node["value"]))
    if node["kind"] == "groups":
        return _single(Spans.packed(read_value(node["value"]), node["lengths"].astype(np.int64)), len(node["lengths"]))
    chunk = read_chunk(node["items"])
    return chunk.table() if len(chunk) else _single(Spans.packed(np.empty(0), np.empty(0, np.int64)), 0)
