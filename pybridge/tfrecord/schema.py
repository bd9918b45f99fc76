"""What a file holds: its features, shown as a table and as code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pybridge.errors import PYTHON, Dialect, dtype_name
from pybridge.structure.arguments import one_of
from pybridge.structure.specs import ArraySpec, RaggedSpec, SparseSpec
from pybridge.tfrecord.decoding.decoder import Key
from pybridge.tfrecord.decoding.parser import feature_spec
from pybridge.tfrecord.errors import printable
from pybridge.tfrecord.features import Feature, Features, Partition

_R_NAMES = {
    "FixedLenFeature": "fixed_len_feature",
    "FixedLenSequenceFeature": "fixed_len_sequence_feature",
    "VarLenFeature": "var_len_feature",
    "RaggedFeature": "ragged_feature",
    "SparseFeature": "sparse_feature",
}


class Summary(NamedTuple):
    """One feature. A length counts its values, or its steps if it `is_list`; None is not known."""

    name: str
    is_list: bool
    dtype: str
    shape: tuple[int | None, ...]
    missing: int | None
    shortest: int | None
    longest: int | None


@dataclass(frozen=True, repr=False)
class Schema:
    """The features of some files, from `infer_schema` or `write_tfrecords`. Pass it to `read_tfrecords` as `features`.

    `sequence_features` is None for Examples. `records` were looked at, which is all of them if `complete`.

    >>> schema = pb.write_tfrecords([{"label": 1, "tokens": [4, 5]}], "data.tfrecord")
    >>> print(schema.code())
    features = {
        'label': pb.FixedLenFeature([], 'int64'),
        'tokens': pb.FixedLenSequenceFeature([], 'int64', allow_missing=True),
    }
    """

    features: Features
    sequence_features: Features | None = None
    records: int = field(default=0, compare=False)
    complete: bool = field(default=True, compare=False)
    # For each feature that was inferred, how many records have it at each length.
    lengths: Mapping[Key, Mapping[int, int]] = field(default_factory=dict, compare=False)
    inferred: bool = field(default=False, compare=False)

    @property
    def kind(self) -> str:
        return "Example" if self.sequence_features is None else "SequenceExample"

    def _items(self) -> Iterator[tuple[Key, Feature]]:
        for is_list, group in enumerate((self.features, self.sequence_features or {})):
            yield from ((Key(name, bool(is_list)), feature) for name, feature in group.items())

    @property
    def summaries(self) -> list[Summary]:
        """For each feature: `name`, `is_list`, `dtype`, `shape`, how many records are `missing` it, and its
        `shortest` and `longest` length."""
        summaries = []
        for key, feature in self._items():
            lengths = self.lengths.get(key, {})
            missing = self.records - sum(lengths.values()) if key in self.lengths else None
            shape = tuple(feature_spec(feature, key.is_list).shape)
            extremes = min(lengths, default=None), max(lengths, default=None)
            summaries.append(Summary(*key, dtype_name(feature.dtype), shape, missing, *extremes))
        return summaries

    def table(self, dialect: Dialect = PYTHON) -> str:
        """A line for each feature, under one that says how many records were seen."""
        rows = [["feature", "in", "dtype", "shape", "missing", "length"]]
        for summary, (key, feature) in zip(self.summaries, self._items(), strict=True):
            shape = _form(feature_spec(feature, key.is_list)) + dialect.shape(summary.shape)
            span = dict.fromkeys(str(size) for size in (summary.shortest, summary.longest) if size is not None)
            missing = f"{summary.missing:,} ({summary.missing / self.records:.1%})" if summary.missing else "0"
            section = "sequence" if key.is_list else "context"
            rows.append([printable(key.name), section, summary.dtype, shape, missing, " to ".join(span)])
        shown = [0, *([] if self.sequence_features is None else [1]), 2, 3, *([4, 5] if self.lengths else [])]
        widths = {column: min(60, max(len(row[column]) for row in rows)) for column in shown}
        lines = ["  ".join(row[column].ljust(width) for column, width in widths.items()).rstrip() for row in rows]
        count = f"{self.records:,} {self.kind} record{'' if self.records == 1 else 's'}"
        return "\n".join([count if self.complete else f"A sample of {count}", *lines])

    def code(self, language: str = "python") -> str:
        """The features as `"python"` or `"r"` code, to paste and edit."""
        spell = _python_group if one_of("language", language, ("python", "r")) == "python" else self._r_group
        groups = {"features": self.features, "sequence_features": self.sequence_features}
        return "\n".join(spell(name, group) for name, group in groups.items() if group is not None)

    def _r_group(self, variable: str, group: Features) -> str:
        lines = []
        for name, feature in group.items():
            positional, named = feature.arguments()
            # In R, "bytes" are always raw, while "byte" gives character where it can.
            positional = ["byte" if self.inferred and value == "bytes" else value for value in positional]
            spelled = [*map(_r_value, positional), *(f"{key} = {_r_value(value)}" for key, value in named.items())]
            if isinstance(shape := getattr(feature, "shape", None), tuple):
                spelled[0] = f"shape({', '.join(map(str, shape))})"
            lines.append(f"\n  {_r_value(name)} = {_R_NAMES[type(feature).__name__]}({', '.join(spelled)})")
        return f"{variable} <- list({','.join(lines)}\n)"

    def __repr__(self) -> str:
        return f"{self.table()}\n\n{self.code()}"


def _form(spec: ArraySpec) -> str:
    return "ragged " if isinstance(spec, RaggedSpec) else "sparse " if isinstance(spec, SparseSpec) else ""


def _python_group(variable: str, group: Features) -> str:
    return "".join(
        [f"{variable} = {{\n", *(f"    {name!r}: pb.{feature!r},\n" for name, feature in group.items()), "}"]
    )


def _r_value(value: Any) -> str:
    if isinstance(value, str):
        return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{{{ord(c):x}}}" for c in value) + '"'
    if isinstance(value, bytes):
        return f"as.raw({_r_value(list(value))})"
    if isinstance(value, Partition):
        return f"{value.kind} = {_r_value(value.source)}"
    if isinstance(value, list):
        return f"{'list' if value and isinstance(value[0], Partition) else 'c'}({', '.join(map(_r_value, value))})"
    if value is None or value is np.ma.masked:
        return "NA"
    return {"True": "TRUE", "False": "FALSE", "nan": "NaN"}.get(repr(value), repr(value).replace("inf", "Inf"))
