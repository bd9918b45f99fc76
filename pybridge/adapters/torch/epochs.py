"""Numbers the passes over a dataset when they are made by loader workers, whose own counts die with them."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils.data import get_worker_info

_MOST_WORKERS = 1024
_LOW_BITS = (1 << 32) - 1


class EpochCounter:
    """Counts in shared memory. Each worker writes only its own cells, so no lock is needed, or left held by one killed.

    The workers of one loader iterator share a base seed, by which a later one finds the number that the first took.
    """

    def __init__(self) -> None:
        # For each worker, the passes begun so far; for each, its group and that group's first pass; and an offset.
        self._cells = torch.zeros(2 * _MOST_WORKERS + 1, dtype=torch.int64).share_memory_()
        self._last: int | None = None  # In a worker that persists, its last pass.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cells.share_memory_()

    def begin(self) -> int:
        """The number of the pass that starts now: the same in all its workers."""
        cells, worker = self._cells.numpy(), get_worker_info()
        begun, groups = cells[:_MOST_WORKERS], cells[_MOST_WORKERS:-1]
        # This is read before `groups` and written after, so that whoever sees a pass begun also sees by whom.
        number = int(begun.max())
        if worker is not None and self._last is not None:
            number = self._last = self._last + 1
        elif worker is not None:
            group = 1 + hash((worker.seed - worker.id, worker.num_workers)) % (2**31 - 1)
            seen = groups.tolist()
            firsts = [cell & _LOW_BITS for cell in seen if cell >> 32 == group]
            # A user who seeds torch before each epoch gets the same base seed: never join a pass twice.
            if firsts and max(firsts) >= begun[worker.id]:
                number = max(firsts)
            groups[worker.id], self._last = group << 32 | number, number
        begun[0 if worker is None else worker.id] = number + 1
        return number + int(cells[-1])

    def set_next(self, number: int) -> None:
        self._cells[-1] = number - self._cells[:_MOST_WORKERS].max()
