"""Chooses the feature that reads a field back, from the values written so far."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.errors import DTypeError, ShapeError
from pybridge.structure import dtypes
from pybridge.structure.dtypes import BYTES, DType
from pybridge.tfrecord.features import (
    Feature,
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from pybridge.tfrecord.kinds import FLOAT32, FLOAT64, kind_of


class Form(NamedTuple):
    """What is known of a field. Its `dtype` is None until it has a value, and its `shape` until it has a rank."""

    dtype: DType | None = None
    shape: tuple[int | None, ...] | None = None
    ragged_rank: int = 0
    is_sparse: bool = False
    is_vector: bool = False  # Even if `shape` is None: an empty list is no scalar.
    has_gaps: bool = False  # Whether some record lacks it.


def stored_dtype(given: DType) -> DType:
    """The dtype for values that the user did not declare."""
    kind_of(given)
    if given.kind == "O":
        return dtypes.STRING if dtypes.tag(given, "name") == "string" else BYTES
    plain = np.dtype(given.type)
    return FLOAT32 if plain == FLOAT64 else plain


def widened(old: Form, new: Form, is_list: bool) -> Form:
    """The form of a field after more records, if what has been written can stay as it is."""
    form = old._replace(
        dtype=_common_dtype(old.dtype, new.dtype),
        is_vector=old.is_vector or new.is_vector,
        has_gaps=old.has_gaps or new.has_gaps,
    )
    if new.shape is not None:
        form = form._replace(**_common_shape(old, new, is_list))  # type: ignore[arg-type]
    if form.is_vector and form.shape == ():
        raise ShapeError("the field is a scalar in some records and an array in others.", "Give it one rank.", index=0)
    return form


def _common_dtype(old: DType | None, new: DType | None) -> DType | None:
    if old is None or new is None:
        return new if old is None else old
    common = dtypes.promote(old, new)
    if common is None:
        remedy = "Convert the values so that the field has one type."
        raise DTypeError("{got:dtype}, but earlier records have {wanted:dtype}.", remedy, index=0, got=new, wanted=old)
    return common if kind_of(old) == kind_of(new) else old


def _common_shape(old: Form, new: Form, is_list: bool) -> dict[str, object]:
    assert new.shape is not None
    if old.shape is None:
        shape, ragged_rank = new.shape, new.ragged_rank
        if old.is_vector and shape:  # The records so far were empty lists.
            shape = (None, *shape[1:])
        fits = not (old.is_vector and new.is_sparse)
    else:
        shape = tuple(ours if ours == theirs else None for ours, theirs in zip(old.shape, new.shape, strict=False))
        uneven = 0 if new.is_sparse else max([axis for axis, size in enumerate(shape) if size is None], default=0)
        ragged_rank = max(old.ragged_rank, new.ragged_rank, uneven)
        # The steps of a feature list mark its rows, so those alone can turn ragged with no lengths stored.
        fits = len(old.shape) == len(new.shape) and old.is_sparse == new.is_sparse
        fits = fits and ragged_rank <= max(old.ragged_rank, is_list)
    if not fits:
        remedy = "Give the field one rank and kind. If its later axes vary, make it `Ragged` in every element."
        problem = "the value has shape {got:shape}, but earlier records have {wanted:shape}."
        raise ShapeError(problem, remedy, index=0, got=new.shape, wanted=(0,) if old.shape is None else old.shape)
    return {"shape": shape, "ragged_rank": ragged_rank, "is_sparse": new.is_sparse}


def feature_for(name: str, is_list: bool, form: Form, final: bool = False) -> Feature:
    """Until it is `final`, a sparse feature stores each record's shape, since a later one may differ."""
    dtype = BYTES if form.dtype is None else form.dtype
    shape = form.shape if form.shape is not None else (None,) * (form.is_vector or is_list)
    if form.is_sparse:
        size = list(shape) if final and None not in shape else f"{name}/shape"
        keys = [f"{name}/index_{axis}" for axis in range(len(shape))]
        return VarLenFeature(dtype) if is_list else SparseFeature(keys, name, dtype, size)
    if form.ragged_rank:
        lengths = [("row_lengths", f"{name}/row_lengths_{level}") for level in range(form.ragged_rank - is_list)]
        return RaggedFeature(
            dtype, None, [*lengths, *(("uniform_row_length", size) for size in shape[form.ragged_rank + 1 :])]
        )
    if shape and (is_list or shape[0] is None):
        return FixedLenSequenceFeature(shape[1:], dtype, allow_missing=not is_list)
    if is_list:
        raise ShapeError("a feature list needs steps, but this is a scalar.", "Move it to the context.", index=0)
    return FixedLenFeature(shape, dtype, np.ma.masked if form.has_gaps else None)
