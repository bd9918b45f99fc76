import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import pybridge as pb
from pybridge.adapters.torch import collate, to_tensors, to_torch
from tests.peers.processes import environment

pytestmark = [
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),
    pytest.mark.filterwarnings("ignore:Sparse invariant checks"),
]
COUNT = 203


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("torch") / "one.tfrecord"
    records = [{"n": n, "scenario/id": identifier(n), "tokens": np.arange(1 + n % 9)} for n in range(COUNT)]
    pb.write_tfrecords(records, path)
    return path


def identifier(n):
    return b"%0*d" % (14 if n % 2 else 16, n)


def numbers(loader):
    return [n for batch in loader for n in batch["n"].tolist()]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("way", ["batched", "default collate", "our collate", "map-style"])
def test_ids_of_different_lengths(path, workers, way):
    records = pb.read_tfrecords(path, {"scenario/id": "byte"})
    dataset, options = {
        "batched": (to_torch(records.batch(32)), {"batch_size": None}),
        "default collate": (to_torch(records), {"batch_size": 32}),
        "our collate": (to_torch(records), {"batch_size": 32, "collate_fn": collate()}),
        "map-style": (records.indexed(), {"batch_size": 32, "collate_fn": collate(), "shuffle": True}),
    }[way]
    batches = [batch["scenario/id"] for batch in DataLoader(dataset, num_workers=workers, **options)]
    assert len(batches[0]) == 32
    assert sorted(item for batch in batches for item in batch) == sorted(map(identifier, range(COUNT)))


@pytest.mark.parametrize(
    ("workers", "context", "persistent"),
    [(0, None, False), (3, "fork", False), (2, "fork", True), (2, "spawn", False), (2, "spawn", True)],
)
def test_each_record_once_in_a_new_order_every_epoch(path, workers, context, persistent):
    dataset = pb.read_tfrecords(path).map(lambda record: record).shuffle(50).padded_batch(16)
    loader = DataLoader(
        to_torch(dataset), None, num_workers=workers, multiprocessing_context=context, persistent_workers=persistent
    )
    first, second = numbers(loader), numbers(loader)
    assert sorted(first) == sorted(second) == list(range(COUNT))
    assert first != second


def test_workers_agree_on_the_epoch_whatever_came_before():
    dataset = to_torch(pb.Dataset.range(400).shuffle().take(200).map(lambda n: {"n": n}).batch(50))
    epochs = []
    for workers, persistent in [(2, False), (2, False), (0, False), (4, False), (2, True), (4, False)]:
        loader = DataLoader(dataset, None, num_workers=workers, persistent_workers=persistent)
        torch.manual_seed(0)
        next(iter(loader))
        torch.manual_seed(0)
        epochs.append(frozenset(numbers(loader)))
    assert [len(epoch) for epoch in epochs] == [200] * 6
    assert len(set(epochs)) == 6


def test_a_seed_repeats_the_epochs_and_set_epoch_picks_one(path):
    def loader():
        dataset = to_torch(pb.read_tfrecords(path).shuffle(seed=1).padded_batch(16))
        return DataLoader(dataset, None, num_workers=2, persistent_workers=True)

    whole, resumed = loader(), loader()
    epochs = [numbers(whole) for _ in range(4)]
    assert numbers(resumed) == epochs[0]
    resumed.dataset.set_epoch(2)
    assert [numbers(resumed), numbers(resumed)] == epochs[2:]


def test_wrapping_anew_gives_a_new_order(path):
    dataset = pb.read_tfrecords(path).shuffle(seed=1).padded_batch(16)
    first, second = (numbers(DataLoader(to_torch(dataset), None, num_workers=1)) for _ in range(2))
    assert first != second


@pytest.mark.filterwarnings("ignore:this pipeline cannot be split")
def test_a_random_generator_is_run_once():
    dataset = pb.Dataset.from_generator(lambda: ({"n": n} for n in random.sample(range(50), 50))).batch(4)
    assert sorted(numbers(DataLoader(to_torch(dataset), None, num_workers=2))) == list(range(50))


def test_damage_in_a_worker_names_the_file(path, tmp_path):
    (tmp_path / "cut.tfrecord").write_bytes(path.read_bytes()[:-3])
    dataset = pb.read_tfrecords(tmp_path / "cut.tfrecord", {"n": pb.FixedLenFeature([], "int64")}).batch(8)
    with pytest.raises(pb.CorruptRecordError, match=r"cut\.tfrecord"):
        numbers(DataLoader(to_torch(dataset), None, num_workers=1))


def test_tensors_share_memory_and_keep_the_structure():
    batch = pb.pad([("a", [1.5]), ("b", [2.5, 3.5])], return_lengths=True)
    tensors = to_tensors(batch)
    assert tensors.values[0] == ["a", "b"]
    assert tensors.values[1].data_ptr() == batch.values[1].ctypes.data
    assert (tensors.lengths[0], tensors.lengths[1].tolist()) == (None, [1, 2])
    assert to_tensors(np.arange(3, dtype=">i4")[::-1]).tolist() == [2, 1, 0]


@pytest.mark.parametrize("value", [np.ma.masked_equal([1, 2], 2), np.array(["2020"], "datetime64[D]")])
def test_what_a_tensor_cannot_hold_is_refused(value):
    with pytest.raises(pb.DTypeError, match=r"field \['x'\]"):
        to_tensors({"x": value})


@pytest.mark.parametrize("workers", [0, 1])
def test_every_kind_of_field_through_a_loader(workers):
    rows = [(pb.Sparse([[n]], [n + 1.0], [n + 1]), [[7] * n, [8] * 3], ["w"] * (n + 1), n == 1) for n in range(2)]
    dataset = pb.Dataset.from_list(rows)
    for loader in (
        DataLoader(to_torch(dataset.padded_batch(2)), None, num_workers=workers),
        DataLoader(to_torch(dataset), 2, collate_fn=collate(), num_workers=workers),
    ):
        ((sparse, ragged, words, flags),) = loader
        assert sparse.is_sparse
        assert sparse.to_dense().tolist() == [[1, 0], [0, 2]]
        assert ragged.tolist() == [[[0, 0, 0], [8, 8, 8]], [[7, 0, 0], [8, 8, 8]]]
        assert (type(ragged), words, flags.tolist()) == (torch.Tensor, [["w", ""], ["w", "w"]], [False, True])


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_tensors_of_any_size_cross_from_workers_intact(context):
    sizes = [0, 1, 3000, 50_000, 1_200_000, 20_000] * 4
    dataset = pb.Dataset.from_list(list(enumerate(sizes))).map(
        lambda n, size: (n, np.arange(size, dtype=np.int32) + np.int32(n), np.full((size // 2, 2), n % 2 == 0))
    )
    loader = DataLoader(to_torch(dataset), None, num_workers=2, prefetch_factor=6, multiprocessing_context=context)
    received = [tuple(tensor.numpy() for tensor in element) for element in loader]
    pb.testing.assert_datasets_equal(received, dataset)


def test_collate_pads_tensors_with_options():
    function = pickle.loads(pickle.dumps(collate(padding_values=-1, side="left", return_mask=True)))
    values, mask = function([(torch.tensor([1, 2], dtype=torch.int32), 0), (torch.tensor([3], dtype=torch.int32), 1)])
    assert (values[0].dtype, values[0].tolist(), values[1].tolist()) == (torch.int32, [[1, 2], [-1, 3]], [0, 1])
    assert mask[0].tolist() == [[True, True], [False, True]]
    with pytest.raises(pb.ArgumentError, match="not a padding option"):
        collate(max_len=3)


def test_two_ranks_with_two_workers_each(path, tmp_path):
    script = Path(__file__).with_name("torch_rank.py")
    ranks = [
        subprocess.Popen([sys.executable, script, str(rank), path, tmp_path], env=environment()) for rank in range(2)
    ]
    try:
        assert [rank.wait(100) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for name in ("epoch 0", "epoch 1", "wrapped early", "own part"):
        assert first[name]
        assert second[name]
        assert sorted(first[name] + second[name]) == list(range(COUNT))
    assert first["epoch 0"] != first["epoch 1"]
    assert len(first["taken"] + second["taken"]) == len(set(first["taken"] + second["taken"])) == 100
    assert first["steps"] != second["steps"]
    assert first["weights"] == second["weights"]
    assert len(first["refusals"]) == len(second["refusals"]) == 4
