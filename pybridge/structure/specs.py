"""What is known of a field without seeing it: its kind, dtype and shape."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pybridge.errors import ArgumentError, Path, StructureError, dtype_name
from pybridge.structure import dtypes
from pybridge.structure.arguments import is_size, size_or_none
from pybridge.structure.arrays import as_array
from pybridge.structure.dtypes import DType
from pybridge.structure.nest import map_structure
from pybridge.structure.tree import Tree


class Shape(tuple[int | None, ...]):
    """Sizes, with None where one is unknown. Unlike a plain tuple it is a leaf, never structure.

    >>> pb.Shape([-1, 6]).as_list()
    [None, 6]
    """

    __slots__ = ()

    def __new__(cls, sizes: Iterable[Any] = ()) -> Self:
        given = list(sizes)
        if not all(map(is_size, given)):
            raise ArgumentError("{sizes:literal} is not a shape.", "Use whole numbers and `None`.", sizes=given)
        return super().__new__(cls, map(size_or_none, given))

    @property
    def rank(self) -> int:
        return len(self)

    def as_list(self) -> list[int | None]:
        return list(self)


class Spec(ABC):
    """The base of all specs. Each has `is_compatible_with` and `most_specific_common_supertype`.

    >>> short, long = pb.spec_of([1, 2]), pb.spec_of([1, 2, 3])
    >>> common = short.most_specific_common_supertype([long])
    >>> common, common.is_compatible_with([7]), short.is_compatible_with(long)
    (TensorSpec(shape=(None,), dtype=int64), True, False)
    """

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one value could have both specs."""
        from pybridge.structure.normalize import spec_of

        return (
            self._joined(spec_or_value if isinstance(spec_or_value, Spec) else spec_of(spec_or_value), False)
            is not None
        )

    def most_specific_common_supertype(self, others: Iterable[Spec]) -> Self | None:
        """The tightest spec that covers this one and the others, or None if there is none."""
        common: Self | None = self
        for other in others:
            common = None if common is None else common._joined(other, True)
        return common

    def relaxed(self) -> Self:
        """This spec with its sizes unknown."""
        return self

    def batched(self, size: int | None) -> Spec:
        return self

    def unbatched(self) -> Spec:
        return self

    @abstractmethod
    def _joined(self, other: Any, sizes_may_differ: bool) -> Self | None: ...


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ArraySpec(Spec):
    """The spec of a dense, sparse or ragged field."""

    shape: Shape
    dtype: DType

    def __init__(self, shape: Iterable[Any], dtype: Any = "float32") -> None:
        object.__setattr__(self, "shape", Shape(shape))
        object.__setattr__(self, "dtype", dtypes.as_dtype(dtype))

    def _key(self) -> tuple[Hashable, ...]:
        return type(self), dtypes.key(self.dtype), len(self.shape), getattr(self, "ragged_rank", 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ArraySpec) and (self._key(), self.shape) == (other._key(), other.shape)

    def __hash__(self) -> int:
        return hash((self._key(), self.shape))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={tuple(self.shape)}, dtype={dtype_name(self.dtype)})"

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), shape=tuple.__new__(Shape, shape))
        return changed

    def relaxed(self) -> Self:
        return self.with_shape([None] * len(self.shape))

    def batched(self, size: int | None) -> Spec:
        return self.with_shape((size, *self.shape))

    def unbatched(self) -> Spec:
        return self.with_shape(self.shape[1:])

    def _joined(self, other: Any, sizes_may_differ: bool) -> Self | None:
        if not isinstance(other, ArraySpec) or self._key() != other._key():
            return None
        pairs = list(zip(self.shape, other.shape, strict=True))
        if not sizes_may_differ and any(None not in pair and pair[0] != pair[1] for pair in pairs):
            return None
        return self.with_shape(ours if ours == theirs else None for ours, theirs in pairs)


class TensorSpec(ArraySpec):
    """A dense field.

    >>> pb.TensorSpec([None, 6], "float32")
    TensorSpec(shape=(None, 6), dtype=float32)
    """


class SparseSpec(ArraySpec):
    """A `Sparse` field.

    >>> pb.spec_of(pb.Sparse([[0]], [1.5], [3]))
    SparseSpec(shape=(3,), dtype=float64)
    """


@dataclass(frozen=True, init=False, repr=False, eq=False)
class RaggedSpec(ArraySpec):
    """A `Ragged` field, whose `ragged_rank` axes after the first are uneven.

    >>> pb.spec_of([[1], [2, 3]])
    RaggedSpec(shape=(2, None), dtype=int64)
    """

    ragged_rank: int

    def __init__(self, shape: Iterable[Any], dtype: Any = "float32", ragged_rank: int | None = None) -> None:
        super().__init__(shape, dtype)
        uneven = [axis for axis, size in enumerate(self.shape) if size is None]
        object.__setattr__(self, "ragged_rank", max([1, *uneven]) if ragged_rank is None else ragged_rank)

    def batched(self, size: int | None) -> Spec:
        return RaggedSpec((size, None, *self.shape[1:]), self.dtype, self.ragged_rank + 1)

    def unbatched(self) -> Spec:
        if self.ragged_rank == 1:
            return TensorSpec(self.shape[1:], self.dtype)
        return RaggedSpec(self.shape[1:], self.dtype, self.ragged_rank - 1)


@dataclass(frozen=True)
class NoneSpec(Spec):
    """An empty field.

    >>> pb.spec_of(None)
    NoneSpec()
    """

    def _joined(self, other: Any, sizes_may_differ: bool) -> Self | None:
        return self if isinstance(other, NoneSpec) else None


@dataclass(frozen=True)
class HolderSpec(Spec):
    """The spec of a leaf that holds elements of its own."""

    element_spec: Any

    def relaxed(self) -> Self:
        return type(self)(relax(self.element_spec))

    def _joined(self, other: Any, sizes_may_differ: bool) -> Self | None:
        inner = (
            join_specs(self.element_spec, other.element_spec, sizes_may_differ) if type(other) is type(self) else None
        )
        return None if inner is None else type(self)(inner)


class DatasetSpec(HolderSpec):
    """A field that is a dataset, as in a window.

    >>> pb.Dataset.range(4).window(2).element_spec
    DatasetSpec(element_spec=TensorSpec(shape=(), dtype=int64))
    """


class OptionalSpec(HolderSpec):
    """An `Optional` field.

    >>> pb.spec_of(pb.Optional.from_value(1))
    OptionalSpec(element_spec=TensorSpec(shape=(), dtype=int64))
    """


class Composite(ABC):
    """A leaf that is not a dense array."""

    __slots__ = ()

    @property
    @abstractmethod
    def _spec(self) -> Spec: ...

    def _copied(self) -> Self:
        """A value that shares nothing writable with this one."""
        return self


def leaf_spec(leaf: Any) -> Spec:
    if leaf is None:
        return NoneSpec()
    if isinstance(leaf, Composite):
        return leaf._spec
    array = as_array(leaf)
    return TensorSpec(array.shape, array.dtype)


def relax(spec: Any) -> Any:
    return map_structure(lambda field: field.relaxed(), spec)


def join_specs(first: Any, second: Any, sizes_may_differ: bool = True) -> Any:
    """The most specific nested spec that covers both, or None."""
    tree = Tree.of(first)
    try:
        pairs = zip(tree.flatten(first), tree.flatten(second), strict=True)
    except StructureError:
        return None
    fields = [ours._joined(theirs, sizes_may_differ) for ours, theirs in pairs]
    return None if any(field is None for field in fields) else tree.build(fields)


def specs_by_path(spec: Any) -> dict[Path, Spec]:
    """The spec of each field, and none for a spec that is unknown."""
    tree = Tree.of(spec)
    return {} if spec is None else dict(zip(tree.paths, tree.flatten(spec), strict=True))


def rank_of(spec: Spec) -> int:
    """The rank, and 0 for a field that has none."""
    return len(spec.shape) if isinstance(spec, ArraySpec) else 0


def is_blank(spec: Spec) -> bool:
    """Whether this is the spec of an empty list, which has no dtype or rank of its own."""
    return isinstance(spec, TensorSpec) and spec.shape == (0,) and dtypes.same(spec.dtype, np.dtype(np.float64))
