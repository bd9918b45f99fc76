"""Datasets of TFRecord files."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from pybridge.dataset import Dataset
from pybridge.structure.dtypes import BYTES, DType
from pybridge.tfrecord.container.damage import skips_damage
from pybridge.tfrecord.container.paths import record_files
from pybridge.tfrecord.container.streams import compression_named
from pybridge.tfrecord.decoding.parser import Parser
from pybridge.tfrecord.features import wanted_features
from pybridge.tfrecord.inference import complete_shorthand, schema_for_reading
from pybridge.tfrecord.parsing import schema_groups
from pybridge.tfrecord.records import Records
from pybridge.tfrecord.schema import Schema
from pybridge.tfrecord.streaming import RecordFiles


def TFRecordDataset(
    filenames: Any,
    compression_type: str | None = None,
    buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    *,
    on_error: str = "raise",
) -> Dataset:
    """The records of TFRecord files, as bytes, file after file. Both checksums are always checked.

    `filenames` are paths, patterns or folders. GZIP and ZLIB are recognised from the content, so `compression_type`
    changes nothing; nor do `buffer_size` and `num_parallel_reads`. `on_error="skip"` goes on after damage, and warns.

    >>> pb.write_tfrecords([b"first", b"second"], "data.tfrecord.gz")
    >>> list(pb.TFRecordDataset("data.tfrecord.gz"))
    [b'first', b'second']
    """
    return raw_records(filenames, compression_type, on_error)


def raw_records(filenames: Any, compression_type: Any, on_error: Any, dtype: DType = BYTES) -> Dataset:
    compression_named(compression_type)
    skip = skips_damage(on_error)
    return _dataset(filenames, Records(record_files(filenames), None, skip, dtype))


def read_tfrecords(
    filenames: Any, features: Any = None, sequence_features: Any = None, *, on_error: str = "raise"
) -> Dataset:
    """The records of TFRecord files, parsed: a dict for an Example, and `(context, sequence)` for a SequenceExample.

    `features` and `sequence_features` map names to features such as `FixedLenFeature`, or to a dtype or `"byte"`,
    `"float"` or `"int"`, whose shape is inferred. `features` may be a `Schema`. With neither, all are inferred.
    The other arguments are those of `TFRecordDataset`.

    >>> _ = pb.write_tfrecords([{"label": 1, "tokens": [4, 5]}, {"label": 0, "tokens": [6]}], "data.tfrecord")
    >>> next(iter(pb.read_tfrecords("data.tfrecord").padded_batch(2)))
    {'label': array([1, 0]), 'tokens': array([[4, 5], [6, 0]])}
    """
    skip = skips_damage(on_error)
    files = record_files(filenames)
    return _dataset(filenames, Records(files, _parser(files, features, sequence_features, skip), skip))


def _parser(files: Sequence[str], features: Any, sequence_features: Any, skip: bool) -> Parser:
    if features is None and sequence_features is None:
        schema = schema_for_reading(files, skip)
        return Parser(schema.features, schema.sequence_features, watchful=True, sampled=not schema.complete)
    if isinstance(features, Schema):
        sampled = not features.complete
        return Parser(*schema_groups(features, sequence_features), watchful=sampled, sampled=sampled)
    groups = [wanted_features("features", features)]
    groups += [] if sequence_features is None else [wanted_features("sequence_features", sequence_features)]
    schema = complete_shorthand(files, groups, skip)
    return Parser(schema.features, schema.sequence_features, sampled=not schema.complete)


def _dataset(filenames: Any, records: Records) -> Dataset:
    if not (isinstance(filenames, Dataset) and filenames.stage.reorders_each_pass()):
        return Dataset(RecordFiles(records))
    # Shuffled names are read anew in each epoch, so that their order changes as the user meant.
    return filenames.flat_map(lambda name: Dataset(RecordFiles(dataclasses.replace(records, files=record_files(name)))))
