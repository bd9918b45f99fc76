"""The tests that need Ray running. test_ray.py runs them in a process of their own."""

import ipaddress
import os
import signal
import threading

import numpy as np
import psutil
import pytest

import pybridge as pb
from pybridge.adapters.ray import from_ray, start, to_ray
from pybridge.testing import assert_datasets_equal

# Ray leaves files open, and uses what its own dependencies have deprecated.
pytestmark = pytest.mark.filterwarnings("default")
COUNT = 3000


@pytest.fixture(scope="module", autouse=True)
def _local_ray():
    start("local", num_cpus=2, object_store_memory=300 << 20)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    records = [({"n": n, "id": b"\xff%d" % n}, {"steps": np.full((1 + n % 7, 3), n, np.float32)}) for n in range(COUNT)]
    pb.write_tfrecords(records, folder / "part.tfrecord", shards=5)
    return folder


def in_order(elements):
    return sorted(elements, key=lambda element: element[0]["n"])


def test_ray_stays_on_loopback(folder):
    assert to_ray(pb.read_tfrecords(folder)).count() == COUNT
    processes = [child for child in psutil.Process().children(recursive=True) if child.status() != psutil.STATUS_ZOMBIE]
    assert not any(word.endswith("dashboard.py") for process in processes for word in process.cmdline())
    ours = {os.getpid(), *(process.pid for process in processes)}
    sockets = [socket for socket in psutil.net_connections() if socket.pid in ours]
    addresses = {ipaddress.ip_address(end.ip) for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses), addresses


@pytest.mark.parametrize("tasks", [None, 7])
def test_the_records_equal_those_of_one_process(folder, tasks):
    records = pb.read_tfrecords(folder)
    arrived = from_ray(to_ray(records, tasks=tasks))
    assert arrived.element_spec == records.element_spec
    assert_datasets_equal(in_order(arrived), in_order(records))


def test_functions_and_every_kind_of_field(folder):
    def fields(context, sequence):
        n = context["n"]
        sparse, ragged = pb.Sparse([[n]], [n], [n + 1]), pb.Ragged.from_list([["a"] * (n % 3), ["b"]])
        return context, sequence["steps"][:, : 1 + n % 2], sparse, ragged, None

    records = pb.read_tfrecords(folder).filter(lambda context, _: context["n"] % 4).map(fields).shuffle(100)
    assert_datasets_equal(in_order(from_ray(to_ray(records))), in_order(records))


def test_consumers_pad_their_own_rows(folder):
    seen = [[], []]

    def consume(shard, batches):
        batches += from_ray(shard).padded_batch(64, return_lengths=True)

    shards = to_ray(pb.read_tfrecords(folder)).streaming_split(2, equal=True)
    threads = [threading.Thread(target=consume, args=pair) for pair in zip(shards, seen, strict=True)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert len(seen[0]) == len(seen[1])
    assert sorted(n for values, _ in seen[0] + seen[1] for n in values[0]["n"]) == list(range(COUNT))
    for (context, sequence), lengths in seen[0]:
        assert np.array_equal(lengths[1]["steps"], 1 + context["n"] % 7)
        assert np.array_equal(sequence["steps"].sum(axis=(1, 2)), 3 * context["n"] * lengths[1]["steps"])


def test_a_worker_killed_midway_loses_and_repeats_nothing(folder, tmp_path):
    killed = tmp_path / "killed"

    def dies_once(context, sequence):
        if context["n"] == COUNT - 1 and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return context, sequence

    records = pb.read_tfrecords(folder)
    rows = to_ray(records.map(dies_once), tasks=2)
    rows.context.target_max_block_size = 10_000  # So that the task has delivered blocks by then.
    assert_datasets_equal(in_order(from_ray(rows)), in_order(records))
    assert int(killed.read_text()) != os.getpid()


def test_damage_names_the_file(folder, tmp_path):
    (tmp_path / "cut.tfrecord").write_bytes(next(folder.iterdir()).read_bytes()[:-3])
    rows = to_ray(pb.read_tfrecords(tmp_path, pb.infer_schema(folder)))
    with pytest.raises(pb.CorruptRecordError, match=r"cut\.tfrecord"):
        list(from_ray(rows))


def test_what_cannot_be_split_is_one_task_and_the_endless_is_refused():
    arrived = from_ray(to_ray(pb.Dataset.from_generator(lambda: np.random.permutation(500))))
    assert sorted(arrived) == list(range(500))
    with pytest.raises(pb.PipelineError, match="no fixed order"):
        iter(arrived).get_state()
    with pytest.raises(pb.PipelineError, match="only once"):
        to_ray(pb.Dataset.from_generator(iter(range(500))))
    with pytest.raises(pb.PipelineError, match="never ends"):
        to_ray(pb.Dataset.range(3).repeat())
