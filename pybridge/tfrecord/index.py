"""Index files as the `tfrecord` package and DALI have them: a line `offset size` for each record, frame included."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from pybridge.dataset.files import paths_of
from pybridge.errors import ArgumentError, FileError, unusable
from pybridge.kernels.codes import FRAME_SIZE, HEADER_SIZE
from pybridge.structure.arguments import flag
from pybridge.structure.arrays import offsets
from pybridge.structure.dtypes import Indices
from pybridge.tfrecord.container.blocks import Progress, read_blocks
from pybridge.tfrecord.container.output import Draft, check_free
from pybridge.tfrecord.container.paths import INDEX_SUFFIXES, record_files
from pybridge.tfrecord.container.streams import Stream
from pybridge.tfrecord.errors import StaleIndexError


def write_index(filenames: Any, index_files: Any = None, *, overwrite: bool = False) -> list[str]:
    """Writes an index for each uncompressed file, by default as its name plus `.idx`, and returns their paths.

    `dataset.indexed()` then needs no pass over the files. Every checksum is checked on the way.

    >>> pb.write_tfrecords([b"abc", b""], "data.tfrecord")
    >>> (path,) = pb.write_index("data.tfrecord")
    >>> pathlib.Path(path).read_text()
    '0 19\\n19 16\\n'
    """
    return write_indexes(record_files(filenames), index_files, flag("overwrite", overwrite))


def write_indexes(
    files: Sequence[str], index_files: Any, overwrite: bool, progress: Progress | None = None
) -> list[str]:
    paths = [file + INDEX_SUFFIXES[0] for file in files] if index_files is None else named_indexes(files, index_files)
    records = set(map(os.path.realpath, files))
    for file, path in zip(files, paths, strict=True):
        if os.path.realpath(path) in records or (index_files is not None and paths.count(path) > 1):
            raise FileError(
                "the index {file:literal} would replace records, or another index.",
                "Give it a name of its own.",
                file=path,
            )
        check_free(path, overwrite)
        refuse_compressed(file)
    for number, (file, path) in enumerate(zip(files, paths, strict=True)):
        draft = Draft(path, overwrite)
        try:
            for block in read_blocks([file], False):
                rows = _rows(block.origins, block.spans)
                draft.write((b"%d %d\n" * len(rows)) % tuple(rows.ravel().tolist()))
                if progress is not None:
                    progress(number, int(rows[-1].sum()))
            draft.finish()
            draft.publish()
        finally:
            draft.discard()
    return paths


def named_indexes(files: Sequence[str], index_files: Any) -> list[str]:
    paths = paths_of("index_files", index_files)
    if len(paths) != len(files):
        problem = "there are {got} `index_files` for {count} record files."
        raise ArgumentError(problem, "Give one for each, in the same order.", got=len(paths), count=len(files))
    return list(map(os.path.abspath, paths))


def index_beside(file: str) -> str | None:
    stems = [file, os.path.splitext(file)[0]] if file.endswith((".tfrecord", ".tfrecords", ".tfrec")) else [file]
    return next((stem + suffix for stem in stems for suffix in INDEX_SUFFIXES if os.path.isfile(stem + suffix)), None)


def refuse_compressed(file: str) -> None:
    with Stream(file) as stream:
        if stream.compression:
            problem = "{file:literal} is compressed, so its records cannot be reached by index."
            raise FileError(problem, "Decompress it, or read it in order.", file=file)


def _rows(origins: Indices, spans: Indices) -> Indices:
    return np.stack([origins[:, 2], spans[:, 1] - spans[:, 0] + FRAME_SIZE], axis=1)


def scanned_index(file: str, skip: bool) -> Indices:
    """Each record's offset and size, from a pass over the file."""
    rows = [_rows(block.origins, block.spans) for block in read_blocks([file], skip)]
    return np.concatenate([np.empty((0, 2), np.int64), *rows])


def stale(index_file: str | None, reason: str) -> StaleIndexError:
    if index_file is None:
        return StaleIndexError(f"the file has changed since it was indexed: {reason}.", "Call `indexed` again.")
    remedy = "Make it again with `write_index` and `overwrite=True`, or delete it."
    return StaleIndexError(
        f"the index {{name:literal}} is not for this file as it is now: {reason}.", remedy, name=index_file
    )


def stored_index(file: str, index_file: str) -> Indices:
    """Each record's offset and size. They must cover the file exactly; the rest is checked as records are read."""
    try:
        with (
            open(index_file, encoding="utf-8-sig") as text,
            warnings.catch_warnings(action="ignore"),
        ):  # It may be empty.
            rows = np.loadtxt(text, np.int64, ndmin=2, usecols=(0, 1))
    except OSError as error:
        raise unusable(index_file, "read", error) from None
    except ValueError:
        raise stale(index_file, "its lines are not an offset and a size").in_file(file) from None
    with Stream(file) as stream:
        edges = offsets(np.clip(rows[:, 1], FRAME_SIZE, stream.size + 1))
        if edges[-1] != stream.size or (rows[:, 0] != edges[:-1]).any() or (rows[:, 1] != np.diff(edges)).any():
            raise stale(index_file, "its records do not add up to the file's size").in_file(file)
        for offset, size in rows[:1].tolist() + rows[-1:].tolist():
            if claimed_size(stream.read(offset, HEADER_SIZE)) not in (None, size):
                raise stale(index_file, "a record has another size").in_file(file)
    return rows


def claimed_size(header: bytes) -> int | None:
    """The size of the record with this header, frame included; None if it is not a sound header."""
    from pybridge.kernels.framing import find_header

    sound = find_header(np.frombuffer(header[:HEADER_SIZE], np.uint8)) == 0
    return int.from_bytes(header[:8], "little") + FRAME_SIZE if sound else None
