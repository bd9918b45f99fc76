"""The TFRecord container: `length | checksum of length | data | checksum of data`."""

from typing import Any

from pybridge.kernels.checksum import checksum, length_checksum
from pybridge.kernels.codes import (
    BAD_DATA,
    BAD_LENGTH,
    FRAME_SIZE,
    FULL,
    HEADER_SIZE,
    INCOMPLETE,
    MAX_RECORD_SIZE,
    TOO_LONG,
)
from pybridge.kernels.compiler import kernel
from pybridge.kernels.words import copy, load32, load64, store32, store64


@kernel
def scan(data: Any, at: int, spans: Any) -> tuple[int, int, int, int]:
    """Checks records from `at`, and notes where each one's data starts and stops in `spans[record]`.

    Returns why it stopped, the count, where it stopped, and the bytes that the record there takes, as far as known.
    """
    for count in range(len(spans)):
        if at + HEADER_SIZE > data.size:
            return INCOMPLETE, count, at, HEADER_SIZE
        length = load64(data, at)
        if length_checksum(length) != load32(data, at + 8):
            return BAD_LENGTH, count, at, HEADER_SIZE
        if length < 0 or length > MAX_RECORD_SIZE:
            return TOO_LONG, count, at, HEADER_SIZE
        if at + length + FRAME_SIZE > data.size:
            return INCOMPLETE, count, at, length + FRAME_SIZE
        start = at + HEADER_SIZE
        if checksum(data, start, start + length) != load32(data, start + length):
            return BAD_DATA, count, at, length + FRAME_SIZE
        spans[count, 0] = start
        spans[count, 1] = start + length
        at += length + FRAME_SIZE
    return FULL, len(spans), at, HEADER_SIZE


@kernel
def find_header(data: Any) -> int:
    """The offset of the first length that matches its checksum, or -1."""
    for at in range(data.size - HEADER_SIZE + 1):
        if length_checksum(load64(data, at)) == load32(data, at + 8):
            return at
    return -1


@kernel
def frame(data: Any, lengths: Any, out: Any) -> None:
    """Writes the records that lie end to end in `data` to `out`, each in its frame."""
    at = put = 0
    for record in range(lengths.size):
        length = lengths[record]
        store64(out, put, length)
        store32(out, put + 8, length_checksum(length))
        copy(out, put + HEADER_SIZE, data, at, length)
        store32(out, put + HEADER_SIZE + length, checksum(data, at, at + length))
        at += length
        put += length + FRAME_SIZE
