"""How each dtype is stored in a format that has only bytes, float32 and int64."""

from __future__ import annotations

from typing import Any

import numpy as np

from pybridge.errors import DTypeError
from pybridge.kernels.codes import BYTES_LIST, FLOAT_LIST, INT64_LIST, NO_KIND
from pybridge.structure import dtypes
from pybridge.structure.dtypes import BYTES, DType

FLOAT32, FLOAT64, INT64 = np.dtype("<f4"), np.dtype("<f8"), np.dtype("<i8")
DTYPE_OF_KIND = {NO_KIND: BYTES, BYTES_LIST: BYTES, FLOAT_LIST: FLOAT32, INT64_LIST: INT64}
# numpy would read "byte" as int8 and "float" as float64.
_SHORTHAND = {"byte": BYTES, "float": FLOAT32, "int": INT64, float: FLOAT32}


def feature_dtype(name: Any) -> DType:
    """The dtype that a user means, if the format can hold it."""
    if name is None:
        raise DTypeError("a feature needs a dtype.", 'Use `"int64"`, `"float32"`, `"string"` or `"bytes"`.')
    dtype = _SHORTHAND.get(name) if isinstance(name, str | type) else None
    dtype = dtypes.as_dtype(name) if dtype is None else dtype
    if dtype.kind == "O" and not dtype.metadata:
        return BYTES
    kind_of(dtype)
    return dtype if dtype.isnative else dtype.newbyteorder()


def kind_of(dtype: DType) -> int:
    if not dtypes.tag(dtype, "pad_missing"):
        if dtype.kind in "biu":
            return INT64_LIST
        if dtype.kind == "O" or (dtype.kind == "f" and dtype.itemsize == 8):
            return BYTES_LIST
        if dtype.kind == "f" and dtype.itemsize < 8:
            return FLOAT_LIST
    remedy = "A record holds integers, floats, strings and bytes. Convert the values to one of those."
    raise DTypeError("a TFRecord file cannot hold {dtype:dtype}.", remedy, dtype=dtype)
