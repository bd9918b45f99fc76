"""TensorFlow and the `tfrecord` package read what we write, and we read what they write."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import pybridge as pb
from tests.tfrecord.records import example, plain, sequence_example

COMPRESSIONS = ["", "GZIP", "ZLIB"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_tf(value):
    if isinstance(value, tf.SparseTensor):
        return tuple(part.numpy().tolist() for part in (value.indices, value.values, value.dense_shape))
    if isinstance(value, dict):
        return {key: from_tf(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(from_tf, value))
    return value.to_list() if isinstance(value, tf.RaggedTensor) else plain(value.numpy())


def tf_features(features):
    """Our features, spelt for TensorFlow."""

    def convert(feature):
        dtype = tf.string if feature.dtype.kind == "O" else tf.as_dtype(feature.dtype)
        if isinstance(feature, pb.RaggedFeature):
            names = {"value_rowids": "ValueRowIds"}
            kinds = [(names.get(kind, kind.title().replace("_", "")), source) for kind, source in feature.partitions]
            return tf.io.RaggedFeature(
                dtype, feature.value_key, [getattr(tf.io.RaggedFeature, kind)(key) for kind, key in kinds]
            )
        if isinstance(feature, pb.SparseFeature):
            return tf.io.SparseFeature(list(feature.index_key), feature.value_key, dtype, list(feature.size))
        positional, named = feature.arguments()
        return getattr(tf.io, type(feature).__name__)(*positional[:-1], dtype, **named)

    return {name: convert(feature) for name, feature in features.items()}


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_tensorflow_reads_what_we_write(compression):
    elements = [
        (
            {
                "id": b"id\0%d" % n,
                "label": -(2**n),
                "tokens": np.arange(n) * 10**n,
                "rows": pb.Ragged.from_row_lengths(np.arange(n + 1), [n, 0, 1]),
                "sparse": pb.Sparse([[0, n]], np.float32([1.5]), [2, 9]),
            },
            {"xy": np.full((n, 2), n / 2, np.float32), "words": pb.Ragged.from_list([[b"a"] * n, [b"b"]])},
        )
        for n in range(9)
    ]
    schema = pb.write_tfrecords(elements, "data", compression_type=compression)
    context, lists = tf_features(schema.features), tf_features(schema.sequence_features)
    # TensorFlow takes a SparseFeature only when it parses the context by itself.
    parsed = [
        (tf.io.parse_single_example(record, context), tf.io.parse_single_sequence_example(record, None, lists)[1])
        for record in tf.data.TFRecordDataset("data", compression)
    ]
    assert list(map(from_tf, parsed)) == plain(elements)


def test_tensorflow_reads_our_doubles_and_missing_scalars():
    pb.write_tfrecords([{"x": [0.1, 1e300], "n": 4}, {"x": [0.2], "n": None}], "data", {"x": "float64"})
    features = {"x": tf.io.FixedLenFeature([], tf.string), "n": tf.io.FixedLenFeature([], tf.int64, -1)}
    parsed = [tf.io.parse_single_example(record, features) for record in tf.data.TFRecordDataset("data")]
    assert [from_tf((tf.io.decode_raw(one["x"], tf.float64), one["n"])) for one in parsed] == [
        [[0.1, 1e300], 4],
        [[0.2], -1],
    ]


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_we_read_what_tensorflow_writes(compression):
    wanted = [[{"id": b"%d" % n, "tokens": [-n, 2**40] * n}, {"xy": [[n, 0.5]] * n}] for n in range(300)]
    with tf.io.TFRecordWriter("data", compression) as writer:
        for context, lists in wanted:
            record = tf.train.SequenceExample()
            record.context.feature["id"].bytes_list.value.append(context["id"])
            record.context.feature["tokens"].int64_list.value.extend(context["tokens"])
            for step in lists["xy"]:
                record.feature_lists.feature_list["xy"].feature.add().float_list.value.extend(step)
            writer.write(record.SerializeToString())
    assert plain(pb.read_tfrecords("data")) == wanted


def test_the_parse_functions_agree():
    context = {
        "fixed": pb.FixedLenFeature([2], "float32", [7, 8]),
        "steps": pb.FixedLenSequenceFeature([2], "int64", True, -1),
        "words": pb.VarLenFeature("bytes"),
        "flat": pb.RaggedFeature("int64", "values"),
        "splits": pb.RaggedFeature("int64", "values", [("row_splits", "cuts")]),
        "ids": pb.RaggedFeature("int64", "values", [("value_rowids", "row")]),
        "pairs": pb.RaggedFeature("int64", "cuts", [("uniform_row_length", 2)]),
        "sparse": pb.SparseFeature("at", "words", "bytes", 9),
    }
    stored = [
        {
            "fixed": [1.5, 2.5],
            "steps": [1, 2, 3, 4],
            "words": [b"a"],
            "values": [4, 5],
            "cuts": [0, 0, 2, 2],
            "row": [0, 2],
            "at": [8],
        },
        {"steps": [5, 6], "words": [b"b", b"c"], "values": [6], "cuts": [0, 1], "row": [1], "at": [3, 0]},
    ]
    records = list(map(example, stored))
    assert plain(pb.parse_example(records, context)) == from_tf(tf.io.parse_example(records, tf_features(context)))
    for record in records:
        assert plain(pb.parse_single_example(record, context)) == from_tf(
            tf.io.parse_single_example(record, tf_features(context))
        )

    lists = {
        "xy": pb.FixedLenSequenceFeature([2], "int64", True),
        "v": pb.VarLenFeature("int64"),
        "r": pb.RaggedFeature("int64"),
    }
    records = [sequence_example(xy=[[1, 2]], v=[[4], [5, 6], []], r=[[], [7]]), sequence_example(v=[[1]])]
    theirs = tf.io.parse_sequence_example(records, None, tf_features(lists))
    assert plain(pb.parse_sequence_example(records, None, lists)) == from_tf(theirs)


def with_tfrecord_package(script):
    """It cannot share a process with TensorFlow."""
    done = subprocess.run([sys.executable, "-c", f"import tfrecord\n{script}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_we_read_the_files_and_indexes_of_the_tfrecord_package():
    with_tfrecord_package("""
from tfrecord.tools.tfrecord2idx import create_index
writer = tfrecord.TFRecordWriter("data.tfrecord")
for n in range(7):
    writer.write({"id": (b"x" * n, "byte"), "label": (n, "int")}, {"xy": ([[n, 0.5]] * (n + 1), "float")})
writer.close()
create_index("data.tfrecord", "data.tfindex")
""")
    dataset = pb.read_tfrecords("data.tfrecord").indexed("data.tfindex")
    assert plain(dataset) == [[{"id": b"x" * n, "label": n}, {"xy": [[n, 0.5]] * (n + 1)}] for n in range(7)]
    assert Path(*pb.write_index("data.tfrecord")).read_bytes() == Path("data.tfindex").read_bytes()


def test_the_tfrecord_package_reads_our_files_and_indexes():
    pb.write_tfrecords([{"id": b"%d" % n, "x": [n, -n]} for n in range(4)], "data")
    pb.write_index("data")
    printed = with_tfrecord_package("""
for record in tfrecord.tfrecord_loader("data", "data.idx", {"id": "byte", "x": "int"}, shard=(1, 2)):
    print(bytes(record["id"]), record["x"].tolist())
""")
    assert printed.splitlines() == ["b'2' [2, -2]", "b'3' [3, -3]"]
