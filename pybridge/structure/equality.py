"""Equality of arrays in which NaN equals NaN and missing equals missing."""

import numpy as np

from pybridge.structure.dtypes import Array


def same_values(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    absent = np.ma.getmaskarray(first)
    if (absent != np.ma.getmaskarray(second)).any():
        return False
    ours, theirs = np.asarray(first), np.asarray(second)
    equal = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    return bool(np.all(equal if absent.dtype.names else equal | absent))
