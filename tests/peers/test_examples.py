"""The examples that need torch, Keras or Ray: the GRU, the adapters' docstrings, and the manual's training page."""

import os
import signal
import subprocess
import sys

import numpy as np

from tests.peers.processes import ROOT, environment, run_python
from tests.test_docs import blocks

PAGE = ROOT / "docs" / "training.md"


def train(folder, killed_after=None):
    """Each step's line, by its number."""
    lines = {}
    command = [sys.executable, ROOT / "examples" / "train_gru.py", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            lines[int(line.split()[1])] = line
            if len(lines) == killed_after:
                process.kill()
    assert process.returncode == (-signal.SIGKILL if killed_after else 0)
    return lines


def test_the_gru_learns_and_resumes_with_the_same_batches(tmp_path):
    whole = train(tmp_path / "whole")
    losses = [float(line.split()[-1]) for line in whole.values()]
    assert np.mean(losses[-20:]) < np.mean(losses[:5]) / 3
    before, after = train(tmp_path / "killed", 45), train(tmp_path / "killed")
    assert 40 < min(after) <= max(before) + 1 < len(whole)
    assert before | after == whole


def test_docstrings():
    run_python("-m", "pytest", "-q", "-W", "default", "pybridge/adapters", KERAS_BACKEND="torch")


def test_the_training_page_in_python(tmp_path):
    run_python("-c", "\n".join(blocks(PAGE, "python")), cwd=tmp_path)


def test_the_training_page_in_r(tmp_path):
    subprocess.run(["R", "CMD", "INSTALL", "--no-docs", f"--library={tmp_path}", ROOT / "r-package"], check=True)
    (tmp_path / "page.R").write_text("".join(blocks(PAGE, "r")))
    variables = environment(R_LIBS=os.fspath(tmp_path), RETICULATE_PYTHON=sys.executable)
    subprocess.run(["Rscript", "page.R"], cwd=tmp_path, env=variables, check=True, timeout=300)
