"""Reads a file as blocks of records whose checksums have been checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pybridge.kernels import codes
from pybridge.kernels.codes import FRAME_SIZE, HEADER_SIZE
from pybridge.structure.arrays import offsets
from pybridge.structure.dtypes import Indices
from pybridge.tfrecord.container.damage import Skipped, refuse
from pybridge.tfrecord.container.streams import Stream
from pybridge.tfrecord.errors import CorruptRecordError, RecordError, RecordLimitError

BLOCK_BYTES = 2 << 20
_BLOCK_RECORDS = 1 << 14
_WIDEST_WINDOW = 4  # In blocks, unless one record is larger.
_SKIP = 'Get a good copy of the file, or pass `on_error="skip"` to read the records that are intact.'

Located = TypeVar("Located", bound=RecordError)
OnDamage = Callable[[CorruptRecordError], None]
Progress = Callable[[int, int], None]  # Told a file's number, and how many of its stored bytes have been read.


class Block(NamedTuple):
    """Record i is `data[spans[i, 0] : spans[i, 1]]`; `origins[i]` is its file's number, its own, and its offset."""

    data: bytes
    spans: Indices
    origins: Indices

    def take(self, selection: slice | Indices) -> Block:
        return Block(self.data, np.ascontiguousarray(self.spans[selection]), self.origins[selection])

    def extent(self) -> int:
        """The bytes from the first record's frame to the end of the last one's."""
        return self.spans.item(-1) - self.spans.item(0) + FRAME_SIZE

    def compacted(self) -> Block:
        """This block, without data that is mostly other records'."""
        if 2 * self.extent() > len(self.data):
            return self
        start = self.spans.item(0)
        return Block(self.data[start : self.spans.item(-1)], self.spans - start, self.origins)

    def place(self, error: Located, files: Sequence[str]) -> Located:
        """Replaces the error's index in this block with the file, record and offset."""
        file, record, offset = self.origins[error.index or 0].tolist()
        return error.in_file(files[file], record, offset)


class Rhythm:
    """Where blocks had best end: at a multiple of `size` records, since a batch that spans two is copied twice."""

    size = 0  # Unknown.
    position = 0  # Records so far.


def _join(waiting: list[Block]) -> Block:
    """Empties `waiting` into one block."""
    blocks, waiting[:] = list(waiting), []
    if len(blocks) == 1:
        return blocks[0]
    data, spans, origins = zip(*blocks, strict=True)
    shifts = np.repeat(offsets(list(map(len, data)))[:-1], list(map(len, spans)))
    return Block(b"".join(data), np.concatenate(spans) + shifts[:, None], np.concatenate(origins))


def read_blocks(
    files: Sequence[str],
    skip: bool,
    start: Sequence[int] = (0, 0, 0),
    *,
    warn: bool = True,
    block_bytes: int | None = None,
    progress: Progress | None = None,
    rhythm: Rhythm | None = None,
) -> Generator[Block, None, None]:
    """The records of `files` from the origin `start`. Small files share a block, since each block has a fixed cost."""
    # Once glibc has seen this much freed, it keeps our buffers for reuse instead of faulting them in for each block.
    np.empty(31 << 20, np.uint8)
    waiting: list[Block] = []
    size, enough = 0, (block_bytes or BLOCK_BYTES) // 2
    try:
        for file in range(start[0], len(files)):
            skipped = Skipped()
            record, offset = start[1:] if file == start[0] else (0, 0)
            try:
                with Stream(files[file]) as stream:
                    for block in BlockReader(
                        stream, file, skipped if skip else refuse, record, offset, block_bytes, rhythm
                    ):
                        if progress is not None:
                            progress(file, stream.stored_bytes_read)
                        if block.extent() >= enough and waiting:
                            yield _join(waiting)
                        size = block.extent() + (size if waiting else 0)
                        waiting.append(block if block.extent() >= enough else block.compacted())
                        if size >= enough:
                            yield _join(waiting)
            finally:
                if warn:
                    skipped.warn()
    except Exception:
        if waiting:
            yield _join(waiting)
        raise
    if waiting:
        yield _join(waiting)


class BlockReader:
    """Yields the blocks of a stream from a record's `offset`. It goes on after damage if `on_damage` returns."""

    def __init__(
        self,
        stream: Stream,
        file: int = 0,
        on_damage: OnDamage = refuse,
        record: int = 0,
        offset: int = 0,
        block_bytes: int | None = None,
        rhythm: Rhythm | None = None,
    ) -> None:
        from pybridge.kernels import framing

        self._kernels = framing
        self._stream, self._file, self._on_damage = stream, file, on_damage
        self._block_bytes = block_bytes or BLOCK_BYTES
        self._window_bytes = self._block_bytes
        self._rhythm = rhythm or Rhythm()
        self._record = record
        # The window `_data` starts at `_base` in the stream, and the next record at `_at` in the window.
        self._data, self._base, self._at, self._is_last = b"", offset, 0, False
        self._searched = 0

    def __iter__(self) -> Iterator[Block]:
        self._refill(HEADER_SIZE)
        while True:
            spans = np.empty((min((len(self._data) - self._at) // FRAME_SIZE + 1, _BLOCK_RECORDS), 2), np.int64)
            status, count, self._at, size = self._kernels.scan(np.frombuffer(self._data, np.uint8), self._at, spans)
            if status == codes.INCOMPLETE and not self._is_last and (kept := self._in_rhythm(spans[:count])):
                self._at = spans.item(kept - 1, 1) + FRAME_SIZE - HEADER_SIZE
                count, size = kept, HEADER_SIZE
            if count:
                yield self._block(spans[:count])
            if status == codes.FULL or (status == codes.INCOMPLETE and self._refill(size)):
                continue
            if self._is_last and self._at == len(self._data) and not self._stream.failure:
                return
            self._on_damage(self._located(self._damage(status, size)))
            self._record += 1
            if not self._pass_damage(size if status == codes.BAD_DATA else 0):
                return

    def _in_rhythm(self, spans: Indices) -> int:
        """How many of these records end on the rhythm, if any do. It also sizes the next window to suit."""
        beat = self._rhythm.size
        if not beat or not len(spans):
            return 0
        record_bytes = (self._at - spans.item(0) + HEADER_SIZE) // len(spans) + 1
        if beat * record_bytes > _WIDEST_WINDOW * self._block_bytes:
            self._window_bytes = max(self._block_bytes, min(8 * record_bytes, _WIDEST_WINDOW * self._block_bytes))
            return 0
        beats = max(1, self._block_bytes // (beat * record_bytes))
        self._window_bytes = int((beats * beat + math.sqrt(beats * beat) / 4) * record_bytes)
        return max(0, len(spans) - (self._rhythm.position + len(spans)) % beat)

    def _block(self, spans: Indices) -> Block:
        origins = np.empty((len(spans), 3), np.int64)
        origins[:, 0] = self._file
        origins[:, 1] = np.arange(self._record, self._record + len(spans))
        origins[:, 2] = spans[:, 0] + (self._base - HEADER_SIZE)
        self._record += len(spans)
        self._rhythm.position += len(spans)
        return Block(self._data, spans, origins)

    def _refill(self, needed: int) -> bool:
        """Moves the window to the next record, unless the stream cannot have `needed` bytes there."""
        if self._is_last or (needed > HEADER_SIZE and not self._stream.could_reach(self._base + self._at + needed)):
            return False
        # A window of several large records, since the one that it cuts is read twice.
        size = max(self._window_bytes, needed + min(7 * needed, _WIDEST_WINDOW * self._block_bytes))
        self._data, self._base, self._at = b"", self._base + self._at, 0
        try:
            self._data = self._stream.read(self._base, size)
        except MemoryError:
            self._stream.close()
        else:
            self._is_last = len(self._data) < size
            return True
        problem = "there is not enough memory for this {size:,}-byte record."
        raise self._located(
            RecordLimitError(problem, "Write smaller records, or allow more memory.", size=needed - FRAME_SIZE)
        )

    def _located(self, error: CorruptRecordError) -> CorruptRecordError:
        return error.in_file(self._stream.path, self._record, self._base + self._at)

    def _damage(self, status: int, size: int) -> CorruptRecordError:
        if status == codes.TOO_LONG:
            claimed = int.from_bytes(self._data[self._at : self._at + 8], "little")
            problem = "the record claims {claimed:,} bytes, but the limit is {limit:,}."
            return RecordLimitError(problem, _SKIP, claimed=claimed, limit=codes.MAX_RECORD_SIZE)
        if status == codes.BAD_DATA:
            return CorruptRecordError("the record's data does not match its checksum.", _SKIP)
        if status == codes.BAD_LENGTH:
            doubt = "" if self._base + self._at else " This may not be a TFRecord file."
            return CorruptRecordError("the record's length does not match its checksum." + doubt, _SKIP)
        if self._stream.failure:
            problem = "the {compression} stream {failure}."
            return CorruptRecordError(
                problem, _SKIP, compression=self._stream.compression, failure=self._stream.failure
            )
        where = "this record's header" if size == HEADER_SIZE else "this {size:,}-byte record"
        return CorruptRecordError(f"the file ends inside {where}.", _SKIP, size=size - FRAME_SIZE)

    def _pass_damage(self, size: int) -> bool:
        """Moves to the next header, if there is one. `size` is the damaged record's, where its header is sound."""
        if size and self._at + size + HEADER_SIZE > len(self._data):
            self._refill(size)
        after = self._data[self._at + size : self._at + size + HEADER_SIZE]
        ends_well = self._kernels.find_header(np.frombuffer(after, np.uint8)) == 0 or (self._is_last and not after)
        # Otherwise bytes were lost, and the next record may start inside this one. That search has a budget, since
        # headers that all claim the rest of a file would make it quadratic.
        self._searched += 0 if ends_well else size
        trusted = size and (ends_well or self._searched > 8 * (self._base + self._at + size))
        self._at += size if trusted else 1
        while (found := self._kernels.find_header(np.frombuffer(self._data, np.uint8)[self._at :])) < 0:
            self._at = max(self._at, len(self._data) - HEADER_SIZE + 1)
            if not self._refill(HEADER_SIZE):
                return False
        self._at += found
        return True
