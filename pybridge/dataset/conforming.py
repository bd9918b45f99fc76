"""Makes a value fit a declared spec, or says why it does not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pybridge.errors import ArgumentError, DTypeError, Error, ShapeError, StructureError
from pybridge.structure import dtypes
from pybridge.structure.arrays import as_array, bare_scalar
from pybridge.structure.dtypes import Array, DType
from pybridge.structure.fills import fit_text
from pybridge.structure.nest import map_structure
from pybridge.structure.normalize import copy_element, normalize, spec_of
from pybridge.structure.ragged import Ragged, deepen
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import (
    ArraySpec,
    Composite,
    NoneSpec,
    RaggedSpec,
    Shape,
    SparseSpec,
    Spec,
    TensorSpec,
    is_blank,
    leaf_spec,
)
from pybridge.structure.tree import Tree, node_of


class AnyShape(Spec):
    """A field whose dtype alone was declared."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"AnyShape({self.dtype})"

    def _joined(self, other: Any, sizes_may_differ: bool) -> None:
        return None


def declared_signature(signature: Any, types: Any, shapes: Any) -> Any:
    """One nested spec from `from_generator`'s arguments; None if they declare nothing."""
    if signature is not None:
        if types is not None or shapes is not None:
            raise ArgumentError("give `output_signature`, or `output_types` and `output_shapes`, but not both.")
        return map_structure(_as_spec, _as_tuples(signature))
    if types is None:
        if shapes is not None:
            raise ArgumentError("`output_shapes` needs `output_types`.", "Give both, or neither.")
        return None
    return _typed(_as_tuples(types), shapes)


def _as_tuples(value: Any) -> Any:
    return map_structure(lambda leaf: tuple(map(_as_tuples, leaf)) if isinstance(leaf, list) else leaf, value)


def _as_spec(spec: Any) -> Spec:
    if spec is None or isinstance(spec, Spec):
        return spec or NoneSpec()
    kinds = {"TensorSpec": TensorSpec, "SparseTensorSpec": SparseSpec, "RaggedTensorSpec": RaggedSpec}
    if type(spec).__name__ not in kinds:
        raise ArgumentError("{value:literal} in `output_signature` is not a spec.", "Use `TensorSpec`.", value=spec)
    return kinds[type(spec).__name__](spec.shape, spec.dtype)


def _typed(types: Any, shapes: Any) -> Any:
    node = node_of(types)
    if node is None:
        dtype = dtypes.as_dtype(types)
        return AnyShape(dtype) if shapes is None else TensorSpec(Shape(shapes), dtype)
    tree = Tree(*node, (Tree(),) * len(node[1]))
    below = (
        [None] * len(node[1])
        if shapes is None
        else tree.items_of(tuple(shapes) if isinstance(shapes, list) else shapes)
    )
    return tree.build(map(_typed, tree.items_of(types), below))


def conform_to_spec(value: Any, spec: Any) -> Any:
    """A copy of `value` as an element of `spec`. The user declared the dtypes, so floats round and text is recoded."""
    node = node_of(spec)
    if node is None:
        return _declared_leaf(normalize(list(value) if type(value) is tuple else value), spec)
    tree = Tree(*node, (Tree(),) * len(node[1]))
    if (
        node[0] is not dict
        and isinstance(value, list | tuple)
        and not isinstance(value, Mapping)
        and len(value) == len(spec)
    ):
        items = list(value)
    else:
        items = list(tree.items_of(value))
    leaves = []
    for key, item, below in zip(tree.keys, items, tree.items_of(spec), strict=True):
        try:
            leaves.append(conform_to_spec(item, below))
        except Error as error:
            raise error.at(path=(key,)) from None
    return tree.build(leaves)


def _declared_leaf(leaf: Any, spec: Spec) -> Any:
    if isinstance(spec, ArraySpec | AnyShape) and leaf is not None and node_of(leaf) is None:
        if is_blank(leaf_spec(leaf)) and isinstance(spec, ArraySpec) and spec.shape:
            leaf = leaf.reshape(0, *(size or 0 for size in spec.shape[1:]))
        if (
            isinstance(spec, RaggedSpec)
            and isinstance(leaf, np.ndarray | Ragged)
            and len(leaf.shape) == len(spec.shape)
        ):
            leaf = deepen(leaf, spec.ragged_rank)
        leaf = _cast_leaf(leaf, spec.dtype, nearest=True)
        if isinstance(spec, AnyShape):
            return copy_element(leaf)
    if not spec.is_compatible_with(leaf):
        remedy = "Change what the generator yields, or its declared signature."
        raise ShapeError("is {got:literal}, but {spec:literal} was declared.", remedy, got=spec_of(leaf), spec=spec)
    return copy_element(leaf)


def _cast_values(values: Array, dtype: DType, nearest: bool) -> Array:
    if nearest and dtype.kind == "f" and values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            cast = values.astype(dtype)
        if np.array_equal(np.isinf(cast), np.isinf(values)):
            return cast
    if nearest and dtype.kind == values.dtype.kind == "O" and not dtypes.same(dtype, values.dtype):
        texts = [fit_text(text, dtype) for text in values.flat]
        if all(text is not None for text in texts):
            return np.array([text[()] for text in texts if text is not None], dtype).reshape(values.shape)
    return dtypes.cast_exactly(values, dtype)


def _cast_leaf(leaf: Any, dtype: DType, nearest: bool) -> Any:
    if isinstance(leaf, Sparse):
        return Sparse._trusted(leaf.indices, _cast_values(leaf.values, dtype, nearest), leaf.dense_shape)
    if isinstance(leaf, Ragged):
        return Ragged._trusted(_cast_values(leaf.flat_values, dtype, nearest), leaf.nested_row_lengths)
    if isinstance(leaf, Composite):
        return leaf
    cast = _cast_values(as_array(leaf), dtype, nearest)
    return cast if cast.ndim else bare_scalar(cast)


class StateKeeper:
    """Holds each new state of a reduction to the structure and dtypes of the first. Shapes may change."""

    def __init__(self, initial: Any) -> None:
        self._tree = Tree.of(initial)
        self._specs = [leaf_spec(leaf) for leaf in self._tree.flatten(initial)]
        self._quick = type(initial) if isinstance(initial, np.number | np.bool_) else None

    def checked(self, state: Any) -> Any:
        if type(state) is self._quick:
            return state
        try:
            return self._tree.build([self._leaf(field, leaf) for field, leaf in enumerate(self._tree.flatten(state))])
        except (StructureError, DTypeError) as error:
            raise type(error)(
                "the state began as {first:literal}, which cannot hold the new {second:literal}.",
                "Return the same structure every time, and start with a state of the dtype that you need.",
                path=error.path,
                first=self._tree.build(self._specs),
                second=spec_of(state),
            ) from None

    def _leaf(self, field: int, leaf: Any) -> Any:
        spec = self._specs[field]
        if isinstance(leaf, np.ndarray | np.generic) and type(spec) is TensorSpec and leaf.dtype is spec.dtype:
            return leaf
        new = leaf_spec(leaf)
        if is_blank(spec):
            self._specs[field] = new
        elif type(new) is not type(spec) and {type(new), type(spec)} != {TensorSpec, RaggedSpec}:
            raise StructureError("", path=self._tree.paths[field])
        elif isinstance(spec, ArraySpec):
            try:
                return _cast_leaf(leaf, spec.dtype, nearest=False)
            except DTypeError as error:
                raise error.at(path=self._tree.paths[field]) from None
        return leaf
