"""Gives a pad value its field's dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from pybridge.errors import DTypeError
from pybridge.structure import dtypes
from pybridge.structure.arrays import SCALARS, as_array, is_masked, scalar
from pybridge.structure.dtypes import Array, DType


def default_fill(dtype: DType) -> Array:
    if dtype.kind == "M" or dtypes.tag(dtype, "pad_missing"):
        return dtypes.missing(dtype)
    if dtype.kind == "O":
        return np.array(b"" if dtypes.tag(dtype, "name") == "bytes" else "", dtype)
    return np.zeros((), dtype)


def as_fill(value: Any) -> Array:
    """The user's pad value as an array with no axes, in its own dtype."""
    if type(value) is int and 2**63 <= value < 2**64:
        value = np.uint64(value)
    if isinstance(value, SCALARS):
        return as_array(scalar(value))
    array = np.asanyarray(value)
    if array.size != 1 or not hasattr(value, "__array__"):
        raise DTypeError("a pad value must be one number, string or bool, not {value:literal}.", value=value)
    if is_masked(array) and np.ma.is_masked(array):
        return np.ma.masked
    array = np.asarray(array).reshape(())
    return as_fill(array.item()) if array.dtype.kind in "OSUT" and not array.dtype.metadata else array


def fit_fill(value: Any, dtype: DType) -> Array:
    """`value` in `dtype`, or the default for None. Floats take the nearest value; nothing else may change."""
    if value is None:
        return default_fill(dtype)
    given = as_fill(value)
    if is_masked(given):
        return dtypes.missing(dtype)
    fitted = None
    if dtypes.kind(given.dtype) == dtypes.kind(dtype) or not dtypes.tag(given.dtype, "pad_missing"):
        fitted = fit_text(given[()], dtype) if dtype.kind == "O" else _fit_number(given, dtype)
    if fitted is None:
        remedy = "Give `padding_values` a value that the field's type can hold, or one value for each field."
        raise DTypeError("the pad value {value:literal} does not fit {dtype:dtype}.", remedy, value=value, dtype=dtype)
    return fitted


def fit_text(value: Any, dtype: DType) -> Array | None:
    """`value` as the str or bytes that `dtype` holds, by way of UTF-8; None if it cannot be."""
    wants_bytes = dtypes.tag(dtype, "name") == "bytes"
    try:
        if isinstance(value, str) and wants_bytes:
            value = value.encode()
        elif isinstance(value, bytes) and not wants_bytes:
            value = value.decode()
    except UnicodeError:
        return None
    levels = dtypes.tag(dtype, "levels")
    if value is not None and (not isinstance(value, str | bytes) or (levels is not None and value not in levels)):
        return None
    return np.array(value, dtype)


def _fit_number(given: Array, dtype: DType) -> Array | None:
    if given.dtype.kind == "O":
        return None
    plain = np.dtype(dtype.str) if dtype.metadata else dtype
    given = given.view(given.dtype.str) if given.dtype.metadata else given
    if dtype.kind == "m" and given.dtype.kind in "iuf" and given == 0:  # Zero needs no unit.
        return np.zeros((), dtype)
    if dtype.kind in "fc" and given.dtype.kind in "biuf" + dtype.kind:
        with np.errstate(over="ignore"):
            nearest = given.astype(dtype)
        return nearest if np.isfinite(nearest) or not np.isfinite(given) else None
    try:
        return dtypes.cast_exactly(given, plain).view(dtype)
    except DTypeError:
        return None
