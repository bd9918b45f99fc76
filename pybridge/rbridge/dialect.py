"""Messages as an R user would write them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pybridge.dataset import Dataset
from pybridge.errors import Dialect, Path
from pybridge.rbridge.vectors import type_name
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.specs import ArraySpec, HolderSpec, NoneSpec, TensorSpec
from pybridge.tfrecord.features import Feature

# R's names for the sources, and for whatever else is not simply `dataset_<method>`.
FUNCTIONS = {
    "from_list": "list_dataset",
    "from_tensors": "tensors_dataset",
    "from_tensor_slices": "tensor_slices_dataset",
    "from_generator": "generator_dataset",
    "range": "range_dataset",
    "random": "random_integer_dataset",
    "list_files": "file_list_dataset",
    "zip": "zip_datasets",
    "sample_from_datasets": "sample_from_datasets",
    "as_numpy_iterator": "as_array_iterator",
    "element_spec": "element_spec",
    "output_shapes": "output_shapes",
    "output_types": "output_types",
    "get_state": "iterator_get_state",
    "set_state": "iterator_set_state",
    "TFRecordDataset": "tfrecord_dataset",
    "FixedLenFeature": "fixed_len_feature",
    "FixedLenSequenceFeature": "fixed_len_sequence_feature",
    "VarLenFeature": "var_len_feature",
    "RaggedFeature": "ragged_feature",
    "SparseFeature": "sparse_feature",
    "Reducer": "reducer",
    "TensorSpec": "spec_of",
}
_WORDS = {"tuple": "list", "dict": "list", "namedtuple": "list"}
_CONSTANTS = {"None": "NULL", "True": "TRUE", "False": "FALSE", "np.ma.masked": "NA"}
# In messages these are arguments, though methods have the same names.
_ARGUMENTS = ("window", "output_shapes", "output_types")
_MOST_SHOWN = 12


def function_name(name: str) -> str:
    """R's name for a function or method of the core."""
    return FUNCTIONS.get(name, f"dataset_{name}" if name.isidentifier() and hasattr(Dataset, name) else name)


def r_name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.]*", name)
    return name if is_plain else "`" + _quoted(name)[1:-1].replace("`", "\\`") + "`"


def _quoted(text: str) -> str:
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else json.dumps(c)[1:-1] for c in text) + '"'


class RDialect(Dialect):
    def code(self, text: str) -> str:
        if text in _WORDS or text.startswith('"'):
            return _WORDS.get(text, text)
        if text not in _ARGUMENTS and (text in FUNCTIONS or function_name(text) != text):
            return f"`{function_name(text)}()`"
        text = re.sub(r"\b(None|True|False|np\.ma\.masked)\b", lambda match: _CONSTANTS[match[0]], text)
        return "`" + re.sub(r"(?<=\w)=(?=\S)", " = ", text).removeprefix("pb.") + "`"

    def ordinal(self, number: int) -> str:
        return str(number + 1)

    def path(self, path: Path) -> str:
        return "".join(f"[[{step + 1}]]" if isinstance(step, int) else f"${r_name(str(step))}" for step in path)

    def shape(self, sizes: Sequence[int | None]) -> str:
        return f"[{', '.join('NA' if size is None else str(size) for size in sizes)}]"

    def dtype(self, dtype: Any) -> str:
        return _quoted(type_name(dtype))[1:-1]

    def literal(self, value: object) -> str:
        if isinstance(value, np.ndarray | np.generic):
            cells = np.ravel(value)[: _MOST_SHOWN + 1].tolist()
            return (
                self._vector([np.ma.masked if cell is None else cell for cell in cells])
                if value is not np.ma.masked
                else "NA"
            )
        if isinstance(value, Mapping):
            return _call("list", [f"{r_name(str(key))} = {self.literal(item)}" for key, item in value.items()])
        if isinstance(value, list | tuple):
            return self._vector(value)
        if isinstance(value, ArraySpec | HolderSpec | NoneSpec):
            return f"<{self.spec(value)}>"
        if isinstance(value, Sparse | Ragged):
            return f"<{self.spec(value._spec)}>"
        if isinstance(value, Dataset | Feature):
            return "a dataset" if isinstance(value, Dataset) else f"{function_name(type(value).__name__)}(...)"
        if isinstance(value, str):
            return _quoted(value if len(value) <= 200 else value[:200] + "...")
        if isinstance(value, bytes):
            return f"as.raw({self._vector(list(value[: _MOST_SHOWN + 1]))})"
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace("nan", "NaN").replace("inf", "Inf")
        return _CONSTANTS.get(text := super().literal(value), text)

    def _vector(self, items: Sequence[Any]) -> str:
        shown = list(map(self.literal, items[: _MOST_SHOWN + 1]))
        if items and all(isinstance(item, str | int | float) or item is np.ma.masked for item in items):
            return shown[0] if len(shown) == 1 else _call("c", shown)
        return _call("list", shown)

    def spec(self, spec: Any) -> str:
        """One field's type and shape."""
        kind = type(spec).__name__.removesuffix("Spec").lower()
        if isinstance(spec, ArraySpec):
            words = [] if isinstance(spec, TensorSpec) else [kind]
            return " ".join([*words, self.dtype(spec.dtype), *([self.shape(spec.shape)] if spec.shape else [])])
        return f"{kind} of {self.literal(spec.element_spec)}" if isinstance(spec, HolderSpec) else "NULL"


def _call(function: str, arguments: list[str]) -> str:
    return f"{function}({', '.join(arguments[:_MOST_SHOWN] + ['...'] * (len(arguments) > _MOST_SHOWN))})"


R = RDialect()
