"""A writer that takes one element at a time, yet encodes them a chunk at a time."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from pybridge.columns import Rows
from pybridge.dataset.files import path_of
from pybridge.errors import Error, FileError
from pybridge.structure import dtypes
from pybridge.structure.arguments import flag
from pybridge.structure.specs import leaf_spec
from pybridge.tfrecord.container.output import Shards, compression_for
from pybridge.tfrecord.encoding.encoder import Framed
from pybridge.tfrecord.encoding.fields import stored_values
from pybridge.tfrecord.features import Feature
from pybridge.tfrecord.schema import Schema
from pybridge.tfrecord.writing import CHUNK_BYTES, MOST_ROWS, encoder_for, snapshot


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
        self._encoder = encoder_for(features, sequence_features)
        self._files = Shards(self.path, None, flag("overwrite", overwrite), compression_for(self.path, options))
        self._waiting: list[Any] = []
        self._waiting_bytes = 0
        self._accepted: set[Hashable] = set()
        self._fixed_sizes = any(isinstance(wanted, Feature) for wanted in self._encoder.declared.values())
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
        element = snapshot(self._encoder.records + len(self._waiting), element)
        signature = self._signature(element)
        # Only an element that is sure to be accepted may wait, so that a refusal comes from its own call.
        if signature not in self._accepted or not self._encoder.takes_values_of(element):
            self.flush()
            self._store(self._encoder.encode(Rows([element])))
            self._accepted.add(signature)
            return
        self._waiting.append(element)
        if self._waiting_bytes >= CHUNK_BYTES or len(self._waiting) >= MOST_ROWS:
            self.flush()

    def _signature(self, value: Any) -> Any:
        """Equal for elements of one form. It also counts their bytes."""
        kind = type(value)
        if kind is dict:
            return tuple(value), *map(self._signature, value.values())
        if kind is tuple:
            return tuple(map(self._signature, value))
        if kind is str or kind is bytes:
            self._waiting_bytes += len(value)
            return kind
        if isinstance(value, np.ndarray | np.generic):
            texts: Any = filter(None, value.flat) if value.dtype.kind == "O" else ()
            self._waiting_bytes += value.nbytes + sum(map(len, texts))
            sizes = value.shape if self._fixed_sizes or not value.size else value.shape[1:]
            return kind, dtypes.key(value.dtype), value.ndim, sizes
        self._waiting_bytes += getattr(stored_values(value), "nbytes", 0)
        return leaf_spec(value) if self._fixed_sizes else leaf_spec(value).relaxed()

    def flush(self) -> None:
        """Encodes the elements that are waiting. The file still appears only on `close`."""
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        try:
            try:
                chunks = [self._encoder.encode(Rows(waiting))] if waiting else []
            except Error:  # They may fit the file and still not make one column, as with str beside bytes.
                chunks = [self._encoder.encode(Rows([element])) for element in waiting]
        except BaseException:
            self.abort()
            raise
        for chunk in chunks:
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
