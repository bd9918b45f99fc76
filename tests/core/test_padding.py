import collections
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybridge as pb
from tests.core import reference


def by_dataset(source):
    return lambda elements, *args, **options: next(iter(source(elements).padded_batch(len(elements), *args, **options)))


@pytest.fixture(
    params=[pb.pad, by_dataset(pb.Dataset.from_list), by_dataset(pb.Dataset.from_generator)],
    ids=["pad", "from_list", "from_generator"],
)
def pad(request):
    return request.param


def plain(batch):
    return pb.nest.map_structure(lambda leaf: leaf if leaf is None else leaf.tolist(), batch)


@pytest.mark.parametrize(
    ("elements", "options", "expected"),
    [
        (
            [{"a": [1], "b": [2, 3]}, {"b": [4], "a": [5, 6]}],
            {"padded_shapes": [None]},
            {"a": [[1, 0], [5, 6]], "b": [[2, 3], [4, 0]]},
        ),
        ([["a"], ["b", "c"]], {}, [["a", ""], ["b", "c"]]),
        ([[b"a\0"], []], {}, [[b"a\0"], [b""]]),
        ([[b"a"], []], {"padding_values": "<pad>"}, [[b"a"], [b"<pad>"]]),
        ([[7], [8, 9]], {"side": "left"}, [[0, 7], [8, 9]]),
        ([[7], [1, 2, 3, 4]], {"side": "center"}, [[0, 7, 0, 0], [1, 2, 3, 4]]),
        ([[1, 2, 3], [4]], {"padded_shapes": [2], "truncate": "right"}, [[1, 2], [4, 0]]),
        ([[1, 2, 3], [4]], {"max_length": 2, "truncate": "left"}, [[2, 3], [4, 0]]),
        ([[1, 2], [4]], {"max_length": 5}, [[1, 2], [4, 0]]),
        ([[1] * 5, [1] * 11], {"multiple_of": 8}, [[1] * 5 + [0] * 11, [1] * 11 + [0] * 5]),
        ([[3, 0], [3]], {"return_lengths": True}, ([[3, 0], [3, 0]], [2, 1])),
        ([([1], 5), ([], 6)], {"return_mask": True}, (([[1], [0]], [5, 6]), ([[True], [False]], None))),
        ([[[4], [5, 6]]], {"padding_values": -1}, [[[4, -1], [5, 6]]]),
        ([[[1, 2]], [[3], [4, 5, 6]]], {}, [[[1, 2, 0], [0, 0, 0]], [[3, 0, 0], [4, 5, 6]]]),
        ([[], [[1, 2]]], {}, [[[0, 0]], [[1, 2]]]),
        ([[], []], {}, [[], []]),
        ([[1], [0.5, 2]], {}, [[1.0, 0.0], [0.5, 2.0]]),
        ([([1], ["a"], [True]), ([], [], [])], {"padding_values": 9}, ([[1], [9]], [["a"], [""]], [[True], [False]])),
        ([[False], []], {"padding_values": 1}, [[False], [True]]),
        ([[1], []], {"padding_values": np.ma.masked}, [[1], [None]]),
        ([["a", None], ["b"]], {}, [["a", None], ["b", ""]]),
        ([({"x": [1]}, None), ({"x": [2, 3]}, None)], {"max_length": {"x": 1}}, ({"x": [[1], [2]]}, None)),
        ([{"x": [1], "y": [1]}, {"x": [], "y": []}], {"padding_values": {"y": 7}}, {"x": [[1], [0]], "y": [[1], [7]]}),
        ([{"x": [1], "y": [1]}], {"padded_shapes": [2, 3.0]}, {"x": [[1, 0]], "y": [[1, 0, 0]]}),
        ([([[1]], [[2]])], {"padded_shapes": [-1, 2]}, ([[[1, 0]]], [[[2, 0]]])),
        ([([1], 0)], {"padded_shapes": 2}, ([[1, 0]], [0])),
        ([([1], 0)], {"padded_shapes": (pb.TensorSpec([2], "int64"), pb.Shape([]))}, ([[1, 0]], [0])),
    ],
)
def test_results(pad, elements, options, expected):
    assert plain(pad(elements, **options)) == expected


def test_a_whole_double_pads_integers(pad):
    batch = pad([np.array([5, 6], np.int32)], [3.0], 9.0)
    assert (batch.tolist(), batch.dtype) == ([[5, 6, 9]], np.int32)


def test_grids_grow_on_every_axis(pad):
    batch = pad([np.ones((2, 3)), np.ones((4, 1))])
    assert batch.shape == (2, 4, 3)
    assert batch.sum(axis=(1, 2)).tolist() == [6, 4]


def test_one_pad_value_leaves_labels_alone():
    dataset = pb.Dataset.from_list([([1, 2, 3], 0), ([4], 1)])
    (batch,) = dataset.padded_batch(64, dataset.output_shapes, padding_values=-1)
    assert plain(batch) == ([[1, 2, 3], [4, -1, -1]], [0, 1])


@pytest.mark.parametrize("labelled", [True, False])
def test_a_dict_beside_a_label(labelled):
    widths = {"a": 300, "b": 900, "c": 20}

    def load(name, label):
        return {"sgram": np.ones((widths[name], 128, 1), np.float32)}, label if labelled else None

    dataset = pb.Dataset.from_tensor_slices((list(widths), np.arange(3, dtype=np.int32))).shuffle(3).map(load).repeat(2)
    for features, labels in dataset.padded_batch(3, ([None, None, None], []), 0.0):
        assert (features["sgram"].shape, features["sgram"].dtype) == ((3, 900, 128, 1), np.float32)
        assert features["sgram"].sum() == 1220 * 128
        assert labels.dtype == np.int32 if labelled else labels is None
    fixed = dataset.padded_batch(2, ([858, 128, 1], []), 0.0, truncate="right")
    assert [features["sgram"].shape for features, _ in fixed] == [(2, 858, 128, 1)] * 3


DTYPES = [*"?bBhHiIlLefdgFDG", ">i4", "M8[s]", "m8[ms]", "V3", [("a", "i1"), ("b", "f8")]]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_is_kept(pad, dtype):
    values = np.frombuffer(bytes([1]) * 3 * np.dtype(dtype).itemsize, dtype)
    batch = pad([values[::2], values[:1]])
    assert batch.dtype == values.dtype
    assert batch[0].tobytes() + batch[1, :1].tobytes() == values.tobytes()
    assert np.isnat(batch[1, 1]) if batch.dtype.kind == "M" else not any(batch[1, 1:].tobytes())


@pytest.mark.parametrize("dtype", ["U3", "S3", np.dtypes.StringDType(), object])
def test_text_comes_back_as_objects(pad, dtype):
    batch = pad([np.array(["abc", "d"], dtype), np.array(["e"], dtype)])
    assert batch.dtype == object
    assert batch.astype(str).tolist() == [["abc", "d"], ["e", ""]]


def test_large_batches_are_right_when_copied_in_halves(pad):
    arrays = [np.full((rows, 128), rows, np.float32) for rows in (3000, 10, 4000, 2500, 1)]
    assert np.array_equal(
        pad(arrays, padding_values=-1, side="center"), reference.pad_arrays(arrays, fill=-1, side="center")[0]
    )


@st.composite
def arrays_and_options(draw):
    rank, dtype = draw(st.integers(1, 3)), draw(st.sampled_from(["i2", "f8", "O"]))
    inner = draw(st.sampled_from([st.just(2), st.integers(1, 3)]))
    shapes = draw(st.lists(st.tuples(st.integers(0, 5), *[inner] * (rank - 1)), min_size=1, max_size=4))
    arrays = [np.arange(1, np.prod(shape) + 1).reshape(shape) for shape in shapes]
    arrays = [array.astype(str).astype(object) if dtype == "O" else array.astype(dtype) for array in arrays]
    return arrays, {
        "shape": draw(st.lists(st.none() | st.integers(0, 4), min_size=rank, max_size=rank)),
        "fill": "-" if dtype == "O" else draw(st.sampled_from([0, -1, 300])),
        "side": draw(st.sampled_from(["right", "left", "center"])),
        "truncate": draw(st.sampled_from(["right", "left"])),
        "max_length": draw(st.none() | st.integers(0, 4)),
        "multiple_of": draw(st.integers(1, 3)),
    }


@given(arrays_and_options())
def test_dense_sparse_and_ragged_fields_pad_as_the_reference_does(case):
    arrays, options = case
    values, lengths, mask = reference.pad_arrays(arrays, **options)
    shape, fill, rank = options.pop("shape"), options.pop("fill"), arrays[0].ndim
    options.update(return_mask=True, mask_axes=rank)
    dense = pb.pad(arrays, shape, fill, return_lengths=True, **options)
    assert (dense.values.shape, dense.values.dtype) == (values.shape, values.dtype)
    assert (dense.values.tolist(), dense.mask.tolist()) == (values.tolist(), mask.tolist())
    assert dense.lengths.reshape(lengths.shape).tolist() == lengths.tolist()
    unpadded = pb.unpad(dense.values, dense.lengths, options["side"])
    assert [row.ravel().tolist() for row in unpadded] == [
        row[real].tolist() for row, real in zip(values, mask, strict=True)
    ]

    sparse = pb.pad([pb.Sparse.from_dense(array) for array in arrays], shape, **options)
    assert (sparse.values.to_dense(fill).tolist(), sparse.mask.tolist()) == (values.tolist(), mask.tolist())
    if rank > 1 and lengths.all():
        ragged = pb.pad([pb.Ragged.from_dense(array) for array in arrays], shape, fill, return_lengths=True, **options)
        assert plain(ragged) == (values.tolist(), lengths.tolist(), mask.tolist())


@pytest.mark.parametrize(
    ("elements", "options", "kind", "place", "words"),
    [
        ([[4], [1, 2, 3]], {"padded_shapes": [2]}, ValueError, (1, ()), ["3 long", "allows 2", 'truncate="right"']),
        ([{"x": [[1]]}], {"padded_shapes": [None, None, None]}, ValueError, (None, ("x",)), ["rank 3", "rank 2"]),
        ([{"x": [1]}, {"x": [[1]]}], {}, ValueError, (1, ("x",)), ["rank"]),
        ([{"x": [1]}, {"x": 1}], {}, ValueError, (1, ("x",)), ["rank"]),
        ([({"x": 1},), ({"y": 1},)], {}, TypeError, (1, (0,)), ["lacks ['x']", "unexpected ['y']"]),
        ([(1, 2), (1, 2, 3)], {}, TypeError, (1, ()), ["tuple of 3", "tuple of 2"]),
        ([[1], {"x": 1}], {}, TypeError, (1, ()), ["dict", "single value"]),
        ([[1], ["a"]], {}, TypeError, (1, ()), ["string", "int64"]),
        (["a", b"b"], {}, TypeError, (1, ()), ["bytes", "string"]),
        ([1, None], {}, TypeError, (1, ()), ["None"]),
        ([[2**53 + 1], [0.5]], {}, TypeError, (0, ()), ["9007199254740993"]),
        ([0.5, 2**53 + 1], {}, TypeError, (1, ()), ["9007199254740993"]),
        ([np.array([2**63], np.uint64), [-1]], {}, TypeError, (0, ()), ["9223372036854775808"]),
        ([[1], [2**70]], {}, TypeError, (1, (0,)), ["int64 cannot hold"]),
        ([{"x": np.ones(1, np.uint8)}], {"padding_values": -1}, ValueError, (None, ("x",)), ["-1", "uint8"]),
        ([[1]], {"padding_values": 0.5}, ValueError, (None, ()), ["0.5", "int64"]),
        ([[1]], {"padding_values": np.nan}, ValueError, (None, ()), ["nan", "int64"]),
        ([[True]], {"padding_values": 2}, ValueError, (None, ()), ["2", "bool"]),
        ([np.ones(1, np.float16)], {"padding_values": 1e9}, ValueError, (None, ()), ["float16"]),
        ([(["a"], 1)], {"padding_values": 0}, ValueError, (None, (0,)), ["string"]),
        ([(1, 2)], {"padding_values": 0}, ValueError, (None, ()), ["serves no field"]),
        ([{"tokens": [1]}], {"max_length": {"token": 1}}, ValueError, (None, ()), ["Did you mean 'tokens'"]),
        ([([1], [1])], {"side": ["left"] * 3}, ValueError, (None, ()), ["3 entries", "tuple of 2"]),
        ([[1]], {"side": "up"}, ValueError, (None, ()), ["'right', 'left', 'center'"]),
        ([{"t": [1, 2], "e": [1, 2, 3]}], {"max_length": 2}, ValueError, (0, ("e",)), ["max_length covers both"]),
        ([[[1, 2]], [[1]]], {"return_mask": True}, ValueError, (1, ()), ["mask_axes=2"]),
        ([[[1, 2]], [[1, 2], [1]]], {"return_lengths": True}, ValueError, (1, ()), ["mask_axes=2"]),
        ([[[1], [1, 2]]], {"return_lengths": True, "mask_axes": 2}, ValueError, (0, ()), ["return_mask"]),
    ],
)
def test_errors_name_the_place_and_the_remedy(pad, elements, options, kind, place, words):
    with pytest.raises(kind) as caught:
        pad(elements, **options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, pb.Error)
    assert (error.index, error.path) == place
    assert [word for word in words if word not in str(error)] == []


def test_a_declared_field_is_not_cut_by_an_option_for_all():
    slices = pb.Dataset.from_tensor_slices({"tokens": [[1, 2, 3], [4]], "embedding": np.ones((2, 5))})
    (batch,) = slices.padded_batch(2, max_length=2, multiple_of=2)
    assert (batch["tokens"].shape, batch["embedding"].shape) == ((2, 2), (2, 5))
    named = pb.pad(list(slices), {"embedding": [5]}, max_length=2)
    assert (named["tokens"].shape, named["embedding"].shape) == ((2, 2), (2, 5))


def test_a_batch_too_large_for_memory_names_its_longest_element(pad):
    elements = [{"x": np.zeros(1)}] * 200_000
    elements[77] = {"x": np.zeros(5_000_000)}
    with pytest.raises(pb.LimitError, match=r"element 77, field \['x'\]: at 5,000,000 .* 8,000.0 GB"):
        pad(elements)


def test_an_empty_batch_takes_the_type_that_its_field_had():
    batches = pb.Dataset.from_generator([["a"], [], ["b"]]).padded_batch(1, [1])
    assert [batch.tolist() for batch in batches] == [[["a"]], [[""]], [["b"]]]
    assert pb.pad([[]], [2], "-").tolist() == [["-", "-"]]
    assert pb.pad([np.zeros(0)], [2], 0).dtype == np.float64


def test_namedtuples_keep_their_class_and_names():
    point = collections.namedtuple("Point", "xs label")
    batch = pb.pad([point([1], 0), point([2, 3], 1)], padding_values={"xs": 9})
    assert (type(batch), batch.xs.tolist()) == (point, [[1, 9], [2, 3]])


def test_unpad_restores_nested_elements():
    elements = [
        ({"x": [1, 2], "s": pb.Sparse([[1]], [5], [2])}, "a", None),
        ({"x": [3], "s": pb.Sparse([[0]], [6], [1])}, "b", None),
    ]
    pb.testing.assert_datasets_equal(
        pb.unpad(*pb.pad(elements, side="left", return_lengths=True), side="left"), elements
    )


@pytest.mark.parametrize("lengths", [[3, 1], [-1, 1], [1], [0.5, 1]])
def test_unpad_refuses_wrong_lengths(lengths):
    with pytest.raises(pb.Error, match="length"):
        pb.unpad(np.ones((2, 2)), lengths)


@pytest.mark.parametrize("elements", [[], {"x": [1]}, "text", 3])
def test_pad_needs_a_list_of_elements(elements):
    with pytest.raises(pb.ArgumentError, match="elements"):
        pb.pad(elements)


def test_the_spec_of_batches_says_what_options_fix():
    dataset = pb.Dataset.from_list([(np.ones((3, 6), np.float32), "a")])
    spec = dataset.padded_batch(
        4, ([5, None], []), drop_remainder=True, multiple_of=(4, 1), return_mask=True
    ).element_spec
    assert spec.values == (pb.TensorSpec([4, 8, 6], "float32"), pb.TensorSpec([4], "string"))
    assert spec.mask == (pb.TensorSpec([4, 8], bool), pb.NoneSpec())
