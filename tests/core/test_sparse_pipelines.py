"""Sparse and ragged fields through the stages."""

import numpy as np
import pytest

import pybridge as pb
from pybridge import Dataset, Ragged, Sparse
from pybridge.testing import assert_datasets_equal


def single(n):
    return Sparse([[0]], [n], [1])


def column(values):
    return Sparse([[row, 0] for row in range(len(values))], list(values), [len(values), 1])


def test_from_tensors():
    element = (np.ones(2), {"sparse": single(3), "ragged": Ragged.from_list([[1], [2, 3]])})
    dataset = Dataset.from_tensors(element)
    assert_datasets_equal(dataset, [element])
    inner = {"sparse": pb.SparseSpec([1], "int64"), "ragged": pb.RaggedSpec([2, None], "int64")}
    assert dataset.element_spec == (pb.TensorSpec([2], "float64"), inner)


def test_from_tensor_slices():
    rows, deep = [[1], [], [2, 3]], [[[1], []], [[2, 3], [4]], [[], [5], []]]
    dataset = Dataset.from_tensor_slices((Sparse.from_dense(np.diag([1, 2, 3])), [7, 8, 9], rows, deep))
    assert_datasets_equal(dataset, [(Sparse([[i]], [i + 1], [3]), 7 + i, rows[i], deep[i]) for i in range(3)])
    assert dataset.output_shapes == ((3,), (), (None,), (None, None))


def test_a_sparse_batch_has_the_largest_shape():
    first, second = Dataset.range(10).map(lambda i: Sparse(np.arange(i), np.full(i, i), [i])).batch(5)
    assert (first.shape, second.shape) == ((5, 4), (5, 9))
    assert second.indices.tolist() == [[row, j] for row in range(5) for j in range(5 + row)]
    assert second.values.tolist() == [i for i in range(5, 10) for _ in range(i)]


def test_batches_of_batches():
    (batch,) = Dataset.range(10).map(single).batch(5).batch(2)
    assert batch == Sparse([[i // 5, i % 5, 0] for i in range(10)], np.arange(10), [2, 5, 1])


def test_windows():
    singles, expected = Dataset.range(10).map(single), [column(range(5)), column(range(3, 8))]
    assert_datasets_equal(singles.sliding_window_batch(5, 3), expected)
    assert_datasets_equal(singles.window(5, 3, drop_remainder=True).flat_map(lambda window: window.batch(5)), expected)
    twice = list(singles.sliding_window_batch(4, 2).sliding_window_batch(3, 1))
    assert [batch.shape for batch in twice] == [(3, 4, 1)] * 2
    assert twice[1].values.tolist() == [2, 3, 4, 5, 4, 5, 6, 7, 6, 7, 8, 9]


def test_map_and_batch_then_unbatch():
    batches = Dataset.range(3).map_and_batch(lambda i: Sparse(np.arange(i), np.arange(i), [i]), 3)
    assert_datasets_equal(batches.unbatch(), [Sparse(np.arange(i), np.arange(i), [2]) for i in range(3)])


def grow(state, x):
    return {"all": pb.sparse_concat(0, [state["all"], single(x)]), "seen": np.append(state["seen"], x)}


def test_a_state_may_change_shape():
    start = {"all": single(9), "seen": np.array([], np.int64)}
    lengths = Dataset.range(3).scan(start, lambda state, x: (grow(state, x), len(state["seen"])))
    assert_datasets_equal(lengths, [0, 1, 2])
    groups = Dataset.range(4).group_by_reducer(
        lambda x: x % 2, pb.Reducer(lambda key: start, grow, lambda state: state["all"])
    )
    assert [group.values.tolist() for group in groups] == [[9, 0, 2], [9, 1, 3]]


@pytest.mark.parametrize(
    ("new", "shown"), [((1, 2), r"\(TensorSpec"), (0.5, "float64"), (single(1), "SparseSpec"), ("a", "string")]
)
def test_a_state_keeps_its_structure_and_dtype(new, shown):
    numbers, reducer = Dataset.range(3), pb.Reducer(lambda key: 0, lambda state, x: new, lambda state: state)
    for run in (
        lambda: list(numbers.scan(0, lambda state, x: (new, x))),
        lambda: numbers.reduce(0, lambda state, x: new),
        lambda: list(numbers.group_by_reducer(lambda x: 0, reducer)),
    ):
        with pytest.raises(pb.Error, match=rf"element 0: the state began as TensorSpec.*int64.*{shown}"):
            run()


def test_optionals():
    value = {"a": (single(1),)}
    assert pb.Optional.from_value(value).get_value() == value
    iterator = iter(Dataset.from_tensors(value))
    assert iterator.get_next_as_optional().get_value() == value
    assert [iterator.get_next_as_optional().has_value() for _ in range(3)] == [False] * 3
    with pytest.raises(pb.PipelineError, match="empty"):
        iterator.get_next_as_optional().get_value()


def test_dense_frames_and_sparse_labels_pad_in_one_call():
    elements = [(np.ones((n, 2)), Sparse([[n - 1]], [n], [n])) for n in (1, 3)]
    ((frames, labels),) = Dataset.from_list(elements).padded_batch(2, padding_values=-1)
    assert frames[:, :, 0].tolist() == [[1, -1, -1], [1, 1, 1]]
    assert labels == Sparse([[0, 0], [1, 2]], [1, 3], [2, 3])


def test_ragged_batch_keeps_declared_axes_dense():
    dataset = Dataset.from_tensor_slices(
        {"steps": [np.ones((1, 2)), np.ones((3, 2))], "fixed": np.ones((2, 4)), "n": [1, 2]}
    )
    (batch,) = dataset.ragged_batch(2)
    assert [field.shape for field in batch.values()] == [(2, None, 2), (2, 4), (2,)]
    assert dataset.ragged_batch(2).element_spec["steps"].is_compatible_with(batch["steps"])
    assert_datasets_equal(dataset.ragged_batch(2).unbatch(), dataset)
