import json
import subprocess
import sys

import pytest

import pybridge as pb
from pybridge import Dataset
from pybridge.testing import assert_datasets_equal

PIPELINE = """(
    pb.Dataset.range(8)
    .shuffle()
    .interleave(lambda n: pb.Dataset.range(n * 20, n * 20 + 20).shuffle(), 3)
    .map(lambda n: [int(n)] * int(n % 7 + 1))
    .shuffle(16)
    .bucket_by_sequence_length(None, [3, 5], 4)
    .repeat(2)
    .prefetch(2)
)"""


def test_a_new_process_continues_this_pass_and_the_next():
    dataset = eval(PIPELINE)
    list(dataset)
    iterator = iter(dataset)
    for _ in range(55):
        next(iterator)
    state = json.dumps(iterator.get_state())
    assert len(state) < 1000
    code = f"""import json, pybridge as pb
dataset = {PIPELINE}
iterator = iter(dataset)
iterator.set_state(json.loads(input()))
print([batch.tolist() for batch in [*iterator, *dataset]])"""
    resumed = subprocess.run([sys.executable, "-c", code], input=state, capture_output=True, text=True, check=True)
    assert json.loads(resumed.stdout) == [batch.tolist() for batch in [*iterator, *dataset]]


@pytest.mark.parametrize(
    ("stage", "most"),
    [
        (lambda ds: ds.batch(4), 0),
        (lambda ds: ds.filter(lambda x: x % 2).batch(2), 8),
        (lambda ds: ds.shuffle(10).batch(4), 150),
        (lambda ds: ds.scan((0, "a"), lambda state, x: ((state[0] + x, "b"), state)).batch(4), 128),
        (lambda ds: ds.map(lambda x: [0] * (x % 5)).bucket_by_sequence_length(None, [2], 4), 40),
        (lambda ds: ds.flat_map(lambda x: Dataset.range(x, x + 2)).batch(8).prefetch(3), 12),
    ],
)
def test_finished_epochs_are_not_replayed(stage, most):
    calls = []

    def build():
        return stage(Dataset.range(200).map(lambda x: calls.append(x) or x).repeat())

    first, second = iter(build()), iter(build())
    for _ in range(1234):
        next(first)
    state = json.loads(json.dumps(first.get_state()))
    expected = [next(first) for _ in range(20)]
    first.close()
    calls.clear()
    second.set_state(state)
    assert len(calls) <= most
    assert_datasets_equal([next(second) for _ in range(20)], expected)


def test_a_state_can_be_saved_after_an_interrupt():
    def interrupted_once(x, seen=[]):  # noqa: B006
        if x == 5 and not seen:
            seen.append(x)
            raise KeyboardInterrupt
        return x

    iterator = iter(Dataset.range(8).map(interrupted_once).batch(2))
    next(iterator), next(iterator)
    with pytest.raises(KeyboardInterrupt):
        next(iterator)
    with pytest.raises(pb.PipelineError, match="interrupted"):
        next(iterator)
    iterator.set_state(iterator.get_state())
    assert_datasets_equal(iterator, [[4, 5], [6, 7]])


def lists(count=9):
    return Dataset.from_list([[1]] * count)


@pytest.mark.parametrize(
    "other",
    [
        lists().shuffle(seed=1).padded_batch(3),
        lists().shuffle(seed=2).padded_batch(2),
        lists().shuffle(5, seed=1).padded_batch(2),
        lists().shuffle(seed=1).padded_batch(2, side="left"),
        lists().shuffle(seed=1).batch(2),
        lists().padded_batch(2),
        lists(10).shuffle(seed=1).padded_batch(2),
    ],
)
def test_a_state_from_another_pipeline_is_refused(other):
    state = iter(lists().shuffle(seed=1).padded_batch(2)).get_state()
    with pytest.raises(pb.PipelineError, match="other stages, options or files"):
        iter(other).set_state(state)


@pytest.mark.parametrize("change", [{"version": 2}, {"keys": [[1, 1]]}, {"bookmark": 3}, {"bookmark": [99, None]}])
def test_a_damaged_or_newer_state_is_refused(change):
    with pytest.raises(pb.Error, match="state"):
        iter(lists()).set_state({**iter(lists()).get_state(), **change})
