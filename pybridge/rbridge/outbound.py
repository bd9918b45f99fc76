"""Turns elements into the nodes from which R builds its values (see receive.R)."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Column, Spans, Stacked, Table
from pybridge.errors import DTypeError, Path
from pybridge.rbridge.filling import copy_cells, promise
from pybridge.rbridge.handles import dataset_node
from pybridge.rbridge.storage import CELLS, Storage, Stored
from pybridge.rbridge.vectors import Node, is_bytes, type_name
from pybridge.structure import dtypes
from pybridge.structure.arrays import as_array, of_one_type, offsets
from pybridge.structure.dtypes import Array
from pybridge.structure.optional import Optional
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import ArraySpec, Composite, HolderSpec, Spec
from pybridge.structure.tree import Tree, node_of

# From this many cells in all, a second call that fills R's own arrays beats reticulate's copies.
_FILLED_FROM = 4096
# Vectors shorter than this on average cross end to end, and R splits them.
_SPLIT_BELOW = 256
# From this many cells, a batch of text crosses as codes.
_CODED_FROM = 128
_R_LONGEST = 2**31 - 1
_SENT_AS = {"integer64": "f8", "raw": "V1"}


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


def _by_field(fields: list[Node], kind: type | None, keys: Any) -> Node:
    return list_node(fields, _names(kind, keys)) | {"kind": "rows"}


def _column_names(array: Array) -> Array | None:
    """Those that came from R, unless that axis has been padded or cut since."""
    columns = dtypes.tag(array.dtype, "columns")
    return np.array(columns, object) if columns and array.shape[-1:] == (len(columns),) else None


def _coded(texts: Array) -> Node:
    """Each distinct string once, since making an R string is slow, and padded text repeats itself."""
    code_of: dict[str | None, int] = collections.defaultdict(itertools.count(1).__next__)
    codes = np.fromiter(map(code_of.__getitem__, texts.ravel("F").tolist()), np.int32, texts.size)
    return {"kind": "coded", "values": np.array(list(code_of), object), "codes": codes.reshape(texts.shape, order="F")}


class Outbound:
    """Sends the values of one pass. With `dims`, a vector of length one has a `dim`, to tell it from a scalar."""

    def __init__(self, storage: Storage, dims: bool = False, matrices: bool = True) -> None:
        self.storage = storage
        self.dims = dims
        self.matrices = matrices
        self.cells = 0

    def value(self, value: Any, path: Path = ()) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(value, path)
        if value is None:
            return self._array(dtypes.missing(dtypes.STRING), path) if path in self.storage.strings else None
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
        if isinstance(chunk, Table):
            return self._fields(chunk.tree, iter(chunk.columns), len(chunk), ())
        return self._values(chunk.rows(), ())

    def _fields(self, tree: Tree, columns: Iterator[Column], count: int, path: Path) -> Node:
        if tree.kind is None:
            return self._column(next(columns), path)
        if not tree.keys:
            return list_node([self.value(tree.build([]))] * count)
        children = zip(tree.keys, tree.children, strict=True)
        return _by_field(
            [self._fields(child, columns, count, (*path, key)) for key, child in children], tree.kind, tree.keys
        )

    def _column(self, column: Column, path: Path) -> Node:
        if isinstance(column, Stacked) and column.values.ndim == 2:
            column = column.spans()
        node = None
        if isinstance(column, Stacked) and column.values.ndim == 1:
            node = self._split(column.array(), None, path)
        elif isinstance(column, Spans) and column.values.ndim == 1:
            is_short = column.lengths.sum() <= _SPLIT_BELOW * len(column.lengths)
            node = self._split(column.joined(), column.lengths, path) if is_short else None
        return node or self._values(list(column.views() if isinstance(column, Spans) else column.leaves()), path)

    def _values(self, values: Sequence[Any], path: Path) -> Node:
        """As a list of `value` for each, but field by field where they are alike."""
        node = None
        types = set(map(type, values))
        if types == {str, type(None)}:
            node = self._split(np.array(values, dtypes.STRING), None, path)
        elif len(values) > 1 and len(types) == 1:
            first = values[0]
            layout = node_of(first)
            if layout is None:
                node = self._leaves(values, path)
            elif first and set(map(tuple if layout[0] is dict else len, values)) <= {layout[1], len(first)}:
                fields = zip(*(map(dict.values, values) if layout[0] is dict else values), strict=True)
                pairs = zip(layout[1], fields, strict=True)
                node = _by_field([self._values(field, (*path, key)) for key, field in pairs], *layout)
        return node or list_node(self.value(value, path) for value in values)

    def _leaves(self, leaves: Sequence[Any], path: Path) -> Node | None:
        first = leaves[0]
        if type(first) is not np.ndarray:
            scalars = None if first is None else of_one_type(leaves, {type(first)})
            return None if scalars is None else self._split(scalars, None, path)
        if not all(leaf.ndim == first.ndim and dtypes.same(leaf.dtype, first.dtype) for leaf in leaves):
            return None
        sizes = [leaf.size for leaf in leaves]
        if first.ndim < 2 and sum(sizes) <= _SPLIT_BELOW * len(sizes):
            joined = np.concatenate(leaves, axis=None, dtype=first.dtype)
            return self._split(joined, np.array(sizes) if first.ndim else None, path)
        if first.dtype.kind == "O" or not all(sizes):
            return None
        stored = [self.storage.store(leaf, path) for leaf in leaves]
        columns = _column_names(first)
        alike = all(one.type == stored[0].type for one in stored)
        if not alike or (dtypes.tag(first.dtype, "columns") and len({leaf.shape[-1] for leaf in leaves}) > 1):
            return None
        return self._filled(stored, columns)

    def _split(self, values: Array, lengths: Array | None, path: Path) -> Node | None:
        stored = self.storage.store(values, path)
        if stored.type == "character" and lengths is None:
            self.storage.strings.add(path)
        # Whether an integer needs a double is a matter for each element, or the chunk would show.
        widened = stored.type == "double" and values.dtype.kind in "iu"
        if stored.type == "bytes" or widened or dtypes.tag(values.dtype, "columns"):
            return None
        return {
            "kind": "split",
            "values": self._node(Stored(stored.type, stored.values), None),
            "lengths": None if lengths is None else lengths.astype(np.int32),
            "attributes": stored.attributes,
        }

    def _array(self, array: Array, path: Path) -> Any:
        stored = self.storage.store(array, path)
        if stored.type == "character" and not array.ndim:
            self.storage.strings.add(path)
        if stored.type != "bytes":
            return self._node(stored, _column_names(array))
        cells = tuple(None if cell is None else bytearray(cell) for cell in array.ravel("F"))
        self.cells += sum(map(len, filter(None, cells))) // 4
        if not array.ndim:
            return cells[0]
        return list_node(cells, dim=list(array.shape) if array.ndim > 1 or self.dims else None)

    def _described(self, stored: Stored, columns: Array | None) -> Node:
        array = stored.values
        return {
            "type": "double" if stored.type == "integer64" else stored.type,
            "flat": array.ndim == 0 or (array.ndim == 1 and not (self.dims and array.size == 1)),
            "attributes": stored.attributes,
            "columns": columns,
        }

    def _node(self, stored: Stored, columns: Array | None) -> Node:
        array = stored.values
        if array.size >= _FILLED_FROM and stored.type != "character":
            return self._filled([stored], columns) | {"kind": "filled_one"}
        self.cells += array.size
        if stored.type == "character" and array.size >= _CODED_FROM and array.ndim > 1:
            return self._described(stored, columns) | _coded(array)
        if stored.type == "character":
            cells = array if array.ndim else array.reshape(1)
        else:
            cells = np.empty(array.shape or 1, CELLS[stored.type][0], "F")
            copy_cells(stored, cells)
            cells = cells.view(_SENT_AS[stored.type]) if stored.type in _SENT_AS else cells
        return self._described(stored, columns) | {"kind": "array", "values": cells}

    def _filled(self, arrays: list[Stored], columns: Array | None) -> Node:
        dims = tuple(list(stored.values.shape) for stored in arrays)
        if max(map(max, dims)) > _R_LONGEST:
            raise DTypeError("an R array cannot be longer than {limit:,} on an axis.", limit=_R_LONGEST)
        self.cells += sum(stored.values.size for stored in arrays)
        return self._described(arrays[0], columns) | {"kind": "filled", "ticket": promise(arrays), "dims": dims}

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
