"""TFRecord files: framing, compression, features, inference, indexes and writing."""

from pybridge.tfrecord.errors import CorruptRecordError, FeatureError, SkippedRecordsWarning, StaleIndexError
from pybridge.tfrecord.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from pybridge.tfrecord.index import write_index
from pybridge.tfrecord.inference import infer_schema
from pybridge.tfrecord.parsing import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from pybridge.tfrecord.reading import TFRecordDataset, read_tfrecords
from pybridge.tfrecord.schema import Schema
from pybridge.tfrecord.writer import TFRecordWriter
from pybridge.tfrecord.writing import write_tfrecords

__all__ = [
    "CorruptRecordError",
    "FeatureError",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedFeature",
    "Schema",
    "SkippedRecordsWarning",
    "SparseFeature",
    "StaleIndexError",
    "TFRecordDataset",
    "TFRecordWriter",
    "VarLenFeature",
    "infer_schema",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "read_tfrecords",
    "write_index",
    "write_tfrecords",
]
