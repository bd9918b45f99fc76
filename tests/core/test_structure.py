import array
import collections
import datetime
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest
import scipy.sparse

import pybridge as pb
from pybridge import RaggedSpec, SparseSpec, TensorSpec


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return np.ones(2, np.int8)


class OnlyDLPack:
    def __dlpack__(self, **options):
        return np.ones(2, np.int8).__dlpack__(**options)


@pytest.mark.parametrize(
    ("value", "spec"),
    [
        (1, TensorSpec([], "int64")),
        (1.0, TensorSpec([], "float64")),
        (True, TensorSpec([], bool)),
        ("long text", TensorSpec([], str)),
        (bytearray(b"ab"), TensorSpec([], bytes)),
        (datetime.date(2020, 1, 1), TensorSpec([], "M8[D]")),
        ([1, 2.5], TensorSpec([2], "float64")),
        ([np.float32(1), np.float32(2)], TensorSpec([2], "float32")),
        ([[1, 2], [3, 4]], TensorSpec([2, 2], "int64")),
        ([[1, 2], []], RaggedSpec([2, None], "int64")),
        ([[[1], []], [], [[3]]], RaggedSpec([3, None, None], "int64")),
        ([np.ones((1, 6)), np.ones((2, 6))], RaggedSpec([2, None, 6], "float64")),
        ([1, "a"], (TensorSpec([], "int64"), TensorSpec([], str))),
        ([[1], 2], (TensorSpec([1], "int64"), TensorSpec([], "int64"))),
        ([[], 2], (TensorSpec([0], "float64"), TensorSpec([], "int64"))),
        ([{"a": 1}], ({"a": TensorSpec([], "int64")},)),
        ([1, None], (TensorSpec([], "int64"), pb.NoneSpec())),
        (types.MappingProxyType({"a": range(2)}), {"a": TensorSpec([2], "int64")}),
        (np.array([[1], [2, 3]], object), RaggedSpec([2, None], "int64")),
        (array.array("h", [1]), TensorSpec([1], "int16")),
        (OnlyArray(), TensorSpec([2], "int8")),
        (OnlyDLPack(), TensorSpec([2], "int8")),
        (scipy.sparse.csc_matrix(np.eye(2)), SparseSpec([2, 2], "float64")),
    ],
)
def test_what_a_value_becomes(value, spec):
    assert pb.spec_of(value) == spec


def test_a_map_returns_numpy_lists_as_tuples_and_python_lists_as_data():
    (element,) = pb.Dataset.range(1).map(lambda x: {"pair": [x, x], "tokens": [1, 2]})
    assert type(element["pair"]) is tuple
    assert element["tokens"].tolist() == [1, 2]


def test_an_unknown_type_is_refused_with_its_path():
    with pytest.raises(pb.DTypeError, match=r"field \[1\]\['x'\]: a value of type set"):
        pb.normalize((0, {"x": {1}}))


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: (x,), lambda x: {"a": x}])
@pytest.mark.parametrize("use", [pb.normalize, lambda value: pb.pad([value])])
def test_nesting_is_limited(wrap, use):
    value = 1
    for _ in range(5000):
        value = wrap(value)
    with pytest.raises(pb.LimitError, match="64 levels"):
        use(value)


def test_braces_and_control_characters_in_names_stay_text():
    with pytest.raises(pb.StructureError) as caught:
        pb.pad([{"{0}`\x1b[2J": 1}, {"b": 1}])
    assert r"'{0}`\x1b[2J'" in str(caught.value)


def test_nest_matches_dicts_by_key_and_reports_the_path():
    point = collections.namedtuple("Point", "x y")
    structure = {"b": point(1, 2), "a": None}
    assert pb.nest.pack_sequence_as(structure, pb.nest.flatten(structure)) == structure
    with pytest.raises(pb.StructureError) as caught:
        pb.nest.assert_same_structure(structure, {"a": 0, "b": (1, 2)})
    assert caught.value.path == ("b",)
    with pytest.raises(pb.StructureError, match="3 leaves, but 1"):
        pb.nest.pack_sequence_as(structure, [1])


def test_specs_compare_by_kind_dtype_and_shape():
    spec = TensorSpec([None, 2], "int64")
    assert spec.is_compatible_with(TensorSpec([3, None], "int64"))
    others = [
        TensorSpec([3, 3], "int64"),
        TensorSpec([2], "int64"),
        TensorSpec([1, 2], "int32"),
        SparseSpec([1, 2], "int64"),
    ]
    assert [spec.is_compatible_with(other) for other in others] == [False] * 4
    assert [spec.most_specific_common_supertype([other]) for other in others] == [
        TensorSpec([None, None], "int64"),
        None,
        None,
        None,
    ]
    assert TensorSpec([], str) != TensorSpec([], bytes)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[0, 1], [0, 1]], [1, 2], [2, 2]), r"\[0, 1\] is given twice"),
        (([[0, 2]], [1], [2, 2]), r"\[0, 2\] is outside \[2, 2\]"),
        (([[-1]], [1], [2]), "outside"),
        (([[0.5]], [1], [2]), "whole numbers"),
        (([[0]], [1, 2], [2]), "a row of 1 indices"),
        (([], [], [-1]), "dense_shape"),
    ],
)
def test_sparse_values_are_validated(arguments, words):
    with pytest.raises(pb.Error, match=words):
        pb.Sparse(*arguments)


@pytest.mark.parametrize("lengths", [[1, 1], [4, -1], [[3]], [2**62] * 4 + [3]])
def test_row_lengths_are_validated(lengths):
    with pytest.raises(pb.ShapeError, match="do not divide 3"):
        pb.Ragged.from_row_lengths([1, 2, 3], lengths)


def test_conversions_between_dense_sparse_ragged_and_scipy():
    rows = [[["a"], []], [], [["b", "c"]]]
    ragged = pb.Ragged.from_list(rows)
    assert ragged.to_list() == rows == [row.to_list() for row in ragged]
    assert (ragged[-1].to_list(), ragged[::2].to_list()) == (rows[-1], rows[::2])
    assert ragged.to_dense().tolist() == [[["a", ""], ["", ""]], [["", ""], ["", ""]], [["b", "c"], ["", ""]]]
    assert ragged.to_sparse() == pb.Sparse.from_dense(ragged.to_dense())
    assert pickle.loads(pickle.dumps((ragged, ragged.to_sparse()))) == (ragged, ragged.to_sparse())
    assert ragged != pb.Ragged.from_list([[["a"]], [[]], [["b", "c"]]])
    cube = pb.Sparse([[1, 0, 1]], [2.5], [2, 1, 2])
    assert pb.Sparse.from_scipy(cube.to_scipy()) == cube
    with pytest.raises(pb.LimitError):
        pb.Sparse([], [], [10**8, 10**8]).to_dense()


def test_ragged_from_sparse():
    sparse = pb.Sparse([[0, 0], [0, 1], [0, 2], [1, 0], [3, 0]], [1, 2, 3, 4, 5], [4, 3])
    assert pb.Ragged.from_sparse(sparse).to_list() == [[1, 2, 3], [4], [], [5]]
    with pytest.raises(pb.ShapeError, match="row 1 has a gap"):
        pb.Ragged.from_sparse(pb.Sparse([[0, 0], [1, 1]], [1, 2], [2, 2]))
    with pytest.raises(pb.ShapeError, match="rank 2"):
        pb.Ragged.from_sparse(pb.Sparse([[0]], [1], [2]))


def test_sparse_concat():
    left, right = np.array([[1, 0], [0, 2]]), np.array([[3], [4]])
    parts = [pb.Sparse.from_dense(left), pb.Sparse.from_dense(right)]
    assert pb.sparse_concat(-1, parts) == pb.Sparse.from_dense(np.hstack([left, right]))
    assert pb.sparse_concat(0, parts, True).to_dense().tolist() == [[1, 0], [0, 2], [3, 0], [4, 0]]
    with pytest.raises(pb.ShapeError, match="expand_nonconcat_dims"):
        pb.sparse_concat(0, parts)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        ([1], [1, 2], "element 1: the dataset has ended"),
        ([1, 2], [1], "element 1: the dataset should have ended"),
        ([{"x": [1]}], [{"x": [1.0]}], r"element 0, field \['x'\]: int64, but float64"),
        ([{"x": 1}], [{"y": 1}], "lacks"),
        (["a"], [b"a"], "element 0"),
        ([None], [1], "element 0"),
        ([pb.Sparse([[0]], [1], [2])], [pb.Sparse([[0]], [1], [3])], "element 0"),
        ([[[1], [2, 3]]], [[[1, 2], [3]]], "element 0"),
        ([np.ma.array([1], mask=True)], [[1]], "element 0"),
        ([pb.Optional.empty()], [pb.Optional.from_value(1)], "element 0"),
        (pb.Dataset.range(2).window(2), [pb.Dataset.from_list([0, 5])], r"element 0, field \[1\]"),
    ],
)
def test_assert_datasets_equal_names_the_difference(actual, expected, words):
    with pytest.raises(AssertionError, match=words):
        pb.testing.assert_datasets_equal(actual, expected)


def test_importing_loads_nothing_heavy():
    code = "import sys, pybridge; print(*{'numba', 'scipy', 'torch', 'pyarrow', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
