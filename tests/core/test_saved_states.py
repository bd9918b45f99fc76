"""States that earlier releases saved still resume, with the elements that would have come."""

import json
from pathlib import Path

import pytest

import pybridge as pb
from tests.core import pipelines
from tests.fuzz import oracle

SAVED = json.loads(Path(__file__).with_name("saved_states.json").read_text())


def record_files(folder):
    """Examples with one feature, `n`, spelt out so that a change to the writer cannot change the files."""
    for file in range(3):
        records = [bytes.fromhex("0a0c0a0a0a016e12051a030a01") + bytes([10 * file + n]) for n in range(10)]
        (folder / f"part-{file}").write_bytes(oracle.framed(*records))
    return folder / "part-*"


def interleaved(pattern):
    return pb.Dataset.range(3).shuffle().interleave(lambda n: pb.read_tfrecords(pattern).skip(n), 2)


SOURCES = {
    "range": lambda folder: pb.Dataset.range(20).shuffle().repeat(2),
    "from_tensor_slices": lambda folder: pb.Dataset.from_tensor_slices([[n, 1] for n in range(9)]),
    "from_tensors": lambda folder: pb.Dataset.from_tensors(1).repeat(9).enumerate(),
    "random": lambda folder: pb.Dataset.random(1).take(9),
    "read_tfrecords": lambda folder: pb.read_tfrecords(record_files(folder)).shuffle(4).batch(3),
    "TFRecordDataset": lambda folder: pb.TFRecordDataset(record_files(folder)).map(lambda record: record[-1]),
    "indexed": lambda folder: pb.read_tfrecords(record_files(folder)).indexed().shuffle().batch(3),
    "interleaved files": lambda folder: interleaved(record_files(folder)),
}
ENDINGS = pipelines.ENDINGS + pipelines.BUDGET_ENDINGS


def build(name, folder):
    if name in SOURCES:
        return SOURCES[name](folder)
    steps, ending = ([], name) if name in ENDINGS else ([(name, 4, 3)], "none")
    return pipelines.Recipe("generator" if name == "map" else "list", 30, False, steps, (ending, 4, 3)).build()[0]


def sketch(element):
    """The first field, which is enough to tell elements apart."""
    first = pb.nest.flatten(element)[0]
    return (first.values if pb.is_sparse(first) else first).tolist()


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: f"{saved['name']}-{saved['state']['version']}")
def test_a_saved_state_resumes(saved, tmp_path):
    iterator = iter(build(saved["name"], tmp_path))
    iterator.set_state(saved["state"])
    assert list(map(sketch, iterator)) == saved["rest"]


def test_every_stage_has_a_saved_state():
    assert {saved["name"] for saved in SAVED} == {*SOURCES, *ENDINGS, *pipelines.STEPS} - {"fail"}
