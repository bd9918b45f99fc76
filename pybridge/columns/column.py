"""One field of many elements. Columns are never written to, so selecting elements moves only indices."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from pybridge.structure import dtypes
from pybridge.structure.arrays import concatenate, is_masked, offsets, slices, tidy
from pybridge.structure.dtypes import Array, Indices
from pybridge.structure.normalize import copy_element
from pybridge.structure.ragged import Ragged
from pybridge.structure.runs import join_runs
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import RaggedSpec, SparseSpec, Spec, TensorSpec, leaf_spec

Selection = slice | Indices
_GATHERED_BYTES = 1 << 20


class Column(ABC):
    __slots__ = ()

    @abstractmethod
    def take(self, selection: Selection) -> Self: ...

    @abstractmethod
    def leaves(self) -> Iterator[Any]:
        """Each element's value, as a copy."""

    @abstractmethod
    def spec(self) -> Spec:
        """The spec of one element's value. Only sizes that the layout fixes are known."""

    @abstractmethod
    def layout(self) -> Hashable:
        """Equal for columns that `concat` can join, and that options are read against alike."""

    @abstractmethod
    def first_sizes(self) -> Indices | None:
        """Each value's size on its first axis; None for a field with no axes."""

    def buffer(self) -> Array | None:
        """The array that holds the values, which may be shared with other columns."""
        values = getattr(self, "values", None)
        return values.values if isinstance(values, Spans) else values

    @classmethod
    @abstractmethod
    def concat(cls, columns: Sequence[Self]) -> Self:
        """Joins columns of one layout. Unless they share their values, the result holds only those in use."""


class Stacked(Column):
    """Values of one shape: `values[i]`, or `values[order[i]]`."""

    __slots__ = ("order", "values")

    def __init__(self, values: Array, order: Indices | None = None) -> None:
        self.values = values
        self.order = order

    def __len__(self) -> int:
        return len(self.values if self.order is None else self.order)

    def take(self, selection: Selection) -> Stacked:
        if self.order is not None:
            return Stacked(self.values, self.order[selection])
        if isinstance(selection, slice) or self.values.ndim == 1:
            return Stacked(self.values[selection])
        return Stacked(self.values, selection)

    def stack(self, first: int, last: int) -> Array:
        """Some elements, as a new array."""
        return tidy(self.values[first:last].copy() if self.order is None else self.values[self.order[first:last]])

    def array(self) -> Array:
        """All elements, not to be written to."""
        return self.values if self.order is None else self.values[self.order]

    def spans(self) -> Spans:
        count, width, *inner = self.values.shape
        order = np.arange(count) if self.order is None else self.order
        return Spans(self.values.reshape(count * width, *inner), order * width, np.full(len(order), width))

    def leaves(self) -> Iterator[Any]:
        if self.order is None:
            return slices(self.values)
        step = max(1, _GATHERED_BYTES // max(1, self.values[:1].nbytes))
        return (leaf for first in range(0, len(self), step) for leaf in slices(self.stack(first, first + step)))

    def spec(self) -> TensorSpec:
        return TensorSpec(self.values.shape[1:], self.values.dtype)

    def layout(self) -> Hashable:
        return Stacked, dtypes.key(self.values.dtype), self.values.shape[1:]

    def first_sizes(self) -> Indices | None:
        return np.full(len(self), self.values.shape[1]) if self.values.ndim > 1 else None

    @classmethod
    def concat(cls, columns: Sequence[Stacked]) -> Stacked:
        orders = [column.order for column in columns if column.values is columns[0].values and column.order is not None]
        if len(orders) == len(columns):
            return Stacked(columns[0].values, np.concatenate(orders))
        return Stacked(concatenate([column.array() for column in columns]))


class Spans(Column):
    """Values that differ only on their first axis: `values[starts[i] : starts[i] + lengths[i]]`."""

    __slots__ = ("lengths", "starts", "values")

    def __init__(self, values: Array, starts: Indices, lengths: Indices) -> None:
        self.values = values
        self.starts = starts
        self.lengths = lengths

    @staticmethod
    def packed(values: Array, lengths: Indices) -> Spans:
        """For values that lie end to end."""
        return Spans(values, offsets(lengths)[:-1], lengths)

    def take(self, selection: Selection) -> Spans:
        return Spans(self.values, self.starts[selection], self.lengths[selection])

    def joined(self) -> Array:
        """All values end to end, as a new array."""
        return join_runs(self.values, self.starts, self.lengths)

    def views(self) -> Iterator[Array]:
        ends = (self.starts + self.lengths).tolist()
        return map(self.values.__getitem__, map(slice, self.starts.tolist(), ends))

    def leaves(self) -> Iterator[Array]:
        if is_masked(self.values):
            return (tidy(view.copy()) for view in self.views())
        return map(np.ndarray.copy, self.views())

    def spec(self) -> TensorSpec:
        return TensorSpec((None, *self.values.shape[1:]), self.values.dtype)

    def layout(self) -> Hashable:
        return Spans, dtypes.key(self.values.dtype), self.values.shape[1:], self.is_blank()

    def is_blank(self) -> bool:
        """Whether it was made from empty lists alone, which have no type."""
        return self.values.shape == (0,) and dtypes.same(self.values.dtype, np.dtype(np.float64))

    def first_sizes(self) -> Indices:
        return self.lengths

    @classmethod
    def concat(cls, columns: Sequence[Spans]) -> Spans:
        lengths = np.concatenate([column.lengths for column in columns])
        if all(column.values is columns[0].values for column in columns):
            return Spans(columns[0].values, np.concatenate([column.starts for column in columns]), lengths)
        return Spans.packed(concatenate([column.in_use() for column in columns]), lengths)

    def in_use(self) -> Array:
        """All values end to end, not to be written to."""
        starts, lengths = self.starts, self.lengths
        if len(starts) == 1 or (len(starts) and (starts[1:] == starts[:-1] + lengths[:-1]).all()):
            return self.values[starts[0] : starts[-1] + lengths[-1]]
        return self.joined()


class SparseColumn(Column):
    """Sparse values: a span of sorted indices and one of values for each, and its dense shape."""

    __slots__ = ("indices", "shapes", "values")

    def __init__(self, indices: Spans, values: Spans, shapes: Indices) -> None:
        self.indices = indices
        self.values = values
        self.shapes = shapes

    def take(self, selection: Selection) -> SparseColumn:
        return SparseColumn(self.indices.take(selection), self.values.take(selection), self.shapes[selection])

    def leaves(self) -> Iterator[Sparse]:
        return map(Sparse._trusted, self.indices.leaves(), self.values.leaves(), slices(self.shapes))

    def spec(self) -> SparseSpec:
        return SparseSpec([None] * self.shapes.shape[1], self.values.values.dtype)

    def layout(self) -> Hashable:
        return SparseColumn, self.values.layout(), self.shapes.shape[1]

    def first_sizes(self) -> Indices:
        return self.shapes[:, 0]

    @classmethod
    def concat(cls, columns: Sequence[SparseColumn]) -> SparseColumn:
        return SparseColumn(
            Spans.concat([column.indices for column in columns]),
            Spans.concat([column.values for column in columns]),
            np.concatenate([column.shapes for column in columns]),
        )


class RaggedColumn(Column):
    """Ragged values: for each a span of flat values, and a span of row lengths at every level."""

    __slots__ = ("levels", "values")

    def __init__(self, values: Spans, levels: tuple[Spans, ...]) -> None:
        self.values = values
        self.levels = levels

    def take(self, selection: Selection) -> RaggedColumn:
        return RaggedColumn(self.values.take(selection), tuple(level.take(selection) for level in self.levels))

    def stack(self, first: int, last: int) -> Ragged:
        """Some elements, as the rows of a new `Ragged`."""
        part = self.take(slice(first, last))
        levels = (part.first_sizes().copy(), *(level.joined() for level in part.levels))
        return Ragged._trusted(part.values.joined(), levels)

    def leaves(self) -> Iterator[Ragged]:
        return map(Ragged._trusted, self.values.leaves(), zip(*(level.leaves() for level in self.levels), strict=True))

    def spec(self) -> RaggedSpec:
        flat, depth = self.values.values, len(self.levels)
        return RaggedSpec((*[None] * (depth + 1), *flat.shape[1:]), flat.dtype, depth)

    def layout(self) -> Hashable:
        return RaggedColumn, self.values.layout(), len(self.levels)

    def first_sizes(self) -> Indices:
        return self.levels[0].lengths

    @classmethod
    def concat(cls, columns: Sequence[RaggedColumn]) -> RaggedColumn:
        levels = zip(*(column.levels for column in columns), strict=True)
        return RaggedColumn(Spans.concat([column.values for column in columns]), tuple(map(Spans.concat, levels)))


class Loose(Column):
    """Leaves kept apart: None, datasets, and arrays of one rank and dtype that are large or uneven on later axes."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def holds_arrays(self) -> bool:
        return bool(self.items) and isinstance(self.items[0], np.ndarray)

    def take(self, selection: Selection) -> Loose:
        if isinstance(selection, slice):
            return Loose(self.items[selection])
        return Loose(list(map(self.items.__getitem__, selection.tolist())))

    def leaves(self) -> Iterator[Any]:
        return map(copy_element, self.items)

    def shapes(self) -> Indices:
        return np.array([item.shape for item in self.items], np.int64)

    def spec(self) -> Spec:
        if not self.holds_arrays():
            return leaf_spec(self.items[0] if self.items else None).relaxed()
        shapes = self.shapes()
        inner = [int(sizes[0]) if (sizes == sizes[0]).all() else None for sizes in shapes.T[1:]]
        return TensorSpec((None, *inner), self.items[0].dtype)

    def layout(self) -> Hashable:
        if self.holds_arrays():
            return Loose, dtypes.key(self.items[0].dtype), self.items[0].ndim
        return Loose, type(self.items[0] if self.items else None).__name__

    def first_sizes(self) -> Indices | None:
        return np.fromiter(map(len, self.items), np.int64, len(self.items)) if self.holds_arrays() else None

    @classmethod
    def concat(cls, columns: Sequence[Loose]) -> Loose:
        return Loose(functools.reduce(list.__iadd__, (column.items for column in columns), []))
