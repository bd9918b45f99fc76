"""Writes elements to TFRecord files."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows
from pybridge.dataset import Dataset
from pybridge.dataset.files import path_of
from pybridge.dataset.stage import refuse_endless
from pybridge.errors import ArgumentError, DTypeError, Error, ShapeError
from pybridge.structure.arguments import flag, one_of, whole
from pybridge.structure.normalize import copy_element, normalize
from pybridge.tfrecord.container.output import Shards, compression_for
from pybridge.tfrecord.encoding.encoder import Encoder, Framed
from pybridge.tfrecord.features import wanted_features
from pybridge.tfrecord.parsing import schema_groups
from pybridge.tfrecord.schema import Schema

CHUNK_BYTES = 1 << 20
_FIRST_ROWS, MOST_ROWS = 64, 8192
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
    for doubles, name the field in `features` as `"float32"` or `"float64"`, or pass one of those words as `features`
    to cover them all. A name ending in `.gz` or `.zz` is compressed. `shards` cuts the records, in order, into files
    such as `name-00000-of-00004.tfrecord`. A file appears whole or not at all.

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
        return _write(elements, encoder_for(features, sequence_features), Shards(*options), _FIRST_ROWS)
    except (DTypeError, ShapeError) as error:
        if not isinstance(elements, list | tuple) or (error.index or 0) < _FIRST_ROWS:
            raise
    # The first chunks fixed a type that a later one does not fit. As in `from_list`, the whole list decides.
    return _write(elements, encoder_for(features, sequence_features), Shards(*options), len(elements))


def encoder_for(features: Any, sequence_features: Any) -> Encoder:
    if isinstance(features, Schema):
        features, sequence_features = schema_groups(features, sequence_features)
    doubles = None
    if isinstance(features, str):
        features, doubles = None, np.dtype(one_of("features", features, ["float32", "float64"]))
    lists = None if sequence_features is None else wanted_features("sequence_features", sequence_features)
    return Encoder(wanted_features("features", features), lists, doubles)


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
            iter(elements) if isinstance(elements, list | tuple) else itertools.starmap(snapshot, enumerate(elements))
        )
        yield lambda count: Rows(list(itertools.islice(items, count))) or None


def snapshot(index: int, element: Any) -> Any:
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
    return max(1, min(len(last.ends) * CHUNK_BYTES // len(last.data), 4 * rows, MOST_ROWS))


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
