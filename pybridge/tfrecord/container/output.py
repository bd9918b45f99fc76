"""Files that appear whole or not at all, compressed or cut into shards."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from pybridge.errors import ExistingFileError, FileError, unusable
from pybridge.structure.dtypes import Indices
from pybridge.tfrecord.container.streams import WINDOW_BITS, compression_named

_COMPRESSION_BY_SUFFIX = {".gz": "GZIP", ".gzip": "GZIP", ".zz": "ZLIB", ".zlib": "ZLIB"}


def compression_for(path: str, given: Any) -> str:
    named = compression_named(given)
    return _COMPRESSION_BY_SUFFIX.get(os.path.splitext(path)[1].lower(), "") if named is None else named


def _exists_already(path: str) -> ExistingFileError:
    return ExistingFileError("{file:literal} exists already.", "Pass `overwrite=True` to replace it.", file=path)


def check_free(path: str, overwrite: bool) -> None:
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise FileError("{file:literal} is not the name of a regular file.", "Give a file's name.", file=path)
    if os.path.exists(path) and not overwrite:
        raise _exists_already(path)


def _discard(file: Any, process: int) -> None:
    if os.getpid() == process:
        with contextlib.suppress(OSError):
            file.close()
        with contextlib.suppress(OSError):
            os.unlink(file.name)


class Draft:
    """A file that is written under a hidden name beside `path`, and removed unless it is published."""

    def __init__(self, path: str, overwrite: bool, compression: str = "") -> None:
        check_free(path, overwrite)
        self.path, self._overwrite = path, overwrite
        self._target = os.path.realpath(path)
        hidden = os.path.join(os.path.dirname(self._target), f".pybridge-{os.urandom(8).hex()}.partial")
        with self._explained():
            self._file = open(hidden, "xb", buffering=0)  # noqa: SIM115
            self.discard = weakref.finalize(self, _discard, self._file, os.getpid())
            if os.path.exists(path):
                shutil.copymode(path, hidden)
        self._deflater = None
        if compression:
            from isal import isal_zlib

            self._deflater = isal_zlib.compressobj(wbits=WINDOW_BITS[compression])

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unusable(self.path, "write", error) from None

    def write(self, data: Any) -> None:
        self._store(data if self._deflater is None else self._deflater.compress(data))

    def _store(self, data: Any) -> None:
        rest = memoryview(data)
        with self._explained():
            while rest:
                rest = rest[self._file.write(rest) :]

    def finish(self) -> None:
        """Gets the bytes to the disk, so that a crash after the renaming cannot leave part of a file."""
        if self._deflater is not None:
            self._store(self._deflater.flush())
        with self._explained():
            os.fsync(self._file.fileno())
            self._file.close()

    def publish(self) -> None:
        if not self._overwrite:
            try:
                os.link(self._file.name, self._target)  # Unlike renaming, this fails if the name has been taken since.
            except OSError:  # Or the file system has no links.
                check_free(self.path, False)
            else:
                self.discard()
                return
        with self._explained():
            os.replace(self._file.name, self._target)
        self.discard.detach()


class Shards:
    """Cuts `total` records into consecutive runs, a file each; with `count` None, one file named `path`."""

    def __init__(self, path: str, count: int | None, overwrite: bool, compression: str) -> None:
        self._options = overwrite, compression
        self._paths, self._older = [path], []
        if count is not None:
            check_free(path, True)
            folder, name = os.path.split(os.path.abspath(path))
            stem, dot, suffixes = name.partition(".")
            start, end = os.path.join(folder, stem), dot + suffixes
            self._paths = [f"{start}-{number:05}-of-{count:05}{end}" for number in range(count)]
            # Left in place, the shards of an earlier run would be read along with these.
            self._older = sorted(glob.glob(f"{glob.escape(start)}-{'[0-9]' * 5}-of-{'[0-9]' * 5}{glob.escape(end)}"))
        for older in self._older:
            check_free(older, overwrite)
        self._drafts = [Draft(self._paths[0], *self._options)]
        self._written = 0
        self.folder = os.path.dirname(os.path.abspath(path))
        self.are_several = len(self._paths) > 1
        self.total: int | None = None

    def write(self, framed: Any, ends: Indices | Sequence[int]) -> None:
        """Record i of `framed` ends at byte `ends[i]`."""
        done = start = 0
        while done < len(ends):
            count = len(ends) - done
            if self.total is not None and len(self._drafts) < len(self._paths):
                count = min(count, -(-self.total * len(self._drafts) // len(self._paths)) - self._written)
            if count:
                self._drafts[-1].write(memoryview(framed)[start : ends[done + count - 1]])
                done, start, self._written = done + count, ends[done + count - 1], self._written + count
            else:
                self._next_file()

    def _next_file(self) -> None:
        self._drafts[-1].finish()
        self._drafts.append(Draft(self._paths[len(self._drafts)], *self._options))

    def publish(self) -> None:
        while len(self._drafts) < len(self._paths):
            self._next_file()
        self._drafts[-1].finish()
        for draft in self._drafts:
            draft.publish()
        for older in set(self._older) - set(self._paths):
            os.unlink(older)

    def discard(self) -> None:
        for draft in self._drafts:
            draft.discard()
