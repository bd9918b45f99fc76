"""Checks of plain arguments. Whole doubles count as integers, since R has no others to hand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pybridge.errors import ArgumentError


def _is_whole(value: Any) -> bool:
    if type(value) is int:
        return True
    if isinstance(value, float | np.floating):
        return float(value).is_integer()
    if isinstance(value, np.ndarray):
        return value.ndim == 0 and value is not np.ma.masked and _is_whole(value[()])
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def whole(name: str, value: Any, minimum: int | None = 1) -> int:
    if not _is_whole(value) or (minimum is not None and value < minimum):
        bound = "" if minimum is None else " of at least {minimum}"
        problem = "{name:code} must be a whole number" + bound + ", not {value:literal}."
        raise ArgumentError(problem, name=name, minimum=minimum, value=value)
    if not -(2**63) <= int(value) < 2**63:
        raise ArgumentError("{name:code} must fit 64 bits, but is {value:literal}.", name=name, value=value)
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ArgumentError("{name:code} must be `True` or `False`, not {value:literal}.", name=name, value=value)
    return bool(value)


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        problem = "{name:code} must be one of {choices:literal}, not {value:literal}."
        raise ArgumentError(problem, name=name, choices=list(choices), value=value)
    return value


def is_size(value: Any) -> bool:
    return value is None or (_is_whole(value) and bool(value >= -1))


def size_or_none(value: Any) -> int | None:
    return None if value is None or value == -1 else int(value)
