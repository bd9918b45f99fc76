"""Docstring examples run in an empty folder, with a few names already imported."""

import pathlib
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pybridge as pb

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _docstring_examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(pb=pb, np=np, pathlib=pathlib, warnings=warnings)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
