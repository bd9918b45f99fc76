"""The commands. Each takes the files and its options, and returns the exit status. Its docstring is its help."""

from __future__ import annotations

import contextlib
import itertools
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pybridge.cli.display import ProgressBar, histogram, json_line
from pybridge.errors import FileError
from pybridge.tfrecord.container.blocks import Block, BlockReader, read_blocks
from pybridge.tfrecord.container.streams import Stream
from pybridge.tfrecord.decoding.decoder import Decoder
from pybridge.tfrecord.decoding.survey import Survey
from pybridge.tfrecord.decoding.values import slices, typed
from pybridge.tfrecord.errors import CorruptRecordError, FeatureError, SkippedRecordsWarning, printable
from pybridge.tfrecord.index import write_indexes
from pybridge.tfrecord.inference import scan_schema
from pybridge.tfrecord.kinds import DTYPE_OF_KIND


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True, action="always", category=SkippedRecordsWarning) as caught:
        try:
            yield
        finally:
            for warning in caught or ():
                print(f"pybridge: {warning.message}", file=sys.stderr)


def inspect(files: Sequence[str], sample: bool, language: str, skip_damaged: bool) -> int:
    """Print the number of records, their features, histograms of lengths, and code that reads them."""
    with _plain_warnings(), ProgressBar(files) as progress:
        schema = scan_schema(files, not sample, skip_damaged, progress)
    print(schema.table())
    for key, lengths in schema.lengths.items():
        if len(lengths) > 1:
            print(f"\n{printable(key.name)}: {'steps' if key.is_list else 'values'} in a record")
            print(histogram(lengths))
    print(f"\n{schema.code(language)}")
    return 0


def head(files: Sequence[str], records: int, raw: bool, skip_damaged: bool) -> int:
    """Print the first records as JSON Lines. Bytes that are not UTF-8 appear as {"base64": ...}."""
    with _plain_warnings(), contextlib.closing(read_blocks(files, skip_damaged)) as blocks:
        singles = (block.take(slice(row, row + 1)) for block in blocks for row in range(len(block.spans)))
        for record in itertools.islice(singles, min(records, sys.maxsize)):
            try:
                print(json_line(slices(record.data, record.spans)[0] if raw else _contents(record)))
            except FeatureError as error:
                raise record.place(error, files) from None
    return 0


def _contents(record: Block) -> dict[str, Any]:
    """A record as it is stored, with no schema: a list for each feature, and a list of those for each feature list."""
    survey = Survey()
    survey.add(record.data, record.spans)
    kinds = {key: tally.kind for key, tally in sorted(survey.tallies.items())}
    context: dict[str, Any] = {}
    lists: dict[str, Any] = {}
    for stored in Decoder(kinds, False).decode(record.data, record.spans):
        values = typed(stored, record.data, DTYPE_OF_KIND[stored.kind]).values
        if stored.key.is_list:
            lists[stored.key.name] = np.split(values, stored.sizes.cumsum())[:-1]
        else:
            context[stored.key.name] = values
    return {"context": context, "feature_lists": lists} if lists else context


def verify(files: Sequence[str]) -> int:
    """Check both checksums of every record, and print where any damage is."""
    with ProgressBar(files) as progress:
        sound = [_verify_file(file, number, progress) for number, file in enumerate(files)]
    return 0 if all(sound) else 1


def _verify_file(file: str, number: int, progress: ProgressBar) -> bool:
    name, good, damaged = printable(file), 0, 0

    def report(error: CorruptRecordError) -> None:
        nonlocal damaged
        damaged += 1
        progress.print(f"{name}: record {error.record} at byte {error.offset}: {error.problem()}")

    try:
        with Stream(file) as stream:
            for block in BlockReader(stream, on_damage=report):
                good += len(block.spans)
                progress(number, stream.stored_bytes_read)
    except (FileError, CorruptRecordError) as error:  # The other files are still worth checking.
        progress.print(printable(str(error)))
        return False
    verdict = f"DAMAGED in {damaged:,} place{'s' * (damaged != 1)}" if damaged else "ok"
    progress.print(f"{name}: {verdict}, {good:,} good record{'s' * (good != 1)}")
    return not damaged


def index(files: Sequence[str], output: str | None, overwrite: bool) -> int:
    """Write an index for each uncompressed file, in the format of DALI and the tfrecord package."""
    with ProgressBar(files) as progress:
        paths = write_indexes(files, output, overwrite, progress)
    print("\n".join(map(printable, paths)))
    return 0
