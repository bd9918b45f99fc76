"""Batches whose members are chosen by key, length or budget."""

import pytest

import pybridge as pb
from pybridge import Dataset


def test_buckets_follow_tf_data():
    rows = Dataset.from_list([{"x": [1] * n, "y": [1]} for n in (4, 3, 2, 5, 1, 1)])
    assert [b["x"].sum(axis=1).tolist() for b in rows.bucket_by_sequence_length(("x",), [2, 4], [3, 3, 2])] == [
        [4, 5],
        [1, 1],
        [3, 2],
    ]
    to_boundary = rows.bucket_by_sequence_length(None, [3, 8], 3, pad_to_bucket_boundary={"x": True})
    assert [(b["x"].shape, b["y"].shape) for b in to_boundary] == [((3, 7), (3, 1)), ((3, 2), (3, 1))]
    cut = rows.bucket_by_sequence_length("x", [4], 9, pad_to_bucket_boundary=True, truncate="right")
    assert [b["x"].shape for b in cut] == [(4, 3), (2, 3)]


def test_string_keys_come_in_ascending_order():
    words = Dataset.from_list(["pear", "fig", "plum", "apple"])
    assert list(words.group_by_window(lambda word: word[0], lambda key, window: Dataset.from_tensors(key), 9)) == [
        "a",
        "f",
        "p",
    ]


def test_the_token_budget_counts_rounding_and_cuts_only_when_asked():
    rows = Dataset.from_list([[1] * n for n in (2, 2, 2, 6, 9)])
    assert [batch.shape for batch in rows.take(4).batch_by_tokens(6)] == [(3, 2), (1, 6)]
    assert [batch.shape for batch in rows.batch_by_tokens(9, multiple_of=4, truncate="left")] == [
        (2, 4),
        (1, 4),
        (1, 8),
        (1, 8),
    ]
    with pytest.raises(pb.ShapeError, match="element 4: 9 long on axis 0, but max_tokens allows 6"):
        list(rows.batch_by_tokens(6))


def test_sorted_token_batches_differ_each_epoch():
    batches = Dataset.from_list([[n] * (n % 4 + 1) for n in range(60)]).batch_by_tokens(12, sort_window=60, seed=1)
    first, second = ({frozenset(batch[:, 0].tolist()) for batch in batches} for _ in range(2))
    assert first != second
    assert frozenset.union(*first) == frozenset.union(*second) == set(range(60))


def test_pack():
    ((values, segments, positions),) = Dataset.from_list([([1, 2], 8), ([3, 4, 5], 9)]).pack(6, -1)
    assert [field.tolist() for field in values] == [[1, 2, 3, 4, 5, -1], [8, 8, 9, 9, 9, 0]]
    assert (segments.tolist(), positions.tolist()) == ([1, 1, 2, 2, 2, 0], [0, 1, 0, 1, 2, 0])
    assert next(iter(Dataset.from_list([[1, 2, 3]]).pack(2, truncate="left"))).values.tolist() == [2, 3]
