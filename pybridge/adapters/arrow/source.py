"""The source stage for anything that gives Arrow record batches."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from pybridge.adapters.arrow.decoding import spec_of_schema, table_of
from pybridge.columns import Chunk, Rows
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Probed
from pybridge.dataset.stage import EVERYTHING, UNKNOWN, Cursor, Stage

Batches = Generator[Any, None, None]
_BATCH_BYTES = 4 << 20
_BATCH_ROWS = 8192


def rows_in_a_batch(rows: int, size: int) -> int:
    """For `rows` that take `size` bytes in all."""
    return max(1, min(_BATCH_ROWS, rows * _BATCH_BYTES // max(1, size)))


class Origin(ABC):
    """Where record batches come from. One that has a `count` of rows can start at any of them."""

    schema: Any = None
    count: int | None = None
    # Whether every pass, in any process, gives the same rows in the same order.
    repeatable = True

    @abstractmethod
    def batches(self, first: int) -> Batches: ...

    def identity(self) -> Any:
        return [self.count, self.schema.names]


@dataclass(eq=False, repr=False)
class ArrowRows(Probed):
    """All the rows of `origin`, or a range of them."""

    origin: Origin
    caller: str
    rows: range | None = None
    name = "arrow"

    def __post_init__(self) -> None:
        if self.rows is None and self.origin.count is not None:
            self.rows = range(self.origin.count)

    def open(self, run: Run) -> Cursor:
        return _Reading(self.origin, range(EVERYTHING) if self.rows is None else self.rows)

    def spec(self, probe: bool) -> Any:
        return super().spec(probe) if self.origin.schema is None else spec_of_schema(self.origin.schema)

    def cardinality(self) -> int:
        return UNKNOWN if self.rows is None else len(self.rows)

    def label(self) -> str:
        return self.caller

    def is_eager(self) -> bool:
        return self.origin.repeatable

    def split(self, count: int, index: int) -> Stage | None:
        if self.rows is None:
            return None
        total = len(self.rows)
        return dataclasses.replace(self, rows=self.rows[total * index // count : total * (index + 1) // count])


class _Reading(Cursor):
    def __init__(self, origin: Origin, rows: range) -> None:
        super().__init__()
        self._origin = origin
        self._rows = rows
        self._batches: Batches | None = None
        self._held: Chunk = Rows([])
        self._sent = 0

    def _pull(self, limit: int) -> Chunk | None:
        limit = min(limit, len(self._rows) - self.position)
        if not limit:
            return None
        self._batches = self._batches or self._origin.batches(self._rows[self.position])
        while self._sent == len(self._held):
            if (batch := next(self._batches, None)) is None:
                return None
            self._held, self._sent = table_of(batch) if batch.num_rows else Rows([]), 0
        first, self._sent = self._sent, min(self._sent + limit, len(self._held))
        return self._held.take(slice(first, self._sent))

    def discard(self, count: int) -> None:
        if self._batches is None and self._origin.count is not None:
            self.position = min(self.position + count, len(self._rows))
        else:
            super().discard(count)

    def close(self) -> None:
        self._held, self._sent = Rows([]), 0
        if self._batches is not None:
            self._batches.close()
