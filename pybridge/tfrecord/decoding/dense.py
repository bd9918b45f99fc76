"""Shapes decoded values as `FixedLenFeature` and `FixedLenSequenceFeature` ask."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pybridge.columns import Spans, Stacked
from pybridge.kernels.codes import ABSENT
from pybridge.structure.arrays import is_masked
from pybridge.structure.runs import allocate
from pybridge.tfrecord.decoding.decoder import Stored
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.features import FixedLenFeature, FixedLenSequenceFeature

_VARIES = "Correct the shape. If the number of values varies, use {feature:code}."


def fixed_column(feature: FixedLenFeature, stored: Stored) -> Stacked:
    size, counts, default = math.prod(feature.shape), stored.counts, feature.default_value
    if stored.fewest == stored.most == size and (not stored.missing or default is not None):
        return Stacked(stored.values.reshape(len(counts), *feature.shape))
    given = counts == size
    wrong = ~given | (stored.steps == ABSENT) if default is None else ~given & (counts > 0)
    if wrong.any():
        record = int(wrong.argmax())
        if counts[record]:
            problem = "the record has {got} values, but the shape {shape:shape} takes {size}."
            values: dict[str, Any] = {"got": int(counts[record]), "shape": feature.shape, "size": size}
            raise FeatureError(problem, _VARIES, index=record, feature="FixedLenSequenceFeature", **values)
        remedy = "Give the feature a `default_value`."
        if stored.steps[record] == ABSENT:
            raise FeatureError("the record lacks this feature.", remedy, index=record, lacks=stored.key)
        raise FeatureError("the feature is empty in this record.", remedy, index=record)
    out = allocate((len(counts), *feature.shape), feature.dtype)
    if default is not None:
        out[~given] = np.asarray(default)
        out[given] = stored.values.reshape(int(given.sum()), *feature.shape)
        if is_masked(default):
            mask = np.zeros(out.shape, bool)
            mask[~given] = np.ma.getmaskarray(default)
            out = np.ma.MaskedArray(out, mask)
    return Stacked(out)


def sequence_column(feature: FixedLenSequenceFeature, stored: Stored) -> Spans:
    size = math.prod(feature.shape)
    if stored.key.is_list:
        _check_steps(feature, stored, size)
        lengths = stored.lengths()
    elif size == 1:
        lengths = stored.counts
    else:
        lengths = stored.counts // size if size else np.zeros_like(stored.counts)
        wrong = lengths * size != stored.counts
        if wrong.any():
            record = int(wrong.argmax())
            problem = "the record has {got} values, which do not make whole steps of shape {shape:shape}."
            raise FeatureError(
                problem, "Correct the shape.", index=record, got=int(stored.counts[record]), shape=feature.shape
            )
    steps = len(stored.values) // size if size else int(lengths.sum())
    return Spans.packed(stored.values.reshape(steps, *feature.shape), lengths)


def _check_steps(feature: FixedLenSequenceFeature, stored: Stored, size: int) -> None:
    if stored.missing and not feature.allow_missing:
        remedy = "Pass `allow_missing=True` to read it as having no steps."
        record = int((stored.steps == ABSENT).argmax())
        raise FeatureError("the record lacks this feature list.", remedy, index=record, lacks=stored.key)
    if len(stored.sizes) and not stored.fewest == stored.most == size:
        cell = int((stored.sizes != size).argmax())
        record = stored.record_of_cell(cell)
        raise FeatureError(
            "step {step:ordinal} has {got} values, but the shape {shape:shape} takes {size}.",
            _VARIES,
            index=record,
            step=cell - int(stored.lengths()[:record].sum()),
            got=int(stored.sizes[cell]),
            shape=feature.shape,
            size=size,
            feature="RaggedFeature",
        )
