"""Assertions for tests of pipelines."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from pybridge.dataset import Dataset
from pybridge.errors import Error, PipelineError, StructureError
from pybridge.structure import dtypes
from pybridge.structure.arrays import as_array
from pybridge.structure.equality import same_values
from pybridge.structure.normalize import normalize
from pybridge.structure.optional import Optional
from pybridge.structure.ragged import Ragged
from pybridge.structure.sparse import Sparse
from pybridge.structure.tree import Tree

__all__ = ["DatasetsDiffer", "assert_datasets_equal"]

_ABSENT = object()


class DatasetsDiffer(Error, AssertionError):
    """What `assert_datasets_equal` raises.

    >>> issubclass(pb.testing.DatasetsDiffer, AssertionError)
    True
    """


def assert_datasets_equal(actual: Iterable[Any], expected: Iterable[Any]) -> None:
    """Requires equal elements, dtypes included, in the same order. Either side may be a list. NaN equals NaN.

    >>> pb.testing.assert_datasets_equal(pb.Dataset.from_list([{"x": 1}, {"x": 2}]), [{"x": 1}, {"x": 3}])
    Traceback (most recent call last):
    pybridge.testing.DatasetsDiffer: element 1, field ['x']: np.int64(2), but np.int64(3) is expected.
    """
    if all(isinstance(side, Dataset) and side.endless for side in (actual, expected)):
        raise PipelineError("neither dataset ends, so they cannot be compared.", "Use `take` first.")
    for index, (ours, theirs) in enumerate(itertools.zip_longest(actual, expected, fillvalue=_ABSENT)):
        if ours is _ABSENT or theirs is _ABSENT:
            problem = (
                "the dataset has ended, but more is expected." if ours is _ABSENT else "the dataset should have ended."
            )
            raise DatasetsDiffer(problem, index=index)
        try:
            _compare(normalize(ours), normalize(theirs))
        except DatasetsDiffer as error:
            raise error.at(index=index) from None


def _compare(actual: Any, expected: Any) -> None:
    tree = Tree.of(expected)
    try:
        leaves = tree.flatten(actual)
    except StructureError as error:
        raise DatasetsDiffer(error.args[0], path=error.path, **error.values) from None
    for path, ours, theirs in zip(tree.paths, leaves, tree.flatten(expected), strict=True):
        try:
            _compare_leaves(ours, theirs)
        except DatasetsDiffer as error:
            raise error.at(path=path if error.index is None else (*path, error.index)) from None


def _compare_leaves(actual: Any, expected: Any) -> None:
    kind = next((kind for kind in (Dataset, Optional, Sparse, Ragged, type(None)) if isinstance(expected, kind)), None)
    if isinstance(actual, Dataset) and kind is Dataset:
        return assert_datasets_equal(actual, expected)
    if isinstance(actual, Optional) and kind is Optional and actual.has_value() == expected.has_value():
        return _compare(actual.get_value(), expected.get_value()) if actual.has_value() else None
    if kind is None and isinstance(actual, np.ndarray | np.generic | str | bytes):
        ours, theirs = as_array(actual), as_array(expected)
        if ours.ndim != theirs.ndim:  # R prints a scalar and a vector of one value alike.
            raise DatasetsDiffer(
                "shape {got:shape}, but {wanted:shape} is expected.", got=ours.shape, wanted=theirs.shape
            )
        equal = (ours.dtype.kind == "O") == (theirs.dtype.kind == "O") and same_values(ours, theirs)
    else:
        ours, theirs = actual, expected
        equal = type(actual) is kind and actual == expected
    if not equal:
        raise DatasetsDiffer("{got:literal}, but {wanted:literal} is expected.", got=actual, wanted=expected)
    if actual is not None and 0 not in ours.shape and not dtypes.same(ours.dtype, theirs.dtype):
        raise DatasetsDiffer("{got:dtype}, but {wanted:dtype} is expected.", got=ours.dtype, wanted=theirs.dtype)
