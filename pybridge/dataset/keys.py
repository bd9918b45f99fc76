"""The keys that elements are grouped by: integers and strings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pybridge.columns import Chunk
from pybridge.dataset.functions import Function, located, scalars_of
from pybridge.errors import DTypeError
from pybridge.structure.normalize import normalize

Key = int | str | bytes


def as_key(value: Any) -> Key:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str | bytes):
        raise DTypeError("`key_func` returned {value:literal}.", "Return one integer or string.", value=value)
    return value


def keys_from(function: Function, chunk: Chunk, convert: Callable[[Any], Any], stage: str, first: int) -> Any:
    keys, error = scalars_of(*function.each(chunk), convert)
    return keys, error and located(error, stage, first + len(keys))


def ascending(keys: Any) -> list[Key]:
    return sorted(keys, key=lambda key: (isinstance(key, str), isinstance(key, bytes), key))


def key_leaf(key: Key) -> Any:
    return np.uint64(key) if isinstance(key, int) and key >= 2**63 else normalize(key)
