import json
import os
import pickle
import shutil
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import pybridge as pb
from pybridge.tfrecord import ahead
from pybridge.tfrecord.container import blocks
from tests.tfrecord.records import example, plain, save, until_error


def parts(*counts, suffix=""):
    names, first = [f"part{number}{suffix}" for number in range(len(counts))], 0
    for name, count in zip(names, counts, strict=True):
        pb.write_tfrecords([{"n": n, "x": [n] * (n % 5 + 2)} for n in range(first, first + count)], name)
        first += count
    return names


def numbers(dataset):
    return [int(element["n"]) for element in dataset]


@pytest.fixture
def _reading_ahead(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    monkeypatch.setattr(ahead, "_has_spare_core", lambda: True)


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("size", [1, 3, 8, 1000])
def test_blocks_never_show_in_batches(size):
    dataset = pb.read_tfrecords(parts(100, 0, 3, 60))
    assert numbers(dataset) == list(range(163))
    assert plain(dataset.padded_batch(size)) == plain(pb.Dataset.from_list(list(dataset)).padded_batch(size))


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_resuming_at_every_batch(suffix):
    files = parts(30, 0, 20, suffix=suffix)

    def batches():
        return iter(pb.read_tfrecords(files).shuffle(5, seed=1).repeat(2).padded_batch(7))

    wanted, iterator = plain(list(batches())), batches()
    for done in range(len(wanted)):
        resumed = batches()
        resumed.set_state(json.loads(json.dumps(iterator.get_state())))
        assert plain(list(resumed)) == wanted[done:]
        next(iterator)


@pytest.mark.usefixtures("_reading_ahead")
def test_resuming_does_not_read_what_was_passed():
    path = Path(save(*[b"%0100d" % number for number in range(400)]))
    iterator = iter(pb.TFRecordDataset(path))
    for _ in range(300):
        next(iterator)
    state, data = iterator.get_state(), bytearray(path.read_bytes())
    data[8000] ^= 1
    path.write_bytes(data)
    resumed = iter(pb.TFRecordDataset(path))
    resumed.set_state(state)
    assert list(map(int, resumed)) == list(range(300, 400))


def test_a_state_follows_its_files_and_no_others():
    state = iter(pb.TFRecordDataset(save(b"a", name="here/data"))).get_state()
    shutil.copytree("here", "there")
    iter(pb.TFRecordDataset("there/data")).set_state(state)
    with pytest.raises(pb.PipelineError, match="other stages, options or files"):
        iter(pb.TFRecordDataset(save(b"b", name="here/data"))).set_state(state)


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("counts", [(50,), (100, 2), (20,) * 6, (1, 0, 1)])
def test_shares_are_even_and_hold_each_record_once(counts):
    stage = pb.read_tfrecords(parts(*counts)).stage
    shares = [numbers(pb.Dataset(stage.split(2, rank).split(3, worker))) for rank in range(2) for worker in range(3)]
    assert sorted(number for share in shares for number in share) == list(range(sum(counts)))
    assert max(map(len, shares)) - min(map(len, shares)) <= 2


def test_a_dataset_pickles_and_prints():
    dataset = pb.read_tfrecords(parts(3))
    assert numbers(dataset) == numbers(pickle.loads(pickle.dumps(dataset))) == [0, 1, 2]
    assert "read_tfrecords(1 file)" in repr(dataset)


def test_memory_does_not_grow_with_the_file(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 15)
    pb.write_tfrecords([{"x": np.arange(200 + number % 50)} for number in range(2000)] * 20, "data")
    batches = iter(pb.read_tfrecords("data").padded_batch(8))
    next(batches)
    tracemalloc.start()
    assert sum(len(batch["x"]) for batch in batches) == 40_000 - 8
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < os.path.getsize("data") / 5


def read_ahead_threads():
    return [thread for thread in threading.enumerate() if thread.name == "pybridge-read-ahead"]


@pytest.mark.usefixtures("_reading_ahead")
def test_the_thread_ends_while_the_reader_pauses_and_comes_back(monkeypatch):
    workers, real = set(), blocks.BlockReader._block
    monkeypatch.setattr(
        blocks.BlockReader, "_block", lambda *given: workers.add(threading.current_thread()) or real(*given)
    )
    iterator = iter(pb.read_tfrecords(parts(200)))
    seen = numbers(next(iterator) for _ in range(50))
    for thread in read_ahead_threads():
        thread.join(30)
    assert not read_ahead_threads()
    assert seen + numbers(iterator) == list(range(200))
    assert len(workers - {threading.current_thread()}) >= 2


@pytest.mark.usefixtures("_reading_ahead")
def test_closing_leaves_no_thread_and_no_open_file():
    import psutil

    iterator = iter(pb.read_tfrecords(parts(200)))
    numbers(next(iterator) for _ in range(50))
    del iterator
    assert not read_ahead_threads()
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("part0")]


@pytest.mark.usefixtures("_reading_ahead")
def test_errors_from_the_thread_come_in_their_turn():
    path = Path(save(*[example(x=[1])] * 200, example(x=[1, 2])))
    dataset = pb.read_tfrecords(path, {"x": pb.FixedLenFeature([], "int64")})
    assert len(until_error(dataset, pb.FeatureError)[0]) == 200
    path.write_bytes(path.read_bytes()[:-1])
    assert len(until_error(dataset, pb.CorruptRecordError)[0]) == 200


@pytest.mark.usefixtures("_reading_ahead")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_both_sides_of_a_fork_can_go_on():
    iterator = iter(pb.read_tfrecords(parts(500)))
    numbers(next(iterator) for _ in range(50))
    child = os.fork()
    try:
        is_right = numbers(iterator) == list(range(50, 500))
    finally:
        if not child:
            os._exit(0 if locals().get("is_right") else 1)
    assert (is_right, os.waitpid(child, 0)[1]) == (True, 0)
