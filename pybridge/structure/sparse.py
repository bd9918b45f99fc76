"""Sparse values of any rank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pybridge.errors import ArgumentError, DTypeError, MissingExtraError, ShapeError
from pybridge.structure import dtypes
from pybridge.structure.arguments import whole
from pybridge.structure.arrays import concatenate, is_masked, tidy
from pybridge.structure.dtypes import Array, DType, Indices
from pybridge.structure.equality import same_values
from pybridge.structure.fills import fit_fill
from pybridge.structure.runs import filled
from pybridge.structure.specs import Composite, SparseSpec


def dense_array(name: str, value: Any) -> Array:
    """An argument that must be one dense array, as a copy."""
    from pybridge.structure.normalize import normalize

    array = normalize(list(value) if isinstance(value, tuple) else value)
    if not isinstance(array, np.ndarray):
        raise ShapeError("{name:code} must be an array with even rows, not {value:literal}.", name=name, value=value)
    return array.copy()


def index_array(name: str, value: Any) -> Indices:
    array = dense_array(name, value)
    try:
        if not is_masked(array) and array.dtype.kind != "b":
            return dtypes.cast_exactly(array, np.dtype(np.int64))
    except DTypeError:
        pass
    raise DTypeError("{name:code} must hold whole numbers, not {value:literal}.", name=name, value=value)


class Sparse(Composite):
    """Values at some indices of an array of `dense_shape`. Indices are kept in row-major order.

    >>> sparse = pb.Sparse([[1, 2], [0, 0]], [5, 4], [2, 3])
    >>> sparse
    Sparse(indices=[[0, 0], [1, 2]], values=[4, 5], dense_shape=[2, 3])
    >>> sparse.to_dense().tolist()
    [[4, 0, 0], [0, 0, 5]]
    """

    __slots__ = ("dense_shape", "indices", "values")
    indices: Indices
    values: Array
    dense_shape: Indices

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.dense_shape = index_array("dense_shape", dense_shape)
        self.values = dense_array("values", values)
        self.indices = index_array("indices", indices)
        if self.dense_shape.ndim != 1 or not self.dense_shape.size or (self.dense_shape < 0).any():
            raise ShapeError("`dense_shape` must be one or more sizes, not {given:literal}.", given=dense_shape)
        rank = len(self.dense_shape)
        if self.indices.ndim == 1 and (rank == 1 or not self.indices.size):
            self.indices = self.indices.reshape(-1, rank)
        if self.values.ndim != 1 or self.indices.shape != (len(self.values), rank):
            raise ShapeError(
                "`indices` has shape {indices:shape} and `values` {values:shape}.",
                "Give a vector of values, and for each a row of {rank} indices.",
                indices=self.indices.shape,
                values=self.values.shape,
                rank=rank,
            )
        self._refuse(((self.indices < 0) | (self.indices >= self.dense_shape)).any(axis=1), "is outside {shape:shape}")
        order = np.lexsort(self.indices.T[::-1])
        self.indices, self.values = self.indices[order], self.values[order]
        self._refuse((self.indices[1:] == self.indices[:-1]).all(axis=1), "is given twice")

    def _refuse(self, wrong: Any, what: str) -> None:
        if wrong.any():
            index = self.indices[wrong.argmax()].tolist()
            places = ", ".join(f"{{index_of[{axis}]:ordinal}}" for axis in range(len(index)))
            remedy = "Give each index once, and inside `dense_shape`."
            raise ShapeError(f"the index [{places}] {what}.", remedy, index_of=index, shape=self.shape)

    @classmethod
    def _trusted(cls, indices: Indices, values: Array, dense_shape: Indices) -> Self:
        """From parts known to be valid and sorted."""
        self = object.__new__(cls)
        self.indices, self.values, self.dense_shape = indices, values, dense_shape
        return self

    @classmethod
    def from_dense(cls, dense: Any) -> Self:
        """The cells that are not zero, False or the empty string.

        >>> pb.Sparse.from_dense(["", "a"])
        Sparse(indices=[[1]], values=['a'], dense_shape=[2])
        """
        array = dense_array("dense", dense)
        present = np.ma.filled(array != np.asarray(fit_fill(None, array.dtype)), True)
        return cls._trusted(np.argwhere(present), array[present], np.array(array.shape, np.int64))

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        """From any scipy sparse array or matrix. Duplicates add up, as they do in scipy.

        >>> import scipy.sparse
        >>> pb.Sparse.from_scipy(scipy.sparse.eye_array(2))
        Sparse(indices=[[0, 0], [1, 1]], values=[1.0, 1.0], dense_shape=[2, 2])
        """
        entries = (matrix.tocsr() if matrix.ndim == 2 else matrix).tocoo(copy=True)
        entries.sum_duplicates()
        indices = np.stack(entries.coords, axis=1, dtype=np.int64)
        return cls._trusted(indices, entries.data, np.array(entries.shape, np.int64))

    def to_dense(self, default_value: Any = None) -> Array:
        """The whole array, with `default_value` in the other cells.

        >>> pb.Sparse([[1]], [7], [3]).to_dense(-1).tolist()
        [-1, 7, -1]
        """
        dense = filled(self.shape, fit_fill(default_value, self.dtype), is_masked(self.values))
        dense[tuple(self.indices.T)] = self.values
        return tidy(dense)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.coo_array`.

        >>> pb.Sparse([[0, 1]], [7], [1, 2]).to_scipy().toarray().tolist()
        [[0, 7]]
        """
        if self.dtype.kind not in "biufc" or is_masked(self.values):
            raise DTypeError("scipy holds only numbers, with none missing.", "Use `to_dense`, or the parts.")
        try:
            import scipy.sparse
        except ImportError:
            raise MissingExtraError("`to_scipy` needs scipy.", "Install it with: pip install scipy") from None
        return scipy.sparse.coo_array((self.values, tuple(self.indices.T)), shape=self.shape, copy=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dense_shape.tolist())

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def _spec(self) -> SparseSpec:
        return SparseSpec(self.shape, self.dtype)

    def _copied(self) -> Self:
        return self._trusted(self.indices.copy(), self.values.copy(), self.dense_shape.copy())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sparse):
            return NotImplemented
        return (
            self.shape == other.shape
            and same_values(self.indices, other.indices)
            and same_values(self.values, other.values)
        )

    def __repr__(self) -> str:
        shown, more = (8, ", ...]") if len(self.values) > 20 else (20, "]")
        indices, values = (repr(part[:shown].tolist())[:-1] + more for part in (self.indices, self.values))
        return f"Sparse(indices={indices}, values={values}, dense_shape={list(self.shape)})"


def is_sparse(value: object) -> bool:
    """Whether `value` is a `Sparse`.

    >>> pb.is_sparse(pb.Sparse([], [], [3])), pb.is_sparse([0, 1])
    (True, False)
    """
    return isinstance(value, Sparse)


def sparse_concat(axis: int, sp_inputs: Sequence[Sparse], expand_nonconcat_dims: bool = False) -> Sparse:
    """Joins sparse values along `axis`. The other axes must agree, unless `expand_nonconcat_dims`.

    >>> pb.sparse_concat(0, [pb.Sparse([[0]], [1], [2]), pb.Sparse([[1]], [2], [2])])
    Sparse(indices=[[0], [3]], values=[1, 2], dense_shape=[4])
    """
    if not isinstance(sp_inputs, list | tuple) or not sp_inputs or not all(map(is_sparse, sp_inputs)):
        raise ArgumentError("`sp_inputs` must be a list of one or more sparse values.")
    first = sp_inputs[0].shape
    axis = whole("axis", axis, None)
    if not -len(first) <= axis < len(first):
        raise ArgumentError("there is no axis {axis:ordinal} in the shape {shape:shape}.", axis=axis, shape=first)
    axis %= len(first)
    indices, length = [], 0
    for index, part in enumerate(sp_inputs):
        agrees = part.shape[:axis] + part.shape[axis + 1 :] == first[:axis] + first[axis + 1 :]
        if len(part.shape) != len(first) or not (agrees or expand_nonconcat_dims):
            remedy = "Ranks must agree. Pass `expand_nonconcat_dims=True` to take the largest size on the other axes."
            problem = "the shape {got:shape} cannot be joined to {first:shape}."
            raise ShapeError(problem, remedy, index=index, got=part.shape, first=first)
        indices.append(part.indices.copy())
        indices[-1][:, axis] += length
        length += part.shape[axis]
    shape = np.max([part.dense_shape for part in sp_inputs], axis=0)
    shape[axis] = length
    return Sparse(np.concatenate(indices), concatenate(dtypes.unify([part.values for part in sp_inputs])), shape)
