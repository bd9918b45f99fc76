"""The `parse_*` functions of `tf.io`, for records that are already in memory."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pybridge.columns import Column, Spans, SparseColumn, Table
from pybridge.errors import ArgumentError
from pybridge.padding.stacking import ragged_batches, sparse_batches, stack_column
from pybridge.structure.dtypes import Indices
from pybridge.structure.fills import default_fill
from pybridge.structure.runs import pad_runs
from pybridge.tfrecord.decoding.parser import Parser, spans_of
from pybridge.tfrecord.decoding.single import SingleParser
from pybridge.tfrecord.decoding.survey import Survey, keys_in, shorthand, suggest
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.features import Feature, Features, FixedLenSequenceFeature, RaggedFeature, wanted_features
from pybridge.tfrecord.schema import Schema

Parsed = dict[str, Any]

_KEY = operator.attrgetter("key")
_MOST_PARSERS = 32
_parsers: dict[Hashable, SingleParser] = {}


def parse_single_example(serialized: Any, features: Any) -> Parsed:
    """One Example as a dict. `read_tfrecords` does this for whole files, and far faster.

    `features` maps names to features, or to dtypes, whose shapes are then inferred from this record alone.

    >>> _ = pb.write_tfrecords([{"id": "a", "tokens": [4, 5]}], "data.tfrecord")
    >>> (record,) = pb.TFRecordDataset("data.tfrecord")
    >>> pb.parse_single_example(record, {"id": pb.FixedLenFeature([], "string"), "tokens": "int"})
    {'id': 'a', 'tokens': array([4, 5])}
    """
    parsed: Parsed = _parse_one(serialized, (features,))
    return parsed


def parse_single_sequence_example(
    serialized: Any, context_features: Any = None, sequence_features: Any = None
) -> tuple[Parsed, Parsed]:
    """One SequenceExample as a dict of its context and a dict of its feature lists.

    >>> _ = pb.write_tfrecords([({"id": 7}, {"xy": [[1, 2], [3, 4]]})], "data.tfrecord")
    >>> (record,) = pb.TFRecordDataset("data.tfrecord")
    >>> pb.parse_single_sequence_example(record, {"id": "int"}, {"xy": pb.FixedLenSequenceFeature([2], "int64")})
    ({'id': np.int64(7)}, {'xy': array([[1, 2], [3, 4]])})
    """
    parsed: tuple[Parsed, Parsed] = _parse_one(serialized, (context_features, sequence_features))
    return parsed


def parse_example(serialized: Any, features: Any) -> Parsed:
    """A vector of Examples as one batch. A `FixedLenSequenceFeature` is padded with its `default_value`.

    >>> _ = pb.write_tfrecords([{"tokens": [4, 5]}, {"tokens": [6]}], "data.tfrecord")
    >>> pb.parse_example(list(pb.TFRecordDataset("data.tfrecord")), {"tokens": "int"})
    {'tokens': array([[4, 5], [6, 0]])}
    """
    if _is_one(serialized):
        return parse_single_example(serialized, features)
    batch: Parsed = _batch(*_parse_many(serialized, (features,)))
    return batch


def parse_sequence_example(
    serialized: Any, context_features: Any = None, sequence_features: Any = None
) -> tuple[Parsed, Parsed, Parsed]:
    """A vector of SequenceExamples as a batch: the context, the padded feature lists, and those lists' lengths.

    >>> _ = pb.write_tfrecords([({}, {"x": [4, 5]}), ({}, {"x": [6]})], "data.tfrecord")
    >>> pb.parse_sequence_example(list(pb.TFRecordDataset("data.tfrecord")), None, {"x": "int"})
    ({}, {'x': array([[4, 5], [6, 0]])}, {'x': array([2, 1])})
    """
    one = _is_one(serialized)
    parser, table = _parse_many([serialized] if one else serialized, (context_features, sequence_features))
    context, lists = next(iter(table)) if one else _batch(parser, table)
    lengths = {
        name: column.lengths[0] if one else column.lengths.copy()
        for name, column in table.tree.build(table.columns)[1].items()
        if isinstance(parser.groups[1][name], FixedLenSequenceFeature)
    }
    return context, lists, lengths


def _is_one(serialized: Any) -> bool:
    return isinstance(serialized, bytes | bytearray | memoryview) or getattr(serialized, "shape", None) == ()


def _record(serialized: Any) -> bytes:
    if isinstance(serialized, np.ndarray) and serialized.dtype.kind == "O" and not serialized.ndim:
        serialized = serialized.item()
    if not isinstance(serialized, bytes | bytearray | memoryview):
        remedy = "Give one record of a `TFRecordDataset`. For a vector of them, use `parse_example`."
        raise ArgumentError("`serialized` must be a record's bytes, not {value:literal}.", remedy, value=serialized)
    return bytes(serialized)


def _parse_one(serialized: Any, groups: tuple[Any, ...]) -> Any:
    data = serialized if type(serialized) is bytes else _record(serialized)
    try:
        return (_declared(groups) or _inferred(groups, data, spans_of(np.array([len(data)])))).parse(data)
    except FeatureError as error:
        error.index = None
        raise


def _parse_many(serialized: Any, groups: tuple[Any, ...]) -> tuple[Parser, Table]:
    many = isinstance(serialized, list | tuple) or (isinstance(serialized, np.ndarray) and serialized.dtype.kind == "O")
    records = list(serialized) if many else [serialized]
    if set(map(type, records)) != {bytes}:
        records = list(map(_record, records))
    data, spans = b"".join(records), spans_of(np.fromiter(map(len, records), np.int64, len(records)))
    parser = (_declared(groups) or _inferred(groups, data, spans)).parser
    return parser, parser.parse(data, spans)


def _declared(groups: Sequence[Any]) -> SingleParser | None:
    """The parser that has served these features before, found quickly since `map` asks for each record."""
    try:
        return _parsers.get(_cache_key(groups))
    except (AttributeError, TypeError):  # They are not mappings of features.
        return None


def _cache_key(groups: Sequence[Any]) -> Hashable:
    return tuple([() if group is None else (*group, *map(_KEY, group.values())) for group in groups])


def _remembered(groups: Sequence[Features]) -> SingleParser:
    parser = _declared(groups)
    if parser is None:
        if len(_parsers) >= _MOST_PARSERS:
            _parsers.clear()
        parser = _parsers[_cache_key(groups)] = SingleParser(Parser(groups[0], groups[1] if groups[1:] else None))
    return parser


def _inferred(groups: Sequence[Any], data: bytes, spans: Indices) -> SingleParser:
    if isinstance(groups[0], Schema):
        groups = schema_groups(groups[0], groups[1] if groups[1:] else None)[: len(groups)]
    wanted = [wanted_features("features", group) for group in groups]
    survey = Survey(shorthand(wanted))
    if survey.tallies:
        survey.add(data, spans)
    for key in (key for key, tally in survey.tallies.items() if survey.records and not tally.lengths):
        remedy = "To read a feature that some records lack, declare it with its shape."
        raise suggest(FeatureError("no record has this feature.", remedy, path=(key.name,)), key, keys_in(data, spans))
    return _remembered(survey.completed(wanted))


def schema_groups(schema: Schema, sequence_features: Any) -> tuple[Any, Any]:
    if sequence_features is not None:
        raise ArgumentError("a schema has its own `sequence_features`.", "Pass the schema alone.")
    return schema.features, schema.sequence_features


def _batch(parser: Parser, table: Table) -> Any:
    features = [feature for group in parser.groups for feature in group.values()]
    return table.tree.build(_batched(*pair, len(table)) for pair in zip(features, table.columns, strict=True))


def _batched(feature: Feature, column: Column, count: int) -> Any:
    if isinstance(feature, RaggedFeature):
        return next(ragged_batches(column, [0, count], 1))
    if isinstance(feature, FixedLenSequenceFeature) and isinstance(column, Spans):
        fill = default_fill(feature.dtype) if feature.default_value is None else feature.default_value
        batch = 0, count, int(column.lengths.max(initial=0))
        return next(pad_runs(column.values, column.starts, column.lengths, 0, fill, [batch]))
    if isinstance(column, SparseColumn):
        return next(sparse_batches(column, [0, count], column.shapes.max(axis=0, initial=0)[None]))
    return next(stack_column(column, [0, count]))
