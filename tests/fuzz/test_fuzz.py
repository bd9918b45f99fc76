import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*arguments, **environment):
    command = [sys.executable, "-m", "tests.fuzz.run", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def test_a_short_run_with_bounds_checks():
    report = run("10000", "1")
    assert all(outcome in report for outcome in ("read alike", "refused by both", "files"))


def test_the_code_for_processors_without_crc_or_vector_instructions():
    assert "No crash" in run("3000", "2", NUMBA_CPU_NAME="generic")
