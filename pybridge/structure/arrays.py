"""Builds arrays from scalars and from other arrays, keeping tags and missing values."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from pybridge.errors import DTypeError
from pybridge.structure.dtypes import BYTES, STRING, Array, Indices, unify

PYTHON_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
PLAIN_SCALARS = frozenset(np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"])
SCALARS = (int, float, complex, str, bytes, np.generic, datetime.date, datetime.timedelta)
_NONE = type(None)


def is_masked(array: object) -> bool:
    # The first test spares plain arrays the import of numpy.ma.
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)


def is_leaf(array: Array) -> bool:
    """Whether a plain array needs no normalising. Text that we tagged is trusted if its first value agrees."""
    dtype = array.dtype
    if dtype.kind not in "OSUT":
        return array.ndim > 0
    text = str if dtype is STRING else bytes if dtype is BYTES else None
    return array.ndim > 0 and text is not None and (not array.size or type(array.item(0)) is text)


def tidy(array: Array) -> Array:
    """A plain array, unless something in it is missing."""
    if type(array) is np.ndarray:
        return array
    return array if np.ma.is_masked(array) else np.asarray(array)


def scalar(value: Any) -> Any:
    """A Python or numpy scalar as a leaf: str, bytes, or a numpy scalar."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return bytes(value)
    if isinstance(value, np.generic):
        return value.copy() if isinstance(value, np.void) else value
    if isinstance(value, datetime.datetime) and value.tzinfo:
        raise DTypeError("a time with a zone has no numpy dtype.", "Convert it to UTC and drop the zone.")
    if isinstance(value, datetime.date | datetime.timedelta):
        if hasattr(value, "to_numpy"):  # pandas' subclasses hold nanoseconds.
            return value.to_numpy()
        return np.datetime64(value) if isinstance(value, datetime.date) else np.timedelta64(value)
    try:
        return next(dtype for kind, dtype in PYTHON_NUMBERS.items() if isinstance(value, kind))(value)
    except OverflowError:
        remedy = "Pass it as text, or as a numpy uint64 if it fits that."
        raise DTypeError("int64 cannot hold {value:literal}.", remedy, value=value) from None


def as_array(leaf: Any) -> Array:
    """A dense leaf as an array."""
    if isinstance(leaf, str | bytes):
        return np.array(leaf, STRING if isinstance(leaf, str) else BYTES)
    array: Array = np.asanyarray(leaf)
    return array


def of_one_type(values: Sequence[Any], types: set[type]) -> Array | None:
    """The vector of `values` if they are scalars of one plain type, which is the quick and usual case."""
    if types <= {str, _NONE}:
        return np.array(values, STRING)
    if types <= {bytes, _NONE}:
        return np.array(values, BYTES)
    if len(types) == 1:
        (kind,) = types
        if kind in PYTHON_NUMBERS or kind in PLAIN_SCALARS:
            try:
                return np.fromiter(values, PYTHON_NUMBERS.get(kind, kind), len(values))
            except OverflowError:  # `scalar` will name the value.
                return None
    return None


def vector(leaves: Sequence[Any]) -> Array:
    """The vector of scalar leaves, in one dtype. An error's index is the leaf's."""
    types = set(map(type, leaves))
    quick = of_one_type(leaves, types)
    if quick is not None:
        return quick
    if types == {np.int64, np.float64}:
        floats = np.array(leaves, np.float64)
        if not (np.abs(floats) >= 2**53).any():
            return floats
    first = as_array(next(leaf for leaf in leaves if leaf is not None))
    arrays = unify([np.array(None, first.dtype) if leaf is None else as_array(leaf) for leaf in leaves])
    return concatenate([array.reshape(1) for array in arrays])


def concatenate(arrays: Sequence[Array]) -> Array:
    """Joins arrays of one dtype on their first axis."""
    dtype = arrays[0].dtype
    if set(map(type, arrays)) != {np.ndarray}:
        data = np.concatenate([np.asarray(array) for array in arrays], dtype=dtype)
        return tidy(np.ma.MaskedArray(data, np.concatenate([np.ma.getmaskarray(array) for array in arrays])))
    return np.concatenate(arrays, dtype=dtype)


def slices(array: Array) -> Iterator[Any]:
    """The leaves along the first axis, each owning its data."""
    if array.ndim > 1:
        return (tidy(row.copy()) for row in array) if is_masked(array) else map(np.ndarray.copy, array)
    if array.dtype.kind == "O" and array.dtype.metadata in (STRING.metadata, BYTES.metadata):
        return iter(cast(list[Any], array.tolist()))
    if is_masked(array) or array.dtype.metadata or array.dtype.kind == "V":
        return (bare_scalar(array[index : index + 1].reshape(()).copy()) for index in range(len(array)))
    return iter(array)


def bare_scalar(array: Array) -> Any:
    """An array with no axes as a scalar, unless that would lose its tag or its being missing."""
    array = tidy(array)
    if is_masked(array) or array.dtype.metadata not in (None, STRING.metadata, BYTES.metadata):
        return array
    return array.copy()[()]


def offsets(lengths: Any) -> Indices:
    """Where runs of these lengths start when laid end to end, and last their total."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, 0, np.int64, result[1:])
    return result


def ranges(starts: Indices | int, lengths: Indices) -> Indices:
    """`range(start, start + length)` for each run, joined."""
    ends = offsets(lengths)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], lengths)
