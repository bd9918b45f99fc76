"""Bridges to other libraries: `arrow`, `torch`, `keras` and `ray`. A library is imported when its adapter is used."""

import importlib
from types import ModuleType

from pybridge.adapters.arrow import from_arrow, read_parquet, to_arrow

__all__ = ["from_arrow", "read_parquet", "to_arrow"]


def __getattr__(name: str) -> ModuleType:
    if name not in ("keras", "ray", "torch"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
