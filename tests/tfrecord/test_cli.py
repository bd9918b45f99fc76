import json
import subprocess
import sys
from pathlib import Path

import pytest

import pybridge as pb
from pybridge.cli import main
from tests.tfrecord.records import example, save, sequence_example

ESCAPES = "\x1b[2J\x9b\u202e\r"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(arguments), *capsys.readouterr()

    return run


def damaged(*records):
    path = Path(save(*records))
    data = bytearray(path.read_bytes())
    data[len(records[0]) + 16 + 12] ^= 1
    path.write_bytes(data[:-1])
    return str(path)


def test_inspect(run):
    status, out, err = run("inspect", save(*(example(id=[b"a"], x=[1] * count) for count in (1, 2, 2, 40))))
    assert (status, err, out.splitlines()[0]) == (0, "", "4 Example records")
    assert f"x: values in a record\n    1-4  {'#' * 30}  3\n" in out
    assert f"  37-40  {'#' * 10:30}  1\n" in out
    assert "'id': pb.FixedLenFeature([], 'bytes')" in out
    assert '"id" = fixed_len_feature(shape(), "byte")' in run("inspect", "--language=r", "data.tfrecord")[1]


def test_head_prints_records_as_they_are_stored(run):
    path = save(
        example(f=[0.1, float("nan")], b=["é".encode(), b"\xff"]), sequence_example({"n": [2**62]}, s=[[1], []]), b""
    )
    assert list(map(json.loads, run("head", path, "-n", "2")[1].splitlines())) == [
        {"b": ["é", {"base64": "/w=="}], "f": [0.1, "NaN"]},
        {"context": {"n": [2**62]}, "feature_lists": {"s": [[1], []]}},
    ]


def test_head_of_other_records(run):
    status, _, err = run("head", save(b"some text"))
    assert (status, "pybridge head --raw" in err) == (1, True)
    assert run("head", "--raw", "data.tfrecord")[:2] == (0, '"some text"\n')


def test_verify_lists_all_damage(run):
    path = damaged(b"a", b"b", b"c", b"d")
    status, out, _ = run("verify", path, save(b"a", name="good"))
    assert status == 1
    assert [line.split(": ", 1)[1] for line in out.splitlines()] == [
        "record 1 at byte 17: the record's data does not match its checksum.",
        "record 3 at byte 51: the file ends inside this 1-byte record.",
        "DAMAGED in 2 places, 2 good records",
        "ok, 1 good record",
    ]
    assert run("verify", "good")[0] == 0


def test_damage_stops_the_other_commands_unless_skipped(run):
    path = damaged(*[example(x=[1])] * 4)
    for command in ("inspect", "head"):
        status, _, err = run(command, path)
        assert (status, "record 1 at byte" in err, "--skip-damaged" in err) == (1, True, True)
        status, _, err = run(command, path, "--skip-damaged")
        assert (status, "skipped 2 damaged" in err) == (0, True)


def test_index(run):
    assert run("index", save(b"a", b"b"))[0] == 0
    assert Path("data.tfrecord.idx").read_text() == "0 17\n17 17\n"
    status, _, err = run("index", "data.tfrecord")
    assert (status, "--overwrite" in err) == (2, True)


def test_content_cannot_steer_the_terminal(run):
    path = save(example({ESCAPES: [ESCAPES.encode()]}), example({ESCAPES: [b"a", b"b"]}), name=f"a{ESCAPES}")
    conflict = save(example({ESCAPES: [1]}), example({ESCAPES: [0.5]}), name=f"b{ESCAPES}")
    commands = [("inspect", path), ("inspect", "--language=r", path), ("inspect", conflict), ("verify", f"c{ESCAPES}")]
    for command in [*commands, ("head", path), ("head", "--raw", path), ("verify", path), ("index", path)]:
        assert "".join(run(*command)[1:]).replace("\n", "").isprintable()
    assert json.loads(run("head", "-n1", path)[1]) == {ESCAPES: [ESCAPES]}


def test_a_progress_bar_shows_only_on_a_terminal(run, monkeypatch):
    assert run("verify", save(b"a"))[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert f"[{'#' * 30}] 100%" in run("verify", "data.tfrecord")[2]


def test_a_closed_pipe_is_no_error_message():
    pb.write_tfrecords([b"x" * 1000] * 1000, "data")
    command = [sys.executable, "-m", "pybridge.cli", "head", "--raw", "-n", "1000", "data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(2) == b'"x'
        process.stdout.close()
        assert process.stderr.read() == b""
