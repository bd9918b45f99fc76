"""Which dtypes there are, how they unify, and casts that refuse to change a value.

A dtype's `metadata` is a tag that travels with the data: it tells str from bytes, and carries R's classes.
numpy ignores it when comparing dtypes, so compare with `same`.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybridge.errors import DTypeError

Array = NDArray[Any]
Indices = NDArray[np.int64]
DType = np.dtype[Any]


def tagged(dtype: Any, **tag: Hashable) -> DType:
    """`dtype` with a tag. Messages print `name`; `pad_missing` makes a missing value the default padding."""
    result: DType = np.dtype(dtype, metadata=tag)
    return result


STRING = tagged(object, name="string")
BYTES = tagged(object, name="bytes")
_KINDS = {"b": "bool", "O": "text", "M": "date", "m": "duration", "V": "record"}


def tag(dtype: DType, name: str) -> Any:
    return dtype.metadata.get(name) if dtype.metadata else None


def same(first: DType, second: DType) -> bool:
    return first is second or (first == second and first.metadata == second.metadata)


def key(dtype: DType) -> Hashable:
    """Equal for dtypes that are the `same`."""
    return (dtype, frozenset(dtype.metadata.items())) if dtype.metadata else (dtype,)


def kind(dtype: DType) -> str:
    """`number`, `text`, `bool` and so on: a pad value for several fields serves those of its own kind."""
    return str(tag(dtype, "name")) if tag(dtype, "pad_missing") else _KINDS.get(dtype.kind, "number")


def as_dtype(name: Any) -> DType:
    """The dtype for a numpy dtype or name, `str`, `"string"`, `bytes`, `"bytes"`, or a TensorFlow dtype."""
    if hasattr(name, "as_numpy_dtype"):
        name = bytes if name.name == "string" else name.name
    try:
        dtype: DType = STRING if isinstance(name, str) and name == "string" else np.dtype(name)
    except TypeError:
        raise DTypeError(
            "{name:literal} is not a dtype.", 'Use a name such as `"int64"`, `"float32"` or `"string"`.', name=name
        ) from None
    return STRING if dtype.kind in "UT" else BYTES if dtype.kind == "S" else dtype


def promote(first: DType, second: DType) -> DType | None:
    """The dtype for a field that holds both, if there is one."""
    if same(first, second):
        return first
    kinds = {first.kind, second.kind}
    if first.metadata != second.metadata or not (kinds <= set("biufc") or kinds in ({"M"}, {"m"})):
        return None
    common = np.promote_types(first, second)
    if kinds == {"i", "u"} and common.kind == "f":  # numpy's choice for uint64 with int64 would round.
        common = np.dtype(np.int64)
    return tagged(common, **first.metadata) if first.metadata else common


def _cast(values: Array, dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return (values.real if values.dtype.kind == "c" != dtype.kind else values).astype(dtype)


def changed_by_cast(values: Array, cast: Array) -> Array:
    """Which values `cast` does not hold exactly."""
    with np.errstate(all="ignore"):
        changed = (_cast(cast, values.dtype) != values) & (values == values)
        if values.dtype.kind in "iu" and cast.dtype.kind in "iuf":
            changed |= (cast < 0) != (values < 0)
            if cast.dtype.kind == "f":  # Some CPUs saturate on the way back, which hides the rounding.
                changed |= cast >= np.float64(np.iinfo(values.dtype).max + 1)
        elif values.dtype.kind in "fc" and cast.dtype.kind in "biu":
            changed |= values != values
    return np.asarray(np.ma.filled(changed, False))


def cast_exactly(values: Array, dtype: DType) -> Array:
    """`values` as `dtype`; an error if that would change one."""
    if same(values.dtype, dtype):
        return values
    if values.size == 0:
        return np.empty(values.shape, dtype)
    if values is np.ma.masked:
        return missing(dtype)
    if promote(values.dtype, dtype) is None:
        raise DTypeError("{got:dtype} where {wanted:dtype} is expected.", _ONE_TYPE, got=values.dtype, wanted=dtype)
    cast = _cast(values, dtype)
    if not (dtype.kind == values.dtype.kind not in "Mm" and np.can_cast(values.dtype, dtype)):
        changed = changed_by_cast(values, cast)
        if changed.any():
            value = np.asarray(values)[changed].flat[0].item()
            raise DTypeError(
                "{wanted:dtype} cannot hold {value:literal} exactly.", _ONE_TYPE, value=value, wanted=dtype
            )
    return cast


_ONE_TYPE = "Convert the values so that the field has one type."


def missing(dtype: DType) -> Array:
    """The missing value of `dtype`, with no axes: None for text, NaT for times, and otherwise masked."""
    if dtype.kind in "OMm":
        return np.full((), None, dtype)
    return np.ma.MaskedArray(np.zeros((), dtype), mask=True)


def unify(arrays: Sequence[Array]) -> Sequence[Array]:
    """The arrays in one dtype, in which empty ones have no say. An error's index is the array's."""
    common = arrays[0].dtype
    if all(array.dtype is common for array in arrays):
        return arrays
    typed = [(index, array) for index, array in enumerate(arrays) if array.size and array is not np.ma.masked]
    # An empty list is float64 for want of a type, so any other empty array knows better.
    common = typed[0][1].dtype if typed else next((a.dtype for a in arrays if a.dtype != np.float64), common)
    for index, array in typed:
        promoted = promote(common, array.dtype)
        if promoted is None:
            problem = "{got:dtype}, but earlier ones are {wanted:dtype}."
            raise DTypeError(problem, _ONE_TYPE, index=index, got=array.dtype, wanted=common)
        common = promoted
    unified = []
    for index, array in enumerate(arrays):
        try:
            unified.append(cast_exactly(array, common))
        except DTypeError as error:
            raise error.at(index=index) from None
    return unified
