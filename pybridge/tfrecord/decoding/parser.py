"""Turns serialised records into a table, as a set of features asks."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from pybridge.columns import Column, Table
from pybridge.errors import ArgumentError, Path
from pybridge.structure.dtypes import DType, Indices
from pybridge.structure.specs import ArraySpec, RaggedSpec, SparseSpec, Spec, TensorSpec
from pybridge.structure.tree import LEAF, Tree
from pybridge.tfrecord.decoding import dense, uneven
from pybridge.tfrecord.decoding.decoder import Decoder, Key, NewNames, Stored
from pybridge.tfrecord.decoding.survey import keys_in, suggest
from pybridge.tfrecord.decoding.values import typed
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.features import (
    Feature,
    Features,
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
)
from pybridge.tfrecord.kinds import INT64, kind_of

_MAX_FIXED_VALUES = 1 << 23
_SCAN_ALL = (
    "The features were inferred from a sample. To scan every record first, pass"
    " `infer_schema(filenames, scan_all=True)` as `features`; or declare the features."
)


def sources_of(name: str, feature: Feature) -> list[tuple[str, DType]]:
    """The stored features that `feature` is read from: its values, and then what arranges them."""
    others: list[str] = []
    if isinstance(feature, RaggedFeature):
        others = [source for _, source in feature.partitions if isinstance(source, str)]
    elif isinstance(feature, SparseFeature):
        others = [*feature.index_key, feature.size] if isinstance(feature.size, str) else [*feature.index_key]
    value_key = getattr(feature, "value_key", None)
    return [(name if value_key is None else value_key, feature.dtype), *((other, INT64) for other in others)]


class Parser:
    """Reads Examples as dicts or, if there are `sequence_features`, SequenceExamples as pairs of dicts.

    A `watchful` parser refuses records with other features. One whose features were `sampled` blames the sample.
    """

    def __init__(
        self, features: Features, sequence_features: Features | None, watchful: bool = False, sampled: bool = False
    ) -> None:
        self.groups = [features] if sequence_features is None else [features, sequence_features]
        self._watchful, self._sampled = watchful, sampled
        trees = [Tree(dict, tuple(group), (LEAF,) * len(group)) for group in self.groups]
        self.tree = trees[0] if sequence_features is None else Tree.tuple_of(trees)
        self._kinds: dict[Key, int] = {}
        self._slots: dict[Key, int] = {}
        self._paths: list[Path] = []
        self._fields: list[tuple[Path, Feature, list[int]]] = []
        self._specs: list[Spec] = []
        fields = [
            (name, feature, bool(is_list))
            for is_list, group in enumerate(self.groups)
            for name, feature in group.items()
        ]
        for path, (name, feature, is_list) in zip(self.tree.paths, fields, strict=True):
            if is_list and isinstance(feature, FixedLenFeature | SparseFeature):
                remedy = "Use `FixedLenSequenceFeature`, `VarLenFeature` or `RaggedFeature`."
                raise ArgumentError(
                    "{kind:code} cannot read a feature list.", remedy, path=path, kind=type(feature).__name__
                )
            slots = [self._slot(Key(source, is_list), dtype, path) for source, dtype in sources_of(name, feature)]
            self._fields.append((path, feature, slots))
            self._specs.append(feature_spec(feature, is_list))

    def _slot(self, key: Key, dtype: DType, path: Path) -> int:
        if key not in self._slots:
            self._slots[key], self._kinds[key] = len(self._slots), kind_of(dtype)
            self._paths.append(path)
        if self._kinds[key] != kind_of(dtype):
            raise ArgumentError(
                "the stored feature {name:literal} is declared with two dtypes.", path=path, name=key.name
            )
        return self._slots[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parser, (*[*self.groups, None][:2], self._watchful, self._sampled)

    def __repr__(self) -> str:
        return repr(self.groups)

    def spec(self) -> Any:
        return self.tree.build(self._specs)

    @functools.cached_property
    def decoder(self) -> Decoder:
        return Decoder(self._kinds, self._watchful, self._paths)

    @functools.cached_property
    def max_records(self) -> int:
        """How many to parse at once. Defaults take memory that the records' own size does not show."""
        fixed = sum(math.prod(feature.shape) for _, feature, _ in self._fields if isinstance(feature, FixedLenFeature))
        return max(1, min(self.decoder.max_records, _MAX_FIXED_VALUES // max(1, fixed)))

    def parse(self, data: bytes, spans: Indices) -> Table:
        """All the records, or the error of the first that is at fault."""
        table, error = self.parse_until_error(data, spans)
        if error is not None:
            raise error
        return table

    def parse_one(self, data: bytes, spans: Indices) -> Any:
        try:
            return self.tree.build([next(column.leaves()) for column in self._columns(data, spans)])
        except FeatureError as error:
            raise self._advised(error, data, spans) from None

    def parse_until_error(self, data: bytes, spans: Indices) -> tuple[Table, FeatureError | None]:
        """The records before the first that is at fault, and its error."""
        failure, good = None, spans
        while True:
            try:
                table = Table(self.tree, self._columns(data, good), len(good))
                return table, None if failure is None else self._advised(failure, data, spans)
            except FeatureError as error:  # Each check runs over all records, so another may fail on an earlier one.
                failure, good = error.with_traceback(None), spans[: error.index or 0]

    def _advised(self, error: FeatureError, data: bytes, spans: Indices) -> FeatureError:
        if self._sampled and error.path and "TFRecordDataset" not in error.args[1]:
            error.args = (error.args[0], _SCAN_ALL)
        elif "lacks" in error.values:
            known = set(keys_in(data, spans[error.index or 0 :][:1])) - set(self._slots)
            suggest(error, error.values["lacks"], known)
        return error

    def _columns(self, data: bytes, spans: Indices) -> list[Column]:
        try:
            found = self.decoder.decode(data, spans)
        except NewNames as new:
            problem = "the record has this feature, which the schema lacks."
            raise FeatureError(problem, _SCAN_ALL, index=new.record, path=(new.keys[0].name,)) from None
        columns = []
        for path, feature, slots in self._fields:
            try:
                columns.append(_column(feature, typed(found[slots[0]], data, feature.dtype), found, slots))
            except FeatureError as error:
                raise error.at(path=path) from None
        return columns


def _column(feature: Feature, stored: Stored, found: list[Stored], slots: list[int]) -> Column:
    if isinstance(feature, FixedLenFeature):
        return dense.fixed_column(feature, stored)
    if isinstance(feature, FixedLenSequenceFeature):
        return dense.sequence_column(feature, stored)
    parts = [found[slot] for slot in slots[1:]]
    if isinstance(feature, RaggedFeature):
        return uneven.ragged_feature_column(feature, stored, parts)
    if isinstance(feature, SparseFeature):
        return uneven.sparse_feature_column(feature, stored, parts)
    return uneven.var_len_column(stored)


def feature_spec(feature: Feature, is_list: bool) -> ArraySpec:
    if isinstance(feature, FixedLenFeature):
        return TensorSpec(feature.shape, feature.dtype)
    if isinstance(feature, FixedLenSequenceFeature):
        return TensorSpec((None, *feature.shape), feature.dtype)
    if isinstance(feature, SparseFeature):
        return SparseSpec(
            [None] * len(feature.index_key) if isinstance(feature.size, str) else feature.size, feature.dtype
        )
    if not isinstance(feature, RaggedFeature):
        return SparseSpec([None] * (1 + is_list), feature.dtype)
    levels = [source for _, source in feature.partitions]
    inner: list[int] = []
    while levels and isinstance(levels[-1], int):
        inner.insert(0, levels.pop())
    depth = len(levels) + is_list
    shape = (*[None] * (depth + 1), *inner)
    return RaggedSpec(shape, feature.dtype, depth) if depth else TensorSpec(shape, feature.dtype)


def spans_of(lengths: Indices) -> Indices:
    """The spans of records that lie end to end."""
    ends = np.cumsum(lengths)
    return np.stack([ends - lengths, ends], axis=1)
