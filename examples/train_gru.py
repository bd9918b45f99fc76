"""Trains a small GRU from a TFRecord file, in buckets of similar length, and resumes if it was stopped.

    python examples/train_gru.py FOLDER

The task is to tell rising series from falling ones. Stop the program at any moment and run it again: it goes on from
its last checkpoint, with exactly the batches that it would have had.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence

import pybridge as pb
from pybridge.adapters.torch import to_tensors

CHECKPOINT_EVERY = 10


def write_data(path: Path) -> None:
    random = np.random.default_rng(0)

    def record(label: int) -> dict[str, object]:
        steps = random.normal(0.5 if label else -0.5, 1, random.integers(5, 40))
        return {"label": label, "steps": steps.astype(np.float32)}

    pb.write_tfrecords([record(number % 2) for number in range(1000)], path)


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = torch.nn.GRU(1, 16, batch_first=True)
        self.output = torch.nn.Linear(16, 2)

    def forward(self, steps: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        _, last = self.gru(pack_padded_sequence(steps[..., None], lengths, batch_first=True, enforce_sorted=False))
        return self.output(last[0])


def train(folder: Path, epochs: int) -> None:
    records, checkpoint = folder / "series.tfrecord", folder / "checkpoint.pt"
    if not records.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_data(records)
    batches = iter(
        pb.read_tfrecords(records)
        .shuffle(500, seed=0)
        .bucket_by_sequence_length("steps", [12, 24], 32, return_lengths=True)
        .repeat(epochs)
    )
    torch.manual_seed(0)
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        batches.set_state(saved["batches"])
        done = saved["step"]

    for step, (values, lengths) in enumerate(map(to_tensors, batches), done + 1):
        loss = torch.nn.functional.cross_entropy(model(values["steps"], lengths["steps"]), values["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} batch {zlib.crc32(values['steps'].numpy()):08x} loss {loss.item():.4f}", flush=True)
        if step % CHECKPOINT_EVERY == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "batches": batches.get_state()}
            # Written beside it and renamed, so that a stop never leaves half a checkpoint.
            torch.save({**state, "step": step}, draft := checkpoint.with_suffix(".draft"))
            draft.replace(checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the data and the checkpoint are kept")
    parser.add_argument("--epochs", type=int, default=4)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # The model is too small to gain from more.
    train(arguments.folder, arguments.epochs)
