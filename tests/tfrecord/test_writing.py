import gc
import gzip
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybridge as pb
from pybridge.structure.dtypes import tagged
from tests.fuzz import oracle
from tests.tfrecord.records import plain

R_NA = np.array(0x7FF00000000007A2).view(np.float64)[()]


def one_by_one(elements, path, features=None, sequence_features=None, overwrite=False):
    with pb.TFRecordWriter(path, features=features, sequence_features=sequence_features, overwrite=overwrite) as writer:
        for element in elements:
            writer.write(element)
    return writer.schema


def from_generator(elements, *arguments, **options):
    return pb.write_tfrecords(iter(elements), *arguments, **options)


def from_dataset(elements, *arguments, **options):
    return pb.write_tfrecords(pb.Dataset.from_list(elements), *arguments, **options)


WRITERS = [pb.write_tfrecords, from_generator, one_by_one]


def round_trip(elements, *features, write=pb.write_tfrecords):
    schema, names = write(elements, "data", *features, overwrite=True), {"pb": pb, "np": np}
    exec(schema.code(), names)
    assert (names["features"], names.get("sequence_features")) == (schema.features, schema.sequence_features)
    assert all(map(oracle.parses, oracle.unframed(Path("data").read_bytes())[0]))
    return list(pb.read_tfrecords("data", schema))


FIELDS = {
    "integers": [np.int64(-(2**63)), np.int64(2**63 - 1), *np.int64([0, 127, 128, 2**14, 2**21 - 1, 2**21, 2**56])],
    "narrow": [np.uint8([1, 255]), np.uint8([])],
    "unsigned": [np.uint64([2**63 - 1])],
    "flags": [np.True_, np.False_],
    "halves": [np.float16([0.1])],
    "text": ["é\0", "", "x" * 200],
    "bytes": [b"\xff\0", b""],
    "words": [pb.normalize(["a", "b"]), pb.normalize(["c"])],
    "matrices": [np.ones((2, 3), np.float32), np.ones((0, 3), np.float32)],
    "strided": [np.arange(12).reshape(3, 4).T],
    "ragged": [pb.Ragged.from_list([[1], [], [2, 3]]), pb.Ragged.from_list([[4], [5]])],
    "deep": [pb.Ragged.from_list([[["a"], []], [["b", "c"]]]), pb.Ragged.from_list([[], [["d"]]], 2)],
    "ragged pairs": [pb.Ragged.from_list([[[1, 2]], [[3, 4], [5, 6]]])],
    "sparse": [pb.Sparse([[0, 2], [1, 0]], ["a", "b"], [2, 3]), pb.Sparse([[1, 1]], ["c"], [2, 3])],
    "sparse shapes": [pb.Sparse([[1]], [7], [2]), pb.Sparse([], np.int64([]), [0])],
}


@pytest.mark.parametrize("write", [*WRITERS, from_dataset])
@pytest.mark.parametrize("name", FIELDS)
def test_a_field_comes_back_with_its_type(name, write):
    elements = [{"x": value} for value in FIELDS[name]]
    if np.shape(getattr(FIELDS[name][0], "flat_values", FIELDS[name][0])) and "sparse" not in name:
        elements = [(element, element) for element in elements]
    back = round_trip(elements, write=write)
    assert plain(back) == plain(elements)
    assert list(map(pb.spec_of, back)) == list(map(pb.spec_of, elements))


def nested(values, depth):
    return values if depth == 0 else st.lists(nested(values, depth - 1), min_size=depth > 1, max_size=3)


@given(
    st.data(),
    st.sampled_from([st.integers(-(2**63), 2**63 - 1), st.floats(width=32, allow_nan=False), st.text(), st.binary()]),
)
def test_generated_elements_come_back(data, values):
    first, second = data.draw(st.integers(0, 2)), data.draw(st.integers(1, 2))
    element = st.tuples(
        st.fixed_dictionaries({"a": nested(values, first)}), st.fixed_dictionaries({"b": nested(values, second)})
    )
    elements = data.draw(st.lists(element, min_size=1, max_size=4))
    assert plain(round_trip(elements)) == plain(elements)


@pytest.mark.parametrize("write", WRITERS)
def test_doubles_are_never_rounded_unasked(write):
    elements = [{"x": 0.5}] * 100 + [{"x": 0.1}]
    with pytest.raises(pb.DTypeError, match=r"""(?s)element 100, field \['x'\].*0\.1.*"float32".*"float64"."""):
        write(elements, "data")
    assert not os.listdir()
    assert round_trip(elements, {"x": "float32"}, write=write)[-1]["x"] == np.float32(0.1)
    assert plain(round_trip(elements, {"x": "float64"}, write=write)) == elements
    assert plain(pb.read_tfrecords("data"))[-1] == {"x": struct.pack("<d", 0.1)}


def test_doubles_in_every_form():
    sparse = pb.Sparse([[1]], [0.1], [3])
    elements = [({"v": [0.1, 0.2], "r": [[0.1], []], "s": sparse}, {"m": [[0.1, 0.2]] * 2, "r": [[0.3], []]})]
    declared = [dict.fromkeys(group, "float64") for group in elements[0]]
    assert plain(round_trip(elements, *declared)) == plain(elements)


@pytest.mark.parametrize("write", WRITERS)
def test_missing_scalars_are_absent_features(write):
    elements = [{"n": None, "x": R_NA}, {"n": 1, "s": "a", "x": 0.5}, {"n": np.ma.masked, "s": None}] * 30
    wanted = [{"n": None, "x": None, "s": None}, {"n": 1, "x": 0.5, "s": "a"}, {"n": None, "x": None, "s": None}]
    assert plain(round_trip(elements, write=write)) == wanted * 30
    assert oracle.contents(next(iter(pb.TFRecordDataset("data")))) == {}


def test_columns_with_missing_values():
    columns = {"n": np.ma.MaskedArray([1, 2], [True, False]), "s": ["a", None], "m": np.ones((2, 2), np.int32)}
    schema = pb.write_tfrecords(pb.Dataset.from_tensor_slices(columns), "data")
    assert plain(pb.read_tfrecords("data", schema)) == [
        {"n": None, "s": "a", "m": [1, 1]},
        {"n": 2, "s": None, "m": [1, 1]},
    ]
    assert schema.features["m"] == pb.FixedLenFeature([2], "int32")


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("early", "late"), [([], ["a"]), ([], [[1, 2]]), (0.5, 2), (np.int8(1), 2**40), ([1], []), ([[]], [[1], [2]])]
)
def test_a_field_may_widen_after_the_first_chunk(early, late, write):
    elements = [{"x": early}] * 100 + [{"x": late}] + [{"x": early}] * 400
    assert plain(round_trip(elements, write=write)) == plain(elements)


@pytest.mark.parametrize(("early", "late"), [(1, 2.5), ([[1], [2]], [[1], [2, 3]])])
def test_a_list_is_typed_as_a_whole_and_a_stream_by_its_start(early, late):
    elements = [{"x": early}] * 100 + [{"x": late}]
    assert plain(round_trip(elements)) == elements
    with pytest.raises(pb.Error, match=r"field \['x'\]"):
        from_generator(elements, "other")


@pytest.mark.parametrize("write", WRITERS)
def test_steps_may_turn_uneven(write):
    elements = [({}, {"x": [[1, 2]]})] * 100 + [({}, {"x": [[1], [2, 3]]})]
    assert plain(round_trip(elements, write=write)) == plain(elements)


def test_declared_features():
    features = {"id": pb.FixedLenFeature([1], "bytes"), "n": "int8", "v": pb.VarLenFeature("int64")}
    lists = {"xy": pb.FixedLenSequenceFeature([2], "float32"), "w": pb.VarLenFeature("int64")}
    (back,) = round_trip([({"id": "a", "n": 2.0, "v": [7]}, {"xy": [1, 2], "w": [[4], [], [5, 6]]})], features, lists)
    sparse = [[0, 0], [2, 0], [2, 1]], [4, 5, 6], [3, 2]
    assert plain(back) == [{"id": [b"a"], "n": 2, "v": ([[0]], [7], [1])}, {"xy": [[1, 2]], "w": sparse}]
    first = Path("data").read_bytes()
    assert plain(round_trip([back], features, lists)) == plain([back])
    assert Path("data").read_bytes() == first


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("elements", "features", "message"),
    [
        ([{"x": 1j}], None, "cannot hold complex128"),
        ([{"x": np.datetime64("2020-01-01")}], None, "cannot hold datetime64"),
        ([{"x": np.array(["a"], tagged(object, name="factor", pad_missing=True))}], None, "cannot hold factor"),
        ([{"x": np.uint64(2**63)}], None, "int64 cannot hold"),
        ([{"x": {"y": 1}}], None, "one level of names"),
        ([{"x": "\ud800"}], None, "not valid text"),
        ([{"x": ["a", None]}], None, "inside this array is missing"),
        ([{"x": np.array([R_NA])}], {"x": "float32"}, "inside this array is missing"),
        ([{"x": [1]}, {}], None, "Only a scalar can be missing"),
        ([{}, {"x": [1]}], None, "Only a scalar can be missing"),
        ([{"x": 1}, {"x": [1]}], None, "rank"),
        ([{"x": 1}, {"x": "a"}], None, "one type"),
        ([({}, {"x": 1})], None, "needs steps"),
        ([({}, {"x": pb.Sparse([[0, 1]], [1], [1, 2])})], None, "filled from the left"),
        ([{"x": 1e300}], {"x": "float32"}, "float32 cannot hold"),
        ([{"x": 300}], {"x": "uint8"}, "uint8 cannot hold 300"),
        ([{"x": b"\xff"}], {"x": "string"}, "not valid text"),
        ([{"x": [1, 2]}], {"x": pb.FixedLenFeature([3], "int64")}, "does not have the form"),
        ([{"y": 1}], {"x": pb.FixedLenFeature([], "int64")}, "no value for this field"),
        ([{"xx": 1}], {"x": "int"}, "Did you mean 'xx'"),
    ],
)
def test_what_would_not_come_back_is_refused_by_name(elements, features, message, write):
    with pytest.raises(pb.Error, match=message) as caught:
        write(elements, "data", features)
    assert caught.value.path[-1] == "x"
    assert not os.listdir()


@pytest.mark.parametrize(
    "elements", [[1], ["text"], [{1: 2}], [{"x": 1}, b"raw"], {"x": [1]}, pb.Dataset.range(2).repeat()]
)
def test_what_is_no_record_is_refused(elements):
    with pytest.raises(pb.Error):
        pb.write_tfrecords(elements, "data")


def test_a_name_is_stored_once():
    with pytest.raises(pb.Error, match="stored twice"):
        pb.write_tfrecords([{"x": [[1], []], "x/row_lengths_0": 1}], "data")


def test_a_generator_may_reuse_its_buffer():
    buffer = np.zeros(1, int)
    for write in (pb.write_tfrecords, one_by_one):
        write(({"x": np.add(number, 0, out=buffer)} for number in range(5)), "data", overwrite=True)
        assert plain(pb.read_tfrecords("data")) == [{"x": number} for number in range(5)]


@pytest.mark.parametrize(("name", "inflate"), [("a.gz", gzip.decompress), ("a.ZZ", zlib.decompress), ("a.b", bytes)])
def test_compression_by_extension(name, inflate):
    pb.write_tfrecords([b"abc"], name)
    assert inflate(Path(name).read_bytes()) == oracle.framed(b"abc")


@pytest.mark.parametrize("source", [list, iter, pb.Dataset.from_list])
@pytest.mark.parametrize(("count", "sizes"), [(200, [67, 67, 66]), (2, [1, 1, 0])])
def test_shards_keep_the_order(source, count, sizes):
    elements = [{"n": number} for number in range(count)]
    pb.write_tfrecords(source(elements), "set.tfrecord.gz", shards=3)
    names = [f"set-0000{number}-of-00003.tfrecord.gz" for number in range(3)]
    assert sorted(os.listdir()) == names
    assert [len(list(pb.TFRecordDataset(name))) for name in names] == sizes
    assert plain(pb.read_tfrecords("set-*")) == elements


def test_new_shards_replace_the_whole_of_an_older_set():
    pb.write_tfrecords([b"old"] * 3, "set", shards=3)
    with pytest.raises(FileExistsError):
        pb.write_tfrecords([b"new"], "set", shards=2)
    pb.write_tfrecords([b"new"], "set", shards=2, overwrite=True)
    assert list(pb.TFRecordDataset("set-*")) == [b"new"]


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_one():
    def failing():
        yield from [b"new"] * 1000
        raise KeyboardInterrupt

    pb.write_tfrecords([b"old"], "data")
    os.chmod("data", 0o600)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        pb.write_tfrecords([b"new"], "data")
    for write in (pb.write_tfrecords, one_by_one):
        with pytest.raises(KeyboardInterrupt):
            write(failing(), "data", overwrite=True)
    pb.write_tfrecords(pb.TFRecordDataset("data").repeat(2), "data", overwrite=True)
    assert (os.listdir(), list(pb.TFRecordDataset("data")), os.stat("data").st_mode & 0o777) == (
        ["data"],
        [b"old"] * 2,
        0o600,
    )


def test_a_name_taken_during_the_writing_is_not_replaced():
    writer = pb.TFRecordWriter("data")
    Path("data").write_text("theirs")
    with pytest.raises(FileExistsError):
        writer.close()
    assert (os.listdir(), Path("data").read_text()) == (["data"], "theirs")


def test_a_writer_goes_on_after_refusing_an_element():
    with pb.TFRecordWriter("data", features={"n": "int8"}) as writer:
        for bad in (
            {"x": 0.1, "n": 1, "s": "a"},
            {"x": 0.5, "n": 300, "s": "a"},
            {"x": 0.5, "n": 1, "s": "\ud800"},
            b"raw",
        ):
            writer.write({"x": 0.5, "n": 1, "s": "a"})
            with pytest.raises(pb.Error):
                writer.write(bad)
    assert plain(pb.read_tfrecords("data", writer.schema)) == [{"x": 0.5, "n": 1, "s": "a"}] * 4
    with pytest.raises(pb.FileError, match="is closed"):
        writer.write({})


def test_a_writer_that_is_never_closed_says_so():
    with pytest.warns(RuntimeWarning, match="never closed"):  # noqa: PT031
        pb.TFRecordWriter("data").write(b"a")
        gc.collect()
    assert not os.listdir()
