"""Datasets from R's data, and what R asks about them."""

from __future__ import annotations

import functools
import json
from typing import Any

from pybridge.columns import Chunk, Table
from pybridge.dataset import INFINITE, UNKNOWN, Dataset
from pybridge.dataset.api.base import stage_of
from pybridge.dataset.randomness import Drawn
from pybridge.dataset.sources import InMemory
from pybridge.errors import ArgumentError, PipelineError
from pybridge.rbridge.dialect import R, function_name
from pybridge.rbridge.functions import RGenerated, RGenerator
from pybridge.rbridge.outbound import Ready, likeness
from pybridge.rbridge.passes import Pass
from pybridge.rbridge.ranks import SettleRanks, settled
from pybridge.rbridge.widening import widened
from pybridge.structure.arguments import whole
from pybridge.structure.specs import SparseSpec
from pybridge.structure.tree import Tree

__all__ = [
    "adopt",
    "batching",
    "cardinality",
    "concatenate",
    "describe",
    "element_at",
    "element_spec",
    "first",
    "from_chunk",
    "from_generator",
    "from_slices",
    "get_state",
    "method",
    "nesting",
    "open_pass",
    "sample",
    "set_state",
    "split_part",
    "zip_nested",
]

_MOST_FIELDS_SHOWN = 40
_DECIDERS_WITHOUT_A_SIZE = 64


def adopt(dataset: Dataset) -> Dataset:
    stage_of("dataset", dataset)
    return dataset


def method(name: str, dataset: Dataset, *arguments: Any, **options: Any) -> Any:
    return getattr(dataset, name)(*arguments, **options)


def from_chunk(chunk: Chunk) -> Dataset:
    return Dataset(InMemory(chunk.table())) if len(chunk) else Dataset.from_list([])


def from_slices(table: Table, origin: str = "from_tensor_slices") -> Dataset:
    specs = [column.spec() for column in table.columns]
    for field, column in enumerate(table.columns):
        shapes = getattr(column, "shapes", None)
        if shapes is not None and len(shapes) and (shapes == shapes[0]).all():
            specs[field] = SparseSpec(shapes[0].tolist(), column.spec().dtype)  # type: ignore[attr-defined]
    return Dataset(InMemory(table, table.tree.build(specs), origin))


def from_generator(generator: RGenerator, **declared: Any) -> Dataset:
    signature = Dataset.from_generator(generator, **declared).stage.signature  # type: ignore[attr-defined]
    generator.like = likeness(signature)
    return Dataset(RGenerated(generator, (), signature))


def batching(name: str, dataset: Dataset, **options: Any) -> Dataset:
    """A stage that puts elements together, which needs each field to have one rank."""
    sizes = [options.get(size) for size in ("batch_size", "window_size", "size")]
    deciders = next((int(size) for size in sizes if isinstance(size, int | float) and 0 < size < 2**62), None)
    stage = settled(dataset.stage, options.get("padded_shapes"), deciders or _DECIDERS_WITHOUT_A_SIZE)
    result: Dataset = getattr(Dataset(stage), name)(**options)
    return result


def nesting(name: str, dataset: Dataset, drawn: Drawn, **options: Any) -> Dataset:
    """A stage whose function returns datasets. Their unseeded shuffles take after it, and so after `set.seed()`."""
    result: Dataset = getattr(dataset, name)(**options)
    if (randomness := result.stage.randomness()) is not None:
        randomness.seed = int(drawn)
    return result


def concatenate(datasets: list[Dataset]) -> Dataset:
    return functools.reduce(Dataset.concatenate, widened(datasets))


def sample(datasets: list[Dataset], **options: Any) -> Dataset:
    return Dataset.sample_from_datasets(widened(datasets), **options)


def zip_nested(datasets: Any) -> Dataset:
    def nested(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: nested(item) for name, item in value.items()}
        return tuple(map(nested, value)) if isinstance(value, list) else value

    return Dataset.zip(datasets=nested(datasets))


def split_part(dataset: Dataset, fractions: Any, seed: Any, part: int) -> Dataset:
    return dataset.split(fractions, seed)[part - 1]


def first(dataset: Dataset, count: Any) -> Dataset:
    return dataset.take(whole("iter_max", count, 0))


def cardinality(dataset: Dataset) -> Ready:
    return Ready(float(dataset.cardinality()))


def element_spec(dataset: Dataset) -> Any:
    return dataset.element_spec


def element_at(dataset: Any, position: Any) -> Any:
    if not hasattr(dataset, "__getitem__"):
        raise PipelineError("only an indexed dataset has `[[`.", "Use `indexed`, or `head()`.")
    if whole("i", position) > len(dataset):
        raise ArgumentError(
            "there is no element {i}, since the dataset has {count}.", i=int(position), count=len(dataset)
        )
    return dataset[int(position) - 1]


def open_pass(dataset: Dataset) -> Ready:
    return Ready(Pass(dataset))


def get_state(reading: Pass, unread: int) -> str:
    return json.dumps(reading.state(unread))


def set_state(reading: Pass, state: Any) -> None:
    try:
        parsed = json.loads(state)
    except (TypeError, ValueError):
        parsed = None
    reading.restore(parsed)


def describe(dataset: Dataset) -> Ready:
    """The lines that `print()` shows."""
    stages = [dataset.stage]
    while len(stages[0].inputs()) == 1:
        stages[:0] = stages[0].inputs()
    labels = [stage.label().partition("(") for stage in stages if not isinstance(stage, SettleRanks)]
    calls = [f"{function_name(name)}({arguments or ')'}" for name, _, arguments in labels]
    count, spec = dataset.cardinality(), dataset.stage.known_spec()
    size = {INFINITE: "endless", UNKNOWN: "unknown length", 1: "1 element"}.get(count, f"{count:,} elements")
    lines = [f"<pybridge dataset: {size}>", " |> ".join(calls)]
    if spec is None:
        return Ready([*lines, "Its fields are known once it is read: see element_spec()."])
    tree = Tree.of(spec)
    fields = list(zip(map(R.path, tree.paths), tree.flatten(spec), strict=True))
    width = max((len(path) for path, _ in fields[:_MOST_FIELDS_SHOWN]), default=0)
    lines += [f"{path:{width}} {R.spec(field)}".lstrip() for path, field in fields[:_MOST_FIELDS_SHOWN]]
    hidden = len(fields) - _MOST_FIELDS_SHOWN
    return Ready([*lines, f"... and {hidden:,} more fields"] if hidden > 0 else lines)
