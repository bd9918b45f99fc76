"""Each source and stage against tf.data's."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

import pybridge as pb
from benchmarks import baselines, workloads
from benchmarks.harness import Result, Rows, best_time, check_equal, compare, leaves

BOUNDARIES = [181, 318, 528, 927]  # What padding_report suggests for the tokens.


def sparse_rows(name: str) -> Result:
    matrix = pb.Sparse.from_scipy(scipy.sparse.random_array((50_000, 500), density=0.04, dtype=np.float32, rng=0))
    ours = pb.Dataset.from_tensor_slices(matrix).batch(64)
    theirs = tf.data.Dataset.from_tensor_slices(tf.SparseTensor(matrix.indices, matrix.values, matrix.dense_shape))
    return compare(name, lambda: ours, {"tf.data": baselines.prefetched(theirs.batch(64))}, 5)


def windows(name: str) -> Iterator[Result]:
    steps = np.random.default_rng(0).random((20_000, 8), np.float32)
    ours, theirs = (
        kind.from_tensor_slices(steps).window(24, 4, drop_remainder=True).flat_map(lambda window: window.batch(24))
        for kind in (pb.Dataset, tf.data.Dataset)
    )
    sliding, peers = (
        pb.Dataset.from_tensor_slices(steps).sliding_window_batch(24, 4),
        {"tf.data": baselines.prefetched(theirs)},
    )
    yield compare(f"{name}: sliding_window_batch", lambda: sliding, peers, 10)
    yield compare(f"{name}: window and flat_map", lambda: ours, peers, 1)


def buckets(name: str) -> Result:
    elements = workloads.tokens()
    ours = pb.Dataset.from_list(elements).bucket_by_sequence_length("tokens", BOUNDARIES, 64)
    theirs = baselines.tf_elements(elements).bucket_by_sequence_length(
        lambda e: tf.shape(e["tokens"])[0], BOUNDARIES, [64] * 5
    )
    return compare(name, lambda: ours, {"tf.data": baselines.prefetched(theirs)}, 10)


def padding_shares(name: str) -> Iterator[Result]:
    tokens = pb.Dataset.from_list([element["tokens"] for element in workloads.tokens()])
    for label, dataset, most in [
        ("padded_batch(64)", tokens.padded_batch(64), 1),
        ("5 buckets", tokens.bucket_by_sequence_length(None, BOUNDARIES, 64), 1),
        ("batch_by_tokens(16384)", tokens.batch_by_tokens(16384), 1),
        ("batch_by_tokens(16384, sort_window=10000)", tokens.batch_by_tokens(16384, sort_window=10_000), 0.05),
        ("pack(2048)", tokens.pack(2048), 0.02),
    ]:
        counts = np.sum([(np.count_nonzero(cells := next(leaves(batch))), cells.size) for batch in dataset], axis=0)
        share = 1 - counts[0] / counts[1]
        if share >= most:
            raise AssertionError(f"{label} pads {share:.1%} of cells, but the target is under {most:.0%}")
        yield Result(f"{name}: {label}", best_time(dataset.__iter__), {}, note=f"{share:.1%} padding")


def same_elements(name: str, ours: Iterable[Any], theirs: Iterable[Any]) -> None:
    """For random orders."""
    mine, other = (np.sort(np.concatenate([next(leaves(batch)).ravel() for batch in side])) for side in (ours, theirs))
    check_equal(name, [mine], [other])


def same_count(name: str, ours: Iterable[Any], theirs: Iterable[Any]) -> None:
    """For random values."""
    check_equal(name, *([np.array([len(batch) for batch in side])] for side in (ours, theirs)))


def pipelines(library: Any, count: int) -> dict[str, Callable[[], Any]]:
    """How to build each pipeline. tf.data compiles its functions as it builds, which is not timed."""
    kind, reducer = (pb.Dataset, pb.Reducer) if library is pb else (tf.data.Dataset, tf.data.experimental.Reducer)
    numbers, zero = kind.range(count), np.int64(0)
    rows = np.random.default_rng(0).random((count, 16), np.float32)
    uneven = [np.arange(n % 30 + 1) for n in range(count)]
    sequences = (lambda: kind.from_list(uneven)) if library is pb else (lambda: baselines.tf_elements(uneven))
    signature = library.TensorSpec([16], "float32")
    total = reducer(lambda key: zero, lambda state, x: state + x, lambda state: state)
    by_reducer = (
        functools.partial(operator.methodcaller, "group_by_reducer")
        if library is pb
        else tf.data.experimental.group_by_reducer
    )
    return {
        "range": lambda: numbers,
        "from_tensor_slices": lambda: kind.from_tensor_slices(rows).batch(64),
        "from_tensors, repeat": lambda: kind.from_tensors(rows[0]).repeat(count).batch(64),
        "from_generator": lambda: kind.from_generator(
            lambda: iter(rows[: count // 10 + 9]), output_signature=signature
        ).batch(64),
        "random": lambda: kind.random(1).take(count).batch(64),
        "shuffle": lambda: sequences().shuffle(count).padded_batch(64, [30]),
        "shuffle(1000)": lambda: sequences().shuffle(1000).padded_batch(64, [30]),
        "map": lambda: kind.from_tensor_slices(rows).map(lambda x: x * 2).batch(64),
        "filter": lambda: numbers.filter(lambda x: x % 3 != 0).batch(64),
        "take_while": lambda: numbers.take_while(lambda x: x < count - 1).batch(64),
        "scan": lambda: numbers.scan(zero, lambda state, x: (state + x, state)).batch(64),
        "skip, take, shard": lambda: numbers.skip(1).take(count - 2).shard(2, 1).batch(64),
        "enumerate, zip": lambda: kind.zip(numbers.enumerate(), numbers).batch(64),
        "concatenate, repeat": lambda: numbers.concatenate(numbers).repeat(2).batch(64),
        "unbatch": lambda: numbers.batch(100).unbatch().batch(64),
        "ragged_batch": lambda: sequences().ragged_batch(64),
        "sparse_batch": lambda: sequences().sparse_batch(64, [30]),
        "flat_map": lambda: kind.range(count // 100 + 1).flat_map(lambda n: kind.range(n, n + 100)).batch(64),
        "interleave": lambda: kind.range(count // 100 + 1).interleave(lambda n: kind.range(n, n + 100), 4).batch(64),
        "sample_from_datasets": lambda: kind.sample_from_datasets([numbers, numbers]).batch(64),
        "group_by_window": lambda: numbers.group_by_window(lambda x: x % 7, lambda key, window: window.batch(64), 64),
        "group_by_reducer": lambda: numbers.apply(by_reducer(lambda x: x % 7, total)),
        "cache": lambda: numbers.map(lambda x: x * 2).cache().batch(64),
        "prefetch": lambda: numbers.batch(64).prefetch(2),
    }


def each_stage(name: str) -> Iterator[Result]:
    checks = {
        "random": same_count,
        **dict.fromkeys(["shuffle", "shuffle(1000)", "sample_from_datasets"], same_elements),
    }
    count = 10 if name == "10 elements" else 20_000
    ours, theirs = pipelines(pb, count), pipelines(tf, count)
    for stage in ours:
        mine, other = ours[stage](), theirs[stage]()
        yield compare(f"{stage}, {name}", mine.__iter__, {"tf.data": other.__iter__}, 1, checks.get(stage, check_equal))


ROWS: Rows = {
    "sparse rows": sparse_rows,
    "windows of 24 by 4": windows,
    "tokens into 5 buckets": buckets,
    "tokens, padding": padding_shares,
    "20,000 elements": each_stage,
    "10 elements": each_stage,
}
