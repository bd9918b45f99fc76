"""The R package's own tests, help pages and guides, and how it starts and stops."""

import os
import shutil
import signal
import sys
import time
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "r-package"
SETUP_ERROR = "cat(tryCatch(pybridge::pad(list(1)), pybridge_setup_error = conditionMessage))"


def test_testthat(rscript, tmp_path):
    shutil.copytree(PACKAGE / "tests", tmp_path, dirs_exist_ok=True)
    assert "FAIL 0 | WARN 0 | SKIP 0" in rscript("source('testthat.R')")


def test_every_export_has_an_example_and_all_run(rscript):
    output = rscript("""
        library(pybridge)
        stopifnot(pybridge_available())
        pages <- tools::Rd_db("pybridge")
        shown <- character()
        for (page in names(pages)) {
          tools::Rd2ex(pages[[page]], script <- tempfile())
          if (file.exists(script)) {
            source(script, local = new.env())
            shown <- c(shown, all.names(parse(script)))
          }
        }
        cat("\\nnot shown:", setdiff(getNamespaceExports("pybridge"), c(shown, "%>%")), "\\n")
    """)
    assert output.splitlines()[-1].split() == ["not", "shown:"]


def test_the_help_pages_are_up_to_date_and_indexed(rscript, tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("inst"))
    rscript("roxygen2::roxygenise('copy'); invisible(pkgdown:::data_reference_index(pkgdown::as_pkgdown('copy')))")

    def generated(folder):
        return {path.name: path.read_text() for path in [folder / "NAMESPACE", *folder.glob("man/*")]}

    assert generated(copy) == generated(PACKAGE)


@pytest.mark.parametrize("guide", sorted(ROOT.glob("vignettes/*.Rmd")), ids=lambda path: path.stem)
def test_the_guide_runs(rscript, tmp_path, guide):
    shutil.copy(guide, tmp_path / "guide.Rmd")
    rscript("rmarkdown::render('guide.Rmd', quiet = TRUE)")
    assert "#&gt;" in (tmp_path / "guide.html").read_text()


def test_loading_does_not_start_python(rscript):
    assert rscript("library(pybridge); invisible(shape(1)); cat(reticulate::py_available())") == "FALSE"


def test_a_missing_python_is_one_message(rscript, tmp_path):
    message = rscript(SETUP_ERROR, RETICULATE_PYTHON=tmp_path / "nowhere")
    assert "Python could not be started" in message
    assert "RETICULATE_PYTHON" in message


def test_an_old_python_is_one_message(rscript):
    pretend = "assignInNamespace('oldest_python', '3.99', asNamespace('pybridge'));"
    assert "too old" in rscript(pretend + SETUP_ERROR)


def test_missing_dependencies_are_one_message(rscript, tmp_path):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    message = rscript(SETUP_ERROR, RETICULATE_PYTHON=tmp_path / "bare/bin/python")
    assert "-m pip install 'numpy>=" in message


def test_another_core_is_one_message(rscript, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/pybridge.py").write_text("__version__ = '0.0.1'")
    message = rscript("invisible(reticulate::import_from_path('pybridge', 'other'));" + SETUP_ERROR)
    assert "another pybridge (version 0.0.1)" in message


def test_a_saved_dataset_works_in_a_new_session(rscript):
    rscript("library(pybridge); saveRDS(dataset_padded_batch(dataset_map(list(1:2, 3L), rev), 2), 'saved.rds')")
    assert rscript("cat(pybridge::next_batch(readRDS('saved.rds')))") == "2 3 1 0"


@pytest.mark.parametrize(
    "endless",
    [
        "dataset_map(1:2, function(x) Sys.sleep(1000))",
        "dataset_filter(dataset_repeat(1:2), function(x) FALSE)",
        "dataset_filter(dataset_repeat(1:2), reticulate::py_eval('lambda x: False'))",
        "dataset_map(dataset_filter(dataset_repeat(1:2), reticulate::py_eval('lambda x: False')), identity)",
    ],
    ids=["in R", "in both", "in Python", "in Python on a thread"],
)
@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_stops_a_pass_and_r_goes_on(start_rscript, endless):
    with start_rscript(f"""
        library(pybridge)
        dataset <- {endless}
        tryCatch({{cat("ready\\n"); next_batch(dataset)}}, interrupt = function(condition) cat("stopped "))
        cat(next_batch(dataset_map(1:2, identity)), reticulate::import("threading")$active_count())
    """) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].split() == ["stopped", "1", "1"]
        finally:
            process.kill()
