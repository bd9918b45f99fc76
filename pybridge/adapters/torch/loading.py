"""A dataset as a torch `IterableDataset`."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset, get_worker_info

from pybridge import dataset as core
from pybridge.adapters.torch.epochs import EpochCounter
from pybridge.adapters.torch.ranks import ALONE, agreed_keys, rank_place
from pybridge.adapters.torch.tensors import tensors_of
from pybridge.adapters.torch.transport import use_in_this_worker
from pybridge.dataset import Dataset
from pybridge.dataset.api.base import stage_of
from pybridge.dataset.randomness import random_sources
from pybridge.dataset.sources import first_element
from pybridge.dataset.splitting import Place, Share, UnsplittableError, next_keys
from pybridge.errors import Error, PipelineError
from pybridge.padding import pad
from pybridge.structure.arguments import flag, whole


def to_torch(dataset: Dataset, *, split_ranks: bool = True) -> TorchDataset:
    """The elements as tensors, for a `DataLoader`: with `batch_size=None` if they are batches already.

    Loader workers and `torch.distributed` ranks each get a share, so that every record comes once in an epoch, and
    shuffles give a new order in each. Every rank must make this call, as it must call `DistributedDataParallel`.
    Pass `split_ranks=False` for a dataset that only one rank reads, or that is this rank's own part already.

    >>> from torch.utils.data import DataLoader
    >>> batches = pb.Dataset.from_list([[1, 2], [3], [4]]).padded_batch(2)
    >>> list(DataLoader(pb.adapters.torch.to_torch(batches), batch_size=None))
    [tensor([[1, 2], [3, 0]]), tensor([[4]])]
    """
    return TorchDataset(dataset, split_ranks)


class TorchDataset(IterableDataset):  # type: ignore[misc]
    """What `to_torch` gives. It has no length, since each worker makes a last, short batch of its own.

    >>> rows = pb.adapters.torch.to_torch(pb.Dataset.range(100).shuffle())
    >>> first, second = list(rows), list(rows)
    >>> rows.set_epoch(1)
    >>> list(rows) == second != first
    True
    """

    def __init__(self, dataset: Dataset, split_ranks: bool = True) -> None:
        stage = stage_of("dataset", dataset)
        self._dataset = dataset
        self._keys = next_keys(stage)
        self._epochs = EpochCounter()
        self._rank = rank_place() if flag("split_ranks", split_ranks) else ALONE
        self._made_before_ranks = self._rank is None
        self._shares: dict[tuple[Place, Place], Share] = {}  # Kept, since a share may hold a cache.
        if self._rank is not None and self._rank != ALONE:
            self._keys = agreed_keys(stage, self._keys)
            if self._rank_share(self._rank).has_common_order:
                # The dataset takes these seeds too, so that what is held out from a shuffle is the same everywhere.
                for source, (seed, _) in zip(random_sources(stage), self._keys, strict=True):
                    source.seed = seed
        _load_kernels(dataset)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass the one with this number, from 0, as when resuming. Later passes go on from it."""
        self._epochs.set_next(whole("epoch", epoch, 0))

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group to ask.
        return {**vars(self), "_rank": self._rank or rank_place(), "_shares": {}}

    def __iter__(self) -> Iterator[Any]:
        epoch, worker = self._epochs.begin(), get_worker_info()
        rank = self._rank or rank_place() or ALONE
        share = self._rank_share(rank)
        if worker is not None:
            use_in_this_worker()
            try:
                share = self._share(rank, (worker.num_workers, worker.id))
            except UnsplittableError as error:
                if worker.id:
                    return iter(())
                warnings.warn(f"{error} One loader worker does all the work.", stacklevel=2)
        return _tensors(core.Iterator(share.epoch(epoch)))

    def _share(self, rank: Place, worker: Place) -> Share:
        if (rank, worker) not in self._shares:
            self._shares[rank, worker] = Share(self._dataset.stage, self._keys, [rank, worker])
        return self._shares[rank, worker]

    def _rank_share(self, rank: Place) -> Share:
        try:
            share = self._share(rank, ALONE)
        except UnsplittableError as error:
            remedy = "Give each rank its own part of the source, and pass `split_ranks=False`."
            raise PipelineError(error.args[0], remedy, **error.values) from None
        if share.has_common_order and self._made_before_ranks:
            problem = "the ranks must agree on this pipeline's random order, but it was wrapped before they existed."
            raise PipelineError(problem, "Call `to_torch` after `init_process_group`.")
        return share


def _tensors(iterator: core.Iterator) -> Iterator[Any]:
    with contextlib.closing(iterator):
        yield from map(tensors_of, iterator)


def _load_kernels(dataset: Dataset) -> None:
    """Forked workers inherit what is loaded here. Otherwise each would load the kernels again, in every epoch."""
    pad([np.zeros(1), np.zeros(2)])
    for stage in dataset.stage.walk():
        if stage.name in ("tfrecord", "indexed"):
            with contextlib.suppress(Error), warnings.catch_warnings(action="ignore"):  # The pass will report these.
                first_element(stage)
