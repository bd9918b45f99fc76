"""The R package installs in each usual way, and runs the main job on its own copy of the core."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def repository(run, tmp_path_factory):
    """A git repository of the working tree's sources."""
    folder = tmp_path_factory.mktemp("repository")
    for part in ("pybridge", "r-package", "vignettes"):
        shutil.copytree(ROOT / part, folder / part, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Sources", cwd=folder)
    return folder


@pytest.fixture
def empty_library(tmp_path):
    (tmp_path / "library").mkdir()
    return tmp_path / "library"


@pytest.fixture
def main_job(run, empty_library, tmp_path):
    def main_job(**environment):
        code = f"source('{ROOT / 'examples/chickweight.R'}'); cat(reticulate::import('pybridge')$`__file__`)"
        output = run("Rscript", "-e", code, cwd=tmp_path, R_LIBS=empty_library, **environment)
        assert "chick 18, diet 1 39 35 NA" in " ".join(output.split())
        assert Path(output.splitlines()[-1]).resolve().is_relative_to(empty_library.resolve())

    return main_job


def test_from_a_tarball_into_a_library_that_is_then_read_only(run, repository, empty_library, tmp_path, main_job):
    (repository / "pybridge/__pycache__").mkdir()
    (repository / "pybridge/__pycache__/stale.pyc").touch()
    run("R", "CMD", "build", "--no-build-vignettes", repository / "r-package", cwd=tmp_path)
    run("R", "CMD", "INSTALL", f"--library={empty_library}", *tmp_path.glob("*.tar.gz"), cwd=tmp_path)
    assert not list(empty_library.rglob("__pycache__"))

    # Permissions do not bind root, but nobody can make a folder where a file is.
    for source in list(empty_library.rglob("__init__.py")):
        (source.parent / "__pycache__").touch()
    main_job(XDG_CACHE_HOME=tmp_path / "cache", HOME=tmp_path, NUMBA_CACHE_DIR=None)
    assert [path for path in tmp_path.rglob("*.nbi") if not path.is_relative_to(empty_library)]


def test_from_a_git_url(run, repository, empty_library, tmp_path, main_job):
    code = f"remotes::install_git('{repository.as_uri()}', 'r-package', dependencies = FALSE, git = 'external')"
    run("Rscript", "-e", "options(repos = NULL)", "-e", code, cwd=tmp_path, R_LIBS=empty_library)
    main_job()


def test_from_a_checkout_without_symlinks(run, repository, empty_library, tmp_path, main_job):
    run("git", "clone", "-c", "core.symlinks=false", repository, "checkout", cwd=tmp_path)
    assert (tmp_path / "checkout/r-package/inst/python/pybridge").is_file()
    install = ["R", "CMD", "INSTALL", f"--library={empty_library}"]

    shutil.copytree(tmp_path / "checkout/r-package", tmp_path / "apart/r-package")
    refused = subprocess.run([*install, "apart/r-package"], cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode
    assert "without symlinks" in refused.stderr

    run(*install, "checkout/r-package", cwd=tmp_path)
    main_job()
