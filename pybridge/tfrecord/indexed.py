"""Record files read by index. Shuffles and shards work on record numbers, and only then are records fetched."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Table
from pybridge.dataset import Dataset
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import Cursor, SameCount
from pybridge.errors import ArgumentError, Error, PipelineError
from pybridge.kernels.codes import FRAME_SIZE
from pybridge.structure.arrays import offsets
from pybridge.structure.dtypes import Indices
from pybridge.tfrecord import index
from pybridge.tfrecord.container import blocks
from pybridge.tfrecord.container.blocks import Block
from pybridge.tfrecord.container.paths import file_identity
from pybridge.tfrecord.container.streams import Stream
from pybridge.tfrecord.errors import CorruptRecordError, RecordError
from pybridge.tfrecord.records import Records
from pybridge.tfrecord.streaming import TableCursor


class NoSuchRecordError(Error, IndexError, ValueError):
    """An index is past the end of an indexed dataset."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Where every record is: `rows` has an offset and a size for each, and those of file i start at `firsts[i]`."""

    records: Records
    index_files: Sequence[str | None]
    rows: Indices
    firsts: Indices

    def identity(self) -> Any:
        return [list(map(file_identity, self.records.files)), self.records.parser, len(self.rows)]

    def tables(self, numbers: Indices) -> Iterator[Table]:
        """The records with these numbers, about a block's worth at a time."""
        ends = offsets(self.rows[numbers, 1])
        first = 0
        while first < len(numbers):
            last = max(first + 1, int(np.searchsorted(ends, ends[first] + blocks.BLOCK_BYTES, "right")) - 1)
            block, error = self._block(numbers[first:last])
            yield from self.records.tables(block)
            if error is not None:
                raise error
            first = last

    def _block(self, numbers: Indices) -> tuple[Block, RecordError | None]:
        from pybridge.kernels.framing import scan

        files = np.searchsorted(self.firsts, numbers, "right") - 1
        places, sizes = self.rows[numbers].T
        origins = np.stack([files, numbers - self.firsts[files], places], axis=1)
        pieces = self._read(files, places, sizes)
        data, spans = b"".join(pieces), np.empty((len(numbers), 2), np.int64)
        count = scan(np.frombuffer(data, np.uint8), 0, spans)[1]
        agrees = (spans[:count, 1] - spans[:count, 0] + FRAME_SIZE == sizes[:count]).tolist()
        count = next((n for n in range(count) if not agrees[n] or len(pieces[n]) != sizes[n]), count)
        block = Block(data, spans[:count], origins[:count])
        if count == len(numbers):
            return block, None
        file, record, offset = origins[count].tolist()
        error = _fault(pieces[count], int(sizes[count]), self.index_files[file])
        return block, error.in_file(self.records.files[file], record, offset)

    def _read(self, files: Indices, places: Indices, sizes: Indices) -> list[bytes]:
        """Each file is opened once, and read in order."""
        pieces = [b""] * len(files)
        wanted = sorted(zip(files.tolist(), places.tolist(), sizes.tolist(), itertools.count()))
        for file, group in itertools.groupby(wanted, operator.itemgetter(0)):
            with Stream(self.records.files[file]) as stream:
                for _, place, size, order in group:
                    pieces[order] = stream.read_stored(place, size)
        return pieces


def _fault(piece: bytes, size: int, index_file: str | None) -> RecordError:
    claimed = index.claimed_size(piece)
    if claimed is None:
        return index.stale(index_file, "no record starts here, unless the file is damaged")
    if claimed != size or len(piece) != size:
        return index.stale(index_file, "this record has another size")
    remedy = (
        'Get a good copy of the file. Or delete any index file and pass `on_error="skip"`, to index what is intact.'
    )
    return CorruptRecordError("the record's data does not match its checksum.", remedy)


@dataclass(eq=False, repr=False)
class Fetch(SameCount):
    """Turns record numbers into records."""

    catalogue: Catalogue
    name = "indexed"

    def open(self, run: Run) -> Cursor:
        return _Fetching(self, run)

    def spec(self, probe: bool) -> Any:
        return self.catalogue.records.spec()


class _Fetching(TableCursor):
    def __init__(self, stage: Fetch, run: Run) -> None:
        self._numbers, self._catalogue, self._rows = stage.upstream.open(run), stage.catalogue, run.chunk_rows
        super().__init__(self._numbers)

    def _read(self) -> Generator[Table, None, None]:
        while (chunk := self._numbers.pull(self._rows)) is not None:
            yield from self._catalogue.tables(np.array(chunk.rows(), np.int64))

    def _bookmark(self, position: int) -> Any:
        return self._numbers.bookmark(position)

    def _seek(self, mark: Any) -> None:
        self._numbers.seek(mark)
        self.position = self._numbers.position


class IndexedDataset(Dataset):
    """A dataset with `dataset[i]`. `shuffle`, `shard`, `split`, `skip` and `take` give another, and read nothing."""

    def __init__(self, numbers: Dataset, catalogue: Catalogue) -> None:
        super().__init__(Fetch(numbers.stage, catalogue))
        self._numbers, self._catalogue = numbers, catalogue

    @functools.cached_property
    def _order(self) -> Indices | None:
        """The record at each index; None where that is the index itself."""
        if self._numbers.stage.reorders_each_pass():
            remedy = "Index it before the shuffle, or pass `reshuffle_each_iteration=False`."
            raise PipelineError("this dataset has a new order in each pass, so it has no element at an index.", remedy)
        return None if self._numbers.stage.depth == 1 else np.fromiter(self._numbers, np.int64)

    def __getitem__(self, index: int) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Several elements at once, which torch's DataLoader uses where it finds it."""
        count = len(self)
        numbers = np.array([_position(index, count) for index in indices], np.int64)
        tables = self._catalogue.tables(numbers if self._order is None else self._order[numbers])
        return [element for table in tables for element in table]

    def indexed(self, index_files: Any = None) -> Dataset:
        return self

    def shuffle(
        self, buffer_size: int | None = None, seed: int | None = None, reshuffle_each_iteration: bool | None = True
    ) -> Dataset:
        return IndexedDataset(self._numbers.shuffle(buffer_size, seed, reshuffle_each_iteration), self._catalogue)

    def shard(self, num_shards: int, index: int) -> Dataset:
        return IndexedDataset(self._numbers.shard(num_shards, index), self._catalogue)

    def skip(self, count: int) -> Dataset:
        return IndexedDataset(self._numbers.skip(count), self._catalogue)

    def take(self, count: int) -> Dataset:
        return IndexedDataset(self._numbers.take(count), self._catalogue)

    def split(self, fractions: Sequence[float], seed: int = 0) -> tuple[Dataset, ...]:
        return tuple(IndexedDataset(part, self._catalogue) for part in self._numbers.split(fractions, seed))


def _position(index: Any, count: int) -> int:
    if not hasattr(index, "__index__"):
        raise ArgumentError(
            "an index must be a whole number, not {given:literal}.", "For a range, use `skip` and `take`.", given=index
        )
    position = operator.index(index)
    if not -count <= position < count:
        raise NoSuchRecordError("there is no record {number:ordinal} among {count:,}.", number=position, count=count)
    return position % count


def indexed_dataset(records: Records, index_files: Any) -> IndexedDataset:
    files = records.files
    paths = list(map(index.index_beside, files)) if index_files is None else [*index.named_indexes(files, index_files)]
    for file in files:
        index.refuse_compressed(file)
    rows = [
        index.scanned_index(file, records.skip) if path is None else index.stored_index(file, path)
        for file, path in zip(files, paths, strict=True)
    ]
    catalogue = Catalogue(records, paths, np.concatenate(rows), offsets(list(map(len, rows))))
    return IndexedDataset(Dataset.range(len(catalogue.rows)), catalogue)
