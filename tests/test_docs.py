"""The manual's examples run, its links lead somewhere, and every public name has an example."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pybridge as pb

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# The training page needs torch, Keras and Ray, so the peer tests run it.
RUN_HERE = [page for page in PAGES if page.name != "training.md"]
RUN_BLOCKS = """import doctest, sys
names = {"__name__": "__main__"}
runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
for block in sys.argv[1:]:
    if block.startswith(">>>"):
        test = doctest.DocTestParser().get_doctest(block, {}, "example", None, 0)
        test.globs = names
        runner.run(test, clear_globs=False)
    else:
        exec(block, names)
sys.exit(runner.failures)"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in RUN_HERE if blocks(page, language)], ids=lambda page: page.name
    )


def succeeds(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pages_with("python")
def test_python_examples(page, tmp_path):
    succeeds([sys.executable, "-c", RUN_BLOCKS, *blocks(page, "python")], cwd=tmp_path)


@pages_with("r")
def test_r_examples(page, rscript):
    rscript("".join(blocks(page, "r")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_public_name_has_an_example():
    public = {name: getattr(module, name) for module in (pb, pb.nest, pb.testing) for name in module.__all__}
    public |= {f"Dataset.{name}": getattr(pb.Dataset, name) for name in dir(pb.Dataset) if not name.startswith("_")}
    documented = {
        name: value for name, value in public.items() if not isinstance(value, int) and not inspect.ismodule(value)
    }
    assert [name for name, value in documented.items() if ">>>" not in (value.__doc__ or "")] == []
