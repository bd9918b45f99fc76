"""What to read from a record: the feature specs of `tf.io`."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pybridge.errors import ArgumentError, DTypeError, Error, ShapeError, dtype_name
from pybridge.structure import arrays, dtypes
from pybridge.structure.arguments import flag, one_of, whole
from pybridge.structure.dtypes import Array, DType
from pybridge.structure.fills import fit_fill
from pybridge.tfrecord.kinds import feature_dtype

PARTITION_KINDS = ("row_lengths", "row_splits", "row_starts", "row_limits", "value_rowids", "uniform_row_length")
_MAX_CELLS = 2**31
_MAX_RANK = 30


class Feature:
    """The base of the feature specs. They are immutable, and equal if they read the same."""

    dtype: DType
    key: Hashable

    def _set(self, dtype: Any, key: Hashable, **fields: Any) -> None:
        dtype, dtype_key = _named_dtype(dtype) if isinstance(dtype, str | type) else _keyed_dtype(dtype)
        self.__dict__.update(fields, dtype=dtype, key=(type(self), dtype_key, key))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A feature cannot be changed. Make a new one.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Feature) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """The positional and named arguments that make this feature again."""
        return [dtype_name(self.dtype)], {}

    def __repr__(self) -> str:
        positional, named = self.arguments()
        spelled = [*map(repr, positional)]
        spelled += [
            f"{name}={'np.ma.masked' if value is np.ma.masked else repr(value)}" for name, value in named.items()
        ]
        return f"{type(self).__name__}({', '.join(spelled)})"


def _keyed_dtype(name: Any) -> tuple[DType, Hashable]:
    dtype = feature_dtype(name)
    return dtype, dtypes.key(dtype)


# Features are often made anew for each record, inside a `map`.
_named_dtype = functools.lru_cache(_keyed_dtype)


def _sizes(name: str, shape: Any) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, list | tuple) or np.ndim(shape) or hasattr(shape, "as_list") else (shape,)
    if not all(type(size) is int and size >= 0 for size in sizes):
        try:
            sizes = tuple(whole(name, size, 0) for size in sizes)
        except Error:
            remedy = "For values whose number varies, use `FixedLenSequenceFeature`, with the shape of one step."
            problem = "{name:code} must be whole numbers that are all known, not {shape:literal}."
            raise ArgumentError(problem, remedy, name=name, shape=shape) from None
    if len(sizes) > _MAX_RANK:
        raise ArgumentError("{name:code} has more than {limit} axes.", name=name, limit=_MAX_RANK)
    return sizes


def _dense_shape(shape: Any) -> tuple[int, ...]:
    if type(shape) is list and (
        not shape or (len(shape) == 1 and type(shape[0]) is int and 0 <= shape[0] < _MAX_CELLS)
    ):
        return tuple(shape)
    sizes = _sizes("shape", shape)
    if math.prod(sizes) >= _MAX_CELLS:
        raise ArgumentError("the shape {shape:shape} has more values than a record can hold.", shape=sizes)
    return sizes


def _default(value: Any, dtype: Any, shape: tuple[int, ...]) -> Array:
    """The default as one value with no axes, or as an array of `shape`."""
    dtype = feature_dtype(dtype)
    if isinstance(value, list | tuple):
        value = np.array(value, object)
    items = list(value.reshape(-1)) if isinstance(value, np.ndarray) and value.ndim else [value]
    if len(items) not in (1, math.prod(shape)):
        remedy = "Give one value, or as many as the shape has."
        problem = "`default_value` has {count} values, but the shape is {shape:shape}."
        raise ShapeError(problem, remedy, count=len(items), shape=shape)
    try:
        cells = [fit_fill(np.ma.masked if item is None else item, dtype) for item in items]
    except DTypeError:
        raise DTypeError(
            "`default_value` {value:literal} does not fit {dtype:dtype}.", value=value, dtype=dtype
        ) from None
    if len(cells) == 1:
        return cells[0]
    return arrays.concatenate([np.empty(0, dtype), *(cell.reshape(1) for cell in cells)]).reshape(shape)


def _default_key(default: Array | None) -> Hashable:
    return None if default is None else repr(default.tolist())


def _default_argument(default: Array | None) -> dict[str, Any]:
    if default is None:
        return {}
    return {"default_value": np.ma.masked if default.tolist() is None else default.tolist()}


def _feature_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ArgumentError("{name:code} must be a feature's name, not {value:literal}.", name=name, value=value)
    return value


class FixedLenFeature(Feature):
    """Values of one shape in every record. `default_value` serves where a record has none, and may be `np.ma.masked`.

    >>> pb.parse_single_example(b"", {"point": pb.FixedLenFeature([2], "float32", default_value=-1)})
    {'point': array([-1., -1.], dtype=float32)}
    """

    shape: tuple[int, ...]
    default_value: Array | None

    def __init__(self, shape: Any, dtype: Any, default_value: Any = None) -> None:
        shape = _dense_shape(shape)
        default = None if default_value is None else _default(default_value, dtype, shape)
        self._set(dtype, (shape, _default_key(default)), shape=shape, default_value=default)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        return [list(self.shape), dtype_name(self.dtype)], _default_argument(self.default_value)


class FixedLenSequenceFeature(Feature):
    """Any number of steps of one shape: an array `[steps, *shape]`.

    A missing feature has no steps; a missing feature list is an error unless `allow_missing`.
    `default_value` is what `parse_example` and `parse_sequence_example` pad with.

    >>> _ = pb.write_tfrecords([{"xy": [1, 2, 3, 4]}], "data.tfrecord")
    >>> list(pb.read_tfrecords("data.tfrecord", {"xy": pb.FixedLenSequenceFeature([2], "int64")}))
    [{'xy': array([[1, 2], [3, 4]])}]
    """

    shape: tuple[int, ...]
    allow_missing: bool
    default_value: Array | None

    def __init__(self, shape: Any, dtype: Any, allow_missing: bool = False, default_value: Any = None) -> None:
        shape = _dense_shape(shape)
        allow_missing = allow_missing is not False and flag("allow_missing", allow_missing)
        default = None if default_value is None else _default(default_value, dtype, ())
        key = shape, allow_missing, _default_key(default)
        self._set(dtype, key, shape=shape, allow_missing=allow_missing, default_value=default)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        named = {"allow_missing": True} if self.allow_missing else {}
        return [list(self.shape), dtype_name(self.dtype)], named | _default_argument(self.default_value)


class VarLenFeature(Feature):
    """Any number of values, as a `Sparse` of shape `[n]`; in a feature list, of shape `[steps, longest]`.

    >>> _ = pb.write_tfrecords([{"x": [4, 5]}], "data.tfrecord")
    >>> list(pb.read_tfrecords("data.tfrecord", {"x": pb.VarLenFeature("int64")}))
    [{'x': Sparse(indices=[[0], [1]], values=[4, 5], dense_shape=[2])}]
    """

    def __init__(self, dtype: Any) -> None:
        self._set(dtype, None)


class Partition(NamedTuple):
    """One level of rows: the `kind` of description, and the feature that holds it or the uniform length."""

    kind: str
    source: Any

    def __repr__(self) -> str:
        return repr(tuple(self))


def _partition(given: Any) -> Partition:
    if not isinstance(given, tuple | list) or len(given) != 2:
        remedy = 'Give pairs such as `("row_lengths", "name")`, outermost first.'
        raise ArgumentError("{given:literal} is not a partition.", remedy, given=given)
    kind = one_of("partitions", given[0], PARTITION_KINDS)
    return Partition(kind, whole(kind, given[1]) if kind == "uniform_row_length" else _feature_name(kind, given[1]))


class RaggedFeature(Feature):
    """Values cut into rows by `partitions`, outermost first; in a feature list, each step is a row too.

    A partition is `RaggedFeature.RowLengths(key)`, `RowSplits`, `RowStarts`, `RowLimits`, `ValueRowIds` or
    `UniformRowLength(length)`, or a pair such as `("row_lengths", key)`. Partitions are always validated.

    >>> _ = pb.write_tfrecords([{"x": [4, 5, 6], "n": [1, 2]}], "data.tfrecord")
    >>> rows = pb.RaggedFeature("int64", value_key="x", partitions=[pb.RaggedFeature.RowLengths("n")])
    >>> list(pb.read_tfrecords("data.tfrecord", {"rows": rows}))
    [{'rows': Ragged([[4], [5, 6]])}]
    """

    RowLengths, RowSplits, RowStarts, RowLimits, ValueRowIds, UniformRowLength = (
        staticmethod(functools.partial(Partition, kind)) for kind in PARTITION_KINDS
    )
    value_key: str | None
    partitions: tuple[Partition, ...]

    def __init__(
        self,
        dtype: Any,
        value_key: str | None = None,
        partitions: Iterable[Any] = (),
        row_splits_dtype: Any = None,
        validate: bool = True,
    ) -> None:
        value_key = None if value_key is None else _feature_name("value_key", value_key)
        levels = tuple(map(_partition, partitions))
        self._set(dtype, (value_key, levels), value_key=value_key, partitions=levels)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        named = {"value_key": self.value_key, "partitions": list(self.partitions)}
        return [dtype_name(self.dtype)], {name: value for name, value in named.items() if value not in (None, [])}


class SparseFeature(Feature):
    """A `Sparse` from a feature of values, and one of indices for each axis. Indices are always checked and sorted.

    `size` is the dense shape, or the name of a feature that holds each record's.

    >>> _ = pb.write_tfrecords([{"at": [7, 2], "x": [1, 3]}], "data.tfrecord")
    >>> list(pb.read_tfrecords("data.tfrecord", {"s": pb.SparseFeature("at", "x", "int64", 10)}))
    [{'s': Sparse(indices=[[2], [7]], values=[3, 1], dense_shape=[10])}]
    """

    index_key: tuple[str, ...]
    value_key: str
    size: tuple[int, ...] | str

    def __init__(self, index_key: Any, value_key: str, dtype: Any, size: Any, already_sorted: bool = False) -> None:
        given = index_key if isinstance(index_key, list | tuple | np.ndarray) else [index_key]
        keys = tuple(_feature_name("index_key", key) for key in given)
        value_key = _feature_name("value_key", value_key)
        size = size if isinstance(size, str) else _sizes("size", size)
        if not keys or (isinstance(size, tuple) and len(size) != len(keys)):
            problem = "`index_key` is {keys:literal} and `size` {size:literal}."
            raise ArgumentError(problem, "Give a name and a size for each axis.", keys=list(keys), size=size)
        self._set(dtype, (keys, value_key, size), index_key=keys, value_key=value_key, size=size)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        size = self.size if isinstance(self.size, str) else list(self.size)
        return [list(self.index_key), self.value_key, dtype_name(self.dtype), size], {}


Features = dict[str, Feature]
Wanted = dict[str, Feature | DType]  # A bare dtype stands for a feature whose shape is to be inferred.


def wanted_features(name: str, given: Any) -> Wanted:
    """A user's mapping of names to features or dtypes."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        remedy = 'Give a `dict` from each name to a feature, or to `"byte"`, `"float"` or `"int"`.'
        raise ArgumentError("{name:code} cannot be {given:literal}.", remedy, name=name, given=given)
    wanted: Wanted = {}
    for key, feature in given.items():
        try:
            if not isinstance(feature, Feature | str | type | np.dtype) and not hasattr(feature, "as_numpy_dtype"):
                remedy = "Use one of pybridge's features, such as `FixedLenFeature`."
                raise ArgumentError("{feature:literal} is not a feature or a dtype.", remedy, feature=feature)
            wanted[key] = feature if isinstance(feature, Feature) else feature_dtype(feature)
        except Error as error:
            raise error.at(path=(key,)) from None
    return wanted
