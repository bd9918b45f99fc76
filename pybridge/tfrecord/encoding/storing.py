"""Lays one field out as stored features, in the way that its feature reads back."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pybridge.columns import SparseColumn
from pybridge.errors import ArgumentError, DTypeError, Error, ShapeError
from pybridge.structure import dtypes
from pybridge.structure.arrays import is_masked, offsets, ranges
from pybridge.structure.dtypes import Array, DType, Indices
from pybridge.structure.ragged import Ragged, deepen
from pybridge.tfrecord.decoding.parser import sources_of
from pybridge.tfrecord.features import (
    Feature,
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from pybridge.tfrecord.kinds import FLOAT32, FLOAT64, INT64

_R_NA_BITS = 1954


class Nested(NamedTuple):
    """Dense or ragged values: `flat` cut up by `levels`, the first with each record's length. Scalars have none."""

    flat: Array
    levels: tuple[Indices, ...]

    @property
    def rank(self) -> int:
        return len(self.levels) + self.flat.ndim - 1

    def record_of(self, cell: int) -> int:
        """The record that holds `flat.flat[cell]`."""
        row = cell // max(1, math.prod(self.flat.shape[1:]))
        for lengths in reversed(self.levels):
            row = int(np.searchsorted(np.cumsum(lengths), row, "right"))
        return row


class Part(NamedTuple):
    """One stored feature: its flat values, the number in each Feature message, and each record's steps in a list."""

    name: str
    values: Array
    counts: Indices
    steps: Indices | None = None


def missing_cells(values: Array) -> Array | None:
    """Which values are masked, None or R's `NA`, if any is."""
    plain = np.asarray(values)
    missing: Any = np.ma.getmaskarray(values) if is_masked(values) else np.False_
    if plain.dtype.kind == "O":
        missing = missing | np.equal(plain, None)  # type: ignore[call-overload]
    elif plain.dtype == FLOAT64 and (not_numbers := np.isnan(plain)).any():
        missing = missing | (not_numbers & (plain.view(np.int64) & 0xFFFFFFFF == _R_NA_BITS))
    return missing if missing.any() else None


def converted(given: Nested, dtype: DType, declared: bool) -> Nested:
    """The values in `dtype`. Only where the user `declared` it may a float be rounded."""
    values = np.asarray(given.flat)
    missing = missing_cells(given.flat)
    # The bits of R's NA survive as float64.
    if missing is not None and (dtype != FLOAT64 or is_masked(given.flat)):
        remedy = "Only a scalar can be missing in a record. Fill in or drop the missing values."
        raise DTypeError("a value inside this array is missing.", remedy, index=given.record_of(int(missing.argmax())))
    if not values.size:
        return Nested(np.empty(values.shape, dtype), given.levels)
    if (values.dtype.kind == "O") != (dtype.kind == "O"):
        raise DTypeError(
            "{got:dtype} cannot be written as {wanted:dtype}.", index=given.record_of(0), got=values.dtype, wanted=dtype
        )
    if dtype.kind == "O" or (values.dtype == dtype and dtype != np.uint64):
        return Nested(values, given.levels)
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
    rounds = declared and dtype.kind == "f"
    changed = np.isinf(cast) != np.isinf(values) if rounds else dtypes.changed_by_cast(values, cast)
    if dtype == np.uint64:
        dtype, changed = INT64, changed | (cast >= 2**63)
    if changed.any():
        first = int(changed.argmax())
        raise _unfit(values.item(first), dtype, declared).at(index=given.record_of(first))
    return Nested(cast, given.levels)


def _unfit(value: Any, dtype: DType, declared: bool) -> Error:
    if declared or not (isinstance(value, float) or dtype.kind == "f"):
        return DTypeError(
            "{dtype:dtype} cannot hold {value:literal}.", "Convert the values first.", dtype=dtype, value=value
        )
    return DTypeError(
        "the field is stored as {dtype:dtype}, which would change {value:literal}.",
        'In `features` or `sequence_features`, declare it as `"float32"` to round it, or as `"float64"` to keep it'
        ' exactly, in little-endian bytes that tf.io.decode_raw reads. `features="float64"` covers all doubles.',
        dtype=dtype if dtype.kind != "f" else FLOAT32,
        value=value,
    )


def _misfit(feature: Feature, wrong: Array | None = None) -> ShapeError:
    return ShapeError(
        "the value does not have the form that {feature} reads.",
        "Give the field one rank and one shape after its first axis, or declare a feature that fits.",
        index=0 if wrong is None else int(wrong.argmax()),
        feature=repr(feature),
    )


def nested_parts(name: str, feature: Feature, is_list: bool, given: Nested) -> list[Part]:
    flat, levels = given if given.levels else (given.flat, (np.ones(len(given.flat), INT64),))
    if isinstance(feature, RaggedFeature | VarLenFeature):
        return _ragged_parts(name, feature, is_list, Ragged._trusted(flat, levels))
    if not isinstance(feature, FixedLenFeature | FixedLenSequenceFeature) or len(levels) > 1:
        raise _misfit(feature)
    size, counts = math.prod(feature.shape), levels[0] * math.prod(flat.shape[1:])
    is_fixed = isinstance(feature, FixedLenFeature)
    # A flat vector may fill any shape, as it does when it is read.
    if flat.ndim > 1 and len(flat) and flat.shape[1:] != (feature.shape[1:] if is_fixed else feature.shape):
        raise _misfit(feature, levels[0] > 0)
    steps = counts // size if size else levels[0]
    wrong = counts != size if is_fixed else (counts != steps * size) | ((steps > 0) & (not size and not is_list))
    if wrong.any():
        raise _misfit(feature, wrong)
    return [Part(name, flat, np.full(steps.sum(), size), steps) if is_list else Part(name, flat, counts)]


def _ragged_parts(name: str, feature: Feature, is_list: bool, rows: Ragged) -> list[Part]:
    value_key, *length_keys = (source for source, _ in sources_of(name, feature))
    kinds, sources = zip(*partitions, strict=True) if (partitions := getattr(feature, "partitions", ())) else ((), ())
    inner = sources[len(length_keys) :]
    if kinds != ("row_lengths",) * len(length_keys) + ("uniform_row_length",) * len(inner):
        raise ArgumentError("only row lengths, and then uniform rows, can be written as `partitions`.")
    depth = 1 + is_list + len(length_keys)
    if not len(rows.flat_values) and len(rows.nested_row_lengths) == 1:  # Empty lists, which have no rank.
        rows = Ragged._trusted(rows.flat_values.reshape(0, *[0] * (depth - 1), *inner), rows.nested_row_lengths)
    if len(rows.shape) != 1 + depth + len(inner):
        raise _misfit(feature)
    rows = deepen(rows, depth)
    if rows.flat_values.shape[1:] != inner:
        raise _misfit(feature)
    steps, (counts, *levels) = rows.nested_row_lengths[0] if is_list else None, rows.nested_row_lengths[is_list:]
    parts = []
    for key, lengths in zip(length_keys, levels, strict=True):
        parts.append(Part(key, lengths, counts, steps))
        counts = np.diff(offsets(lengths)[offsets(counts)])
    return [Part(value_key, rows.flat_values, counts * math.prod(inner), steps), *parts]


def sparse_parts(name: str, feature: Feature, is_list: bool, column: SparseColumn, values: Array) -> list[Part]:
    indices, counts, shapes = column.indices.joined(), column.indices.lengths, column.shapes
    rank = shapes.shape[1]
    if isinstance(feature, VarLenFeature) and rank == 1 + is_list:
        return [_var_len_part(name, indices, values, counts, shapes)]
    if not isinstance(feature, SparseFeature) or rank != len(feature.index_key):
        raise _misfit(feature)
    parts = [Part(feature.value_key, values, counts)]
    parts += [Part(key, indices[:, axis], counts) for axis, key in enumerate(feature.index_key)]
    if isinstance(feature.size, str):
        return [*parts, Part(feature.size, shapes, np.full(len(counts), rank))]
    if (wrong := (shapes != feature.size).any(axis=1)).any():
        raise _misfit(feature, wrong)
    return parts


def _var_len_part(name: str, indices: Indices, values: Array, counts: Indices, shapes: Indices) -> Part:
    records = np.repeat(np.arange(len(counts)), counts)
    steps = shapes[:, 0] if shapes.shape[1] == 2 else None
    sizes = counts if steps is None else np.bincount(offsets(steps)[records] + indices[:, 0], minlength=steps.sum())
    longest = np.zeros_like(counts)
    np.maximum.at(longest, records, indices[:, -1] + 1)
    wrong = longest != shapes[:, -1]
    wrong[records[indices[:, -1] != ranges(0, sizes)]] = True
    if wrong.any():
        problem = "a `VarLenFeature` holds only rows that are filled from the left, in a shape as wide as the longest."
        raise ShapeError(
            problem, "Write this sparse value in the context, with no feature declared.", index=int(wrong.argmax())
        )
    return Part(name, values, sizes, steps)
