"""Padded batches from variable-length, nested data and TFRecord files.

>>> import pybridge as pb
>>> pb.pad([[1, 2, 3], [4]]).tolist()
[[1, 2, 3], [4, 0, 0]]
"""

from pybridge import adapters, testing
from pybridge.adapters import from_arrow, read_parquet, to_arrow
from pybridge.dataset import AUTOTUNE, INFINITE, UNKNOWN, Dataset, Iterator, Reducer
from pybridge.errors import (
    ArgumentError,
    DTypeError,
    Error,
    FileError,
    LimitError,
    MissingExtraError,
    PipelineError,
    ShapeError,
    StructureError,
)
from pybridge.padding import pad, unpad
from pybridge.report import PaddingReport, padding_report
from pybridge.structure import nest
from pybridge.structure.normalize import normalize, spec_of
from pybridge.structure.optional import Optional
from pybridge.structure.ragged import Ragged, is_ragged
from pybridge.structure.sparse import Sparse, is_sparse, sparse_concat
from pybridge.structure.specs import (
    DatasetSpec,
    NoneSpec,
    OptionalSpec,
    RaggedSpec,
    Shape,
    SparseSpec,
    Spec,
    TensorSpec,
)
from pybridge.tfrecord import (
    CorruptRecordError,
    FeatureError,
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    Schema,
    SkippedRecordsWarning,
    SparseFeature,
    StaleIndexError,
    TFRecordDataset,
    TFRecordWriter,
    VarLenFeature,
    infer_schema,
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
    read_tfrecords,
    write_index,
    write_tfrecords,
)

__version__ = "0.1.0"

__all__ = [
    "AUTOTUNE",
    "INFINITE",
    "UNKNOWN",
    "ArgumentError",
    "CorruptRecordError",
    "DTypeError",
    "Dataset",
    "DatasetSpec",
    "Error",
    "FeatureError",
    "FileError",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "Iterator",
    "LimitError",
    "MissingExtraError",
    "NoneSpec",
    "Optional",
    "OptionalSpec",
    "PaddingReport",
    "PipelineError",
    "Ragged",
    "RaggedFeature",
    "RaggedSpec",
    "Reducer",
    "Schema",
    "Shape",
    "ShapeError",
    "SkippedRecordsWarning",
    "Sparse",
    "SparseFeature",
    "SparseSpec",
    "Spec",
    "StaleIndexError",
    "StructureError",
    "TFRecordDataset",
    "TFRecordWriter",
    "TensorSpec",
    "VarLenFeature",
    "adapters",
    "from_arrow",
    "infer_schema",
    "is_ragged",
    "is_sparse",
    "nest",
    "normalize",
    "pad",
    "padding_report",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "read_parquet",
    "read_tfrecords",
    "sparse_concat",
    "spec_of",
    "testing",
    "to_arrow",
    "unpad",
    "write_index",
    "write_tfrecords",
]
