"""Randomly composed pipelines give what TensorFlow's give."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import pybridge as pb


def numbers_stage(name, a, b, kind):
    """A stage from int64 scalars to int64 scalars, written once for both libraries."""
    reducer = pb.Reducer if kind is pb.Dataset else tf.data.experimental.Reducer
    total = reducer(lambda key: np.int64(0), lambda state, x: state + x, lambda state: state)
    return {
        "map": lambda ds: ds.map(lambda x: (x * a + b) % 17),
        "filter": lambda ds: ds.filter(lambda x: x % (a + 1) != 0),
        "take": lambda ds: ds.take(a * b),
        "skip": lambda ds: ds.skip(a),
        "take_while": lambda ds: ds.take_while(lambda x: x != a * b),
        "shard": lambda ds: ds.shard(a, b % a),
        "repeat": lambda ds: ds.repeat(a % 3),
        "concatenate": lambda ds: ds.concatenate(kind.range(a, a * b, 2)),
        "enumerate": lambda ds: ds.enumerate(a).map(lambda n, x: n + x),
        "zip": lambda ds: kind.zip(ds, kind.range(a * b * 2)).map(lambda x, n: x * n % 13),
        "flat_map": lambda ds: ds.flat_map(lambda x: kind.range(x % (a + 1))),
        "interleave": lambda ds: ds.interleave(lambda x: kind.range(x, x + x % 5), a, b),
        "batch_unbatch": lambda ds: ds.batch(a, b > 3).unbatch(),
        "window": lambda ds: ds.window(a, b, a % 2 + 1, b % 2 == 0).flat_map(lambda window: window),
        "scan": lambda ds: ds.scan(np.int64(a), lambda state, x: (state + x, state % 19)),
        "group_by_window": lambda ds: ds.group_by_window(lambda x: x % a, lambda key, window: window, b),
        "group_by_reducer": lambda ds: (
            ds.group_by_reducer(lambda x: x % a, total)
            if kind is pb.Dataset
            else ds.apply(tf.data.experimental.group_by_reducer(lambda x: x % a, total))
        ),
        "cache": lambda ds: ds.cache(),
        "prefetch": lambda ds: ds.prefetch(a),
    }[name]


def last_stage(name, a, b, kind):
    ours = kind is pb.Dataset
    count, length = (np.arange, len) if ours else (tf.range, lambda x: tf.shape(x)[0])

    def vectors(ds):
        return ds.map(lambda x: count(x % 7) + x)

    def sparse(x):
        indices = count(x % 4)[:, None]
        return (pb.Sparse if ours else tf.SparseTensor)(indices, count(x % 4) + x, (count(x % 4, x % 4 + 1) + 1))

    return {
        "none": lambda ds: ds,
        "batch": lambda ds: ds.batch(a, b > 3),
        "window": lambda ds: ds.window(a, b, 2).flat_map(lambda window: window.batch(a)),
        "padded_batch": lambda ds: vectors(ds).padded_batch(a, drop_remainder=b > 3),
        "padded_to": lambda ds: vectors(ds).padded_batch(a, [6 + b], np.int64(-b)),
        "ragged_batch": lambda ds: vectors(ds).ragged_batch(a),
        "sparse_batch": lambda ds: vectors(ds).sparse_batch(a, [7]),
        "batch_of_sparse": lambda ds: ds.map(sparse).batch(a),
        "unbatch_of_sparse": lambda ds: ds.map(sparse).batch(a).unbatch(),
        "buckets": lambda ds: vectors(ds).bucket_by_sequence_length(length, [2, 5], [a, b, 2], drop_remainder=a > 4),
        "to_boundary": lambda ds: vectors(ds).bucket_by_sequence_length(
            length, [3, 8], [a, b, 1], pad_to_bucket_boundary=True
        ),
    }[name]


STAGES = [
    *("map", "filter", "take", "skip", "take_while", "shard", "repeat", "concatenate", "enumerate", "zip", "flat_map"),
    *("interleave", "batch_unbatch", "window", "scan", "group_by_window", "group_by_reducer", "cache", "prefetch"),
]
LAST = [
    *("none", "batch", "window", "padded_batch", "padded_to", "ragged_batch", "sparse_batch", "batch_of_sparse"),
    *("unbatch_of_sparse", "buckets", "to_boundary"),
]


def from_tensorflow(value):
    if isinstance(value, tf.SparseTensor):
        return pb.Sparse(value.indices.numpy(), value.values.numpy(), value.dense_shape.numpy())
    if isinstance(value, tf.RaggedTensor):
        return pb.Ragged(value.flat_values.numpy(), [lengths.numpy() for lengths in value.nested_row_lengths()])
    return value.numpy()


def steps(names):
    return st.tuples(st.sampled_from(names), st.integers(1, 6), st.integers(1, 6))


@settings(max_examples=250)
@given(st.sampled_from([0, 1, 12, 31]), st.lists(steps(STAGES), max_size=4), steps(LAST))
def test_random_pipelines_match_tensorflow(count, stages, last):
    def build(kind):
        dataset = kind.range(count)
        for stage in stages:
            dataset = numbers_stage(*stage, kind)(dataset)
        return last_stage(*last, kind)(dataset)

    pb.testing.assert_datasets_equal(build(pb.Dataset), map(from_tensorflow, build(tf.data.Dataset)))


def test_tensorflow_shapes_specs_and_tensors_are_understood():
    rows = [(tf.constant([1, 2]), tf.constant("a")), (tf.constant([3]), tf.constant("b"))]
    signature = (tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.string))
    dataset = pb.Dataset.from_generator(rows, output_signature=signature)
    for shapes in [(tf.TensorShape([3]), tf.TensorShape([])), (tf.TensorSpec([3]), tf.TensorShape(None))]:
        ((tokens, names),) = dataset.padded_batch(2, shapes, tf.constant(-1))
        assert (tokens.tolist(), names.tolist()) == ([[1, 2, -1], [3, -1, -1]], [b"a", b"b"])


@pytest.mark.parametrize(
    "imports", ["tensorflow as tf, pybridge as pb", "pybridge as pb; pb.pad([[1]]); import tensorflow as tf"]
)
def test_importing_beside_tensorflow_works_in_either_order(imports):
    code = f"import {imports}; print(tf.reduce_sum(pb.pad([[1], [2, 3]])).numpy())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "6\n"
