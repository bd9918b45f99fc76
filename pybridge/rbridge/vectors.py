"""R's vector types as numpy dtypes. A class rides in the dtype's tag, and NA becomes a mask or None."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from pybridge.errors import DTypeError
from pybridge.structure import dtypes
from pybridge.structure.dtypes import STRING, Array, DType

Node = dict[str, Any]

NA_INTEGER = -(2**31)
NA_INTEGER64 = -(2**63)
_NA_PAYLOAD = 1954  # R's NA is the NaN whose low word is this.
NA_REAL = np.array(0x7FF8 << 48 | _NA_PAYLOAD, np.uint64).view(np.float64)
RAW = dtypes.tagged(np.uint8, name="raw")
# Byte strings that R always gets as raw vectors. Untagged ones are character where they can be.
RAW_BYTES = dtypes.tagged(object, name="bytes", raw=True)

_STORAGE: dict[str, DType] = {
    "logical": np.dtype(bool),
    "integer": np.dtype(np.int32),
    "double": np.dtype(np.float64),
    "complex": np.dtype(np.complex128),
    "character": STRING,
    "raw": RAW,
}
_ATTRIBUTES = ("class", "levels", "tzone", "units")


def from_r(node: Node) -> Array:
    """A copy of the R vector in `node`."""
    values: Array = node["values"]
    attributes = {name: tuple(texts.tolist()) for name, texts in (node["attributes"] or {}).items()}
    columns = node.get("columns")
    dtype = _dtype(node["type"], tuple(attributes.items()), None if columns is None else tuple(columns.tolist()))
    if "levels" in attributes:
        return _labels(values, attributes["levels"], dtype)
    if dtypes.tag(dtype, "name") == "integer64":
        values = values.view(np.int64)
        absent = values == NA_INTEGER64
    else:
        values = values.view(np.uint8) if node["type"] == "raw" else values
        absent = _absent(values) if node["missing"] and node["type"] != "character" else None
    result = values.astype(dtype)
    if absent is None or not absent.any():
        return result
    if dtype.kind not in "fc":
        result[absent] = 0
    return np.ma.MaskedArray(result, absent)


def _absent(values: Array) -> Any:
    if values.dtype.kind == "i":
        return values == NA_INTEGER
    if values.dtype.kind == "c":
        return _absent(values.real.copy()) | _absent(values.imag.copy())
    return np.isnan(values) & (values.view(np.uint64).astype(np.uint32) == _NA_PAYLOAD)


def _labels(codes: Array, levels: tuple[str | None, ...], dtype: DType) -> Array:
    codes = np.where(codes == NA_INTEGER, 0, codes)
    if codes.size and not 0 <= codes.min() <= codes.max() <= len(levels):
        raise DTypeError("a factor has codes without a level.", "Rebuild it with `factor()`.")
    return np.array((None, *levels), dtype)[codes]


@functools.lru_cache(256)
def _dtype(storage: str, attributes: tuple[tuple[str, tuple[Any, ...]], ...], columns: Hashable) -> DType:
    dtype = _STORAGE[storage]
    tag: dict[str, Hashable] = dict(attributes)
    classes = dict(attributes).get("class", ())
    if "integer64" in classes:
        dtype, tag["name"] = np.dtype(np.int64), "integer64"
    elif classes:
        name = next(name for name in ("ordered", "factor", "Date", "POSIXct", "difftime") if name in classes)
        details = [text for key, texts in attributes if key != "class" for text in texts if text]
        shown = ", ".join(details[:5] + ["..."] * (len(details) > 5))
        dtype = STRING if "levels" in tag else dtype
        tag |= {"name": f"{name}<{shown}>" if shown else name, "pad_missing": True}
    if columns:
        tag["columns"] = columns
    return dtypes.tagged(np.dtype(dtype.str), **(dict(dtype.metadata or ()) | tag)) if tag else dtype


R_ONLY_DTYPES = {"bytes": RAW_BYTES, "raw": RAW, "integer64": _dtype("double", (("class", ("integer64",)),), None)}


def attributes_of(dtype: DType) -> dict[str, Any] | None:
    """The attributes of the R vector that `dtype` came from."""
    tag = dict(dtype.metadata or ())
    return {name: np.array(tag[name], object) for name in _ATTRIBUTES if name in tag} or None


def is_bytes(dtype: DType) -> bool:
    return dtype.kind == "O" and dtypes.tag(dtype, "name") == "bytes"


def type_name(dtype: DType) -> str:
    """What an R user calls values of `dtype`. One that R has no exact match for keeps its own name."""
    name = str(dtypes.tag(dtype, "name") or dtype)
    return _R_NAMES.get(name, name)


_R_NAMES = {"bool": "logical", "int32": "integer", "float64": "double", "complex128": "complex", "string": "character"}
