"""Elements as the rows of a Ray dataset, unpadded, since Ray cuts and joins rows as it sees fit."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import ray.data
from ray.data.block import BlockMetadata

from pybridge.adapters.arrow.encoding import Encoder, chunks_of, settled_spec
from pybridge.adapters.arrow.source import ArrowRows, Batches, Origin
from pybridge.adapters.ray.starting import start
from pybridge.dataset import Dataset
from pybridge.dataset.api.base import stage_of
from pybridge.dataset.sources import first_element
from pybridge.dataset.splitting import Share, UnsplittableError, next_keys
from pybridge.dataset.stage import Stage, refuse_endless
from pybridge.errors import ArgumentError, PipelineError
from pybridge.structure.arguments import whole
from pybridge.tfrecord.streaming import RecordFiles

_MOST_TASKS_FOR_A_CPU = 4


def to_ray(dataset: Dataset, *, tasks: int | None = None) -> Any:
    """A `ray.data.Dataset` with a row for each element, in Arrow columns. Ray runs the pipeline, in `tasks` shares.

    The schema is settled now: after a function, from the first 256 elements. Files must be at the same paths on
    every node. Ray is started as by `start` if it is not running.

    >>> _ = pb.write_tfrecords([{"x": [1, 2]}, {"x": [3]}], "data.tfrecord")
    >>> pb.adapters.ray.to_ray(pb.read_tfrecords("data.tfrecord")).count()
    2
    """
    stage = stage_of("dataset", dataset)
    refuse_endless(stage, "to_ray", "Leave out `repeat`, and read the rows again in each epoch.")
    count = None if tasks is None else whole("tasks", tasks)
    keys = next_keys(stage)
    spec, sample = settled_spec(stage, chunks_of(Share(stage, keys, []).epoch(0)))
    if sample:
        first_element(stage)  # This refuses a one-shot iterator, which would reach the tasks without the sample.
    encoder = Encoder(spec, keeps_shapes=True)
    start()
    count = count or _task_count(stage)
    try:
        shares = [_FilesShare(stage, keys, [(count, index)]) for index in range(count)]
    except UnsplittableError:
        shares = [_FilesShare(stage, keys, [])]
    source = _Pybridge([share.epoch(0) for share in shares], encoder)
    return ray.data.read_datasource(source, override_num_blocks=len(shares))


def _task_count(root: Stage) -> int:
    cpus = max(1, int(ray.cluster_resources().get("CPU", 1)))
    files = max((len(stage.records.files) for stage in root.walk() if isinstance(stage, RecordFiles)), default=0)
    return min(max(files, cpus), _MOST_TASKS_FOR_A_CPU * cpus)


class _FilesShare(Share):
    """Tasks need not be equal, so they get whole files wherever there are enough."""

    def split_source(self, stage: Stage, count: int, index: int) -> Stage | None:
        if isinstance(stage, RecordFiles) and len(stage.records.files) >= count:
            return RecordFiles(dataclasses.replace(stage.records, files=stage.records.files[index::count]))
        return stage.split(count, index)


class _Pybridge(ray.data.Datasource):  # type: ignore[misc]
    def __init__(self, shares: list[Stage], encoder: Encoder) -> None:
        super().__init__()
        self._shares = shares
        self._encoder = encoder

    def get_name(self) -> str:
        return "Pybridge"

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [
            ray.data.ReadTask(functools.partial(_blocks, share, self._encoder), unknown, self._encoder.schema)
            for share in self._shares
        ]


def _blocks(share: Stage, encoder: Encoder) -> Iterator[Any]:
    for batch in encoder.batches(chunks_of(share)):
        yield pa.Table.from_batches([batch])


def from_ray(rows: Any) -> Dataset:
    """The rows of a Ray dataset, or of one consumer's `DataIterator`, as elements to shuffle, bucket and pad.

    Each pass has Ray run its dataset again. Rows come in the order in which Ray's tasks finish.

    >>> rows = pb.adapters.ray.to_ray(pb.Dataset.from_list([[1, 2], [3]]), tasks=1)
    >>> [batch.tolist() for batch in pb.adapters.ray.from_ray(rows).padded_batch(2)]
    [[[1, 2], [3, 0]]]
    """
    if not isinstance(rows, ray.data.Dataset | ray.data.DataIterator):
        problem = "`rows` must be a Ray dataset or data iterator, not a value of type {kind}."
        raise ArgumentError(problem, "Pass what `to_ray` or `streaming_split` gives.", kind=type(rows).__name__)
    start()
    return Dataset._checked(ArrowRows(_RayRows(rows), "from_ray"))


class _RayRows(Origin):
    repeatable = False

    def __init__(self, rows: Any) -> None:
        self._rows = rows
        schema = getattr(rows.schema(), "base_schema", None)
        self.schema = schema if isinstance(schema, pa.Schema) else None

    def batches(self, first: int) -> Batches:
        for table in self._rows.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from table.to_batches(8192)

    def identity(self) -> Any:
        raise PipelineError(
            "Ray's rows come in no fixed order, so a pass over them cannot be saved, or split again among ranks.",
            "Resume at the start of an epoch. With `to_torch`, pass `split_ranks=False`.",
        )
