"""Turns elements into columns, checking that they agree in structure, rank and dtype."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pybridge.columns.column import Column, Loose, RaggedColumn, Spans, SparseColumn, Stacked
from pybridge.errors import DTypeError, Error, Path, StructureError
from pybridge.structure import arrays, dtypes
from pybridge.structure.dtypes import Array
from pybridge.structure.normalize import normalize
from pybridge.structure.ragged import Ragged, conform, deepen, join_rows, rank_mismatch
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import Composite
from pybridge.structure.tree import LEAF, MAX_DEPTH, Tree, node_of, too_deep

# Arrays this large on average go straight into the batch: joining them first would copy them twice.
_LARGE_BYTES = 1 << 15
_DTYPE, _SHAPE = operator.attrgetter("dtype"), operator.attrgetter("shape")


def build_columns(elements: Sequence[Any], snapshot: bool) -> tuple[Tree, list[Column]]:
    """The structure and columns of one or more elements. A `snapshot` shares no memory with them."""
    columns: list[Column] = []
    return _build(elements, (), columns, snapshot), columns


def _build(values: Sequence[Any], path: Path, columns: list[Column], snapshot: bool) -> Tree:
    try:
        types = set(map(type, values))
        column = _plain_column(values, types, snapshot)
        if column is None and not (types == {tuple} or types == {dict}):
            values = list(_normalized(values))
        node = None if column is not None else node_of(values[0])
        if node is None:
            columns.append(column if column is not None else _any_column(values, snapshot))
            return LEAF
        if len(path) == MAX_DEPTH:
            raise too_deep()
        fields = _transpose(values, Tree(*node))
    except Error as error:
        raise error.at(path=path) from None
    children = [_build(field, (*path, key), columns, snapshot) for key, field in zip(node[1], fields, strict=True)]
    return Tree(*node, tuple(children))


def _normalized(values: Sequence[Any]) -> Iterator[Any]:
    for index, value in enumerate(values):
        try:
            yield normalize(value)
        except Error as error:
            raise error.at(index=index) from None


def _check_nodes(values: Sequence[Any], node: Tree) -> None:
    for index, value in enumerate(values):
        try:
            node.items_of(value)
        except StructureError as error:
            raise error.at(index=index) from None


def _transpose(values: Sequence[Any], node: Tree) -> list[Sequence[Any]]:
    if set(map(type, values)) != {node.kind} or set(map(len, values)) != {len(node.keys)}:
        _check_nodes(values, node)
    if node.kind is not dict:
        return list(zip(*values, strict=True))
    try:
        return [list(map(operator.itemgetter(key), values)) for key in node.keys]
    except KeyError:
        _check_nodes(values, node)
        raise


def _plain_column(values: Sequence[Any], types: set[type], snapshot: bool) -> Column | None:
    """The column for the usual fields, which need no Python call for each value."""
    if types == {type(None)}:
        return Loose(values)
    if types == {np.ndarray}:
        dtype = values[0].dtype
        if arrays.is_leaf(values[0]) and set(map(id, map(_DTYPE, values))) == {id(dtype)}:
            return _dense_column(values, snapshot)
        return None
    if types == {list}:
        flat = list(itertools.chain.from_iterable(values))
        flat_types = set(map(type, flat))
        joined = arrays.of_one_type(flat, flat_types) if len(flat_types) == 1 and flat[0] is not None else None
        return None if joined is None else Spans.packed(joined, np.fromiter(map(len, values), np.int64, len(values)))
    joined = arrays.of_one_type(values, types)
    return None if joined is None else Stacked(joined)


def _dense_column(values: Sequence[Array], snapshot: bool) -> Column | None:
    """For arrays of one dtype; None if their ranks differ."""
    first = values[0]
    if snapshot or first.nbytes < _LARGE_BYTES or sum(value.nbytes for value in values) < _LARGE_BYTES * len(values):
        try:
            return Spans.packed(arrays.concatenate(values), np.fromiter(map(len, values), np.int64, len(values)))
        except ValueError:  # They differ on a later axis, or in rank.
            pass
    if set(map(len, map(_SHAPE, values))) != {first.ndim}:
        return None
    return Loose([value.copy() for value in values] if snapshot else values)


def _family(leaf: Any) -> str:
    if leaf is None:
        return "`None`"
    if isinstance(leaf, Composite) and not isinstance(leaf, Ragged):
        return "a sparse value" if isinstance(leaf, Sparse) else "a dataset or an optional"
    return "a dense value"


def _any_column(leaves: Sequence[Any], snapshot: bool) -> Column:
    if any(isinstance(leaf, tuple | dict) for leaf in leaves):
        _check_nodes(leaves, LEAF)
    present = next(leaf for leaf in leaves if leaf is not None) if any(leaf is not None for leaf in leaves) else None
    is_text = isinstance(present, str | bytes) or (getattr(present, "shape", None) == () and present.dtype.kind == "O")  # type: ignore[union-attr]
    wanted = _family(present if is_text else leaves[0])
    for index, leaf in enumerate(leaves):
        if _family(leaf) != wanted and not (is_text and leaf is None):
            remedy = "Give the field the same kind of value in every element."
            raise DTypeError(f"{_family(leaf)}, but the first element has {wanted}.", remedy, index=index)
    if isinstance(present, Sparse):
        return _sparse_column(leaves)
    if wanted != "a dense value":
        return Loose(leaves)
    if not any(getattr(leaf, "shape", ()) for leaf in leaves):
        return Stacked(arrays.vector(leaves))
    rows: Sequence[Any] = conform([leaf if isinstance(leaf, Ragged) else arrays.as_array(leaf) for leaf in leaves])
    column = None if any(isinstance(row, Ragged) for row in rows) else _dense_column(rows, snapshot)
    return ragged_column(join_rows(rows)) if column is None else column


def _sparse_column(leaves: Sequence[Sparse]) -> SparseColumn:
    for index, leaf in enumerate(leaves):
        if len(leaf.dense_shape) != len(leaves[0].dense_shape):
            raise rank_mismatch(leaf.shape, leaves[0].shape).at(index=index)
    values = dtypes.unify([leaf.values for leaf in leaves])
    spans = Spans.packed(arrays.concatenate(values), np.fromiter(map(len, values), np.int64, len(values)))
    indices = Spans(np.concatenate([leaf.indices for leaf in leaves]), spans.starts, spans.lengths)
    return SparseColumn(indices, spans, np.array([leaf.dense_shape for leaf in leaves]))


def ragged_column(rows: Ragged) -> Spans | RaggedColumn:
    """The column whose elements are the rows of `rows`."""
    lengths, *inner = deepen(rows, 1).nested_row_lengths
    bounds, levels = arrays.offsets(lengths), []
    for level in inner:
        levels.append(Spans(level, bounds[:-1], np.diff(bounds)))
        bounds = arrays.offsets(level)[bounds]
    values = Spans(rows.flat_values, bounds[:-1], np.diff(bounds))
    return RaggedColumn(values, tuple(levels)) if levels else values
