"""TFRecord files from R, where features and schemas are plain lists that `saveRDS()` can keep."""

from __future__ import annotations

import inspect
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

import pybridge
from pybridge.columns import Chunk
from pybridge.dataset import Dataset
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import Cursor, Relay, SameCount
from pybridge.rbridge.dialect import R
from pybridge.rbridge.functions import RFunction
from pybridge.rbridge.ranks import settled
from pybridge.rbridge.vectors import RAW_BYTES
from pybridge.tfrecord.features import Feature, Features
from pybridge.tfrecord.reading import raw_records
from pybridge.tfrecord.schema import Schema

__all__ = ["index", "infer", "records", "write"]

_REPORT_SECONDS = 0.2
_DECIDERS = 1024


def records(filenames: Any, compression_type: Any, on_error: Any) -> Dataset:
    return raw_records(filenames, compression_type, on_error, RAW_BYTES)


def infer(filenames: Any, **options: Any) -> dict[str, Any]:
    return _described(pybridge.infer_schema(filenames, **options))


def index(filenames: Any, index_files: Any, overwrite: Any) -> Any:
    return np.array(pybridge.write_index(filenames, index_files, overwrite=overwrite), object)


def write(dataset: Dataset, progress: RFunction, **options: Any) -> dict[str, Any] | None:
    stage = _Reported(settled(dataset.stage, None, _DECIDERS), progress)
    schema = pybridge.write_tfrecords(Dataset(stage), **options)
    return None if schema is None else _described(schema)


def _features(group: Features | None, inferred: bool) -> dict[str, Any] | None:
    return None if group is None else {name: _feature(feature, inferred) for name, feature in group.items()}


def _feature(feature: Feature, inferred: bool) -> tuple[str, dict[str, Any]]:
    """The name of a feature's class, and its arguments as elements."""
    positional, named = feature.arguments()
    arguments = inspect.signature(type(feature)).bind(*positional, **named).arguments
    if inferred and arguments["dtype"] == "bytes":
        arguments["dtype"] = "byte"  # Declared bytes are always raw.
    if "partitions" in arguments:
        arguments["partitions"] = tuple(map(tuple, arguments["partitions"]))
    return type(feature).__name__, pybridge.normalize(arguments)


def _described(schema: Schema) -> dict[str, Any]:
    summaries = schema.summaries

    def counts(name: str) -> Any:
        values = [getattr(summary, name) for summary in summaries]
        return np.ma.masked_equal(np.array([-1 if value is None else value for value in values], np.int64), -1)

    def texts(values: Any) -> Any:
        return np.array(list(values), object)

    return {
        "features": _features(schema.features, schema.inferred),
        "sequence_features": _features(schema.sequence_features, schema.inferred),
        "code": schema.code("r"),
        "table": schema.table(R),
        "records": float(schema.records),
        "complete": schema.complete,
        "summary": {
            "name": texts(summary.name for summary in summaries),
            "is_list": np.array([summary.is_list for summary in summaries], bool),
            "dtype": texts(summary.dtype for summary in summaries),
            "shape": texts(R.shape(summary.shape) for summary in summaries),
            **{name: counts(name) for name in ("missing", "shortest", "longest")},
        },
    }


@dataclass(eq=False, repr=False)
class _Reported(SameCount):
    """Now and then tells an R function how many more elements have gone by."""

    progress: RFunction
    name = "progress"

    def open(self, run: Run) -> Cursor:
        return _Reporting(self.upstream.open(run), self.progress)


class _Reporting(Relay):
    def __init__(self, upstream: Cursor, progress: RFunction) -> None:
        super().__init__(upstream)
        self._progress = progress
        self._told, self._told_at = 0, -_REPORT_SECONDS

    def _pull(self, limit: int) -> Chunk | None:
        if self.position and time.monotonic() - self._told_at >= _REPORT_SECONDS:
            self._progress(np.float64(self.position - self._told))
            self._told, self._told_at = self.position, time.monotonic()
        return self.upstream.pull(limit)
