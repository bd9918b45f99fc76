"""Writes values as JSON for saved states: the state of a scan, and the options that identify a pipeline."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pybridge.dataset.stage import Stage
from pybridge.errors import dtype_name
from pybridge.structure.arrays import as_array, bare_scalar, is_masked
from pybridge.structure.dtypes import STRING, same
from pybridge.structure.nest import flatten
from pybridge.structure.specs import Composite
from pybridge.structure.tree import Tree

_MOST_BYTES = 1 << 14


def is_small(element: Any) -> bool:
    """Whether `encode_element` takes it: a little dense data, with no tags and nothing missing."""
    leaves = [leaf for leaf in flatten(element) if leaf is not None]
    if any(isinstance(leaf, Composite) for leaf in leaves):
        return False
    arrays = list(map(as_array, leaves))
    plain = all(same(a.dtype, STRING) or not (a.dtype.metadata or a.dtype.names or is_masked(a)) for a in arrays)
    text = sum(len(item or "") for array in arrays if array.dtype.kind == "O" for item in array.flat)
    return plain and text + sum(array.nbytes for array in arrays) <= _MOST_BYTES


def encode_element(tree: Tree, element: Any) -> list[Any]:
    return [None if leaf is None else _encode_array(as_array(leaf)) for leaf in tree.flatten(element)]


def _encode_array(array: Any) -> list[Any]:
    content = array.ravel().tolist() if array.dtype.kind == "O" else base64.b64encode(array.tobytes()).decode()
    return [array.dtype.str, list(array.shape), content]


def decode_element(tree: Tree, leaves: list[Any]) -> Any:
    return tree.build(None if leaf is None else _decode_array(*leaf) for leaf in leaves)


def _decode_array(dtype: str, shape: list[int], content: Any) -> Any:
    flat = np.array(content, STRING) if isinstance(content, list) else np.frombuffer(base64.b64decode(content), dtype)
    array = flat.reshape(shape).copy()
    return array if shape else bare_scalar(array)


def fingerprint(root: Stage) -> str:
    """The same for pipelines of the same stages, options and files, in any process."""
    stages = [[stage.name, len(stage.inputs()), _spelled(stage.identity())] for stage in root.walk()]
    return hashlib.sha256(json.dumps(stages).encode()).hexdigest()[:32]


def _spelled(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else repr(value)
    if isinstance(value, np.ndarray | np.generic):
        return _spelled(value.tolist())
    if isinstance(value, np.dtype):
        return dtype_name(value)
    if isinstance(value, list | tuple):
        return list(map(_spelled, value))
    if isinstance(value, Mapping):
        return [[_spelled(key), _spelled(item)] for key, item in value.items()]
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "identity"):
        return _spelled(value.identity())
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, *(_spelled(getattr(value, field.name)) for field in dataclasses.fields(value))]
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))
