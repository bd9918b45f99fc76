"""The jobs in the folder `r`, against tfdatasets where it is installed and against a bare R loop."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Result, Rows

_NO_PEER = "tfdatasets is not installed in R's libraries"
_COUNTS = (20_000, 10)


@functools.cache
def _inputs() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory()
    pairs = [({"id": row["id"]}, {"time_series": row["time_series"]}) for row in workloads.series()]
    pb.write_tfrecords(pairs, Path(folder.name, "series.tfrecord"))
    rows = [row["tokens"] for row in workloads.tokens()]
    np.concatenate(rows).astype(np.int32).tofile(Path(folder.name, "tokens"))
    np.array(list(map(len, rows)), np.int32).tofile(Path(folder.name, "lengths"))
    for count in _COUNTS:
        pyarrow.parquet.write_table(pyarrow.table({"tokens": rows[:count]}), Path(folder.name, f"{count}.parquet"))
    return folder


def _rscript(*arguments: str) -> str:
    environment, scripts = {**os.environ, "RETICULATE_PYTHON": sys.executable}, Path(__file__).with_name("r")
    done = subprocess.run(["Rscript", *arguments], cwd=scripts, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


@functools.cache
def _is_installed(peer: str) -> bool:
    return peer == "R loop" or _rscript("-e", f'cat(nzchar(system.file(package = "{peer}")))') == "TRUE"


@functools.cache
def _run(table: str, contestant: str, argument: str) -> dict[str, tuple[float, str]]:
    """Each job's seconds, and the digest of its output."""
    lines = [line.split("\t") for line in _rscript("run.R", table, contestant, _inputs().name, argument).splitlines()]
    return {line[1]: (float(line[2]), line[3]) for line in lines if line[0] == "result"}


def _against(table: str, argument: str, peer: str, target: float | None, name: str) -> Iterator[Result]:
    ours = _run(table, "pybridge", argument)
    theirs = _run(table, peer, argument) if _is_installed(peer) else {}
    for job, (seconds, digest) in ours.items():
        label = name if len(ours) == 1 else f"{name}: {job}"
        if job not in theirs:
            yield Result(label, seconds, note="no peer" if theirs else _NO_PEER)
        elif digest != theirs[job][1]:
            raise AssertionError(f"{label}: the output differs from that of {peer}")
        else:
            yield Result(label, seconds, {peer: theirs[job][0]}, target)


def _within(job: str, seconds: float, name: str) -> Result:
    return Result(name, _run("targets", "pybridge", job)[job][0], limit=seconds)


_target = functools.partial(functools.partial, _against, "targets")
ROWS: Rows = {
    "R: series file to R arrays": _target("series", "tfdatasets", 3),
    "R: tokens in memory, against tfdatasets": _target("tokens", "tfdatasets", 15),
    "R: tokens in memory, against a loop": _target("tokens", "R loop", 1.5),
    "R: a map that parses one record at a time": _target("records", "tfdatasets", None),
    "R: map(identity) and pad 100,000 short vectors": functools.partial(_within, "identity", 1),
    "R: a million rows into 100,000 sequences": functools.partial(_within, "groups", 1),
    **{
        f"R, {count:,} elements": functools.partial(_against, "stages", str(count), "tfdatasets", 1)
        for count in _COUNTS
    },
    "R, padding": functools.partial(_against, "padding", "all", "R loop", 1),
}
