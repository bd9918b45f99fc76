"""Padding data that is held in memory: an epoch over a dataset, and `pb.pad` on each batch's list."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import pybridge as pb
from benchmarks import baselines, workloads
from benchmarks.harness import Result, Rows, compare


def held(name: str, elements: list[Any], size: int, target: float, with_torch: bool = True) -> Result:
    dataset = pb.Dataset.from_list(elements).padded_batch(size)
    peers = {
        "numpy loop": baselines.numpy_loop(elements, size),
        "tf.data": baselines.prefetched(baselines.tf_elements(elements).padded_batch(size)),
    }
    if with_torch:
        peers["torch"] = baselines.torch_loop(elements, size)
    return compare(name, lambda: dataset, peers, target)


def in_a_dataset(workload: str, name: str) -> Result:
    return held(name, getattr(workloads, workload)(), workloads.BATCH[workload], 1 if workload == "sgram" else 2)


def pad_lists(workload: str, name: str, count: int | None = None) -> Result:
    sequences, size = baselines.fields_of(getattr(workloads, workload)())[-1][:count], workloads.BATCH[workload]
    target = 1 if workload == "sgram" or count else 2
    ours = lambda: map(pb.pad, baselines.slices(sequences, size))  # noqa: E731
    return compare(name, ours, {"torch": baselines.torch_loop(sequences, size)}, target)


def untuned(name: str) -> Iterator[Result]:
    random = np.random.default_rng(7)

    def vectors(count: int, longest: int = 40) -> list[Any]:
        return [random.integers(0, 99, length) for length in random.integers(1, longest, count)]

    words = np.array([f"word{n}" for n in range(99)], object)
    yield held(f"{name}: 10 elements", vectors(10), 4, 1)
    yield held(f"{name}: batches of 1", vectors(10_000), 1, 1)
    yield held(f"{name}: batches of 4,096", vectors(50_000), 4096, 1)
    yield held(f"{name}: strings", [words[row] for row in vectors(20_000)], 64, 1, with_torch=False)
    yield held(f"{name}: rank 3", [random.random((len(row), 8, 3)) for row in vectors(20_000)], 64, 1)
    yield held(
        f"{name}: 200 fields",
        [dict(zip(map("f{:03}".format, range(200)), vectors(200), strict=True)) for _ in range(500)],
        32,
        1,
    )
    nested = [functools.reduce(lambda inner, _: {"a": (inner,)}, range(8), row) for row in vectors(20_000)]
    yield held(f"{name}: 16 levels deep", nested, 64, 1)
    yield held(f"{name}: one huge element", [*vectors(10_000), np.ones(200_000, np.int64), *vectors(10_000)], 64, 1)


def options(name: str) -> Iterator[Result]:
    """Against a numpy loop that is written for just that option."""
    rows = baselines.fields_of(workloads.tokens(0.4))[-1]
    dataset = pb.Dataset.from_list(rows)

    def loop(
        batch: list[Any], fill: int = 0, left: float = 0, cap: int = 2000, multiple: int = 1, fixed: int = 0
    ) -> Any:
        width = fixed or -(-min(cap, max(map(len, batch))) // multiple) * multiple
        out = np.full((len(batch), width), fill) if fill else np.zeros((len(batch), width), np.int64)
        for number, row in enumerate(batch):
            start = int((width - len(row)) * left)
            out[number, start : start + min(cap, len(row))] = row[:cap]
        return out

    def with_mask(batch: list[Any]) -> Any:
        values, lengths = baselines.numpy_pad(batch), np.array(list(map(len, batch)))
        return values, lengths, np.arange(values.shape[1]) < lengths[:, None]

    for label, ours, theirs in [
        ("padding_values", {"padding_values": 7}, functools.partial(loop, fill=7)),
        ("side left", {"side": "left"}, functools.partial(loop, left=1)),
        ("side center", {"side": "center"}, functools.partial(loop, left=0.5)),
        ("max_length", {"max_length": 256}, functools.partial(loop, cap=256)),
        ("multiple_of", {"multiple_of": 64}, functools.partial(loop, multiple=64)),
        (
            "padded_shapes, truncate",
            {"padded_shapes": [512], "truncate": "right"},
            functools.partial(loop, cap=512, fixed=512),
        ),
        ("lengths and mask", {"return_lengths": True, "return_mask": True}, with_mask),
    ]:
        batches = dataset.padded_batch(64, **ours)
        yield compare(f"{name}: {label}", batches.__iter__, {"numpy loop": baselines.by_field(theirs, [rows], 64)}, 1)


ROWS: Rows = {
    **{
        f"{name} in a dataset": functools.partial(in_a_dataset, name) for name in ("tokens", "short", "series", "sgram")
    },
    **{f"pad, {name}": functools.partial(pad_lists, name) for name in ("tokens", "short", "series", "sgram")},
    "pad, 10 elements": functools.partial(pad_lists, "short", count=10),
    "untuned": untuned,
    "option": options,
}
