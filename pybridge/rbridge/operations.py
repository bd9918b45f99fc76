"""What R's `core()` can ask for. Each operation returns a node, or a value that reticulate converts well."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pybridge.columns import Rows, Table
from pybridge.rbridge import datasets, records, values
from pybridge.rbridge.arguments import call, public, read_argument
from pybridge.rbridge.handles import RIterator
from pybridge.rbridge.inbound import read_value
from pybridge.rbridge.outbound import Outbound, Ready
from pybridge.rbridge.passes import Pass
from pybridge.rbridge.storage import Storage
from pybridge.rbridge.vectors import Node

# The functions that R needs beside the core's public ones.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "configure": Storage.configure,
    **{name: getattr(module, name) for module in (datasets, records, values) for name in module.__all__},
}


def _call(name: str, arguments: Node) -> Any:
    result = call(_FUNCTIONS.get(name) or public(name), arguments)
    if isinstance(result, Ready):
        return result.node
    outbound = Outbound(Storage())
    return outbound.chunk(result) if isinstance(result, Rows | Table) else outbound.value(result)


@dataclass
class _Held:
    """Arguments that R keeps for many calls."""

    arguments: list[Any]


def _parse(name: str, serialized: Node | bytearray, features: _Held) -> Any:
    records = serialized if isinstance(serialized, bytearray) else read_value(serialized)
    return Outbound(Storage(), dims=True).value(public(name)(records, *features.arguments))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": _call,
    "read": Pass.read,
    "close": Pass.close,
    "stand_in": RIterator,
    "hold": lambda arguments: _Held(read_argument(arguments)),
    "parse": _parse,
}
