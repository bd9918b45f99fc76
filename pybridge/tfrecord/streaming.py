"""The source that reads record files from start to end, in constant memory."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
from abc import abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pybridge.columns import Chunk, Rows, Table
from pybridge.dataset.buffers import Landmarks
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import Cursor, Stage
from pybridge.structure.dtypes import Indices
from pybridge.tfrecord.ahead import Ahead
from pybridge.tfrecord.container.blocks import Block, Rhythm, read_blocks
from pybridge.tfrecord.container.paths import file_identity, file_size
from pybridge.tfrecord.records import Records

if TYPE_CHECKING:
    from pybridge.dataset import Dataset


@dataclass(eq=False, repr=False)
class RecordFiles(Stage):
    """Of the records, those whose own number plus their file's leaves `phase` when divided by `stride`."""

    records: Records
    stride: int = 1
    phase: int = 0
    name = "tfrecord"

    def open(self, run: Run) -> Cursor:
        return _Streaming(self)

    def spec(self, probe: bool) -> Any:
        return self.records.spec()

    def label(self) -> str:
        count = len(self.records.files)
        source = "TFRecordDataset" if self.records.parser is None else "read_tfrecords"
        return f"{source}({count:,} file{'' if count == 1 else 's'})"

    def identity(self) -> Any:
        records = self.records
        return [list(map(file_identity, records.files)), records.parser, records.skip, self.stride, self.phase]

    def split(self, count: int, index: int) -> Stage:
        files = self.records.files
        shares = [sum(map(file_size, files[share::count])) for share in range(count)]
        # Whole files where they share out evenly. Otherwise each share checks all records, and decodes its own.
        if self.stride == 1 and 0 < max(shares) <= 1.1 * min(shares):
            return RecordFiles(dataclasses.replace(self.records, files=files[index::count]))
        return RecordFiles(self.records, self.stride * count, self.phase + self.stride * index)

    def decode(self, block: Block) -> tuple[Indices, Iterable[Table]]:
        """The origins of this share's records, and their tables, of which the first has been made."""
        if self.stride > 1:
            block = block.take(np.flatnonzero(block.origins[:, :2].sum(axis=1) % self.stride == self.phase))
        tables = self.records.tables(block)
        made = list(itertools.islice(tables, 1))
        # Usually that is all of them, and the block's bytes can be let go.
        return block.origins, made if sum(map(len, made)) == len(block.spans) else itertools.chain(made, tables)

    def indexed(self, index_files: Any) -> Dataset:
        from pybridge.tfrecord.indexed import indexed_dataset

        return indexed_dataset(self.records, index_files)


class TableCursor(Cursor):
    """Hands out the tables of a generator, which starts at the first pull."""

    def __init__(self, *inputs: Cursor) -> None:
        super().__init__(*inputs)
        self._tables = self._read()
        self._table: Chunk = Rows([])
        self._sent = 0

    @abstractmethod
    def _read(self) -> Generator[Table, None, None]: ...

    def _pull(self, limit: int) -> Chunk | None:
        if self._sent == len(self._table):
            self._table, self._sent = Rows([]), 0  # Freed first, so that the next one reuses its memory.
            try:
                self._table = next(self._tables, self._table)
            except Exception as error:
                return self.before_failing(None, error)
        first, self._sent = self._sent, min(self._sent + limit, len(self._table))
        whole = self._sent - first == len(self._table)
        return (self._table if whole else self._table.take(slice(first, self._sent))) or None

    def close(self) -> None:
        self._table, self._sent = Rows([]), 0
        self._tables.close()
        super().close()


class _Streaming(TableCursor):
    def __init__(self, stage: RecordFiles) -> None:
        super().__init__()
        self._stage = stage
        self._start: Sequence[int] = (0, 0, 0)
        self._rhythm = Rhythm()
        self._landmarks = Landmarks(0, *self._start)  # A position, and that record's origin.

    def _pull(self, limit: int) -> Chunk | None:
        # A stage that batches asks only for whole batches, or for the rest of one.
        self._rhythm.size = math.gcd(self._rhythm.size, self.position + limit)
        return super()._pull(limit)

    def _read(self) -> Generator[Table, None, None]:
        stage, records = self._stage, self._stage.records
        self._rhythm.position = self.position
        blocks = read_blocks(
            records.files, records.skip, self._start, rhythm=self._rhythm if stage.stride == 1 else None
        )
        # Warnings about damage belong on the reader's own thread.
        with contextlib.closing(Ahead(blocks, stage.decode, allowed=not records.skip)) as decoded:
            for origins, tables in decoded:
                if len(origins):
                    self._landmarks.add(self.position, *origins[0].tolist())
                yield from tables

    def _bookmark(self, position: int) -> Any:
        return list(self._landmarks.before(position))

    def _seek(self, mark: Any) -> None:
        self.position, *self._start = map(int, mark)
        self._landmarks = Landmarks(self.position, *self._start)
