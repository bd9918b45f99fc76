"""Turns what users hand us into elements: tuples and dicts of arrays, scalars and other leaves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pybridge.errors import DTypeError, Error
from pybridge.structure import arrays, dtypes
from pybridge.structure.dtypes import BYTES, STRING, Array
from pybridge.structure.nest import map_structure
from pybridge.structure.ragged import Ragged, conform, join_rows
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import Composite, leaf_spec
from pybridge.structure.tree import MAX_DEPTH, too_deep

_IMMUTABLE = frozenset({str, bytes, type(None), *arrays.PLAIN_SCALARS})
_TEXT_KINDS = "OSUT"
# Below this many bytes, copying an array is quicker than finding out whether we have to.
_CHEAP_TO_COPY = 1 << 15


def normalize(value: Any) -> Any:
    """`value` as an element. A list is data where it can be, and otherwise a tuple.

    >>> pb.normalize({"tokens": [1, 2], "pair": ["a", 0.5]})
    {'tokens': array([1, 2]), 'pair': ('a', np.float64(0.5))}
    """
    return _element(value, 0, False)


def spec_of(value: Any) -> Any:
    """The spec of each field of `value`, nested like it.

    >>> pb.spec_of({"x": [1.5, 2.5], "name": "a"})
    {'x': TensorSpec(shape=(2,), dtype=float64), 'name': TensorSpec(shape=(), dtype=string)}
    """
    return map_structure(leaf_spec, normalize(value))


def _element(value: Any, depth: int, from_function: bool) -> Any:
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if kind is np.ndarray and arrays.is_leaf(value):
        return value
    if kind is float or (kind is int and -(2**63) <= value < 2**63):
        return arrays.PYTHON_NUMBERS[kind](value)
    if depth > MAX_DEPTH:
        raise too_deep()
    if kind is tuple:
        return tuple(_children(enumerate(value), depth, from_function))
    if isinstance(value, tuple):
        items = _children(enumerate(value), depth, from_function)
        return kind(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, list):
        return _list(value, depth, from_function)
    if kind is dict or isinstance(value, Mapping):
        return dict(zip(value, _children(value.items(), depth, from_function), strict=True))
    return _leaf(value, depth)


def _children(items: Any, depth: int, from_function: bool) -> list[Any]:
    children = []
    for key, item in items:
        try:
            children.append(_element(item, depth + 1, from_function))
        except Error as error:
            raise error.at(path=(key,)) from None
    return children


def _leaf(value: Any, depth: int) -> Any:
    if isinstance(value, Composite):
        return value
    if isinstance(value, arrays.SCALARS):
        return arrays.scalar(value)
    if isinstance(value, bytearray) or (isinstance(value, memoryview) and value.format == "B"):
        return bytes(value)
    if isinstance(value, range):
        return np.arange(value.start, value.stop, value.step, dtype=np.int64)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return Sparse.from_scipy(value)
    if isinstance(value, np.ndarray):
        return _array(value if arrays.is_masked(value) else np.asarray(value), depth)
    try:
        if hasattr(value, "__array__") or isinstance(value, memoryview) or hasattr(value, "buffer_info"):
            return _array(np.asarray(value), depth)
        if hasattr(value, "__dlpack__"):
            return _array(np.from_dlpack(value), depth)
    except (TypeError, RuntimeError, BufferError) as error:
        if isinstance(error, Error):
            raise
        problem = "numpy cannot read this {kind}: {reason}"
        raise DTypeError(problem, kind=type(value).__name__, reason=str(error)) from error
    raise DTypeError(
        "a value of type {kind} cannot be part of an element.",
        "Use numbers, text, arrays or lists of them, nested in a `tuple` or `dict`.",
        kind=type(value).__name__,
    )


def _array(array: Array, depth: int) -> Any:
    if array.dtype.kind in _TEXT_KINDS:
        if not array.ndim and dtypes.tag(array.dtype, "name") and array[()] is None:
            return array  # A missing string. As None it would be an empty field, with no type.
        if arrays.is_masked(array):
            array = np.where(np.ma.getmaskarray(array), None, np.asarray(array).astype(object))  # type: ignore[call-overload]
        if array.dtype.kind != "O":
            array = array.astype(dtypes.as_dtype(array.dtype))
        types = set(map(type, array.flat)) - {type(None)}
        if not (types <= {str} or types == {bytes}):
            return _element(array.tolist(), depth + 1, False)
        named = dtypes.tag(array.dtype, "name")
        if not named or (types and named == ("string" if bytes in types else "bytes")):
            array = array.astype(BYTES if bytes in types else STRING)
    return arrays.tidy(array) if array.ndim else arrays.bare_scalar(array)


def _list(value: list[Any], depth: int, from_function: bool) -> Any:
    if not value:
        return np.empty(0)
    types = set(map(type, value))
    if from_function and all(map(_is_array_type, types)):
        return tuple(_children(enumerate(value), depth, True))
    if types != {type(None)} and (quick := arrays.of_one_type(value, types)) is not None:
        return quick
    items = _children(enumerate(value), depth, False)
    if not _can_be_data(items):
        return tuple(items)
    try:
        if not any(getattr(item, "shape", ()) for item in items):
            return arrays.vector(items)
        rows = conform(items)
    except Error as error:
        position, error.index = error.index, None
        raise error.at(path=(position,)) from None
    joined = join_rows(rows)
    if all(isinstance(row, np.ndarray) and row.shape == rows[0].shape for row in rows):
        return joined.flat_values.reshape(len(rows), *rows[0].shape)
    return joined


def _is_array_type(kind: type) -> bool:
    return issubclass(kind, Composite) or (hasattr(kind, "__array__") and not issubclass(kind, str | bytes))


def _can_be_data(items: list[Any]) -> bool:
    ranks, families, has_empty_list = set(), set(), False
    for item in items:
        if item is None or isinstance(item, str | bytes):
            ranks.add(0)
            families.add("text")
        elif not isinstance(item, np.ndarray | np.generic | Ragged):
            return False
        elif item.shape == (0,):
            has_empty_list = True
        else:
            ranks.add(len(item.shape))
            if isinstance(item, Ragged) and not item.flat_values.size:
                continue
            if 0 not in item.shape and (item.shape or not arrays.is_masked(item)):
                families.add(dtypes.kind(item.dtype).replace("bool", "number"))
    all_none = all(item is None for item in items)
    return len(ranks) <= 1 and len(families) <= 1 and not (has_empty_list and ranks == {0}) and not all_none


def copy_element(element: Any, borrowed: list[Array] | None = None) -> Any:
    """An element that shares nothing writable with this one, but for large arrays if there is a list to note them."""
    kind = type(element)
    if kind in _IMMUTABLE:
        return element
    if isinstance(element, np.ndarray):
        if borrowed is None or element.nbytes < _CHEAP_TO_COPY or kind is not np.ndarray:
            return element.copy()
        borrowed.append(element)
        return element
    if kind is dict:
        return {key: copy_element(item, borrowed) for key, item in element.items()}
    if isinstance(element, tuple):
        items = [copy_element(item, borrowed) for item in element]
        return tuple(items) if kind is tuple else kind(*items)
    return element._copied() if isinstance(element, Composite) else element


def owned_result(function: Callable[..., Any], arguments: tuple[Any, ...], from_function: bool) -> Any:
    """The element that `function` returns, safe from a buffer that it reuses.

    A large array that nothing else refers to is not copied.
    """
    borrowed: list[Array] = []
    element = copy_element(_element(function(*arguments), 0, from_function), borrowed)
    if borrowed and not all(map(_is_unshared, _reference_counts(borrowed), borrowed)):
        return copy_element(element)
    return element


def _reference_counts(borrowed: list[Array]) -> list[tuple[int, int]]:
    return [(sys.getrefcount(array), sys.getrefcount(array.base)) for array in borrowed]


def _counts_when_unshared() -> tuple[int, int]:
    # Measured rather than written down, since they depend on the interpreter's version.
    element = (np.empty(1)[:],)
    return _reference_counts(list(element))[0]


_UNSHARED = _counts_when_unshared()


def _is_unshared(counts: tuple[int, int], array: Array) -> bool:
    base = array.base
    if counts[0] != _UNSHARED[0] or not array.flags.writeable:
        return False
    if base is None:
        return bool(array.flags.owndata)
    # A small view of a large array would keep all of it alive.
    return counts == _UNSHARED and type(base) is np.ndarray and base.flags.owndata and base.nbytes <= 2 * array.nbytes
