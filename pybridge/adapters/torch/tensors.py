"""Elements as tensors that share their memory."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pybridge.columns import Table
from pybridge.errors import ArgumentError, DTypeError, Error
from pybridge.padding import Padder, PadOptions
from pybridge.padding.padder import listed
from pybridge.structure.arrays import is_masked
from pybridge.structure.nest import flatten
from pybridge.structure.normalize import normalize
from pybridge.structure.sparse import Sparse


def to_tensors(element: Any) -> Any:
    """An element or batch as tensors, without copies. Text becomes lists and `Sparse` sparse COO; `Ragged` stays.

    >>> pb.adapters.torch.to_tensors(pb.pad([{"id": "a", "x": [1, 2]}, {"id": "bc", "x": [3]}]))
    {'id': ['a', 'bc'], 'x': tensor([[1, 2], [3, 0]])}
    """
    return tensors_of(normalize(element))


def tensors_of(element: Any) -> Any:
    if isinstance(element, np.ndarray | np.generic):
        return element.tolist() if element.dtype.kind == "O" else _tensor(element)
    if isinstance(element, dict):
        return {key: _field(key, item) for key, item in element.items()}
    if isinstance(element, tuple):
        items = map(_field, getattr(element, "_fields", range(len(element))), element)
        return tuple(items) if type(element) is tuple else type(element)(*items)
    if isinstance(element, Sparse):
        parts = torch.from_numpy(element.indices).T, _tensor(element.values), element.shape
        return torch.sparse_coo_tensor(*parts, is_coalesced=True, check_invariants=False)
    return element


def _field(key: Any, item: Any) -> Any:
    try:
        return tensors_of(item)
    except Error as error:
        raise error.at(path=(key,)) from None


def _tensor(value: Any) -> Any:
    if is_masked(value):
        remedy = "Fill them in first, with `np.ma.filled` in a `map`."
        raise DTypeError("some values are missing, which a tensor cannot show.", remedy)
    array = np.asarray(value)
    if not (array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    try:
        return torch.from_numpy(array)
    except TypeError:
        remedy = "Convert the field to numbers, or drop it, in a `map`."
        raise DTypeError("a tensor cannot hold {dtype:dtype}.", remedy, dtype=value.dtype) from None


def collate(padded_shapes: Any = None, padding_values: Any = None, **pad_options: Any) -> Callable[[Any], Any]:
    """A `collate_fn` for a `DataLoader`, which pads as `pb.pad` does, with the same options, and gives tensors.

    >>> from torch.utils.data import DataLoader
    >>> rows = [([1, 2], 0), ([3], 1)]
    >>> next(iter(DataLoader(rows, batch_size=2, collate_fn=pb.adapters.torch.collate(padding_values=-1))))
    (tensor([[ 1,  2], [ 3, -1]]), tensor([0, 1]))
    """
    return _Collate(Padder(PadOptions.named(padded_shapes=padded_shapes, padding_values=padding_values, **pad_options)))


@dataclass
class _Collate:
    """A class and not a closure, so that it can be sent to a spawned worker."""

    padder: Padder

    def __call__(self, elements: Sequence[Any]) -> Any:
        rows = listed(elements)
        if not rows:
            raise ArgumentError("there are no elements to pad.", "Pass at least one.")
        return tensors_of(self.padder.batch(Table.of(_untensored(rows))))


def _untensored(rows: list[Any]) -> list[Any]:
    if isinstance(rows[0], torch.Tensor) and rows[0].ndim:
        with contextlib.suppress(TypeError, RuntimeError):
            return list(map(torch.Tensor.numpy, rows))
    return list(map(_arrays, rows)) if any(isinstance(leaf, torch.Tensor) for leaf in flatten(rows[0])) else rows


def _arrays(element: Any) -> Any:
    if type(element) is dict:
        return {key: _arrays(item) for key, item in element.items()}
    return tuple(map(_arrays, element)) if type(element) is tuple else _array(element)


def _array(leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    try:
        if leaf.is_sparse:
            entries = leaf.coalesce()
            return Sparse(entries.indices().T.numpy(), entries.values().numpy(), list(leaf.shape))
        array = leaf.numpy()
    except (TypeError, RuntimeError):  # Padding names the element and the field.
        return leaf
    return array if array.ndim else array[()]
