"""Chooses the R type that holds an array's values exactly."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pybridge.errors import DTypeError, Path
from pybridge.rbridge.vectors import NA_INTEGER, NA_INTEGER64, NA_REAL, attributes_of
from pybridge.structure import dtypes
from pybridge.structure.arguments import one_of
from pybridge.structure.arrays import is_masked
from pybridge.structure.dtypes import STRING, Array

EXACT_IN_DOUBLE = 2**53

# How numpy sees the cells of each R type, and its NA.
CELLS: dict[str, tuple[Any, Any]] = {
    "logical": (np.int32, NA_INTEGER),
    "integer": (np.int32, NA_INTEGER),
    "double": (np.float64, NA_REAL),
    "integer64": (np.int64, NA_INTEGER64),
    "complex": (np.complex128, np.array([NA_REAL, NA_REAL]).view(np.complex128)[0]),
    "raw": (np.uint8, 0),
}


class Stored(NamedTuple):
    """Values that a cast to `type` does not change. `type` is a key of `CELLS`, `character`, or `bytes`."""

    type: str
    values: Array
    attributes: dict[str, Any] | None = None


class Storage:
    """Keeps to its choices for a pass: `c()` and `unlist()` would garble a field that changed to integer64 or raw."""

    options = ("auto", "auto")

    @classmethod
    def configure(cls, int64: Any, bytes: Any) -> None:
        """Takes R's options, for passes that start from now on."""
        cls.options = (
            one_of("pybridge.int64", int64, ["auto", "integer64"]),
            one_of("pybridge.bytes", bytes, ["auto", "raw"]),
        )

    def __init__(self, options: tuple[str, str] | None = None) -> None:
        self.always_integer64, self.always_raw = (option != "auto" for option in options or self.options)
        self.is_integer64: dict[Path, bool] = {}
        self.is_raw: dict[Path, bool] = {}
        # The fields known to hold one string, where None is NA and not NULL.
        self.strings: set[Path] = set()

    def store(self, array: Array, path: Path) -> Stored:
        dtype = array.dtype
        kind, attributes = dtype.kind, attributes_of(dtype) if dtype.metadata else None
        if kind == "f" and dtype.itemsize <= 8:
            return Stored("double", array, attributes)
        if kind in "iu":
            if dtype.metadata and dtypes.tag(dtype, "name") in ("raw", "integer64"):
                return _tagged_integers(array, path, attributes)
            if dtype.itemsize < 4 or attributes or (dtype == np.int32 and dtypes.tag(dtype, "columns")):
                return Stored("integer", array, attributes)
            return self._integers(array, path)
        if kind == "b":
            return Stored("logical", array)
        if kind == "O":
            return self._text(array, path, attributes)
        if kind == "c" and dtype.itemsize <= 16:
            return Stored("complex", array)
        if kind in "Mm":
            return _times(array)
        raise DTypeError("R has no type for {dtype:dtype}.", "Convert the field in Python.", path=path, dtype=dtype)

    def _integers(self, array: Array, path: Path) -> Stored:
        cells = np.ma.filled(array, 0) if is_masked(array) else array
        if array.dtype == np.int32:
            return Stored("integer" if cells.min(initial=0) > NA_INTEGER else "double", array)
        low, high = int(cells.min(initial=0)), int(cells.max(initial=0))
        largest = max(high, -low)
        if largest >= 2**63:
            value = high if high == largest else low
            raise DTypeError("R has no type that holds {value}.", "Convert the field to text.", path=path, value=value)
        needed = largest > EXACT_IN_DOUBLE or (self.always_integer64 and array.dtype.itemsize == 8)
        if self.is_integer64.setdefault(path, needed) if array.size else self.is_integer64.get(path, needed):
            return Stored("integer64", array, {"class": "integer64"})
        if needed:
            raise DTypeError(
                "{value} needs integer64, but this field's earlier values came as ordinary numbers.",
                'Set `options(pybridge.int64 = "integer64")` and read the dataset again.',
                path=path,
                value=high if high == largest else low,
            )
        return Stored("integer" if largest < 2**31 else "double", array)

    def _text(self, array: Array, path: Path, attributes: dict[str, Any] | None) -> Stored:
        levels = dtypes.tag(array.dtype, "levels")
        if levels is not None:
            return Stored("integer", _codes(array, levels, path), attributes)
        if dtypes.tag(array.dtype, "name") != "bytes":
            if not _is_r_text("".join(filter(None, array.flat))):
                remedy = "Read the field as bytes."
                raise DTypeError("R's strings cannot hold a NUL or half a surrogate pair.", remedy, path=path)
            return Stored("character", array)
        if self.always_raw or dtypes.tag(array.dtype, "raw") or self.is_raw.get(path):
            return Stored("bytes", array)
        text = _decoded(array)
        if array.size and self.is_raw.setdefault(path, text is None) != (text is None):
            raise DTypeError(
                "these bytes are not text, but this field's earlier values came as character.",
                'Declare the feature as "bytes", or set `options(pybridge.bytes = "raw")`, and read the dataset again.',
                path=path,
            )
        return Stored("bytes", array) if text is None else Stored("character", text)


def _tagged_integers(array: Array, path: Path, attributes: dict[str, Any] | None) -> Stored:
    if attributes is None and is_masked(array):
        raise DTypeError("a raw vector cannot hold NA.", "Pad it with a number, or convert it to integer.", path=path)
    return Stored("integer64" if attributes else "raw", array, attributes)


def _codes(labels: Array, levels: tuple[str | None, ...], path: Path) -> Array:
    codes = {None: NA_INTEGER} | {level: code for code, level in enumerate(levels, 1)}
    try:
        return np.fromiter(map(codes.__getitem__, labels.flat), np.int32, labels.size).reshape(labels.shape)
    except KeyError as error:
        raise DTypeError("{label:literal} is not a level of the factor.", path=path, label=error.args[0]) from None


def _is_r_text(text: str) -> bool:
    try:
        return b"\0" not in text.encode()
    except UnicodeError:
        return False


def _decoded(array: Array) -> Array | None:
    try:
        texts = [None if value is None else value.decode() for value in array.flat]
    except UnicodeError:
        return None
    return None if "\0" in "".join(filter(None, texts)) else np.array(texts, STRING).reshape(array.shape)


def _times(array: Array) -> Stored:
    absent = np.isnat(np.asarray(array)) | np.ma.getmaskarray(array)
    array, unit = np.asarray(array), np.datetime_data(array.dtype)[0]
    if array.dtype.kind == "m":
        if unit in ("Y", "M"):
            raise DTypeError("R has no type for a duration in months or years.", "Convert it to days.")
        numbers, attributes = array / np.timedelta64(1, "s"), {"class": "difftime", "units": "secs"}
    elif unit in ("Y", "M", "W", "D"):
        numbers, attributes = array.astype("M8[D]").astype(np.int64), {"class": "Date"}
    else:
        numbers = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Stored("double", np.ma.MaskedArray(numbers, absent), {"class": ["POSIXct", "POSIXt"], "tzone": "UTC"})
    return Stored("double", np.ma.MaskedArray(numbers, absent), attributes)
