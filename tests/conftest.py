"""Installs the R package into a temporary library, and runs R: inside this process through rpy2, or as Rscript."""

import atexit
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def _environment(**changes):
    # rpy2 leaves settings that tell a new R that it is embedded in Python.
    inherited = {name: value for name, value in os.environ.items() if name != "R_SESSION_INITIALIZED"}
    merged = {**inherited, "RETICULATE_PYTHON": sys.executable, "NOT_CRAN": "true", **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


@pytest.fixture(scope="session")
def run():
    """Runs a command outside the checkout, requires it to succeed, and returns its output."""

    def run(*command, cwd, **environment):
        done = subprocess.run(
            command, cwd=cwd, env=_environment(**environment), capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def library(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    run("R", "CMD", "INSTALL", f"--library={folder}", ROOT / "r-package", cwd=folder)
    return folder


@pytest.fixture
def rscript(run, library, tmp_path):
    def rscript(code, **environment):
        (tmp_path / "script.R").write_text(code)
        return run("Rscript", "script.R", cwd=tmp_path, **{"R_LIBS": library, **environment})

    return rscript


@pytest.fixture
def start_rscript(library, tmp_path):
    def start_rscript(code):
        (tmp_path / "script.R").write_text(code)
        environment = _environment(R_LIBS=library)
        return subprocess.Popen(
            ["Rscript", "script.R"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
        )

    return start_rscript


@pytest.fixture(scope="session")
def shared():
    """A module that both sides import, so that values cross by our conversion and not by rpy2's."""
    return sys.modules.setdefault("shared_with_r", types.ModuleType("shared_with_r"))


@pytest.fixture(scope="session")
def r(library, shared):
    """Evaluates R code in this process, with the package attached and the module `shared` at hand."""
    environment = dict(os.environ)
    from rpy2 import robjects
    from rpy2.rinterface_lib import embedded

    atexit.unregister(embedded.endr)  # With reticulate attached, it hangs.
    robjects.r(f"library(pybridge, lib.loc = '{library.as_posix()}')")
    robjects.r("shared <- reticulate::import('shared_with_r', convert = FALSE)")
    # R and reticulate set variables that would mislead the processes that other tests start.
    for name in set(robjects.r("names(Sys.getenv())")) - set(environment):
        os.environ.pop(name, None)
        os.unsetenv(name)
    os.environ.update(environment)
    return robjects.r
