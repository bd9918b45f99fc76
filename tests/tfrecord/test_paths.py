import gzip
import os
import zlib
from pathlib import Path

import numpy as np
import pytest

import pybridge as pb
from tests.fuzz.oracle import framed
from tests.tfrecord.records import example, plain, save


def test_a_folder_of_mixed_files_is_read_in_order_without_what_lies_beside_them():
    save(b"a", name="set/a")
    Path("set/b.gz").write_bytes(gzip.compress(framed(b"b")))
    Path("set/c").write_bytes(zlib.compress(framed(b"c")))
    save(b"d", name="set/really-records.txt")
    pb.write_index("set/a")
    for name in ("README.md", "info.json", "_SUCCESS", ".hidden"):
        Path("set", name).write_text("{} some text")
    for files in ("set", Path("set"), "set/*", "**/*", ["set/a", "set/[bcr]*"], np.array(["set"])):
        assert list(pb.TFRecordDataset(files)) == [b"a", b"b", b"c", b"d"]


def test_odd_names(monkeypatch):
    save(b"x", name="dé [1]/a*b [c].tfrecord")
    monkeypatch.setenv("HOME", os.getcwd())
    for files in ("dé [1]/a*b [c].tfrecord", "dé [1]", "dé [1]/*.tfrecord", "~/dé [1]/a*"):
        assert list(pb.TFRecordDataset(files)) == [b"x"]


@pytest.mark.parametrize("files", ["nothing", "nothing-*", [], "empty"])
def test_no_file_is_an_error(files):
    Path("empty").mkdir()
    with pytest.raises(FileNotFoundError) as caught:
        pb.TFRecordDataset(files)
    assert isinstance(caught.value, pb.Error)


def test_a_dataset_keeps_its_files_when_the_working_folder_changes(monkeypatch):
    dataset = pb.TFRecordDataset(save(b"x", name="inner/data"))
    monkeypatch.chdir("inner")
    assert list(dataset) == [b"x"]


def test_shuffled_names_come_in_a_new_order_each_epoch():
    names = [save(example(n=[number]), name=f"part{number}") for number in range(8)]
    dataset = pb.read_tfrecords(pb.Dataset.from_list(names).shuffle(seed=1))
    first, second = ([element["n"] for element in plain(dataset)] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(8))
