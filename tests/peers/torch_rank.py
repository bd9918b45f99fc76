"""One of two ranks, which meet through a file. It saves what it saw as JSON."""

import datetime
import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

import pybridge as pb
from pybridge.adapters.torch import to_torch


def numbers(dataset):
    return [n for batch in DataLoader(dataset, None, num_workers=2) for n in batch["n"].tolist()]


def main(rank, path, folder):
    torch.manual_seed(rank)
    records = pb.read_tfrecords(path)
    early, early_take = to_torch(records.padded_batch(8)), to_torch(records.shuffle().take(9))
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=datetime.timedelta(seconds=60))

    buckets = to_torch(records.shuffle(50).bucket_by_sequence_length("tokens", [4], 8))
    seen = {
        "epoch 0": numbers(buckets),
        "epoch 1": numbers(buckets),
        "wrapped early": numbers(early),
        "own part": numbers(to_torch(records.shard(2, rank).padded_batch(8), split_ranks=False)),
        "taken": numbers(to_torch(records.shuffle(seed=rank).take(100).padded_batch(8))),
        "refusals": [],
        "steps": 0,
    }
    for mistake, remedy in [
        (lambda: to_torch(records.shard(2, rank)), "split_ranks=False"),
        (lambda: to_torch(pb.Dataset.from_list(range(rank, 8, 2))), "split_ranks=False"),
        (lambda: to_torch(pb.Dataset.from_generator(lambda: range(9))), "split_ranks=False"),
        (lambda: iter(early_take), "init_process_group"),
    ]:
        try:
            mistake()
        except pb.PipelineError as error:
            seen["refusals"] += [remedy] * (remedy in str(error))

    # The manual's recipe, on shares that are far from even.
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    uneven = records.filter(lambda record: record["n"] % 2 or record["n"] < 20).padded_batch(4)
    loader = DataLoader(to_torch(uneven), None, num_workers=2)
    with model.join():
        for batch in loader:
            optimizer.zero_grad()
            model(batch["n"][:, None].float()).mean().backward()
            optimizer.step()
            seen["steps"] += 1
    seen["weights"] = model.module.weight.tolist()
    (folder / f"{rank}.json").write_text(json.dumps(seen))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
