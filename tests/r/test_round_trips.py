"""Generated nested values cross both ways and come back equal."""

import pickle

import hypothesis.extra.numpy as hnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybridge as pb

NAMES = st.text("ab /é", min_size=1, max_size=3)
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=4)
SHAPES = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
NUMBERS = {
    "bool": st.booleans(),
    "int8": st.integers(-128, 127),
    "int32": st.integers(-(2**31), 2**31 - 1),
    "int64": st.integers(1 - 2**63, 2**63 - 1),
    "uint32": st.integers(0, 2**32 - 1),
    "float32": st.floats(width=32),
    "float64": st.floats(allow_nan=False) | st.just(np.nan),
    "complex128": st.complex_numbers(allow_nan=False),
}


@st.composite
def numbers(draw, shapes=SHAPES):
    dtype = draw(st.sampled_from(list(NUMBERS)))
    array = draw(hnp.arrays(dtype, shapes, elements=NUMBERS[dtype]))
    return np.ma.MaskedArray(array, draw(hnp.arrays(bool, array.shape))) if draw(st.booleans()) else array


@st.composite
def raggeds(draw):
    lengths = draw(st.lists(st.integers(0, 3), min_size=1, max_size=3))
    return pb.Ragged.from_row_lengths(draw(numbers(st.just((sum(lengths),)))), lengths)


texts = hnp.arrays(object, SHAPES.filter(len), elements=TEXT | st.none())
blobs = st.binary(max_size=4).map(lambda data: b"\xff" + data)
sparses = hnp.arrays("int16", hnp.array_shapes(max_dims=3, max_side=3)).map(pb.Sparse.from_dense)
python_values = st.recursive(
    st.one_of(numbers(), texts, TEXT, blobs, st.none(), raggeds(), sparses),
    lambda fields: st.lists(fields, max_size=3).map(tuple) | st.dictionaries(NAMES, fields, max_size=3),
    max_leaves=5,
)


def comparable(value):
    """Structure, shapes and values. R has fewer number types than numpy, so the dtype may widen."""
    if isinstance(value, dict):
        return "dict", [(name, comparable(field)) for name, field in value.items()]
    if isinstance(value, tuple):
        return "tuple", list(map(comparable, value))
    if isinstance(value, pb.Sparse):
        return "sparse", comparable((value.indices, value.values, value.dense_shape))
    if isinstance(value, pb.Ragged):
        return "ragged", comparable((value.flat_values, *value.nested_row_lengths))
    array = np.asanyarray(value, object if isinstance(value, str | bytes) else None)
    return array.shape, [cell if cell == cell else ("NaN",) for cell in array.ravel().tolist()]


@settings(max_examples=200)
@given(python_values, st.integers(1, 5))
def test_python_to_r_to_python(r, shared, value, count):
    shared.sent = pb.Dataset.from_tensors({"value": value}).repeat(count)
    shared.keep = lambda element: (shared.seen.append(element), True)[1]
    shared.seen = []
    r("shared$sent |> dataset_map(identity) |> dataset_filter(shared$keep) |> as.list() |> length()")
    assert list(map(comparable, shared.seen)) == list(map(comparable, shared.sent))


def _r_text(text):
    return '"' + "".join(f"\\U{{{ord(character):x}}}" for character in text) + '"'


def _or_na(cells):
    return cells | st.just("NA")


_INTEGERS = _or_na(st.integers(1 - 2**31, 2**31 - 1).map(str))
_DOUBLES = _or_na(st.floats(allow_nan=False, allow_infinity=False).map(float.hex) | st.sampled_from(["NaN", "-Inf"]))
R_TYPES = {
    "as.logical({})": _or_na(st.sampled_from(["TRUE", "FALSE"])),
    "as.integer({})": _INTEGERS,
    "as.double({})": _DOUBLES,
    "as.complex({})": _or_na(st.sampled_from(["1i", "-2.5+3i", "NA_complex_"])),
    "as.character({})": _or_na(TEXT.map(_r_text)),
    "as.raw({})": st.integers(0, 255).map(str),
    "factor({}, c('z', 'NA', 'a'))": _or_na(st.sampled_from(["'a'", "'NA'"])),
    ".Date(as.double({}))": _INTEGERS,
    ".POSIXct(as.double({}), 'America/Lima')": _DOUBLES,
    ".difftime(as.double({}), 'mins')": _DOUBLES,
    "bit64::as.integer64(as.character({}))": _or_na(st.integers(1 - 2**63, 2**63 - 1).map(lambda n: f"'{n}'")),
}


@st.composite
def r_vectors(draw, template, rank):
    dims = draw(st.lists(st.integers(0, 3), min_size=rank, max_size=rank))
    cells = draw(st.lists(R_TYPES[template], min_size=int(np.prod(dims)), max_size=int(np.prod(dims))))
    vector = template.format(f"c({', '.join(cells)})")
    return vector if rank == 1 else f"`dim<-`({vector}, c({', '.join(map(str, dims))}))"


def _r_list(fields):
    if isinstance(fields, list):
        return st.tuples(*fields).map(lambda items: f"list({', '.join(items)})")
    names = ", ".join(map(_r_text, fields))
    return _r_list(list(fields.values())).map(lambda items: f"setNames({items}, as.character(c({names})))")


# A kind of element is a strategy for the R code of elements of one structure, types and ranks.
r_kinds = st.recursive(
    st.builds(r_vectors, st.sampled_from(list(R_TYPES)), st.sampled_from([1, 1, 2, 3])) | st.just(st.just("NULL")),
    lambda kinds: (st.lists(kinds, max_size=3) | st.dictionaries(NAMES, kinds, max_size=3)).map(_r_list),
    max_leaves=5,
)


@settings(max_examples=200)
@given(r_kinds.flatmap(lambda kind: st.lists(kind, min_size=1, max_size=4)))
def test_r_to_python_to_r(r, shared, elements):
    r(f"elements <- list({', '.join(elements)}); shared$received <- list_dataset(elements)")
    # On its own, a missing string is None, which no longer tells of its type.
    has_lone_na = "as.character(c(NA))" in "".join(elements)
    shared.sent = pickle.loads(pickle.dumps(shared.received)) if has_lone_na else pb.Dataset.from_list(shared.received)
    assert r("identical(dataset_collect(shared$sent), elements)")[0]
    assert r("identical(dataset_collect(dataset_map(elements, identity)), elements)")[0]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("c(1L, NA)", [1, None]),
        ("c(TRUE, NA)", [True, None]),
        ("c(0.5, NA)", [0.5, None]),
        ("c('NA', NA)", ["NA", None]),
        ("factor(c('a', NA))", ["a", None]),
        ("bit64::as.integer64(c('9007199254740993', NA))", [2**53 + 1, None]),
        ("matrix(1:6, 2)", [[1, 3, 5], [2, 4, 6]]),
    ],
)
def test_python_never_sees_a_sentinel(r, shared, code, expected):
    r(f"shared$received <- tensors_dataset({code})")
    assert next(iter(shared.received)).tolist() == expected


def test_one_seed_gives_one_order_in_both_languages(r, shared):
    r("shared$received <- range_dataset(20) |> dataset_shuffle(5, seed = 3) |> dataset_batch(4)")
    pb.testing.assert_datasets_equal(shared.received, pb.Dataset.range(20).shuffle(5, seed=3).batch(4))


def test_reticulates_iterators_work_when_python_is_the_host(r):
    assert r("identical(reticulate::iterate(list_dataset(list(c(1L, NA), 2:4))), list(c(1L, NA), 2:4))")[0]


def test_errors_are_classed_conditions(r):
    assert r("tryCatch(pad(list(1:3), 2), pybridge_shape_error = function(error) error$index)")[0] == 1
