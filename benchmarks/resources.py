"""What a new process pays: start-up, the one-time compilation, and memory, also at ten times the size."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pybridge as pb
from benchmarks import files
from benchmarks.harness import Result, Rows

MOST_MEGABYTES = 300
OURS = "import pybridge as pb; batches = pb.read_tfrecords(path).padded_batch(64)"
THEIRS = """import tensorflow as tf
tokens = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
features = {"label": tf.io.FixedLenFeature([], tf.int64), "tokens": tokens}
batches = tf.data.TFRecordDataset(path).batch(64).map(lambda r: tf.io.parse_example(r, features), -1).prefetch(-1)"""
FROM_R = "batches <- pybridge::dataset_padded_batch(pybridge::read_tfrecords(path), 64)"
WITHOUT_SCIPY = "sys.modules['scipy'] = None\n"
EVERY_KERNEL = """import pybridge as pb
pb.write_tfrecords([({"id": "a"}, {"x": [[1.5]], "n": [[1], [2]]})] * 2, path + ".gz", overwrite=True)
list(pb.read_tfrecords(path + ".gz", on_error="skip").shuffle().padded_batch(2))
pb.write_tfrecords([{"x": [1]}, {"x": [2, 3]}, {"x": [4]}], path, overwrite=True)
list(pb.read_tfrecords(path).indexed().shuffle(seed=1).ragged_batch(3))"""


def run(code: str, path: str, in_r: bool = False, **environment: str) -> tuple[float, float]:
    """The seconds and peak megabytes of a new process. Linux reports a child's own peak only in /proc."""
    if in_r:
        command = ["Rscript", "-e", f"path <- commandArgs(TRUE); {code}; writeLines(readLines('/proc/self/status'))"]
    else:
        # The clock stops when the job is done, and not once the interpreter has been taken apart.
        finish = "print(open('/proc/self/status').read(), flush=True); os._exit(0)"
        command = [sys.executable, "-c", f"import os, sys; path = sys.argv[1]\n{code}\n{finish}"]
    start = time.perf_counter()
    done = subprocess.run([*command, path], env=os.environ | environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1024


def quickest(code: str, path: str = "", rounds: int = 5) -> float:
    return min(run(code, path)[0] for _ in range(rounds))


def importing(name: str) -> Result:
    return Result(name, quickest("import pybridge") - quickest(""), limit=0.2)


def first_batch(name: str) -> Iterator[Result]:
    path, first = files.file_of("tokens"), "\nnext(iter(batches))"
    peers = {"tf.data": quickest(THEIRS + first, path, 3)}
    yield Result(name, quickest(WITHOUT_SCIPY + OURS + first, path), peers, 10)
    yield Result(f"{name}, scipy installed", quickest(OURS + first, path), peers, 5)


def compiling(name: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        return Result(name, run(EVERY_KERNEL, f"{folder}/data", NUMBA_CACHE_DIR=folder)[0], limit=20)


def streaming(name: str) -> Iterator[Result]:
    def measured(label: str, code: str, path: str, in_r: bool = False, peer: bool = False) -> Result:
        seconds, peak = run(code, path, in_r)
        if peak >= MOST_MEGABYTES and not in_r:
            raise AssertionError(f"{label}: the peak is {peak:.0f} MB")
        result = Result(f"{name}: {label}", seconds, note=f"peak {peak:.0f} MB")
        if peer:
            result.peers["tf.data"], their_peak = run(THEIRS + "\nfor _ in batches: pass", path)
            result.note += f"; tf.data {their_peak:.0f} MB"
        return result

    drain, drain_in_r = "\nfor _ in batches: pass", "; while (!is.null(pybridge::next_batch(batches))) NULL"
    for workload in ("tokens", "series"):
        with tempfile.TemporaryDirectory() as folder:
            usual, large = files.file_of(workload), str(Path(folder, "large"))
            pb.write_tfrecords(pb.TFRecordDataset(usual).repeat(10), large)
            for label, path in ((f"{workload} file", usual), (f"{workload} file x 10", large)):
                yield measured(label, OURS + drain, path, peer=workload == "tokens")
                if workload == "tokens":
                    yield measured(f"{label}, from R", FROM_R + drain_in_r, path, in_r=True)
    shuffled = OURS.replace(".padded", ".shuffle(1000).repeat({}).padded") + drain
    for epochs in (5, 50):
        yield measured(f"tokens file, shuffled, {epochs} epochs", shuffled.format(epochs), files.file_of("tokens"))


ROWS: Rows = {
    "import pybridge": importing,
    "new process to first batch": first_batch,
    "compiling every kernel, once": compiling,
    "whole process": streaming,
}
