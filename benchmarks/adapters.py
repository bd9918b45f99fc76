"""Parquet, the torch loader and Ray, each beside the usual way."""

import dataclasses
import functools
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Result, Rows, check_equal, compare, drain

BATCH = 64


def _padded(rows: Iterable[Any]) -> Any:
    import torch

    return torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True)


def parquet(name: str, rows: Callable[[], list[Any]]) -> Result:
    import pyarrow as pa
    import pyarrow.parquet as pq
    import torch

    def peer(tensors: Callable[[Any], list[Any]]) -> Iterator[Any]:
        lists = tensors(pq.read_table(path)["x"])
        return (_padded(lists[first : first + BATCH]) for first in range(0, len(lists), BATCH))

    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        pq.write_table(pa.table({"x": rows()}), path)
        peers = {
            "to_numpy": lambda: peer(lambda column: list(map(torch.from_numpy, column.to_numpy()))),
            "to_pylist": lambda: peer(lambda column: list(map(torch.tensor, column.to_pylist()))),
        }
        return compare(name, lambda: (batch["x"] for batch in pb.read_parquet(path).padded_batch(BATCH)), peers, 3)


def in_a_table(name: str) -> Result:
    import pyarrow as pa
    import torch

    table = pa.table({"x": workloads.short()})

    def peer() -> Iterator[Any]:
        lists = list(map(torch.from_numpy, table["x"].to_numpy()))
        return (_padded(lists[first : first + BATCH]) for first in range(0, len(lists), BATCH))

    return compare(name, lambda: (batch["x"] for batch in pb.from_arrow(table).padded_batch(BATCH)), {"to_numpy": peer})


def into_a_table(name: str) -> Result:
    import pyarrow as pa

    rows = workloads.short()
    dataset = pb.Dataset.from_list(rows)

    def check(name: str, ours: Iterable[Any], theirs: Iterable[Any]) -> None:
        check_equal(name, *([column.combine_chunks().flatten() for column in each] for each in (ours, theirs)))

    peers = {"pyarrow.array": lambda: [pa.chunked_array([pa.array(rows)])]}
    return compare(name, lambda: pb.to_arrow(dataset).read_all().columns, peers, check=check)


def collating(name: str) -> Result:
    import torch
    from torch.utils.data import DataLoader

    rows = [torch.from_numpy(row) for row in workloads.short(0.25)]
    peers = {"pad_sequence": lambda: DataLoader(rows, BATCH, collate_fn=_padded)}
    return compare(name, lambda: DataLoader(rows, BATCH, collate_fn=pb.adapters.torch.collate()), peers)


def same_records(name: str, ours: Iterable[Any], theirs: Iterable[Any]) -> None:
    """For batches whose rows come in any order. No token is 0."""

    def records(batches: Iterable[Any]) -> list[tuple[int, bytes]]:
        fields = ((np.ravel(batch["label"]), np.asarray(batch["tokens"])) for batch in batches)
        return sorted((label, row[row > 0].tobytes()) for pair in fields for label, row in zip(*pair, strict=True))

    if records(ours) != records(theirs):
        raise AssertionError(f"{name}: the records differ")


def _collated(rows: list[Any]) -> Any:
    import torch

    labels = torch.from_numpy(np.concatenate([row["label"] for row in rows]))
    return {"label": labels, "tokens": _padded(torch.from_numpy(row["tokens"]) for row in rows)}


def loader(name: str, workers: int) -> Result:
    from tfrecord.torch.dataset import TFRecordDataset
    from torch.utils.data import DataLoader

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "tokens.tfrecord")
        pb.write_tfrecords(workloads.tokens(), path)
        index = pb.write_index(path, os.path.join(folder, "for the peer"))[0] if workers else None
        peer = TFRecordDataset(path, index, {"label": "int", "tokens": "int"})
        ours = pb.adapters.torch.to_torch(pb.read_tfrecords(path).padded_batch(BATCH))
        return compare(
            name,
            lambda: DataLoader(ours, None, num_workers=workers),
            {"tfrecord": lambda: DataLoader(peer, BATCH, collate_fn=_collated, num_workers=workers)},
            5,
            same_records,
        )


def on_ray(name: str) -> Result:
    import ray.data
    import torch

    from pybridge.adapters.ray import from_ray, start, to_ray

    def ours() -> Iterable[Any]:
        return from_ray(to_ray(pb.read_tfrecords(folder))).padded_batch(BATCH)

    def peer() -> Iterator[Any]:
        for batch in ray.data.read_tfrecords(folder).iter_batches(batch_size=BATCH, batch_format="pyarrow"):
            rows = map(torch.from_numpy, batch["tokens"].to_numpy())
            yield {"label": batch["label"].to_numpy(), "tokens": _padded(rows)}

    start("local", log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    with tempfile.TemporaryDirectory() as folder:
        pb.write_tfrecords(workloads.tokens(), os.path.join(folder, "tokens.tfrecords"), shards=8)
        same_records(name, ours(), peer())
        return Result(name, min(drain(ours) for _ in range(3)), {"ray.data.read_tfrecords": drain(peer)}, 5)


# The `tfrecord` package cannot share a process with TensorFlow, and Ray would stay running beside later rows.
_APART: Rows = {
    "tokens file through a torch DataLoader": functools.partial(loader, workers=0),
    "tokens file through a torch DataLoader, 2 workers": functools.partial(loader, workers=2),
    "tokens in 8 files on local Ray": on_ray,
}


def in_a_new_process(name: str) -> Result:
    # Ray must not start by itself, with its own defaults, which reach beyond this machine.
    environment = {**os.environ, "RAY_ENABLE_AUTO_CONNECT": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    done = subprocess.run([sys.executable, "-m", __name__, name], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{name}:\n{done.stderr}")
    return Result(**json.loads(done.stdout.splitlines()[-1]))


ROWS: Rows = {
    "Parquet: tokens": functools.partial(parquet, rows=lambda: [row["tokens"] for row in workloads.tokens()]),
    "Parquet: short": functools.partial(parquet, rows=workloads.short),
    "from_arrow: short": in_a_table,
    "to_arrow: short": into_a_table,
    "collate: short, as tensors": collating,
    **dict.fromkeys(_APART, in_a_new_process),
}

if __name__ == "__main__":
    print(json.dumps(dataclasses.asdict(_APART[sys.argv[1]](sys.argv[1]))))
