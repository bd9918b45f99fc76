"""Reads the arguments that R sends (see arguments.R). Whatever is not a dict needs no more work."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import pybridge
from pybridge.dataset.randomness import Drawn
from pybridge.errors import ArgumentError
from pybridge.rbridge.functions import RFunction, RGenerator
from pybridge.rbridge.handles import plain
from pybridge.rbridge.inbound import read_chunk, read_slices, read_value
from pybridge.rbridge.vectors import R_ONLY_DTYPES, Node, type_name
from pybridge.structure.specs import RaggedSpec, Shape, SparseSpec, Spec, TensorSpec


def read_argument(argument: Any) -> Any:
    return _READERS[argument["as"]](argument) if type(argument) is dict else plain(argument)


def _list(node: Node) -> Any:
    items = map(read_argument, node["items"])
    return list(items) if node["names"] is None else dict(zip(node["names"].tolist(), items, strict=True))


def call(function: Callable[..., Any], node: Node) -> Any:
    """Calls `function` with an R list, whose items without names come first."""
    items = list(map(read_argument, node["items"]))
    datasets = [item for item in items if isinstance(item, pybridge.Dataset)]
    for item in items if datasets else ():
        taker = item.reduce_func if isinstance(item, pybridge.Reducer) else item
        if isinstance(taker, RFunction):
            taker.expect(datasets[0])
    names = [""] * len(items) if node["names"] is None else node["names"].tolist()
    named = {name: item for name, item in zip(names, items, strict=True) if name}
    return function(*items[: len(items) - len(named)], **named)


def public(name: str) -> Any:
    """The core's object called `name`, such as `Dataset.range`."""
    return operator.attrgetter(name)(pybridge)


def _spec(node: Node) -> Spec:
    dtype = read_value(node["prototype"]).dtype
    dtype = (
        R_ONLY_DTYPES["bytes"]
        if node["type"] == "bytes"
        else dtype
        if type_name(dtype) == node["type"]
        else node["type"]
    )
    shape = read_argument(node["shape"])
    if node["kind"] == "ragged":
        return RaggedSpec(shape, dtype, node["ragged_rank"])
    return (SparseSpec if node["kind"] == "sparse" else TensorSpec)(shape, dtype)


def nested_spec(spec: Any) -> Any:
    if isinstance(spec, list):
        return tuple(map(nested_spec, spec))
    if isinstance(spec, dict):
        return {name: nested_spec(field) for name, field in spec.items()}
    if spec is not None and not isinstance(spec, pybridge.Spec):
        raise ArgumentError("{value:literal} is not a spec.", "Get one from `spec_of()` or `element_spec`.", value=spec)
    return spec or pybridge.NoneSpec()


_READERS: dict[str, Callable[[Node], Any]] = {
    "list": _list,
    "shape": lambda node: Shape(node["sizes"].tolist()),
    "spec": _spec,
    "holder": lambda node: public(node["name"])(nested_spec(read_argument(node["element_spec"]))),
    "missing": lambda node: np.ma.masked,
    "dtype": lambda node: R_ONLY_DTYPES[node["name"]],
    "drawn": lambda node: Drawn(node["seed"]),
    "value": lambda node: read_value(node["node"]),
    "chunk": lambda node: read_chunk(node["node"]),
    "slices": lambda node: read_slices(node["node"]),
    "function": lambda node: RFunction(node["box"], node["role"]),
    "generator": lambda node: RGenerator(node["box"]),
    "call": lambda node: call(public(node["name"]), node["arguments"]),
}
