"""The public methods of `Dataset`, a topic to a file. They check their arguments and build a stage."""

from __future__ import annotations

from pybridge.dataset.api.batches import Batches
from pybridge.dataset.api.functions import Functions
from pybridge.dataset.api.order import Order
from pybridge.dataset.api.sources import Sources
from pybridge.dataset.stage import Stage


class Dataset(Sources, Functions, Order, Batches):
    """A recipe for a sequence of elements. Each method gives a new dataset, and nothing runs until it is iterated.

    >>> dataset = pb.Dataset.from_list([[1, 2], [3], [4, 5, 6]]).padded_batch(2)
    >>> dataset
    <Dataset from_list -> padded_batch(2): 2 elements of int64[None, None]>
    >>> [batch.tolist() for batch in dataset]
    [[[1, 2], [3, 0]], [[4, 5, 6]]]
    """

    @staticmethod
    def _of(stage: Stage) -> Dataset:
        return Dataset(stage)


Dataset.__module__ = "pybridge"
