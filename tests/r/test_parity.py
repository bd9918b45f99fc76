"""R's functions cannot drift from Python's."""

import inspect
import tomllib
from pathlib import Path

import pytest

import pybridge as pb
from pybridge.padding.options import PadKeywords
from pybridge.rbridge.dialect import function_name

METHODS = [name for name in dir(pb.Dataset) if not name.startswith("_") and name != "endless"]
FUNCTIONS = [
    *(name for name in pb.__all__ if name.startswith(("parse_", "read_", "write_")) or name.endswith("Feature")),
    *["pad", "unpad", "padding_report", "infer_schema", "TFRecordDataset", "Reducer", "sparse_concat", "spec_of"],
]
# Python's arguments that R spells as tfdatasets does, or that only TensorFlow programs pass.
RENAMED = {
    "range": {"args": "from", "output_type": "dtype"},
    "zip": {"args": "...", "datasets": "..."},
    "RaggedFeature": {"row_splits_dtype": "dtype", "validate": "dtype"},
}
R_DEFAULTS = {("sample_from_datasets", "stop_on_empty_dataset"), ("interleave", "block_length")}


def _parameters(function):
    parameters = {} if isinstance(function, property) else dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    if parameters.pop("pad_options", None):
        parameters |= {name: inspect.signature(pb.pad).parameters[name] for name in PadKeywords.__annotations__}
    return parameters


@pytest.mark.parametrize(("owner", "name"), [*((pb.Dataset, n) for n in METHODS), *((pb, n) for n in FUNCTIONS)])
def test_r_has_the_function_with_the_same_options(r, owner, name):
    formals = f"formals(getExportedValue('pybridge', '{function_name(name)}'))"
    defaults = dict(zip(r(f"names({formals})"), r(f"vapply({formals}, deparse1, '')"), strict=True))
    for option, parameter in _parameters(getattr(owner, name)).items():
        assert RENAMED.get(name, {}).get(option, option) in defaults
        is_plain = isinstance(parameter.default, bool | int) or parameter.default in ("right", "raise")
        if is_plain and defaults.get(option, "NULL") != "NULL" and (name, option) not in R_DEFAULTS:
            assert defaults[option].strip('"').lower() == str(parameter.default).lower()


def test_the_r_package_asks_for_this_core_and_its_dependencies(r):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert (
        list(r("with(asNamespace('pybridge'), paste0(names(requirements), '>=', requirements))"))
        == project["dependencies"]
    )
    assert ">=" + r("pybridge:::oldest_python")[0] == project["requires-python"]
    assert r("unname(getNamespaceVersion('pybridge'))")[0] == pb.__version__
