"""Turns elements into the nodes from which R builds its values (see receive.R)."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Column, Spans, Stacked, Table
from pybridge.errors import DTypeError, Path
from pybridge.rbridge.handles import dataset_node
from pybridge.rbridge.storage import CELLS, Storage, Stored
from pybridge.rbridge.vectors import Node, is_bytes, type_name
from pybridge.structure import dtypes
from pybridge.structure.arrays import as_array, is_masked, offsets
from pybridge.structure.dtypes import Array
from pybridge.structure.optional import Optional
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import ArraySpec, Composite, HolderSpec, Spec
from pybridge.structure.tree import Tree, node_of

# From this many cells, a second call that fills R's own array beats reticulate's copies.
_FILLED_FROM = 4096
_R_LONGEST = 2**31 - 1

# The arrays that R is about to allocate room for.
_unfilled: dict[int, Stored] = {}


def forget_unfilled() -> None:
    _unfilled.clear()


def fill(ticket: int, target: Array) -> None:
    stored = _unfilled[ticket]
    _copy(stored, writable(target, CELLS[stored.type][0]))


def writable(view: Array, cell: Any) -> Array:
    """The memory of a new R array, which reticulate shows in place but marks read-only. R checks this on loading."""
    if view.flags.owndata or view.strides[0] != np.dtype(cell).itemsize:
        raise RuntimeError("reticulate did not show R's array in place")
    memory = (ctypes.c_char * (view.size * view.strides[0])).from_address(view.__array_interface__["data"][0])
    return np.ndarray(view.shape, cell, memory, order="F")


def _copy(stored: Stored, target: Array) -> None:
    np.copyto(target, stored.values, "unsafe")
    if is_masked(stored.values):
        absent = np.ma.getmaskarray(stored.values)
        if stored.type == "complex":  # R has several complex NAs, and those that came from it are still there.
            absent = absent & ~np.isnan(target)
        np.copyto(target, CELLS[stored.type][1], where=absent)


@dataclass
class Ready:
    """A result that is already what R should get."""

    node: Any


def list_node(items: Any, names: Any = None, dim: Any = None) -> Node:
    return {"kind": "list", "items": tuple(items), "names": names, "dim": dim}


def _names(kind: type | None, keys: Any) -> Any:
    if kind is tuple:
        return None
    names = [str(key) for key in keys]
    if "" in names or len(set(names)) < len(names):
        raise DTypeError("an R list cannot have the names {names:literal}.", "Rename the fields.", names=names)
    return Storage().store(np.array(names, object), ()).values if not "".join(names).isprintable() else names


class Outbound:
    """Sends the values of one pass. With `dims`, vectors keep a `dim`, which tells them from scalars on the way back."""

    def __init__(self, storage: Storage, dims: bool = False, matrices: bool = True) -> None:
        self.storage = storage
        self.dims = dims
        self.matrices = matrices

    def value(self, value: Any, path: Path = ()) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(value, path)
        if value is None:
            return None
        node = node_of(value)
        if node is not None:
            kind, keys = node
            items = zip(keys, value.values() if kind is dict else value, strict=True)
            return list_node([self.value(item, (*path, key)) for key, item in items], _names(kind, keys))
        if isinstance(value, Composite):
            return self._composite(value, path)
        if isinstance(value, Spec):
            return self._spec(value)
        return self._array(as_array(value), path)

    def chunk(self, chunk: Chunk) -> Node:
        """The node of an R list with an item for each element."""
        if isinstance(chunk, Table) and len(chunk) > 1:
            return self._fields(chunk.tree, iter(chunk.columns), len(chunk), ())
        return list_node(map(self.value, chunk))

    def _fields(self, tree: Tree, columns: Iterator[Column], count: int, path: Path) -> Node:
        if tree.kind is None:
            return self._column(next(columns), path)
        if not tree.keys:
            return list_node([self.value(tree.build([]))] * count)
        children = zip(tree.keys, tree.children, strict=True)
        fields = [self._fields(child, columns, count, (*path, key)) for key, child in children]
        return list_node(fields, _names(tree.kind, tree.keys)) | {"kind": "rows"}

    def _column(self, column: Column, path: Path) -> Node:
        """Scalars and vectors cross end to end, and R splits them."""
        if isinstance(column, Stacked) and column.values.ndim == 2:
            column = column.spans()
        if isinstance(column, Stacked | Spans) and column.values.ndim == 1:
            values = column.array() if isinstance(column, Stacked) else column.joined()
            stored = self.storage.store(values, path)
            # Whether an integer needs a double is a matter for each element, or the chunk would show.
            widened = stored.type == "double" and values.dtype.kind in "iu"
            if stored.type != "bytes" and not widened and not dtypes.tag(values.dtype, "columns"):
                return {
                    "kind": "split",
                    "values": self._node(Stored(stored.type, stored.values), None),
                    "lengths": column.lengths.astype(np.int32) if isinstance(column, Spans) else None,
                    "attributes": stored.attributes,
                }
        return list_node(self.value(leaf, path) for leaf in column.leaves())

    def _array(self, array: Array, path: Path) -> Any:
        stored = self.storage.store(array, path)
        if stored.type == "bytes":
            cells = tuple(None if cell is None else bytearray(cell) for cell in array.ravel("F"))
            if not array.ndim:
                return cells[0]
            return list_node(cells, dim=list(array.shape) if array.ndim > 1 or self.dims else None)
        columns = dtypes.tag(array.dtype, "columns")
        return self._node(
            stored, np.array(columns, object) if columns and array.shape[-1:] == (len(columns),) else None
        )

    def _node(self, stored: Stored, columns: Array | None) -> Any:
        array = stored.values
        node = {
            "kind": "array",
            "type": "double" if stored.type == "integer64" else stored.type,
            "flat": array.ndim == 0 or (array.ndim == 1 and not (self.dims and array.size == 1)),
            "attributes": stored.attributes,
            "columns": columns,
        }
        if stored.type == "character":
            node["values"] = array if array.ndim else array.reshape(1)
        elif array.size < _FILLED_FROM:
            cells = np.empty(array.shape or 1, CELLS[stored.type][0], "F")
            _copy(stored, cells)
            node["values"] = cells.view({"integer64": np.float64, "raw": "V1"}.get(stored.type, cells.dtype))
        elif max(array.shape) > _R_LONGEST:
            raise DTypeError("an R array cannot have the shape {shape:shape}.", shape=array.shape)
        else:
            ticket = len(_unfilled)
            _unfilled[ticket] = stored
            node |= {"ticket": ticket, "size": float(array.size), "dim": list(array.shape)}
        return node

    def _composite(self, value: Composite, path: Path) -> Node:
        if isinstance(value, Ragged):
            return {"kind": "ragged", "rows": self._rows(value, path)}
        if isinstance(value, Sparse):
            return self._sparse(value, path)
        if isinstance(value, Optional):
            held = [self.value(value.get_value(), path)] if value.has_value() else []
            return {"kind": "optional", "items": tuple(held)}
        return dataset_node(value)

    def _spec(self, spec: Spec) -> Node | None:
        parts: dict[str, Any] = {"kind": type(spec).__name__.removesuffix("Spec").lower().replace("tensor", "dense")}
        if isinstance(spec, HolderSpec):
            parts["element_spec"] = spec.element_spec
        elif isinstance(spec, ArraySpec):
            parts |= {
                "type": type_name(spec.dtype),
                "shape": np.array([-1 if size is None else size for size in spec.shape], np.float64),
                "ragged_rank": getattr(spec, "ragged_rank", None),
                "prototype": np.empty(0, spec.dtype),
            }
        else:
            return None
        return {"kind": "spec", "parts": Outbound(Storage()).value(parts)}

    def _rows(self, ragged: Ragged, path: Path) -> Node:
        """Nested R lists, built from the innermost level out."""
        *outer, innermost = ragged.nested_row_lengths
        node = self._column(Spans(ragged.flat_values, offsets(innermost)[:-1], innermost), path)
        for lengths in reversed(outer):
            node = {"kind": "split", "values": node, "lengths": lengths.astype(np.int32), "attributes": None}
        return node

    def _sparse(self, sparse: Sparse, path: Path) -> Node:
        stored = self.storage.store(sparse.values, path)
        is_numeric = stored.type in ("logical", "integer", "double") and not stored.attributes
        positions = Outbound(Storage(("auto", "auto")))
        return {
            "kind": "sparse",
            "indices": positions.value(sparse.indices),
            "values": Outbound(self.storage).value(sparse.values, path),
            "dense_shape": positions.value(sparse.dense_shape),
            "matrix": self.matrices and is_numeric and len(sparse.shape) == 2 and max(sparse.shape) <= _R_LONGEST,
        }


def likeness(spec: Any) -> Node:
    """What R must know of a function's input to read its result: ranks, and which raw vectors are byte strings."""
    node = node_of(spec)
    if node is not None:
        fields = map(likeness, spec.values() if node[0] is dict else spec)
        return {"fields": tuple(fields) if node[0] is tuple else dict(zip(map(str, node[1]), fields, strict=True))}
    if not isinstance(spec, ArraySpec):
        return {}
    is_raw = dtypes.tag(spec.dtype, "name") == "raw"
    return {
        "rank": len(spec.shape),
        "bytes": False if is_raw else is_bytes(spec.dtype) or None,
        "columns": bool(dtypes.tag(spec.dtype, "columns")) or None,
    }
