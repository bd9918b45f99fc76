"""Results, errors and random order are those of the naive reference, at any chunk size and across a resume."""

import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybridge as pb
from pybridge.dataset import randomness
from tests.core.pipelines import BUDGET_ENDINGS, ENDINGS, STEPS, Recipe, outcome, recipes

CHUNK_SIZES = [1, 2, 5, 8192]


def chunks_of(size):
    return mock.patch.object(randomness, "CHUNK_ROWS", size)


def check_against_reference(recipe):
    expected, fails = outcome(recipe.build()[1]())
    for size in CHUNK_SIZES:
        with chunks_of(size):
            dataset = recipe.build()[0]
            delivered, failed = outcome(dataset)
        pb.testing.assert_datasets_equal(delivered, expected)
        assert failed == fails
    assert fails or dataset.cardinality() in (pb.UNKNOWN, len(expected))


def check_resuming(recipe, cuts, sizes):
    expected, fails = outcome(recipe.build()[0])
    delivered, state = [], None
    for cut, size in zip([*sorted(cut % (len(expected) + 1) for cut in cuts), None], sizes, strict=False):
        with chunks_of(size):
            iterator = iter(recipe.build()[0])
        if state is not None:
            with chunks_of(size):
                iterator.set_state(json.loads(state))
        if cut is not None:
            delivered += [next(iterator) for _ in range(cut - len(delivered))]
            state = json.dumps(iterator.get_state())
    rest, failed = outcome(iterator)
    pb.testing.assert_datasets_equal(delivered + rest, expected)
    assert failed == fails


@settings(max_examples=400)
@given(recipes())
def test_random_pipelines_match_the_reference(recipe):
    check_against_reference(recipe)


@settings(max_examples=400)
@given(recipes(), st.lists(st.integers(0, 99), min_size=1, max_size=3), st.permutations(CHUNK_SIZES))
def test_random_pipelines_resume_exactly(recipe, cuts, sizes):
    check_resuming(recipe, cuts, sizes)


EACH_STAGE = [
    *(
        Recipe(source, 30, True, [(name, 3, 4)], ("padded_batch", 4, 1))
        for name in STEPS
        for source in ("list", "generator")
    ),
    *(
        Recipe("list", 30, False, steps, (name, 3, 4))
        for name in ENDINGS + BUDGET_ENDINGS
        for steps in ([], [("fail", 4, 5)])
    ),
]


@pytest.mark.parametrize("recipe", EACH_STAGE, ids=lambda recipe: f"{recipe.source}-{recipe.steps}-{recipe.ending[0]}")
def test_each_stage(recipe):
    check_against_reference(recipe)
    for cut in range(0, 9, 2):
        check_resuming(recipe, [cut, cut + 1], [5, 8192, 1])


@pytest.mark.parametrize(
    "batched",
    [
        lambda ds: ds.padded_batch(3, [4]),
        lambda ds: ds.bucket_by_sequence_length(None, [3, 5], 2, pad_to_bucket_boundary=True),
        lambda ds: ds.batch_by_tokens(4),
        lambda ds: ds.batch(2),
        lambda ds: ds.sparse_batch(2, [4]),
        lambda ds: ds.pack(4, window=4),
    ],
)
def test_our_errors_are_the_same_at_any_chunk_size(batched):
    rows = [[1, 2]] * 10 + [[1] * 5, [1]] + [[1] * 9] * 4
    seen = set()
    for size in CHUNK_SIZES:
        for source in (pb.Dataset.from_list, pb.Dataset.from_generator):
            delivered = []
            with chunks_of(size), pytest.raises(pb.ShapeError) as caught:
                delivered.extend(batched(source(rows)))
            assert delivered
            assert caught.value.index in (10, 11, 12)
            seen.add((len(delivered), str(caught.value)))
    assert len(seen) == 1
