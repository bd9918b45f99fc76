"""One word as `features` says how to store every field of doubles."""

import numpy as np
import pytest

import pybridge as pb

ROWS = [({"n": n, "mean": n / 10, "single": np.float32(n)}, {"steps": [0.1] * (n // 100)}) for n in range(300)]


def write_one_by_one(rows, path, features):
    with pb.TFRecordWriter(path, features=features) as writer:
        for row in rows:
            writer.write(row)
    return writer.schema


@pytest.mark.parametrize("write", [pb.write_tfrecords, write_one_by_one])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_only_doubles_take_the_dtype(write, dtype):
    schema = write(ROWS, "data", dtype)
    context, lists = list(pb.read_tfrecords("data", schema))[-1]
    assert {name: value.dtype for name, value in context.items()} == {"n": "int64", "mean": dtype, "single": "float32"}
    assert context["mean"] == np.array(29.9, dtype)
    assert lists["steps"].tolist() == np.array([0.1, 0.1], dtype).tolist()


def test_a_refused_element_declares_nothing():
    with pb.TFRecordWriter("data", features="float64") as writer:
        with pytest.raises(pb.DTypeError):
            writer.write({"x": 0.1, "day": np.datetime64("2020-01-01")})
        writer.write({"x": 1})
    assert writer.schema.features["x"].dtype == np.int64


def test_another_word_is_refused():
    with pytest.raises(pb.ArgumentError, match="float32"):
        pb.write_tfrecords(ROWS, "data", "int32")
