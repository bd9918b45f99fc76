"""The jobs of from_r.R, against tfdatasets where it is installed and against a bare R loop."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Result, Rows

_NO_PEER = "tfdatasets is not installed in R's libraries"


@functools.cache
def _inputs() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory()
    pairs = [({"id": row["id"]}, {"time_series": row["time_series"]}) for row in workloads.series()]
    pb.write_tfrecords(pairs, Path(folder.name, "series.tfrecord"))
    rows = [row["tokens"] for row in workloads.tokens()]
    np.concatenate(rows).astype(np.int32).tofile(Path(folder.name, "tokens"))
    np.array(list(map(len, rows)), np.int32).tofile(Path(folder.name, "lengths"))
    return folder


def _rscript(*arguments: str | Path) -> str:
    environment = {**os.environ, "RETICULATE_PYTHON": sys.executable}
    done = subprocess.run(["Rscript", *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


@functools.cache
def _has_tfdatasets() -> bool:
    return _rscript("-e", 'cat(nzchar(system.file(package = "tfdatasets")))') == "TRUE"


@functools.cache
def _run(job: str, contestant: str) -> tuple[float, str]:
    seconds, digest = _rscript(Path(__file__).with_suffix(".R"), job, contestant, _inputs().name).split()[-2:]
    return float(seconds), digest


def _against(job: str, peer: str, target: float | None, name: str) -> Result:
    ours, digest = _run(job, "pybridge")
    if peer == "tfdatasets" and not _has_tfdatasets():
        return Result(name, ours, {}, note=_NO_PEER)
    theirs, their_digest = _run(job, peer)
    if digest != their_digest:
        raise AssertionError(f"{name}: the output differs from that of {peer}")
    return Result(name, ours, {peer: theirs}, target)


def _within(job: str, seconds: float, name: str) -> Result:
    return Result(name, _run(job, "pybridge")[0], {"time allowed": seconds}, 1)


ROWS: Rows = {
    "R: series file to R arrays": functools.partial(_against, "series", "tfdatasets", 3),
    "R: tokens in memory, against tfdatasets": functools.partial(_against, "tokens", "tfdatasets", 15),
    "R: tokens in memory, against a loop": functools.partial(_against, "tokens", "R loop", 1.5),
    "R: a map that parses one record at a time": functools.partial(_against, "records", "tfdatasets", None),
    "R: map(identity) and pad 100,000 short vectors": functools.partial(_within, "identity", 1),
    "R: a million rows into 100,000 sequences": functools.partial(_within, "groups", 1),
}
