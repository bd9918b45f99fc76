"""Gives decoded values the dtype that was asked for."""

from __future__ import annotations

import numpy as np

from pybridge.kernels.codes import BYTES_LIST
from pybridge.structure import dtypes
from pybridge.structure.arrays import offsets
from pybridge.structure.dtypes import Array, DType, Indices
from pybridge.tfrecord.decoding.decoder import Stored
from pybridge.tfrecord.errors import FeatureError

# Values that are many and short are made by one `split`, at a third of the cost of slicing each.
_MANY, _SHORT = 64, 64


def slices(data: bytes, spans: Indices) -> list[bytes]:
    if len(spans) == 1:
        return [data[spans.item(0) : spans.item(1)]]
    return [data[start:stop] for start, stop in zip(*spans.T.tolist(), strict=True)]


def typed(stored: Stored, data: bytes, dtype: DType) -> Stored:
    values = stored.values
    if stored.kind == BYTES_LIST:
        if dtype.kind == "f":
            return _doubles(stored, data, dtype)
        values = _text(stored, data, dtype)
    elif values.dtype is dtype:
        return stored
    else:
        values = _narrowed(stored, dtype)
    return Stored(stored.key, stored.kind, values, *stored[3:])


def _text(stored: Stored, data: bytes, dtype: DType) -> Array:
    spans, is_string = stored.values, dtypes.tag(dtype, "name") == "string"
    items = _split(data, spans, is_string) if len(spans) >= _MANY else None
    if items is None:
        items = raw = slices(data, spans)
        if is_string:
            try:
                items = list(map(bytes.decode, raw))
            except UnicodeDecodeError as error:
                record = stored.record_of_value(raw.index(error.object))
                remedy = 'Declare the feature as `"bytes"`.'
                raise FeatureError(
                    "{value:literal} is not UTF-8.", remedy, index=record, value=error.object[:80]
                ) from None
    return np.fromiter(items, dtype, len(items))


def _split(data: bytes, spans: Indices, is_string: bool) -> list[str] | list[bytes] | None:
    from pybridge.kernels.decoder import join

    size = int((spans[:, 1] - spans[:, 0]).sum())
    if size > _SHORT * len(spans):
        return None
    joined = np.empty(size + len(spans), np.uint8)
    join(np.frombuffer(data, np.uint8), spans, joined)
    if np.count_nonzero(joined) != size:  # A value holds the separator.
        return None
    text = joined[:-1].tobytes()
    try:
        return text.decode().split("\0") if is_string else text.split(b"\0")
    except UnicodeDecodeError:
        return None


def _narrowed(stored: Stored, dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        values = stored.values.astype(dtype, copy=False)
    if dtype != stored.values.dtype:
        changed = dtypes.changed_by_cast(stored.values, values)
        if changed.any():
            first = int(changed.argmax())
            raise FeatureError(
                "{dtype:dtype} cannot hold {value:literal}.",
                "Declare the feature as {stored:dtype}.",
                index=stored.record_of_value(first),
                dtype=dtype,
                value=stored.values.item(first),
                stored=stored.values.dtype,
            )
    return values.view(dtype)


def _doubles(stored: Stored, data: bytes, dtype: DType) -> Stored:
    """Reads bytes values as little-endian doubles, any number in each."""
    each, rest = np.divmod(stored.values[:, 1] - stored.values[:, 0], 8)
    if rest.any():
        problem = "a bytes value is not a whole number of float64 values, which take 8 bytes each."
        record = stored.record_of_value(int(rest.astype(bool).argmax()))
        raise FeatureError(problem, 'Declare the feature as `"bytes"`.', index=record)
    before = offsets(each)
    counts, sizes = np.diff(before[offsets(stored.counts)]), np.diff(before[offsets(stored.sizes)])
    values = np.frombuffer(bytearray().join(slices(data, stored.values)), dtype)
    fewest, most = (int(sizes.min()), int(sizes.max())) if len(sizes) else (stored.fewest, stored.most)
    return stored._replace(values=values, counts=counts, sizes=sizes, fewest=fewest, most=most)
