"""The shares of a pipeline together hold exactly what the pipeline does."""

import itertools
import random

import numpy as np
import pytest

import pybridge as pb
from pybridge.dataset.splitting import Share, UnsplittableError, next_keys

COUNT = 61


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    for number, part in enumerate(np.array_split(np.arange(COUNT), 3)):
        pb.write_tfrecords([{"n": n} for n in part], folder / f"{number}.tfrecord")
    return folder


def shares(dataset, levels, epoch=0, keys=None):
    keys = keys or next_keys(dataset.stage)
    places = itertools.product(*([(count, index) for index in range(count)] for count in levels))
    return [list(pb.Dataset(Share(dataset.stage, keys, place).epoch(epoch))) for place in places]


def numbers(elements):
    return sorted(int(n) for element in elements for leaf in pb.nest.flatten(element) for n in np.ravel(leaf))


SOURCES = {
    "range": lambda folder: pb.Dataset.range(COUNT),
    "list": lambda folder: pb.Dataset.from_list(range(COUNT)),
    "files": lambda folder: pb.read_tfrecords(folder).map(lambda record: record["n"]),
    "indexed": lambda folder: pb.read_tfrecords(folder).indexed().shuffle(seed=3).map(lambda record: record["n"]),
}
# Grouped within each share, so only the records must be the same.
SAME_RECORDS = {
    "plain": lambda ds: ds,
    "batched": lambda ds: ds.shuffle(7).filter(lambda n: n % 3).repeat(2).batch(4).prefetch(2),
    "rebatched": lambda ds: ds.batch(8).map(lambda batch: batch * 2).unbatch().cache().batch(3),
    "bucketed": lambda ds: ds.map(lambda n: np.full(1 + n % 2, n)).bucket_by_sequence_length(None, [2], 3),
    "joined": lambda ds: ds.concatenate(ds.take(5)).flat_map(lambda n: pb.Dataset.from_list([n, n])),
    "sampled": lambda ds: pb.Dataset.sample_from_datasets([ds, pb.Dataset.range(100, 110)]),
}
# These depend on positions, so the elements themselves must be the same.
SAME_ELEMENTS = {
    "take": lambda ds: ds.shuffle(seed=1).take(10),
    "endless take": lambda ds: ds.repeat().batch(5).take(20),
    "split": lambda ds: ds.shard(2, 1).enumerate(),
    "windows": lambda ds: ds.sliding_window_batch(3),
    "datasets": lambda ds: ds.window(4).flat_map(lambda window: window.batch(4)),
    "scan": lambda ds: ds.scan(0, lambda total, n: (total + n, total + n)).shuffle(),
    "zip": lambda ds: pb.Dataset.zip(ds, pb.Dataset.random(seed=2)),
    "sequences": lambda ds: ds.batch(5).shuffle().batch(1),
}
LEVELS = [(2,), (3,), (2, 2), (70,)]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("pipeline", SAME_RECORDS)
def test_each_record_is_in_one_share(folder, source, pipeline):
    def dataset():
        return SAME_RECORDS[pipeline](SOURCES[source](folder))

    for levels in LEVELS:
        assert numbers(itertools.chain(*shares(dataset(), levels))) == numbers(dataset())


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("pipeline", SAME_ELEMENTS)
def test_stages_that_depend_on_position_keep_their_meaning(folder, source, pipeline):
    def dataset():
        return SAME_ELEMENTS[pipeline](SOURCES[source](folder))

    for levels in LEVELS[:3]:
        assert sorted(map(repr, itertools.chain(*shares(dataset(), levels)))) == sorted(map(repr, dataset()))


def test_nothing_is_mapped_twice(folder):
    calls = []
    dataset = pb.read_tfrecords(folder).map(lambda record: calls.append(record["n"]) or record).batch(4)
    assert min(map(len, shares(dataset, (2, 2)))) > 0
    assert sorted(calls) == list(range(COUNT))


def test_a_shuffle_before_take_is_common_and_new_each_epoch():
    dataset = pb.Dataset.range(1000).shuffle().take(500)
    keys = next_keys(dataset.stage)
    first, second = (numbers(itertools.chain(*shares(dataset, (4,), epoch, keys))) for epoch in (0, 1))
    assert len(set(first)) == len(set(second)) == 500
    assert first != second


def test_shares_shuffle_independently():
    even, odd = shares(pb.Dataset.range(100).shuffle(seed=1), (2,))
    assert [n + 1 for n in even] != odd


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (pb.Dataset.from_generator(lambda: random.sample(range(9), 9)).batch(2), "from_generator"),
        (pb.Dataset.range(9).filter(lambda _: random.random() < 0.5).take(3), "filter .* take"),
    ],
)
def test_code_that_may_choose_other_elements_is_refused(dataset, cause):
    with pytest.raises(UnsplittableError, match=cause):
        shares(dataset, (2,))
    assert len(shares(dataset, (1,))) == 1
