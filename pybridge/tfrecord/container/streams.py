"""A file's bytes, decompressed where its content shows GZIP or ZLIB."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from pybridge.errors import ArgumentError, unusable
from pybridge.kernels.codes import HEADER_SIZE

WINDOW_BITS = {"GZIP": 31, "ZLIB": 15}
_COMPRESSED_PIECE = 1 << 17
_INFLATED_PIECE = 1 << 20
_MAX_RATIO = 1032  # The most that deflate can shrink anything.


def compression_named(name: Any) -> str | None:
    """`GZIP`, `ZLIB`, the empty string for none, or None if it was not given."""
    if name is None:
        return None
    if not isinstance(name, str) or name.upper() not in ("", "NONE", *WINDOW_BITS):
        raise ArgumentError(
            '`compression_type` must be `"GZIP"`, `"ZLIB"`, `""` or `None`, not {name:literal}.', name=name
        )
    return name.upper().replace("NONE", "")


def _compression_of(head: bytes) -> str:
    is_gzip = head.startswith(b"\x1f\x8b\x08")
    # A record's length has four zero bytes on top, which keeps a plain file with a damaged header from passing.
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0 and head[4:8] != bytes(4)
    if not (is_gzip or is_zlib):
        return ""
    from pybridge.kernels.framing import find_header

    return "" if find_header(np.frombuffer(head, np.uint8)) == 0 else "GZIP" if is_gzip else "ZLIB"


class _Damaged(Exception):
    """The compressed piece that starts at `args[0]` does not inflate."""


class Stream:
    """An open file. If it is compressed, reads must not go backwards."""

    def __init__(self, path: str) -> None:
        try:
            self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise unusable(path, "read", error) from None
        self.path = path
        self.size = os.fstat(self._file.fileno()).st_size
        self.stored_bytes_read = 0
        self.compression = _compression_of(self.read_stored(0, HEADER_SIZE))
        self.failure = ""  # Why the compressed data ended early, once it has.
        self._pieces = self._salvage() if self.compression else iter(())
        self._held, self._held_at = b"", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()
        self._pieces, self._held = iter(()), b""

    def could_reach(self, offset: int) -> bool:
        return offset <= self.size * (_MAX_RATIO if self.compression else 1)

    def read(self, offset: int, size: int) -> bytes:
        """At least `size` bytes from `offset`, or all that are left."""
        if not self.compression:
            return self.read_stored(offset, size)
        end = self._held_at + len(self._held)
        pieces = [memoryview(self._held)[offset - self._held_at :]]
        while end < offset + size and (piece := next(self._pieces, None)) is not None:
            if end + len(piece) > offset:
                pieces.append(memoryview(piece)[max(0, offset - end) :])
            end += len(piece)
        self._held, self._held_at = b"".join(pieces), min(offset, end)
        return self._held

    def read_stored(self, offset: int, size: int) -> bytes:
        size = min(size, self.size - offset)
        data = b""
        while len(data) < size and (more := self._read_once(offset + len(data), size - len(data))):
            data += more
        self.stored_bytes_read = offset + len(data)
        return data

    def _read_once(self, offset: int, size: int) -> bytes:
        try:
            if hasattr(os, "pread"):  # Forked processes share a file's position, so do not rely on it.
                return os.pread(self._file.fileno(), size, offset)
            self._file.seek(offset)
            return self._file.read(size)
        except OSError as error:
            raise unusable(self.path, "read", error) from None

    def _salvage(self) -> Iterator[bytes]:
        """Inflates all that can be. A call that fails loses its output, so that piece is redone byte by byte."""
        delivered = 0
        try:
            for piece in self._inflate(self.size):
                delivered += len(piece)
                yield piece
            return
        except _Damaged as damage:
            careful_from = damage.args[0]
        try:
            for piece in self._inflate(careful_from):
                yield piece[max(0, delivered) :]
                delivered -= len(piece)
        except _Damaged:
            self.failure = "is damaged"

    def _inflate(self, careful_from: int) -> Iterator[bytes]:
        from isal import isal_zlib

        inflater, at = None, 0
        while data := self.read_stored(at, _COMPRESSED_PIECE if at < careful_from else 1):
            start, at, piece = at, at + len(data), b""
            while data or len(piece) == _INFLATED_PIECE:
                if inflater is None:
                    data = data.lstrip(b"\0")  # Streams may be joined, with padding between.
                    if not data:
                        break
                    inflater = isal_zlib.decompressobj(WINDOW_BITS["GZIP" if data[0] == 0x1F else "ZLIB"])
                try:
                    piece = inflater.decompress(data, _INFLATED_PIECE)
                except isal_zlib.error:  # type: ignore[misc]  # Its stub has an instance for the class.
                    raise _Damaged(start) from None
                yield piece
                data, inflater = (inflater.unused_data, None) if inflater.eof else (inflater.unconsumed_tail, inflater)
        if inflater is not None:
            self.failure = "is cut short"
