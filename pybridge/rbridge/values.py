"""Padding, conversions and reports on R's values."""

from __future__ import annotations

from typing import Any

import numpy as np

import pybridge
from pybridge.columns import Chunk, Rows
from pybridge.errors import ArgumentError
from pybridge.padding.padder import shared_padder
from pybridge.rbridge.arguments import nested_spec
from pybridge.rbridge.dialect import R
from pybridge.rbridge.outbound import Outbound, Ready
from pybridge.rbridge.ranks import shaped
from pybridge.rbridge.storage import Storage
from pybridge.structure.arguments import whole
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import join_specs

__all__ = [
    "check",
    "common_spec",
    "concat_sparse",
    "describe_spec",
    "is_compatible",
    "pad_chunk",
    "report",
    "to_dense",
    "to_ragged",
    "to_sparse",
    "unpad_batch",
]


def pad_chunk(chunk: Chunk, padded_shapes: Any = None, *options: Any) -> Any:
    if not len(chunk):
        return pybridge.pad([])
    return shared_padder(padded_shapes, *options).batch(shaped(chunk.table(), padded_shapes))


def unpad_batch(values: Any, lengths: Any, side: Any) -> Rows:
    return Rows(pybridge.unpad(values, lengths, side))


def check(value: Any) -> None:
    """Reading the argument has checked it."""


def to_dense(value: Any, default_value: Any) -> Any:
    if not isinstance(value, Sparse | Ragged):
        raise ArgumentError("`x` must be a sparse or ragged value, not {value:literal}.", value=value)
    return value.to_dense(default_value)


def to_ragged(value: Any, lengths: Any) -> Ragged:
    if isinstance(value, Sparse):
        return Ragged.from_sparse(value)
    if lengths is None or (isinstance(value, np.ndarray) and value.ndim > 1):
        return Ragged.from_dense(value, lengths)
    return Ragged.from_row_lengths(value, lengths)


def to_sparse(value: Any) -> Ready:
    if not isinstance(value, Sparse):
        value = value.to_sparse() if isinstance(value, Ragged) else Sparse.from_dense(value)
    return Ready(Outbound(Storage(), matrices=False).value(value))


def concat_sparse(axis: Any, parts: Chunk, expand_nonconcat_dims: Any) -> Sparse:
    return pybridge.sparse_concat(whole("axis", axis) - 1, parts.rows(), expand_nonconcat_dims)


def describe_spec(spec: Any) -> str:
    return R.literal(spec)


def is_compatible(first: Any, second: Any) -> bool:
    return join_specs(nested_spec(first), nested_spec(second), False) is not None


def common_spec(first: Any, second: Any) -> Any:
    return join_specs(nested_spec(first), nested_spec(second))


def report(dataset: Any, **options: Any) -> dict[str, Any]:
    found = pybridge.padding_report(dataset, **options)
    return {
        "lengths": found.lengths,
        "batch_size": found.batch_size,
        "boundaries": np.array(found.boundaries, np.int64),
        "max_tokens": found.max_tokens,
        "shares": found.shares,
        "text": found.text(R),
    }
