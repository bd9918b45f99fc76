"""The peers' fastest ways to pad data that is held in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import torch
from torch.nn.utils.rnn import pad_sequence

import pybridge as pb


def slices(items: Sequence[Any], size: int) -> Iterator[Any]:
    return (items[first : first + size] for first in range(0, len(items), size))


def fields_of(elements: list[Any]) -> list[list[Any]]:
    return list(map(list, zip(*map(pb.nest.flatten, elements), strict=True)))


def numpy_pad(arrays: list[Any]) -> Any:
    first = arrays[0]
    if not isinstance(first, np.ndarray):
        return np.array(arrays, object if isinstance(first, str) else None)
    shape = (len(arrays), max(map(len, arrays)), *first.shape[1:])
    batch = np.full(shape, "", object) if first.dtype == object else np.zeros(shape, first.dtype)
    for row, array in enumerate(arrays):
        batch[row, : len(array)] = array
    return batch


def torch_pad(tensors: list[Any]) -> Any:
    return pad_sequence(tensors, batch_first=True) if isinstance(tensors[0], torch.Tensor) else numpy_pad(tensors)


def by_field(pad: Any, fields: list[list[Any]], size: int) -> Any:
    """A loop that is handed each field as a list of its own, and so pays nothing for the structure."""
    return lambda: zip(*(map(pad, slices(field, size)) for field in fields), strict=True)


def numpy_loop(elements: list[Any], size: int) -> Any:
    return by_field(numpy_pad, fields_of(elements), size)


def torch_loop(elements: list[Any], size: int) -> Any:
    def as_tensors(field: list[Any]) -> list[Any]:
        return list(map(torch.from_numpy, field)) if isinstance(field[0], np.ndarray) else field

    return by_field(torch_pad, list(map(as_tensors, fields_of(elements))), size)


def tf_elements(elements: list[Any]) -> Any:
    """A filled cache, the quickest way for tf.data to hold uneven elements."""

    def column(*values: Any) -> Any:
        if not isinstance(values[0], np.ndarray):
            return tf.constant(np.array(values))
        return tf.RaggedTensor.from_row_lengths(np.concatenate(values), list(map(len, values)))

    dataset = tf.data.Dataset.from_tensor_slices(pb.nest.map_structure(column, *elements))
    dataset = dataset.map(lambda *fields: fields if len(fields) > 1 else fields[0]).cache()
    dataset.reduce(0, lambda count, _: count + 1)
    return dataset


def prefetched(dataset: Any) -> Any:
    return lambda: dataset.prefetch(tf.data.AUTOTUNE)
