"""Which files hold records, and how to tell that they are still the same."""

from __future__ import annotations

import functools
import os
import zlib
from typing import Any

from pybridge.dataset import Dataset
from pybridge.dataset.files import find_files
from pybridge.dataset.stage import refuse_endless
from pybridge.errors import unusable
from pybridge.kernels.codes import HEADER_SIZE
from pybridge.tfrecord.container.streams import Stream

INDEX_SUFFIXES = (".idx", ".index", ".tfindex")
# Patterns and folders pass over files with these endings, provided that they do hold text.
_BESIDE_RECORDS = (*INDEX_SUFFIXES, ".json", ".md", ".txt", "_SUCCESS")
_HINT_BYTES = 4096


def record_files(filenames: Any) -> tuple[str, ...]:
    if isinstance(filenames, Dataset):
        refuse_endless(filenames.stage, "filenames", "Repeat the records instead of the names.")
    return find_files(filenames, _may_hold_records)


def _may_hold_records(path: str) -> bool:
    if not path.endswith(_BESIDE_RECORDS):
        return True
    with Stream(path) as stream:
        return bool(stream.compression) or b"\0" in stream.read_stored(0, HEADER_SIZE)  # As every header does.


def _status(path: str) -> os.stat_result:
    try:
        return os.stat(path)
    except OSError as error:
        raise unusable(path, "read", error) from None


def file_size(path: str) -> int:
    return _status(path).st_size


def file_identity(path: str) -> tuple[str, int, int]:
    """Name, size and a checksum of a few places. It survives a copy to another folder or machine."""
    status = _status(path)
    return (
        os.path.basename(path),
        status.st_size,
        _content_hint(path, status.st_size, status.st_ctime_ns, status.st_ino),
    )


@functools.lru_cache(1 << 16)
def _content_hint(path: str, size: int, *version: int) -> int:
    hint = 0
    with open(path, "rb", buffering=0) as file:
        for third in range(4):
            file.seek(max(0, size - _HINT_BYTES) * third // 3)
            hint = zlib.crc32(file.read(_HINT_BYTES), hint)
    return hint
