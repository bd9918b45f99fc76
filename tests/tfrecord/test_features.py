import struct

import numpy as np
import pytest

import pybridge as pb
from pybridge import FixedLenFeature as Fixed
from pybridge import FixedLenSequenceFeature as Steps
from pybridge import RaggedFeature as Rows
from tests.fuzz.messages import field
from tests.tfrecord.records import example, plain, save, sequence_example, until_error


def read(feature, *records, is_list=False):
    """The field `x` of each record, which must be the same from a file and from one record at a time."""
    groups = ({}, {"x": feature}) if is_list else ({"x": feature},)
    dataset = pb.read_tfrecords(save(*records), *groups)
    elements = list(dataset)
    parse = pb.parse_single_sequence_example if is_list else pb.parse_single_example
    singly = [parse(record, *groups) for record in records]
    assert (plain(singly), list(map(pb.spec_of, singly))) == (plain(elements), list(map(pb.spec_of, elements)))
    values, spec = (
        [element[1]["x"] if is_list else element["x"] for element in elements],
        pb.nest.flatten(dataset.element_spec)[0],
    )
    assert all(value is None or spec.is_compatible_with(value) for value in values)
    return plain(values)


def refusal(feature, good, bad, is_list=False):
    """The message for `bad`, which must be blamed among good records."""
    groups = ({}, {"x": feature}) if is_list else ({"x": feature},)
    before, error = until_error(pb.read_tfrecords(save(good, good, bad, good, bad), *groups), pb.FeatureError)
    assert (len(before), error.record, error.offset, error.path[-1]) == (2, 2, 2 * (len(good) + 16), "x")
    with pytest.raises(pb.FeatureError) as single:
        (pb.parse_single_sequence_example if is_list else pb.parse_single_example)(bad, *groups)
    assert single.value.problem() == error.problem()
    return str(error)


@pytest.mark.parametrize("with_one_pair", [False, True])
def test_sequence_records_parsed_in_a_map(with_one_pair):
    steps = [[[float(n)] * 6] * n for n in (2, 3)]
    path = save(*(sequence_example({"id": [b"s%d" % len(series)]}, time_series=series) for series in steps))

    def parse(record):
        parsed = pb.parse_single_sequence_example(
            serialized=record,
            context_features={"id": Fixed([1], "string")},
            sequence_features={"time_series": Steps([6], "float32")},
        )
        return parsed if with_one_pair else (parsed[0]["id"], parsed[1]["time_series"])

    ids, series = pb.nest.flatten(next(iter(pb.TFRecordDataset(path).map(parse).padded_batch(2, ([1], [None, 6])))))
    assert ids.tolist() == [["s2"], ["s3"]]
    assert (series.dtype, series.tolist()) == (np.float32, [[*steps[0], [0] * 6], steps[1]])
    assert plain(pb.read_tfrecords(path).padded_batch(2)) == [
        [{"id": [b"s2", b"s3"]}, {"time_series": series.tolist()}]
    ]


def test_ids_of_different_lengths_batch_as_byte_strings():
    ids = [bytes([65 + n]) * (16 - n % 2 * 2) + b"\0" * (n == 5) for n in range(32)]
    path, features = save(*(example({"scenario/id": [one], "other": [1]}) for one in ids)), {"scenario/id": "byte"}
    mapped = pb.TFRecordDataset(path).map(lambda record: pb.parse_single_example(record, features))
    for dataset in (pb.read_tfrecords(path, features), mapped):
        assert plain(dataset.batch(32)) == [{"scenario/id": ids}]


@pytest.mark.parametrize(
    ("feature", "stored", "wanted"),
    [
        (Fixed([], "int64"), [-(2**63)], -(2**63)),
        (Fixed([2, 2], np.int8), [1, 2, 3, -4], [[1, 2], [3, -4]]),
        (Fixed([], "bool"), [1], True),
        (Fixed([2], "float32"), [0.5, 1.5], [0.5, 1.5]),
        (Fixed([], "string"), ["é\0".encode()], "é\0"),
        (Fixed([2], "bytes"), [b"\xff\0", b""], [b"\xff\0", b""]),
        (Fixed([2], "float64"), [struct.pack("<2d", 0.1, 0.2)], [0.1, 0.2]),
        (Fixed([0], "int64"), [], []),
        (Steps([2], "int64"), [1, 2, 3, 4], [[1, 2], [3, 4]]),
        (Steps([], "float64"), [struct.pack("<d", 0.1)] * 2, [0.1, 0.1]),
        (pb.VarLenFeature("string"), [b"a", b"b"], ([[0], [1]], ["a", "b"], [2])),
        (Rows("int64"), [1, 2], [1, 2]),
    ],
)
def test_dtypes_and_shapes(feature, stored, wanted):
    assert read(feature, *[example(x=stored)] * 70) == [wanted] * 70


@pytest.mark.parametrize(
    ("feature", "wanted"),
    [
        (Fixed([], "int64", 7), 7),
        (Fixed([2], "float32", -1), [-1, -1]),
        (Fixed([2], "int32", [3, 4]), [3, 4]),
        (Fixed([], "string", "none"), "none"),
        (Fixed([], "string", np.ma.masked), None),
        (Fixed([], "int64", np.ma.masked), None),
        (Steps([2], "int64"), []),
        (Rows("float32"), []),
        (pb.VarLenFeature("int64"), ([], [], [0])),
    ],
)
def test_missing_and_kindless_features(feature, wanted):
    assert read(feature, example(), example(x=None), b"") == [wanted] * 3


def test_defaults_mix_with_values():
    records = example(x=[1]), example(x=[]), example(x=[3])
    assert read(Fixed([], "int64", np.ma.masked), *records) == [1, None, 3]
    (batch,) = pb.read_tfrecords(save(*records), {"x": Fixed([], "int64", np.ma.masked)}).batch(3)
    assert batch["x"].tolist() == [1, None, 3]


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize(
    ("feature", "good", "bad", "message"),
    [
        (Fixed([], "int64"), [1], None, "lacks this feature"),
        (Fixed([], "int64"), [1], [], "is empty"),
        (Fixed([2], "int64", 0), [1, 2], [1, 2, 3], "has 3 values, but the shape [2] takes 2"),
        (Fixed([], "int64", 0), [1], [1.5], "holds float32 where int64 is expected"),
        (pb.VarLenFeature("float32"), [1.5], [], "holds int64 where float32 is expected"),
        (Steps([2], "int64"), [1, 2], [1], "do not make whole steps"),
        (Steps([], "uint8"), [1, 2], [255, 256], "uint8 cannot hold 256"),
        (Steps([], "uint64"), [1, 2], [-1], "uint64 cannot hold -1"),
        (Fixed([], "bool"), [0], [2], "bool cannot hold 2"),
        (Steps([], "string"), [b"a"] * 40, [b"\xff"], "is not UTF-8"),
        (Fixed([], "float64"), [bytes(8)], [b"abc"], "not a whole number of float64"),
    ],
)
def test_records_that_do_not_fit(feature, good, bad, message):
    assert message in refusal(feature, example(x=good), example(x=bad))


def test_the_first_bad_record_is_blamed_whichever_feature_is_at_fault():
    path = save(example(a=[1], b=[1]), example(a=[1], b=[1, 2]), example(a=[1.5], b=[1]), b"\xff")
    good, error = until_error(pb.read_tfrecords(path, {"a": Fixed([], "int64"), "b": Fixed([], "int64")}), pb.Error)
    assert (good, error.record, error.path) == ([{"a": 1, "b": 1}], 1, ("b",))


def test_a_wrong_name_suggests_the_right_one():
    path = save(sequence_example({"label": [1]}, tokens=[[1]]))
    for feature in (Fixed([], "int64"), "int"):
        with pytest.raises(pb.FeatureError, match="Did you mean 'label'"):
            list(pb.read_tfrecords(path, {"lable": feature}))
        with pytest.raises(pb.FeatureError, match="'tokens' is a feature list"):
            pb.parse_example(list(pb.TFRecordDataset(path)), {"tokens": feature})


def test_features_that_are_not_asked_for_are_not_decoded():
    garbage = field(1, field(1, field(1, b"junk") + field(2, b"\xff\xff")))
    assert read(Fixed([], "int64"), garbage + example(x=[1])) == [1]


def test_feature_lists():
    uneven = sequence_example(x=[[4], [], [5, 6]]), sequence_example(x=[]), sequence_example()
    assert read(Rows("int64"), *uneven, is_list=True) == [[[4], [], [5, 6]], [], []]
    sparse = ([[0, 0], [2, 0], [2, 1]], [4, 5, 6], [3, 2])
    assert read(pb.VarLenFeature("int64"), *uneven, is_list=True) == [sparse, ([], [], [0, 0]), ([], [], [0, 0])]
    assert read(Steps([2], "int64", allow_missing=True), *uneven[1:], is_list=True) == [[], []]
    good = sequence_example(x=[[1, 2]])
    assert "step 1 has 1 values" in refusal(Steps([2], "int64"), good, sequence_example(x=[[1, 2], [3]]), True)
    assert "allow_missing=True" in refusal(Steps([2], "int64"), good, sequence_example(), True)


def test_uneven_steps_are_padded():
    path = save(sequence_example(x=[[4], [5, 6]]))
    assert plain(pb.read_tfrecords(path).padded_batch(1, padding_values=-1)) == [[{}, {"x": [[[4, -1], [5, 6]]]}]]
    ((_, lists),) = pb.read_tfrecords(path, sequence_features={"x": pb.VarLenFeature("int64")})
    assert lists["x"].to_dense(-1).tolist() == [[4, -1], [5, 6]]


PARTITIONS = {
    Rows.RowLengths: ([2, 0, 1], [[2, 2], [4, -1], [], [2**63 - 1, 2**63 - 1, 5]]),
    Rows.RowSplits: ([0, 2, 2, 3], [[1, 3], [0, 2], [0, 3, 1, 3], [0, 4], []]),
    Rows.RowStarts: ([0, 2, 2], [[1], [0, 4], [0, 2, 1], []]),
    Rows.RowLimits: ([2, 2, 3], [[2], [4], [3, 1, 3], []]),
    Rows.ValueRowIds: ([0, 0, 2], [[0, 0], [1, 0, 1], [-1, 0, 0], [0, 0, 2**40]]),
}


@pytest.mark.parametrize("partition", PARTITIONS)
def test_partitions(partition):
    feature, (cuts, faults) = Rows("int64", "v", [partition("p")]), PARTITIONS[partition]
    good, rows = example(v=[1, 2, 3], p=cuts), [[1, 2], [], [3]]
    assert read(feature, example(), good, example(), good) == [[], rows, [], rows]
    assert read(feature, sequence_example(v=[[1, 2, 3], []], p=[cuts, []]), is_list=True) == [[rows, []]]
    for fault in faults:
        assert "do not divide the values" in refusal(feature, good, example(v=[1, 2, 3], p=fault))
    assert "another number of steps" in refusal(feature, sequence_example(), sequence_example(v=[[]]), True)


def test_nested_and_uniform_partitions():
    pairs, lengths = Rows.UniformRowLength(2), Rows.RowLengths("n")
    record = example(x=[1, 2, 3, 4], n=[0, 2], m=[1, 3])
    assert read(Rows("int64", partitions=[lengths, pairs]), record) == [[[], [[1, 2], [3, 4]]]]
    assert read(Rows("int64", partitions=[pairs, Rows.RowLengths("m")]), record) == [[[[1], [2, 3, 4]]]]
    assert read(Rows("int64", partitions=[lengths, Rows.RowLengths("m")]), record) == [[[], [[1], [2, 3, 4]]]]
    assert "whole rows of 2" in refusal(Rows("int64", partitions=[pairs]), record, example(x=[1]))


def test_sparse_features_are_sorted_and_checked():
    feature, good = pb.SparseFeature(["i", "j"], "v", "string", [2, 3]), example(i=[1, 0], j=[0, 2], v=[b"a", b"b"])
    value = ([[0, 2], [1, 0]], ["b", "a"], [2, 3])
    assert read(feature, good, example(), good) == [value, ([], [], [2, 3]), value]
    assert "one index for each value" in refusal(feature, good, example(i=[0, 1], j=[0], v=[b"a"]))
    assert "[0, 3] is outside" in refusal(feature, good, example(i=[0], j=[3], v=[b"a"]))
    assert "[1, 1] is given twice" in refusal(feature, good, example(i=[1, 0, 1], j=[1, 0, 1], v=[b"a"] * 3))


def test_batches_of_records():
    features = {"n": Fixed([], "int64"), "x": Steps([], "int64", default_value=-1), "r": Rows("int64", "x")}
    records = [example(n=[1], x=[4, 5]), example(n=[2], x=[6])]
    assert plain(pb.parse_example(records, features)) == {"n": [1, 2], "x": [[4, 5], [6, -1]], "r": [[4, 5], [6]]}
    assert plain(pb.parse_example(records, {"x": pb.VarLenFeature("int64")}))["x"] == (
        [[0, 0], [0, 1], [1, 0]],
        [4, 5, 6],
        [2, 2],
    )
    mapped = pb.TFRecordDataset(save(*records)).batch(2).map(lambda batch: pb.parse_example(batch, features)["n"])
    assert plain(mapped) == [[1, 2]]
    empty = pb.parse_example([], features)
    assert plain(empty) == {"n": [], "x": [], "r": []}
    assert plain(pb.parse_example([], {"x": pb.VarLenFeature("int64")})) == {"x": ([], [], [0, 0])}
    with pytest.raises(pb.FeatureError, match=r"element 2, field \['n'\]"):
        pb.parse_example([*records, b""], features)
    lists = [sequence_example(x=[[1, 2]]), sequence_example(x=[])]
    parsed = pb.parse_sequence_example(lists, None, {"x": Steps([2], "int64")})
    assert plain(parsed) == [{}, {"x": [[[1, 2]], [[0, 0]]]}, {"x": [1, 0]}]


def test_parsed_values_belong_to_the_caller():
    features = {"x": Steps([], "int64"), "y": Fixed([1], "int64", [9])}
    for record in (example(x=[1], y=[9]), example(x=[1])):
        first = pb.parse_single_example(record, features)
        first["y"] += 1
        assert plain(pb.parse_single_example(example(x=[2]), features)) == {"x": [2], "y": [9]}
        assert plain(first) == {"x": [1], "y": [10]}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Fixed([None], "int64"), "FixedLenSequenceFeature"),
        (lambda: Fixed([], "complex64"), "cannot hold complex64"),
        (lambda: Fixed([], "int64", 0.5), "does not fit int64"),
        (lambda: Fixed([3], "int64", [1, 2]), "has 2 values"),
        (lambda: Rows("int64", partitions=["n"]), "not a partition"),
        (lambda: pb.SparseFeature(["i", "j"], "v", "int64", 3), "a size for each axis"),
        (lambda: pb.parse_single_example("text", {}), "must be a record's bytes"),
        (lambda: pb.parse_single_example(b"", ["x"]), "cannot be"),
        (lambda: pb.parse_single_example(b"", {"x": 3}), "not a feature or a dtype"),
        (lambda: pb.parse_single_sequence_example(b"", None, {"x": Fixed([], "int64")}), "cannot read a feature list"),
        (lambda: pb.parse_single_example(b"", {"x": Rows("int64"), "y": Rows("bytes", "x")}), "two dtypes"),
    ],
)
def test_wrong_arguments(make, message):
    with pytest.raises(pb.Error, match=message):
        make()


def test_unknown_groups_nest_to_a_limit():
    def nested(depth):
        return b"\x23" * depth + b"\x24" * depth + example(x=[1])

    assert read(Fixed([], "int64"), nested(100)) == [1]
    with pytest.raises(pb.FeatureError, match="not a well-formed"):
        pb.parse_single_example(nested(101), {"x": "int"})
