"""TFRecord files to batches, and back, against tf.data. TensorFlow writes the files that both sides read."""

import functools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Result, Rows, best_time, check_equal, compare
from benchmarks.workloads import BATCH, Element

AUTOTUNE = tf.data.AUTOTUNE
_FOLDER = tempfile.TemporaryDirectory()


def _feature(value: Any) -> Any:
    if isinstance(value, str):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value.encode()]))
    values = value.reshape(-1).tolist()
    if value.dtype == np.float32:
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def _features(element: Element) -> Any:
    return tf.train.Features(feature={name: _feature(value) for name, value in element.items()})


def _example(element: Element) -> bytes:
    return tf.train.Example(features=_features(element)).SerializeToString()


def _series_record(element: Element) -> bytes:
    record = tf.train.SequenceExample(context=_features({"id": element["id"]}))
    steps = record.feature_lists.feature_list["time_series"].feature
    for step in element["time_series"].tolist():
        steps.add().float_list.value.extend(step)
    return record.SerializeToString()


def _write(name: str, records: Iterable[bytes], compression: str = "") -> str:
    path = str(Path(_FOLDER.name, name))
    with tf.io.TFRecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)
    return path


@functools.cache
def file_of(workload: str) -> str:
    if workload == "series":
        return _write(workload, map(_series_record, workloads.series()))
    if workload == "table":
        columns = workloads.table()
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        return _write(workload, map(_example, rows))
    return _write(workload, map(_example, getattr(workloads, workload)()))


def _tf_forms(files: Any, size: int, parse: Callable[[Any], Any], compression: str = "") -> dict[str, Any]:
    """Batching before parsing, in parallel. A larger read buffer helps on some files and not on others."""

    def pipeline(buffer_size: int | None) -> Any:
        records = tf.data.TFRecordDataset(files, compression, buffer_size)
        dataset = records.batch(size).map(parse, num_parallel_calls=AUTOTUNE).prefetch(AUTOTUNE)
        return lambda: dataset

    return {"tf.data": pipeline(None), "tf.data, 4 MB buffer": pipeline(4 << 20)}


def _parse_tokens(records: Any) -> Any:
    tokens = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
    return tf.io.parse_example(records, {"label": tf.io.FixedLenFeature([], tf.int64), "tokens": tokens})


def _padded(files: Any, size: int) -> Any:
    """The README's call, with the inference of the features inside the timing."""
    return lambda: pb.read_tfrecords(files).padded_batch(size)


def series(name: str) -> Result:
    def parse(records: Any) -> Any:
        context = {"id": tf.io.FixedLenFeature([], tf.string)}
        lists = {"time_series": tf.io.FixedLenSequenceFeature([6], tf.float32)}
        return tf.io.parse_sequence_example(records, context, lists)[:2]

    path, size = file_of("series"), BATCH["series"]
    return compare(name, _padded(path, size), _tf_forms(path, size, parse), 6)


def tokens(name: str) -> Result:
    path, size = file_of("tokens"), BATCH["tokens"]
    return compare(name, _padded(path, size), _tf_forms(path, size, _parse_tokens), 5)


def gzip_tokens(name: str) -> Result:
    path, size = _write("tokens.gz", pb.TFRecordDataset(file_of("tokens")), "GZIP"), BATCH["tokens"]
    return compare(name, _padded(path, size), _tf_forms(path, size, _parse_tokens, "GZIP"), 2)


def _fixed_shapes(name: str, workload: str, target: float) -> Result:
    path, size = file_of(workload), BATCH[workload]
    features = {
        key: tf.io.FixedLenFeature(np.shape(value), tf.string if isinstance(value, bytes) else value.dtype)
        for key, value in next(iter(pb.read_tfrecords(path))).items()
    }
    peers = _tf_forms(path, size, lambda records: tf.io.parse_example(records, features))
    return compare(name, _padded(path, size), peers, target)


def small_files(name: str) -> Result:
    records = list(pb.TFRecordDataset(file_of("tokens")).take(10_000))
    paths = [_write(f"part-{number:04}", records[10 * number : 10 * number + 10]) for number in range(1000)]
    return compare(name, _padded(paths, BATCH["tokens"]), _tf_forms(paths, BATCH["tokens"], _parse_tokens), 1)


def one_at_a_time(name: str) -> Result:
    def pipeline(io: Any, source: Any, **options: Any) -> Any:
        def parse(record: Any) -> Any:
            context, lists = io.parse_single_sequence_example(
                record,
                context_features={"id": io.FixedLenFeature([1], "string")},
                sequence_features={"time_series": io.FixedLenSequenceFeature([6], "float32")},
            )
            return context["id"], lists["time_series"]

        return source(file_of("series")).map(parse, **options).padded_batch(BATCH["series"])

    ours, plain = pipeline(pb, pb.TFRecordDataset), pipeline(tf.io, tf.data.TFRecordDataset)
    parallel = pipeline(tf.io, tf.data.TFRecordDataset, num_parallel_calls=AUTOTUNE).prefetch(AUTOTUNE)
    return compare(name, lambda: ours, {"tf.data": lambda: plain, "tf.data, parallel": lambda: parallel}, 1)


def writing(name: str) -> Iterator[Result]:
    elements, ours = workloads.tokens(), str(Path(_FOLDER.name, "ours"))

    def at_once() -> list[Any]:
        return [pb.write_tfrecords(elements, ours, overwrite=True)]

    def one_by_one() -> list[Any]:
        with pb.TFRecordWriter(ours, overwrite=True) as writer:
            return list(map(writer.write, elements))

    def by_protobuf() -> Iterator[bytes]:
        for element in elements:
            example = tf.train.Example()
            example.features.feature["label"].int64_list.value.append(element["label"])
            example.features.feature["tokens"].int64_list.value.extend(element["tokens"].tolist())
            yield example.SerializeToString()

    peers = {"protobuf and TensorFlow": best_time(lambda: [_write("theirs", by_protobuf())])}
    for label, job, target in ((name, at_once, 5), (f"{name}, one call for each", one_by_one, 1)):
        seconds = best_time(job)
        files = ours, str(Path(_FOLDER.name, "theirs"))
        check_equal(label, *(_tf_forms(path, 1024, _parse_tokens)["tf.data"]() for path in files))
        yield Result(label, seconds, peers, target)


ROWS: Rows = {
    "series file to padded batches": series,
    "tokens file to padded batches": tokens,
    "table file to batches": lambda name: _fixed_shapes(name, "table", 3),
    "wide file to batches": lambda name: _fixed_shapes(name, "wide", 2),
    "tokens file, gzip": gzip_tokens,
    "1,000 small files": small_files,
    "a map that parses one record at a time": one_at_a_time,
    "write tokens": writing,
}
