import gc
import itertools
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest

import pybridge as pb
from pybridge import Dataset
from pybridge.testing import assert_datasets_equal


class Counter:
    """An endless generator function, and an identity function, that count."""

    def __init__(self):
        self.count = 0

    def generate(self):
        for n in itertools.count():
            self.count += 1
            yield [n] * (n % 3 + 1)

    def __call__(self, element):
        self.count += 1
        return element


def ints(dataset):
    return [int(x) for x in dataset]


@pytest.mark.parametrize(
    ("stage", "needed"),
    [
        (lambda ds: ds.take(3), 1),
        (lambda ds: ds.map(len).enumerate(), 1),
        (lambda ds: ds.padded_batch(4), 4),
        (lambda ds: ds.shuffle(5).padded_batch(2), 6),
        (lambda ds: ds.filter(lambda x: len(x) == 3).padded_batch(2), 6),
        (lambda ds: ds.skip(2).shard(3, 1), 4),
        (lambda ds: ds.window(3, 1, 2), 5),
        (lambda ds: ds.bucket_by_sequence_length(None, [2, 3], 2), 4),
        (lambda ds: ds.batch_by_tokens(6), 3),
        (lambda ds: ds.take_while(lambda x: len(x) < 2).padded_batch(9), 2),
        (lambda ds: Dataset.zip(ds, Dataset.range(2)).padded_batch(9), 2),
        (lambda ds: ds.flat_map(Dataset.from_tensor_slices).batch(3), 2),
    ],
)
def test_a_generator_is_not_read_ahead(stage, needed):
    counter = Counter()
    next(iter(stage(Dataset.from_generator(counter.generate))))
    assert counter.count == needed


@pytest.mark.parametrize("threads", [None, 8])
def test_a_map_is_called_only_for_what_is_taken(threads):
    counter = Counter()
    assert ints(Dataset.range(100).map(counter, threads).take(3)) == [0, 1, 2]
    assert counter.count == 3


def test_building_and_printing_call_no_user_code():
    counter = Counter()
    dataset = Dataset.from_generator(counter.generate).map(counter).shuffle(9).padded_batch(2).prefetch(1)
    assert (
        repr(dataset)
        == "<Dataset from_generator -> map -> shuffle(9) -> padded_batch(2) -> prefetch: elements of unknown type>"
    )
    iter(dataset)
    assert counter.count == 0


def test_asking_for_the_spec_loses_no_element():
    dataset = Dataset.from_generator(iter([[1], [2, 3], [4]])).filter(lambda x: x[0] > 1).map(lambda x: {"x": x})
    assert dataset.element_spec == {"x": pb.TensorSpec([None], "int64")}
    assert_datasets_equal(dataset, [{"x": [2, 3]}, {"x": [4]}])


@pytest.mark.parametrize("wrap", [lambda iterator: iterator, lambda iterator: lambda: iterator])
def test_a_second_pass_over_an_iterator_is_an_error(wrap):
    with pytest.raises(pb.PipelineError, match="only once"):
        list(Dataset.from_generator(wrap(iter([1, 2]))).repeat(2))


def test_a_declared_signature_casts_and_checks():
    signature = (pb.TensorSpec([None], "float32"), pb.TensorSpec([], "int32"))
    expected = [(np.array([0.1], np.float32), np.int32(1))]
    assert_datasets_equal(Dataset.from_generator([[[0.1], 1]], output_signature=signature), expected)
    assert_datasets_equal(Dataset.from_generator(lambda n: [([0.1], n)], ("float32", "int32"), args=[1]), expected)
    assert Dataset.from_generator([], ("float32", "int32"), ([None], [])).element_spec == signature
    for wrong, words in [(([1], 2**40), "int32 cannot hold"), (([[1]], 1), "declared")]:
        with pytest.raises(pb.Error, match=f"element 0, field .*{words}"):
            list(Dataset.from_generator([wrong], output_signature=signature))


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("view", [lambda buffer: buffer, lambda buffer: buffer[1:], lambda buffer: {"x": buffer}])
def test_a_reused_buffer_corrupts_nothing(size, view):
    buffer = np.zeros(size)
    kept = view(buffer)

    def fill(n):
        buffer[:] = n
        return kept

    for dataset in (Dataset.from_generator(lambda: map(fill, range(3))), Dataset.range(3).map(fill)):
        (batch,) = dataset.padded_batch(3)
        assert pb.nest.flatten(batch)[0][:, -1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("reshape", [lambda x: x, lambda x: x.reshape(-1, 2)])
def test_a_fresh_large_array_is_not_copied(reshape):
    addresses = []

    def load(n):
        array = reshape(np.zeros(100_000))
        addresses.append(array.ctypes.data)
        return {"x": array}

    assert [element["x"].ctypes.data for element in Dataset.range(2).map(load)] == addresses


@pytest.mark.parametrize(
    "source",
    [
        Dataset.from_list,
        Dataset.from_tensor_slices,
        lambda rows: Dataset.from_generator(rows.copy()).cache(),
        lambda rows: Dataset.from_list(rows).batch(1),
        lambda rows: Dataset.from_generator(rows.copy()).sliding_window_batch(2),
    ],
)
def test_editing_an_element_or_the_input_changes_no_epoch(source):
    def edit(x):
        x += 1
        return x

    rows = np.zeros((4, 40))
    dataset = source(rows).map(edit).repeat(3)
    rows += 5
    assert {float(x.max()) for x in dataset} == {1}


def test_each_pass_has_a_new_order_and_a_seed_fixes_them_all():
    def passes(**options):
        shuffled = Dataset.range(30).shuffle(**options)
        return [tuple(ints(shuffled.batch(7).unbatch())) for _ in range(3)]

    assert passes(seed=1) == passes(seed=1) != passes(seed=2)
    assert len(set(passes(seed=1) + passes() + passes(buffer_size=9))) == 9
    assert len(set(passes(reshuffle_each_iteration=False))) == 1


@pytest.mark.parametrize("size", [None, 4])
def test_a_full_shuffle_is_uniform(size):
    orders = Dataset.range(4).shuffle(size, seed=0).batch(4).repeat(2400)
    _, counts = np.unique(list(orders), axis=0, return_counts=True)
    assert len(counts) == 24
    assert 65 < counts.min() <= counts.max() < 135


def test_one_shuffle_read_twice_in_a_zip_stays_in_step():
    shuffled = Dataset.range(20).shuffle()
    assert all(first == second for first, second in Dataset.zip(shuffled, shuffled.map(abs)))


def test_shards_of_a_seeded_shuffle_are_disjoint_on_every_pass():
    shuffled = Dataset.range(30).shuffle(seed=3)
    passes = [[ints(shuffled.shard(3, index)) for index in range(3)] for _ in range(2)]
    assert passes[0] != passes[1]
    assert [sorted(itertools.chain(*shards)) for shards in passes] == [list(range(30))] * 2


@pytest.mark.parametrize("source", [Dataset.range(1000), Dataset.from_generator(range(1000))])
def test_a_split_is_disjoint_stable_and_in_proportion(source):
    parts = [ints(part) for part in source.split([0.7, 0.2, 0.1], seed=5)]
    assert list(map(len, parts)) == [700, 200, 100]
    assert sorted(itertools.chain(*parts)) == list(range(1000))
    assert parts == [
        ints(part.repeat(2))[: len(first)] for part, first in zip(source.split([0.7, 0.2, 0.1], 5), parts, strict=True)
    ]
    assert parts[0] != ints(source.split([0.7, 0.3], seed=6)[0])


def test_a_long_split_has_the_length_that_it_states():
    for part in Dataset.range(2_500_000).split([0.123, 0.877]):
        assert sum(map(len, part.batch(50_000))) == len(part)


numbers = Dataset.range(9)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: numbers.shuffle(seed=1).map(abs).skip(2), "split"),
        (lambda: numbers.shuffle().shard(2, 0), "seed"),
        (lambda: numbers.shuffle().repeat(1).skip(2), "split"),
        (lambda: numbers.shuffle(seed=1).split([0.5, 0.5]), "Split first"),
        (lambda: numbers.repeat(2).split([0.5, 0.5]), "Split first"),
        (lambda: numbers.split([0.5, 0.4]), "add up to 1"),
        (lambda: numbers.repeat().shuffle(), "never ends"),
        (lambda: numbers.repeat().batch(2).cache(), "never ends"),
        (lambda: Dataset.random().reduce(0, max), "never ends"),
        (lambda: numbers.repeat().group_by_reducer(abs, pb.Reducer(abs, max, abs)), "never ends"),
        (lambda: Dataset.from_list(numbers.repeat()), "never ends"),
        (lambda: len(numbers.repeat()), "never ends"),
        (lambda: len(numbers.filter(bool)), "unknown"),
        (lambda: numbers.shard(2, 2), "below num_shards"),
        (lambda: numbers.enumerate(2**63 - 1), "no room"),
        (lambda: Dataset.range(10**15).shuffle(), "buffer_size"),
        (
            lambda: list(Dataset.from_list([{"a": [1]}, {"a": [2, 3]}]).sparse_batch(2, [1])),
            r"element 1, field \['a'\]: 2 long",
        ),
        (lambda: numbers.batch(1.5), "whole number"),
        (lambda: numbers.padded_batch(2, max_len=3), "not a padding option"),
        (lambda: numbers.bucket_by_sequence_length(None, [3, 3], 2), "ascend"),
        (lambda: numbers.bucket_by_sequence_length(None, [3], [1, 2, 3]), "2 buckets"),
        (lambda: numbers.concatenate(Dataset.from_list(["a"])), "int64.*string"),
        (lambda: numbers.unbatch(), "batch axis"),
        (lambda: numbers.map(3), "must be a function"),
        (lambda: list(numbers.filter(lambda x: None)), "element 0: the predicate returned None"),
        (lambda: list(numbers.flat_map(lambda x: [1])), "not a dataset"),
        (lambda: list(numbers.map(lambda x: next(iter(())))), "StopIteration"),
        (lambda: list(numbers.group_by_window(lambda x: x / 2, lambda key, window: window, 2)), "element 1: key_func"),
        (lambda: list(Dataset.from_list([[1], [1, 2]]).batch(2)), r"(?s)element 1: has shape \[2\].*padded_batch"),
        (lambda: list(Dataset.from_list([{"tokens": [1]}]).bucket_by_sequence_length("token", [2], 2)), "Did you mean"),
        (lambda: Dataset.from_tensor_slices(([1, 2], [1])), r"field \[1\]: has 1 rows"),
        (lambda: Dataset.range(300, output_type="uint8"), "uint8 cannot hold"),
    ],
)
def test_refusals(build, words):
    with pytest.raises(pb.Error, match=words):
        build()


@pytest.mark.parametrize(
    "divide", [lambda ds: ds.skip(1), lambda ds: ds.shard(2, 0), lambda ds: ds.split([0.5, 0.5])[0]]
)
def test_a_shuffle_inside_a_flat_map_cannot_leak_either(divide):
    with pytest.raises(pb.PipelineError, match="after a shuffle"):
        list(divide(numbers.flat_map(lambda x: numbers.shuffle())))
    assert list(divide(numbers.flat_map(lambda x: numbers.shuffle(seed=1, reshuffle_each_iteration=False))))


def test_a_generator_that_failed_for_the_spec_does_not_pass_for_empty():
    dataset = Dataset.from_generator(lambda: (1 // n for n in range(3)))
    for use in (lambda: dataset.element_spec, lambda: list(dataset)):
        with pytest.raises(ZeroDivisionError):
            use()


def test_a_pickled_iterator_keeps_the_element_that_gave_the_spec():
    dataset = Dataset.from_generator(iter([1, 2]))
    assert dataset.output_types == np.int64
    assert ints(pickle.loads(pickle.dumps(dataset))) == [1, 2]


def test_full_shuffles_can_follow_each_other():
    assert sorted(ints(Dataset.from_generator(range(5)).shuffle().shuffle().shuffle())) == list(range(5))


def test_a_program_exits_with_a_prefetch_under_way():
    code = "import pybridge as pb; it = iter(pb.Dataset.random().map(abs).prefetch(10**9)); print(next(it) >= 0)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60, check=True)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_safe_uses_of_skip_are_allowed():
    once = numbers.shuffle(reshuffle_each_iteration=False)
    for stable in (once, numbers.shuffle().cache()):
        assert sorted(ints(stable.take(3)) + ints(stable.skip(3))) == list(range(9))
    assert len(numbers.shuffle().repeat(2).skip(3)) == 15


def test_an_unknown_length_is_a_type_error_and_list_still_works():
    with pytest.raises(TypeError):
        len(numbers.filter(bool))
    assert len(list(numbers.filter(bool))) == 8


def test_repeating_an_empty_dataset_ends():
    assert list(numbers.filter(lambda x: False).repeat()) == list(Dataset.from_list([]).repeat().padded_batch(2)) == []


def test_a_failed_pass_keeps_failing_and_says_where():
    iterator = iter(numbers.map(lambda x: 6 // int(2 - x)))
    assert [next(iterator), next(iterator)] == [3, 6]
    for _ in range(2):
        with pytest.raises(ZeroDivisionError) as caught:
            next(iterator)
    assert caught.value.__notes__ == ["Raised by the function in map, on element 2."]


def test_tuples_are_unpacked_for_functions_that_take_several_arguments():
    pairs = Dataset.from_list([(1, 2)])
    functions = [lambda a, b: a + b, lambda pair: sum(pair), lambda *both: sum(both), lambda a, b=10: a + b]
    assert [ints(pairs.map(function)) for function in functions] == [[3]] * 4
    batches = Dataset.from_list([[5]]).padded_batch(1, return_lengths=True)
    assert (
        ints(batches.map(lambda batch: batch.lengths[0]))
        == ints(batches.map(lambda values, lengths: lengths[0]))
        == [1]
    )


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("pybridge")]


@pytest.mark.parametrize("stage", [lambda ds: ds.map(abs).prefetch(2), lambda ds: ds.map(abs, 3).prefetch(pb.AUTOTUNE)])
def test_an_abandoned_loop_leaves_no_thread(stage):
    gc.collect()
    for _ in stage(numbers.repeat()):
        assert our_threads()
        break
    assert our_threads() == []


def test_a_parallel_map_runs_calls_together_and_keeps_the_order():
    together = threading.Barrier(3, timeout=30)

    def meet(x):
        together.wait()
        time.sleep(0.01 * (2 - x % 3))
        return x

    assert ints(numbers.map(meet, 3)) == list(range(9))


def test_prefetch_works_ahead():
    third = threading.Event()
    iterator = iter(numbers.map(lambda x: third.set() if x == 2 else x).prefetch(2))
    assert next(iterator) == 0
    assert third.wait(30)


def test_a_cache_runs_its_input_once_and_keeps_differing_types():
    counter = Counter()
    cached = Dataset.from_generator([1, 2.5]).map(counter).cache()
    next(iter(cached))
    assert_datasets_equal(cached.repeat(3), [1, 2.5] * 3)
    assert counter.count == 3


def test_list_files_is_sorted_unless_shuffled(tmp_path):
    paths = [str(tmp_path / f"{n}.txt") for n in range(9)]
    for path in reversed(paths):
        open(path, "w").close()
    assert list(Dataset.list_files(tmp_path / "*")) == paths
    shuffled = list(Dataset.list_files(tmp_path / "*", shuffle=True, seed=1))
    assert sorted(shuffled) == paths != shuffled


def test_datasets_pickle_with_their_lambdas_and_their_place_in_the_epochs():
    dataset = (
        Dataset.from_generator(lambda: (["a"] * n for n in range(9))).map(lambda x: {"x": x}).shuffle().padded_batch(2)
    )
    list(dataset)
    assert_datasets_equal(pickle.loads(pickle.dumps(dataset)), dataset)


@pytest.mark.parametrize(
    "stage",
    [lambda ds: ds.shuffle(50), lambda ds: ds.bucket_by_sequence_length(None, [2], 8), lambda ds: ds.window(3, 1)],
)
def test_a_survivor_does_not_keep_its_chunk_alive(stage):
    def peak(count):
        batches = Dataset.from_tensors(np.ones((100, 500))).repeat(count).batch(1).unbatch().unbatch()
        tracemalloc.start()
        for _ in stage(batches):
            pass
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(60) < 1.5 * peak(6)
