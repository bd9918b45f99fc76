import datetime
import decimal
import itertools
import json
import pickle
import threading

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybridge as pb
from pybridge.adapters.arrow.encoding import Encoder, chunks_of, settled_spec
from pybridge.testing import assert_datasets_equal

SCALARS = {
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint8(): st.integers(0, 255),
    pa.float32(): st.floats(width=32, allow_nan=False),
    pa.bool_(): st.booleans(),
    pa.string(): st.text(max_size=3),
    pa.large_binary(): st.binary(max_size=3),
}
TYPES = st.recursive(
    st.sampled_from(list(SCALARS)),
    lambda inner: st.one_of(
        inner.map(pa.list_), inner.map(pa.large_list), inner.map(pa.list_view), inner.map(lambda t: pa.list_(t, 2))
    ),
    max_leaves=3,
)


def values_of(kind):
    if kind in SCALARS:
        return st.none() | SCALARS[kind]
    size = getattr(kind, "list_size", None)
    return st.none() | st.lists(values_of(kind.value_type), min_size=size or 0, max_size=size or 3)


def without_null_lists(value, kind):
    if kind in SCALARS:
        return value
    items = [None] * getattr(kind, "list_size", 0) if value is None else value
    return [without_null_lists(item, kind.value_type) for item in items]


def as_python(leaf):
    return leaf.to_list() if isinstance(leaf, pb.Ragged) else leaf.tolist() if hasattr(leaf, "tolist") else leaf


@settings(max_examples=300)
@given(st.data(), TYPES)
def test_sliced_chunked_nested_columns_with_nulls(data, kind):
    parts = data.draw(st.lists(st.lists(values_of(kind), max_size=5), min_size=1, max_size=3))
    column = pa.chunked_array([pa.array(part, kind).slice(data.draw(st.integers(0, len(part)))) for part in parts])
    expected = [without_null_lists(value, kind) for value in column.to_pylist()]
    dataset = pb.from_arrow(pa.table({"x": column}))
    assert len(dataset) == len(expected)
    assert [as_python(row["x"]) for row in dataset] == expected
    assert pb.to_arrow(dataset).read_all()["x"].to_pylist() == expected


def test_other_types():
    tensors = np.arange(12).reshape(2, 2, 3).transpose(0, 2, 1)
    table = pa.table(
        {
            "kind": pa.array(["b", None]).dictionary_encode(),
            "view": pa.array(["a", "b"], pa.string_view()),
            "day": [datetime.date(2020, 1, 2), None],
            "time": pa.array([3600, 0], pa.timestamp("s", "Europe/Paris")),
            "point": [{"x": 1, "tags": ["p"]}, None],
            "steps": [[{"t": 1, "v": 0.5}, {"t": 2, "v": 1.5}], []],
            "counts": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors),
            "nothing": pa.nulls(2),
        }
    )
    batch = next(iter(pb.from_arrow(table).padded_batch(2)))
    assert pb.nest.map_structure(as_python, batch) == {
        "kind": ["b", None],
        "view": ["a", "b"],
        "day": [datetime.date(2020, 1, 2), None],
        "time": [datetime.datetime(1970, 1, 1, 1), datetime.datetime(1970, 1, 1)],
        "point": {"x": [1, None], "tags": [["p"], [""]]},
        "steps": {"t": [[1, 2], [0, 0]], "v": [[0.5, 1.5], [0, 0]]},
        "counts": {"key": [["a"], [""]], "value": [[1], [0]]},
        "tensor": tensors.tolist(),
        "nothing": None,
    }


def test_what_cannot_be_read_is_named():
    table = pa.table({"price": [decimal.Decimal("1.10")], "x": [1]})
    with pytest.raises(pb.DTypeError, match=r"field \['price'\].*decimal"):
        pb.from_arrow(table)
    assert list(pb.from_arrow(table, "x")) == [{"x": 1}]
    with pytest.raises(pb.ArgumentError, match="no column 'y'"):
        pb.from_arrow(table, ["y"])
    with pytest.raises(pb.StructureError, match="two columns are named 'x'"):
        pb.from_arrow(pa.table([[1], [2]], ["x", "x"]))
    with pytest.raises(pb.ArgumentError, match="read_parquet"):
        pb.from_arrow("rows.parquet")


def test_arrays_batches_and_streams():
    batch = pa.record_batch({"x": [[1], [2, 3]]})
    assert_datasets_equal(pb.from_arrow(batch), [{"x": [1]}, {"x": [2, 3]}])
    assert_datasets_equal(pb.from_arrow(batch["x"]), [[1], [2, 3]])
    read = []
    endless = (read.append(number) or batch for number in itertools.count())
    stream = pb.from_arrow(pa.RecordBatchReader.from_batches(batch.schema, endless))
    assert len(list(stream.take(3))) == 3
    assert read == [0, 1]
    with pytest.raises(pb.PipelineError, match="only once"):
        list(stream)


ELEMENTS = [
    (
        {"steps": np.full((n, 2 + n % 2), n, np.float32), "id": b"\xff" * n, "words": np.array(["w"] * n, str)},
        pb.Sparse([[0, 1]] * (n % 2), np.ones(n % 2, np.int8), [1, 2 + n]),
        pb.Ragged.from_row_lengths(np.arange(n), [0, n]),
        None,
    )
    for n in range(5)
]


@pytest.mark.parametrize("mapped", [False, True])
def test_every_kind_of_field_comes_back(mapped):
    dataset = pb.Dataset.from_list(ELEMENTS)
    stage = (dataset.map(lambda *fields: fields) if mapped else dataset).stage
    encoder = Encoder(settled_spec(stage, chunks_of(stage))[0], keeps_shapes=True)
    assert_datasets_equal(pb.from_arrow(pa.Table.from_batches(encoder.batches(chunks_of(stage)))), ELEMENTS)


def test_to_arrow_through_parquet_gives_the_same_batches(tmp_path):
    dataset = pb.Dataset.from_list(ELEMENTS)
    pq.write_table(pb.to_arrow(dataset).read_all(), tmp_path / "rows.parquet")
    assert_datasets_equal(pb.read_parquet(tmp_path).padded_batch(3), dataset.padded_batch(3))


def test_to_arrow_streams_and_never_changes_a_value():
    assert pb.to_arrow(pb.Dataset.range(9).repeat()).read_next_batch()["_value"][8].as_py() == 8
    blank_first = pb.Dataset.range(600).map(lambda n: [7] if 0 < n < 256 else [])
    assert pb.to_arrow(blank_first).read_all().schema.types == [pa.large_list(pa.int64())]
    with pytest.raises(pb.DTypeError, match=r"field \['x'\]: int64 cannot hold 0.5"):
        pb.to_arrow(pb.Dataset.range(300).map(lambda n: {"x": n if n < 299 else 0.5})).read_all()
    with pytest.raises(pb.DTypeError, match="no type for complex128"):
        pb.to_arrow(pb.Dataset.from_list([1j]))


ROWS = [{"n": n, "tokens": np.arange(n % 5)} for n in range(100)]


@pytest.fixture
def folder(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    pq.write_table(table[:70], tmp_path / "a.parquet", row_group_size=16, write_page_checksum=True)
    pq.write_table(table[:0], tmp_path / "b.parquet")
    pq.write_table(table[70:].select(["tokens", "n"]), tmp_path / "c.parquet")
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_parquet_files_read_split_pickle_and_resume(folder):
    dataset = pb.read_parquet(folder)
    assert len(dataset) == 100
    assert_datasets_equal(pickle.loads(pickle.dumps(dataset)), ROWS)
    assert_datasets_equal(pb.from_arrow(pyarrow.dataset.dataset(folder)), ROWS)
    assert_datasets_equal(itertools.chain(*(pb.Dataset(dataset.stage.split(7, n)) for n in range(7))), ROWS)
    for done in (0, 16, 37, 70, 99, 100):
        first, second = iter(dataset), iter(pb.read_parquet(folder))
        assert len(list(itertools.islice(first, done))) == done
        second.set_state(json.loads(json.dumps(first.get_state())))
        assert_datasets_equal(second, ROWS[done:])


def test_a_large_file_is_read_ahead_and_leaves_no_thread(tmp_path):
    values = np.random.default_rng(0).random(100_000)
    pq.write_table(pa.table({"x": values}), tmp_path / "large.parquet")
    dataset, before = pb.read_parquet(tmp_path).batch(30_000), threading.active_count()
    assert np.array_equal(np.concatenate([batch["x"] for batch in dataset]), values)
    assert len(next(iter(dataset))["x"]) == 30_000
    assert threading.active_count() == before


def test_parquet_files_that_differ_or_are_damaged_are_named(folder):
    pq.write_table(pa.table({"n": ["text"], "tokens": [[1]]}), folder / "d.parquet")
    with pytest.raises(pb.StructureError, match=r"field \['n'\].*string.*d\.parquet"):
        pb.read_parquet(folder)
    assert len(list(pb.read_parquet(folder, "tokens"))) == 101
    content = bytearray((folder / "a.parquet").read_bytes())
    content[50] ^= 1
    (folder / "a.parquet").write_bytes(content)
    with pytest.raises(pb.FileError, match=r"a\.parquet"):
        list(pb.read_parquet(folder / "a.parquet"))
    (folder / "a.parquet").write_bytes(content[:-9])
    with pytest.raises(pb.FileError, match=r"a\.parquet"):
        pb.read_parquet(folder)
