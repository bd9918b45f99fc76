"""What a group of elements becomes: a stacked, padded, ragged or sparse batch, or datasets of its own."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pybridge.columns import Column, Table
from pybridge.dataset.sources import InMemory
from pybridge.dataset.stage import Stage
from pybridge.errors import Error, ShapeError
from pybridge.padding import Padder, PadOptions
from pybridge.padding.stacking import dense_to_sparse_batches, ragged_batches, stack_column
from pybridge.structure.nest import map_structure
from pybridge.structure.specs import DatasetSpec, RaggedSpec, Shape, SparseSpec, Spec, TensorSpec, specs_by_path
from pybridge.structure.tree import LEAF

# Makes an output from each run of a table's elements, `bounds[i]` to `bounds[i + 1]`. Errors index the table.
Maker = Callable[[Table, list[int]], Iterator[Any]]


class Form(ABC):
    @abstractmethod
    def maker(self, known_spec: Any) -> Maker:
        """For elements of this spec, which is None if unknown."""

    @abstractmethod
    def spec(self, element_spec: Any, known_spec: Any, size: int | None) -> Any:
        """The spec of a group of `size` elements."""


class FieldwiseForm(Form):
    """A form that treats each field by itself. `known` is what was declared of the field, if anything."""

    @abstractmethod
    def field(self, column: Column, bounds: list[int], known: Spec | None) -> Iterator[Any]: ...

    @abstractmethod
    def field_spec(self, spec: Spec, size: int | None) -> Spec: ...

    def maker(self, known_spec: Any) -> Maker:
        known = specs_by_path(known_spec)

        def make(table: Table, bounds: list[int]) -> Iterator[Any]:
            fields = []
            for path, column in zip(table.tree.paths, table.columns, strict=True):
                try:
                    fields.append(self.field(column, bounds, known.get(path)))
                except Error as error:
                    raise error.at(path=path) from None
            return table.tree.build_each(fields, len(bounds) - 1)

        return make

    def spec(self, element_spec: Any, known_spec: Any, size: int | None) -> Any:
        return map_structure(lambda spec: self.field_spec(spec, size), element_spec)


@dataclass
class Stack(FieldwiseForm):
    def field(self, column: Column, bounds: list[int], known: Spec | None) -> Iterator[Any]:
        return stack_column(column, bounds)

    def field_spec(self, spec: Spec, size: int | None) -> Spec:
        return spec.batched(size)


def _ragged_depth(spec: Spec) -> int:
    """Up to the last axis of unknown size. A field with none is stacked."""
    sizes = spec.shape if isinstance(spec, TensorSpec) else ()
    return max((axis for axis, size in enumerate(sizes, 1) if size is None), default=0)


@dataclass
class RaggedStack(FieldwiseForm):
    def field(self, column: Column, bounds: list[int], known: Spec | None) -> Iterator[Any]:
        depth = _ragged_depth(known or column.spec().relaxed())
        return ragged_batches(column, bounds, depth) if depth else stack_column(column, bounds)

    def field_spec(self, spec: Spec, size: int | None) -> Spec:
        if isinstance(spec, TensorSpec) and (depth := _ragged_depth(spec)):
            return RaggedSpec((size, *[None] * depth, *spec.shape[depth:]), spec.dtype, depth)
        return spec.batched(size)


@dataclass
class SparseStack(FieldwiseForm):
    """Dense and ragged fields with axes become sparse."""

    row_shape: Shape | None

    def _sizes(self, spec: Spec) -> Shape | None:
        if not isinstance(spec, TensorSpec | RaggedSpec) or not spec.shape:
            return None
        if self.row_shape is not None and len(self.row_shape) != len(spec.shape):
            problem = "`row_shape` is {shape:shape}, but the field has rank {rank}."
            raise ShapeError(
                problem, "Give a size, or `None`, for each axis.", shape=self.row_shape, rank=len(spec.shape)
            )
        return self.row_shape or spec.relaxed().shape

    def field(self, column: Column, bounds: list[int], known: Spec | None) -> Iterator[Any]:
        sizes = self._sizes(column.spec())
        return stack_column(column, bounds) if sizes is None else dense_to_sparse_batches(column, bounds, sizes)

    def field_spec(self, spec: Spec, size: int | None) -> Spec:
        sizes = self._sizes(spec)
        return spec.batched(size) if sizes is None else SparseSpec((size, *sizes), spec.dtype)  # type: ignore[attr-defined]


@dataclass
class FieldDatasets(FieldwiseForm):
    """A dataset for each field. `wrap` makes a dataset from a stage."""

    wrap: Callable[[Stage], Any]

    def field(self, column: Column, bounds: list[int], known: Spec | None) -> Iterator[Any]:
        spec = known or column.spec()
        for first, last in itertools.pairwise(bounds):
            yield self.wrap(InMemory(Table(LEAF, [column.take(slice(first, last))], last - first), spec, "window"))

    def field_spec(self, spec: Spec, size: int | None) -> Spec:
        return DatasetSpec(spec)


@dataclass
class OneDataset(Form):
    wrap: Callable[[Stage], Any]

    def maker(self, known_spec: Any) -> Maker:
        def make(table: Table, bounds: list[int]) -> Iterator[Any]:
            for first, last in itertools.pairwise(bounds):
                yield self.wrap(InMemory(table.take(slice(first, last)), known_spec, "window"))

        return make

    def spec(self, element_spec: Any, known_spec: Any, size: int | None) -> Any:
        return DatasetSpec(element_spec)


@dataclass
class Pad(Form):
    options: PadOptions

    def maker(self, known_spec: Any) -> Maker:
        return Padder(self.options, known_spec).batches

    def spec(self, element_spec: Any, known_spec: Any, size: int | None) -> Any:
        return Padder(self.options, known_spec).spec(element_spec, size)
