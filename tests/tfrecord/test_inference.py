from pathlib import Path

import numpy as np
import pytest

import pybridge as pb
from pybridge.tfrecord import inference
from pybridge.tfrecord.decoding import survey
from tests.fuzz.messages import field
from tests.tfrecord.records import example, plain, save, sequence_example, until_error


@pytest.fixture
def _small_samples(monkeypatch):
    monkeypatch.setattr(inference, "WHOLE_BYTES", 100)
    monkeypatch.setattr(inference, "_SAMPLE_BYTES", 400)


def sequences():
    return save(
        sequence_example(
            {"id": [b"a"], "rare": [1.5], "void": None}, xy=[[1.0, 2.0]], n=[[1], [2]], words=[[b"a"], None]
        ),
        sequence_example({"id": [b"b"]}, xy=[[3.0, 4.0]] * 3, words=[[b"b", b"c"]]),
    )


@pytest.mark.usefixtures("_any_block_size")
def test_shapes_and_counts():
    assert pb.infer_schema(sequences()).table().splitlines() == [
        "2 SequenceExample records",
        "feature  in        dtype    shape                missing     length",
        "id       context   bytes    []                   0           1",
        "rare     context   float32  [None]               1 (50.0%)   1",
        "void     context   bytes    [None]               2 (100.0%)",
        "n        sequence  int64    [None]               1 (50.0%)   2",
        "words    sequence  bytes    ragged [None, None]  0           1 to 2",
        "xy       sequence  float32  [None, 2]            0           1 to 3",
    ]


def test_a_schema_and_its_code_read_what_inference_does():
    path, names = sequences(), {"pb": pb, "np": np}
    schema = pb.infer_schema(path)
    exec(schema.code(), names)
    wanted = plain(pb.read_tfrecords(path))
    assert wanted[1] == [{"id": b"b", "rare": [], "void": []}, {"n": [], "words": [[b"b", b"c"]], "xy": [[3, 4]] * 3}]
    assert plain(pb.read_tfrecords(path, schema)) == wanted
    assert plain(pb.read_tfrecords(path, names["features"], names["sequence_features"])) == wanted
    assert plain(pb.parse_single_sequence_example(list(pb.TFRecordDataset(path))[1], schema)) == wanted[1]
    assert schema.code() in repr(schema)


def test_r_code():
    features = {
        'a"\n': pb.FixedLenFeature([], "int32", np.ma.masked),
        "r": pb.RaggedFeature("string", None, [("row_lengths", "n")]),
    }
    assert pb.Schema(features, {"s": pb.FixedLenSequenceFeature([2, 3], "float32", True)}).code("r").splitlines() == [
        "features <- list(",
        r'  "a\U{22}\U{a}" = fixed_len_feature(shape(), "int32", default_value = NA),',
        '  "r" = ragged_feature("string", partitions = list(row_lengths = "n"))',
        ")",
        "sequence_features <- list(",
        '  "s" = fixed_len_sequence_feature(shape(2, 3), "float32", allow_missing = TRUE)',
        ")",
    ]


def test_the_shorthand_takes_its_shapes_from_all_records():
    path = save(example(x=[1], y=[0.5], z=[b"a"], unwanted=[1]), example(x=[2, 3], y=[1.5], z=[b"b"], unwanted=[0.5]))
    dataset = pb.read_tfrecords(path, {"z": "string", "x": "int", "y": "float"})
    assert plain(dataset) == [{"z": "a", "x": [1], "y": 0.5}, {"z": "b", "x": [2, 3], "y": 1.5}]
    assert list(dataset.output_types) == ["z", "x", "y"]
    with pytest.raises(pb.FeatureError, match=r"record 1 .*\['unwanted'\]: the record holds float32 where int64"):
        pb.read_tfrecords(path)


@pytest.mark.usefixtures("_small_samples")
@pytest.mark.parametrize(
    "late", [example(x=[1, 2]), example(), example(x=[1], new=[2]), sequence_example({"x": [1]}, s=[[1]])]
)
def test_a_record_that_contradicts_the_sample_is_an_error(late):
    path = save(*[example(x=[1])] * 100, late)
    sampled = pb.infer_schema(path)
    assert sampled.table().startswith("A sample of")
    for features in (None, sampled):
        good, error = until_error(pb.read_tfrecords(path, features), pb.FeatureError)
        assert (len(good), error.record) == (100, 100)
        assert "scan_all=True" in str(error)
    assert len(list(pb.read_tfrecords(path, pb.infer_schema(path, scan_all=True)))) == 101


@pytest.mark.usefixtures("_small_samples")
def test_a_sample_spans_the_files():
    files = [save(*[example({f"in{number}": [1]})] * 50, name=f"part{number}") for number in range(3)]
    schema = pb.infer_schema([save(name="empty"), *files])
    assert (list(schema.features), schema.complete) == (["in0", "in1", "in2"], False)


EVENT = b"\x09" + bytes(8) + field(3, b"brain.Event:2")


@pytest.mark.parametrize("record", [EVENT, b"plain text", field(1, b"chr1"), field(1, field(1, field(1, b"\xff")))])
def test_other_records_are_refused(record):
    with pytest.raises(pb.FeatureError, match="TFRecordDataset"):
        pb.read_tfrecords(save(record))


def test_other_messages_are_refused_even_where_every_feature_may_be_missing():
    with pytest.raises(pb.FeatureError, match="not an Example"):
        list(pb.read_tfrecords(save(EVENT), {"x": pb.VarLenFeature("int64")}))


def test_damage_comes_after_the_good_records():
    path = Path(save(*(example(x=[number]) for number in range(4))))
    data = bytearray(path.read_bytes())
    data[len(data) // 4 + 14] ^= 1
    path.write_bytes(data)
    assert until_error(pb.read_tfrecords(path), pb.CorruptRecordError)[0] == [{"x": 0}]
    with pytest.raises(pb.CorruptRecordError):
        pb.infer_schema(path)
    with pytest.warns(pb.SkippedRecordsWarning) as caught:
        assert plain(pb.read_tfrecords(path, on_error="skip")) == [{"x": 0}, {"x": 2}, {"x": 3}]
    assert len(caught) == 1


def test_many_features(monkeypatch):
    path = save(*(example({f"feature/{number:05}/values": [number]}) for number in range(1000)))
    assert list(pb.read_tfrecords(path).skip(700).take(1))[0]["feature/00700/values"].tolist() == [700]  # noqa: RUF015
    monkeypatch.setattr(survey, "MAX_FEATURES", 999)
    with pytest.raises(pb.FeatureError, match="too many to infer"):
        pb.infer_schema(path)
