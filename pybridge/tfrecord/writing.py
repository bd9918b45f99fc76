"""Writes elements to TFRecord files."""

from __future__ import annotations

import contextlib
import itertools
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from pybridge.columns import Chunk, Rows
from pybridge.dataset import Dataset
from pybridge.dataset.files import path_of
from pybridge.dataset.stage import refuse_endless
from pybridge.errors import ArgumentError, DTypeError, Error, FileError, ShapeError
from pybridge.structure.arguments import flag, whole
from pybridge.structure.arrays import is_masked
from pybridge.structure.normalize import copy_element, normalize
from pybridge.structure.specs import leaf_spec
from pybridge.tfrecord.encoding import Encoder, Framed
from pybridge.tfrecord.features import FixedLenFeature, wanted_features
from pybridge.tfrecord.output import Shards, compression_for
from pybridge.tfrecord.parsing import schema_groups
from pybridge.tfrecord.schema import Schema

_CHUNK_BYTES = 1 << 20
_FIRST_ROWS, _MOST_ROWS = 64, 8192
_MAX_SHARDS = 99_999


def write_tfrecords(
    elements: Iterable[Any],
    path: Any,
    features: Any = None,
    sequence_features: Any = None,
    *,
    compression_type: str | None = None,
    shards: int | None = None,
    overwrite: bool = False,
) -> Schema | None:
    """Writes dicts as Examples, `(context, sequence)` pairs as SequenceExamples, and bytes as they are.

    Returns the schema that reads the elements back equal, or None for bytes. What would not come back is refused:
    for doubles, name the field in `features` as `"float32"` or `"float64"`. A name ending in `.gz` or `.zz` is
    compressed. `shards` cuts the records, in order, into files such as `name-00000-of-00004.tfrecord`.
    A file appears whole or not at all.

    >>> schema = pb.write_tfrecords([{"x": [0.1, 0.2], "id": "a"}], "data.tfrecord", {"x": "float64"})
    >>> list(pb.read_tfrecords("data.tfrecord", schema))
    [{'x': array([0.1, 0.2]), 'id': 'a'}]
    """
    if isinstance(elements, Mapping | str | bytes) or not isinstance(elements, Iterable):
        remedy = "Give a list or a dataset of elements. For columns, use `from_tensor_slices`."
        raise ArgumentError("`elements` cannot be {given:literal}.", remedy, given=elements)
    if isinstance(elements, Dataset):
        refuse_endless(elements.stage, "write_tfrecords", "Use `take` first.")
    count = None if shards is None else whole("shards", shards)
    if count is not None and count > _MAX_SHARDS:
        raise ArgumentError("`shards` can be at most {limit:,}.", limit=_MAX_SHARDS)
    target = path_of("path", path)
    options = target, count, flag("overwrite", overwrite), compression_for(target, compression_type)
    try:
        return _write(elements, _encoder(features, sequence_features), Shards(*options), _FIRST_ROWS)
    except (DTypeError, ShapeError) as error:
        if not isinstance(elements, list | tuple) or (error.index or 0) < _FIRST_ROWS:
            raise
    # The first chunks fixed a type that a later one does not fit. As in `from_list`, the whole list decides.
    return _write(elements, _encoder(features, sequence_features), Shards(*options), len(elements))


def _encoder(features: Any, sequence_features: Any) -> Encoder:
    if isinstance(features, Schema):
        features, sequence_features = schema_groups(features, sequence_features)
    lists = None if sequence_features is None else wanted_features("sequence_features", sequence_features)
    return Encoder(wanted_features("features", features), lists)


def _write(elements: Iterable[Any], encoder: Encoder, files: Shards, rows: int) -> Schema | None:
    try:
        with _puller(elements) as pull:
            encoded = _encoded(pull, encoder, rows)
            known = elements.cardinality() if isinstance(elements, Dataset) else -1
            files.total = len(elements) if isinstance(elements, list | tuple) else known if known >= 0 else None
            for framed in _counted(encoded, files) if files.total is None and files.are_several else encoded:
                files.write(*framed)
        encoder.check_declared_were_seen()
        schema = encoder.schema()
        files.publish()
        return schema
    finally:
        files.discard()


@contextlib.contextmanager
def _puller(elements: Iterable[Any]) -> Iterator[Callable[[int], Chunk | None]]:
    if isinstance(elements, Dataset):
        with contextlib.closing(iter(elements)) as iterator:
            yield iterator.pull
    else:
        # A generator may reuse its buffers.
        items = (
            iter(elements) if isinstance(elements, list | tuple) else itertools.starmap(_snapshot, enumerate(elements))
        )
        yield lambda count: Rows(list(itertools.islice(items, count))) or None


def _snapshot(index: int, element: Any) -> Any:
    try:
        return copy_element(normalize(element))
    except Error as error:
        raise error.at(index=index) from None


def _encoded(pull: Callable[[int], Chunk | None], encoder: Encoder, rows: int) -> Iterator[Framed]:
    while (chunk := pull(rows)) is not None:
        framed = encoder.encode(chunk)
        yield framed
        rows = _next_rows(rows, framed)


def _next_rows(rows: int, last: Framed) -> int:
    return max(1, min(len(last.ends) * _CHUNK_BYTES // len(last.data), 4 * rows, _MOST_ROWS))


def _counted(encoded: Iterator[Framed], files: Shards) -> Iterator[Framed]:
    """Holds all records in a temporary file, since cutting them into even shards takes their number."""
    import tempfile

    with tempfile.TemporaryFile(dir=files.folder) as spool:
        chunks = []
        for framed in encoded:
            spool.write(framed.data.data)
            chunks.append(framed.ends)
        files.total = sum(map(len, chunks))
        spool.seek(0)
        yield from (Framed(np.frombuffer(spool.read(ends[-1]), np.uint8), ends) for ends in chunks)


class TFRecordWriter:
    """Writes elements one by one, as `write_tfrecords` does. The file appears when the writer is closed.

    `options` is a compression type. A `with` block closes the writer or, on an exception, leaves no file.

    >>> with pb.TFRecordWriter("data.tfrecord") as writer:
    ...     writer.write({"tokens": [4, 5]})
    >>> list(pb.read_tfrecords("data.tfrecord", writer.schema))
    [{'tokens': array([4, 5])}]
    """

    def __init__(
        self,
        path: Any,
        options: str | None = None,
        *,
        features: Any = None,
        sequence_features: Any = None,
        overwrite: bool = False,
    ) -> None:
        self.path = path_of("path", path)
        self._encoder = _encoder(features, sequence_features)
        self._files = Shards(self.path, None, flag("overwrite", overwrite), compression_for(self.path, options))
        self._waiting: list[Any] = []
        self._waiting_bytes = 0
        self._accepted: set[Hashable] = set()
        self._fixed_sizes = any(isinstance(wanted, FixedLenFeature) for wanted in self._encoder.declared.values())
        self._process = os.getpid()
        self._state = "open"

    @property
    def schema(self) -> Schema | None:
        """What reads back the elements written so far; None for bytes."""
        self.flush()
        return self._encoder.schema()

    def write(self, element: Any) -> None:
        """Adds one record. An element that is refused leaves the writer as it was."""
        if self._state != "open":
            raise FileError("the writer of {file:literal} is {state}.", file=self.path, state=self._state)
        element = _snapshot(self._encoder.records + len(self._waiting), element)
        signature = self._signature(element)
        if signature not in self._accepted:
            self.flush()
            self._store(self._encoder.encode(Rows([element])))
            self._accepted.add(signature)
            return
        self._waiting.append(element)
        if self._waiting_bytes >= _CHUNK_BYTES or len(self._waiting) >= _MOST_ROWS:
            self.flush()

    def _signature(self, value: Any) -> Hashable:
        """Equal for elements that the encoder takes or refuses alike, so all but the first can wait for a chunk."""
        kind = type(value)
        if kind is dict:
            return tuple(value), *map(self._signature, value.values())
        if kind is tuple:
            return tuple(map(self._signature, value))
        if kind is str or kind is bytes:
            self._waiting_bytes += len(value)
            return kind
        if not isinstance(value, np.ndarray | np.generic):
            self._waiting_bytes += 1 << 12
            return leaf_spec(value).relaxed()
        self._waiting_bytes += value.nbytes
        exact = value.dtype != np.float64 or _fits_float32(value)
        sizes = value.shape if self._fixed_sizes or not value.size else value.shape[1:]
        return kind, value.dtype, value.ndim, sizes, exact, is_masked(value)

    def flush(self) -> None:
        """Encodes the elements that are waiting. The file still appears only on `close`."""
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        try:
            framed = [self._encoder.encode(Rows(waiting))] if waiting else []
        except BaseException:
            self.abort()
            raise
        for chunk in framed:
            self._store(chunk)

    def _store(self, framed: Framed) -> None:
        try:
            self._files.write(*framed)
        except BaseException:
            self.abort()
            raise

    def close(self) -> None:
        """Makes the file appear. Closing again does nothing."""
        if self._state == "aborted":
            raise FileError("{file:literal} was not written, since its writer was aborted.", file=self.path)
        if self._state == "open":
            try:
                self.flush()
                self._encoder.check_declared_were_seen()
                self._files.publish()
                self._state = "closed"
            finally:
                self.abort()

    def abort(self) -> None:
        """Drops all that was written, and leaves any older file as it was."""
        if self._state == "open":
            self._state, self._waiting = "aborted", []
            self._files.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            self.close()
        self.abort()

    def __del__(self) -> None:
        if getattr(self, "_state", None) == "open" and os.getpid() == self._process:
            self.abort()
            warnings.warn(
                f"{self.path!r} was not written: its TFRecordWriter was never closed.", RuntimeWarning, stacklevel=1
            )


def _fits_float32(values: Any) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())
