"""Nested rows of uneven length."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from pybridge.errors import ArgumentError, Error, ShapeError
from pybridge.structure import dtypes
from pybridge.structure.arguments import whole
from pybridge.structure.arrays import concatenate, offsets, ranges, tidy
from pybridge.structure.dtypes import Array, DType, Indices
from pybridge.structure.equality import same_values
from pybridge.structure.fills import fit_fill
from pybridge.structure.runs import join_runs, pad_runs
from pybridge.structure.sparse import Sparse, dense_array, index_array
from pybridge.structure.specs import Composite, RaggedSpec


class Ragged(Composite):
    """Rows of uneven length, to any depth: `flat_values`, cut up by each of `nested_row_lengths`, outermost first.

    >>> ragged = pb.Ragged.from_list([[1, 2], [], [3]])
    >>> ragged, ragged.shape, ragged[0]
    (Ragged([[1, 2], [], [3]]), (3, None), array([1, 2]))
    """

    __slots__ = ("flat_values", "nested_row_lengths")
    flat_values: Array
    nested_row_lengths: tuple[Indices, ...]

    def __init__(self, flat_values: Any, nested_row_lengths: Sequence[Any]) -> None:
        self.flat_values = dense_array("values", flat_values)
        self.nested_row_lengths = tuple(index_array("row_lengths", lengths) for lengths in nested_row_lengths)
        if not self.nested_row_lengths or not self.flat_values.ndim:
            raise ShapeError("a ragged value needs an array of values and at least one vector of row lengths.")
        count = len(self.flat_values)
        for lengths in reversed(self.nested_row_lengths):
            if lengths.ndim != 1 or ((lengths < 0) | (lengths > count)).any() or lengths.sum() != count:
                problem = "the row lengths {lengths:literal} do not divide {count} values."
                remedy = "Give a vector of lengths, none negative, that add up to the number of values."
                raise ShapeError(problem, remedy, lengths=lengths.tolist(), count=count)
            count = len(lengths)

    @classmethod
    def _trusted(cls, flat_values: Array, nested_row_lengths: tuple[Indices, ...]) -> Self:
        self = object.__new__(cls)
        self.flat_values, self.nested_row_lengths = flat_values, nested_row_lengths
        return self

    @staticmethod
    def from_list(rows: Sequence[Any], ragged_rank: int | None = None) -> Ragged:
        """From nested lists or arrays. Inner axes that are even stay dense, unless `ragged_rank` covers them.

        >>> pb.Ragged.from_list([[[1, 2]], [[3, 4], [5, 6]]]).shape
        (2, None, 2)
        """
        from pybridge.structure.normalize import normalize

        value = normalize(list(rows) if isinstance(rows, tuple) else rows)
        if isinstance(value, np.ndarray) and value.shape == (0,):
            value = value.reshape(0, 0)
        depth = 1 if ragged_rank is None else whole("ragged_rank", ragged_rank)
        if not isinstance(value, np.ndarray | Ragged) or len(value.shape) <= depth:
            problem = "{rows:literal} is not a list of rows of one type, {depth} or more levels deep."
            raise ShapeError(problem, "Nest every value equally deep.", rows=rows, depth=depth)
        return deepen(value, depth)._copied()

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any) -> Self:
        """Cuts `values`, an array or another `Ragged`, into rows.

        >>> pb.Ragged.from_row_lengths([1, 2, 3], [2, 0, 1])
        Ragged([[1, 2], [], [3]])
        """
        if isinstance(values, Ragged):
            return cls(values.flat_values, (row_lengths, *values.nested_row_lengths))
        return cls(values, (row_lengths,))

    @classmethod
    def from_dense(cls, dense: Any, lengths: Any = None) -> Self:
        """The first `lengths` cells of each row, or all of them.

        >>> pb.Ragged.from_dense([[1, 2], [3, 0]], [2, 1])
        Ragged([[1, 2], [3]])
        """
        array = dense_array("dense", dense)
        if array.ndim < 2:
            raise ShapeError("`dense` needs two or more axes, but has shape {shape:shape}.", shape=array.shape)
        count, width = array.shape[:2]
        kept = np.full(count, width) if lengths is None else index_array("lengths", lengths)
        if kept.shape != (count,) or ((kept < 0) | (kept > width)).any():
            raise ShapeError("`lengths` must be {count} numbers from 0 to {width}.", count=count, width=width)
        return cls._trusted(join_runs(deepen(array, 1).flat_values, np.arange(count) * width, kept), (kept,))

    @classmethod
    def from_sparse(cls, sparse: Sparse) -> Self:
        """From a `Sparse` of rank 2 whose rows are filled from the left with no gaps.

        >>> pb.Ragged.from_sparse(pb.Sparse([[0, 0], [0, 1], [2, 0]], [1, 2, 3], [3, 2]))
        Ragged([[1, 2], [], [3]])
        """
        if not isinstance(sparse, Sparse):
            raise ArgumentError("{value:literal} is not a sparse value.", value=sparse)
        if len(sparse.shape) != 2:
            raise ShapeError("a sparse value of rank 2 is needed, not one of shape {shape:shape}.", shape=sparse.shape)
        rows, columns = sparse.indices.T
        lengths = np.bincount(rows, minlength=sparse.shape[0])
        gaps = columns != ranges(0, lengths)
        if gaps.any():
            remedy = "Fill each row from its first column, or use `to_dense`."
            raise ShapeError("row {row:ordinal} has a gap.", remedy, row=int(rows[gaps.argmax()]))
        return cls._trusted(sparse.values.copy(), (lengths,))

    def to_list(self) -> list[Any]:
        """Nested Python lists.

        >>> pb.Ragged.from_row_lengths(["a", "b"], [0, 2]).to_list()
        [[], ['a', 'b']]
        """
        rows: list[Any] = self.flat_values.tolist()
        for lengths in reversed(self.nested_row_lengths):
            ends = offsets(lengths).tolist()
            rows = [rows[start:end] for start, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
        return rows

    def to_dense(self, default_value: Any = None) -> Array:
        """An array in which short rows end in `default_value`.

        >>> pb.Ragged.from_list([[1, 2], [3]]).to_dense(-1).tolist()
        [[1, 2], [3, -1]]
        """
        dense, fill = self.flat_values, fit_fill(default_value, self.dtype)
        for lengths in reversed(self.nested_row_lengths):
            whole_batch = [(0, len(lengths), int(lengths.max(initial=0)))]
            (dense,) = pad_runs(dense, offsets(lengths)[:-1], lengths, 0, fill, whole_batch)
        return dense

    def to_sparse(self) -> Sparse:
        """A `Sparse` with an entry for every value.

        >>> pb.Ragged.from_list([[1], [], [2]]).to_sparse()
        Sparse(indices=[[0, 0], [2, 0]], values=[1, 2], dense_shape=[3, 1])
        """
        flat = deepen(self, len(self.shape) - 1)
        indices = np.arange(len(self)).reshape(-1, 1)
        for lengths in flat.nested_row_lengths:
            indices = np.column_stack([np.repeat(indices, lengths, axis=0), ranges(0, lengths)])
        return Sparse._trusted(indices, flat.flat_values.copy(), np.array(self.bounding_shape(), np.int64))

    def bounding_shape(self) -> tuple[int, ...]:
        """The shape of `to_dense()`.

        >>> pb.Ragged.from_list([[1, 2], [3]]).bounding_shape()
        (2, 2)
        """
        widths = (int(lengths.max(initial=0)) for lengths in self.nested_row_lengths)
        return (len(self), *widths, *self.flat_values.shape[1:])

    def row_lengths(self) -> Indices:
        """The length of each outermost row.

        >>> pb.Ragged.from_list([[1, 2], [3]]).row_lengths().tolist()
        [2, 1]
        """
        return self.nested_row_lengths[0]

    @property
    def values(self) -> Array | Ragged:
        """The outermost rows, joined."""
        inner = self.nested_row_lengths[1:]
        return self._trusted(self.flat_values, inner) if inner else self.flat_values

    @property
    def row_splits(self) -> Indices:
        return offsets(self.row_lengths())

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_lengths)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (len(self), *[None] * self.ragged_rank, *self.flat_values.shape[1:])

    @property
    def dtype(self) -> DType:
        return self.flat_values.dtype

    @property
    def _spec(self) -> RaggedSpec:
        return RaggedSpec(self.shape, self.dtype, self.ragged_rank)

    def _copied(self) -> Self:
        return self._trusted(self.flat_values.copy(), tuple(lengths.copy() for lengths in self.nested_row_lengths))

    def __len__(self) -> int:
        return len(self.nested_row_lengths[0])

    def __getitem__(self, rows: int | slice) -> Any:
        if not isinstance(rows, slice):
            row = range(len(self))[operator.index(rows)]
            return self[row : row + 1].values
        chosen, levels = np.arange(len(self))[rows], []
        for lengths in self.nested_row_lengths:
            levels.append(lengths[chosen])
            chosen = ranges(offsets(lengths)[chosen], levels[-1])
        return self._trusted(tidy(self.flat_values[chosen]), tuple(levels))

    def __iter__(self) -> Iterator[Any]:
        splits = [offsets(lengths).tolist() for lengths in self.nested_row_lengths]
        for row in range(len(self)):
            start, end, levels = row, row + 1, []
            for lengths, ends in zip(self.nested_row_lengths, splits, strict=True):
                levels.append(lengths[start:end].copy())
                start, end = ends[start], ends[end]
            yield self._trusted(tidy(self.flat_values[start:end].copy()), tuple(levels)).values

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ragged):
            return NotImplemented
        if len(self.shape) != len(other.shape):
            return False
        ours, theirs = (deepen(value, len(self.shape) - 1) for value in (self, other))
        lengths = zip(ours.nested_row_lengths, theirs.nested_row_lengths, strict=True)
        return all(same_values(*pair) for pair in lengths) and same_values(ours.flat_values, theirs.flat_values)

    def __repr__(self) -> str:
        if self.flat_values.size > 1000 or len(self) > 1000:
            return f"<Ragged of shape {self.shape} with {self.flat_values.size} values>"
        return f"Ragged({self.to_list()})"


def is_ragged(value: object) -> bool:
    """Whether `value` is a `Ragged`.

    >>> pb.is_ragged(pb.normalize([[1], [2, 3]])), pb.is_ragged(pb.normalize([[1], [2]]))
    (True, False)
    """
    return isinstance(value, Ragged)


def _parts(value: Array | Ragged) -> tuple[Array, tuple[Indices, ...]]:
    return (value.flat_values, value.nested_row_lengths) if isinstance(value, Ragged) else (value, ())


def deepen(value: Array | Ragged, depth: int) -> Ragged:
    """The same data with at least `depth` ragged axes."""
    values, levels = _parts(value)
    while len(levels) < depth:
        count, width, *inner = values.shape
        values, levels = values.reshape(count * width, *inner), (*levels, np.full(count, width, np.int64))
    return Ragged._trusted(values, levels)


def conform(rows: Sequence[Array | Ragged]) -> Sequence[Array | Ragged]:
    """Rows of one rank and dtype. An empty list takes any rank. An error's index is the row's."""
    model = next((row for row in rows if row.shape != (0,)), rows[0])
    empty_shape = (0, *(size or 0 for size in model.shape[1:]))
    ranked = []
    for index, row in enumerate(rows):
        if isinstance(row, np.ndarray) and row.shape == (0,) and model.shape:
            row = row.reshape(empty_shape)
        elif len(row.shape) != len(model.shape):
            raise rank_mismatch(row.shape, model.shape).at(index=index)
        ranked.append(_parts(row))
    unified = dtypes.unify([values for values, _ in ranked])
    return [
        Ragged._trusted(values, levels) if levels else values
        for values, (_, levels) in zip(unified, ranked, strict=True)
    ]


def rank_mismatch(got: Sequence[int | None], wanted: Sequence[int | None]) -> Error:
    problem = "has shape {got:shape}, but another has {wanted:shape}, which is of a different rank."
    return ShapeError(problem, "Give the field the same number of axes in every element.", got=got, wanted=wanted)


def join_rows(rows: Sequence[Array | Ragged]) -> Ragged:
    """One `Ragged` whose rows are these, which `conform`. As few axes as possible are ragged."""
    depth = max(len(_parts(row)[1]) for row in rows)
    while True:
        parts = [_parts(deepen(row, depth)) for row in rows]
        if len({values.shape[1:] for values, _ in parts}) == 1:
            break
        depth += 1
    inner = (np.concatenate([levels[level] for _, levels in parts]) for level in range(depth))
    outer = np.fromiter(map(len, rows), np.int64, len(rows))
    return Ragged._trusted(concatenate([values for values, _ in parts]), (outer, *inner))
