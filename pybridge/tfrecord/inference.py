"""Infers the features of files, from all their records or from a sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pybridge.structure.arguments import flag
from pybridge.tfrecord.container.blocks import Block, Progress, read_blocks
from pybridge.tfrecord.container.damage import skips_damage
from pybridge.tfrecord.container.paths import file_size, record_files
from pybridge.tfrecord.decoding.decoder import Key
from pybridge.tfrecord.decoding.survey import Survey, shorthand, suggest
from pybridge.tfrecord.errors import CorruptRecordError, FeatureError
from pybridge.tfrecord.features import Wanted
from pybridge.tfrecord.schema import Schema

# Files of up to this many bytes in all are read whole, unless they inflate to 16 times that.
WHOLE_BYTES = 16 << 20
_SAMPLE_BYTES = 2 << 20
_SAMPLE_RECORDS = 4
_SAMPLE_FILES = 64


def infer_schema(filenames: Any, *, scan_all: bool = False, on_error: str = "raise") -> Schema:
    """The features of TFRecord files: their names, dtypes and shapes, how often each is missing, and its lengths.

    Up to 16 MB of files are read whole. Of more, the starts of up to 64 files are read, unless `scan_all`.

    >>> _ = pb.write_tfrecords([{"id": "a", "tokens": [4, 5]}, {"id": "b", "tokens": [6]}], "data.tfrecord")
    >>> print(pb.infer_schema("data.tfrecord").table())
    2 Example records
    feature  dtype  shape   missing  length
    id       bytes  []      0        1
    tokens   int64  [None]  0        1 to 2
    """
    return scan_schema(record_files(filenames), flag("scan_all", scan_all), skips_damage(on_error))


def scan_schema(files: Sequence[str], scan_all: bool, skip: bool, progress: Progress | None = None) -> Schema:
    survey = Survey()
    if not scan_all:
        return _schema(survey, _sample(files, survey, skip, warn=True))
    for block in read_blocks(files, skip, progress=progress):
        _add(survey, block, files)
    return _schema(survey, True)


def schema_for_reading(files: Sequence[str], skip: bool) -> Schema:
    survey = Survey()
    return _schema(survey, _sample_for_reading(files, survey, skip))


def complete_shorthand(files: Sequence[str], groups: Sequence[Wanted], skip: bool) -> Schema:
    """The schema of `groups`, with a feature in place of each bare dtype."""
    declared = shorthand(groups)
    survey = Survey(declared)
    complete = not declared or _sample_for_reading(files, survey, skip)
    unseen = [key for key, tally in survey.tallies.items() if not tally.lengths]
    if unseen and survey.records:
        raise _never_seen(files, unseen[0], complete)
    return Schema(*survey.completed(groups), records=survey.records, complete=complete)  # type: ignore[arg-type, misc]


def _never_seen(files: Sequence[str], key: Key, complete: bool) -> FeatureError:
    problem = "no record has this feature." if complete else "no record in a sample has this feature."
    remedy = "`infer_schema` lists the features. To read one that is rare, declare it with its shape."
    everything = Survey()
    _sample_for_reading(files, everything, True)
    return suggest(FeatureError(problem, remedy, path=(key.name,)), key, everything.tallies).in_file(files[0])


def _sample_for_reading(files: Sequence[str], survey: Survey, skip: bool) -> bool:
    """Leaves damage for the reader to report, after the good records."""
    try:
        return _sample(files, survey, skip, warn=False)
    except CorruptRecordError:
        if not survey.records:
            raise
        return False


def _sample(files: Sequence[str], survey: Survey, skip: bool, warn: bool) -> bool:
    """Adds a sample to `survey`, and returns whether that was every record."""
    sizes = list(map(file_size, files))
    filled = [file for file, size in zip(files, sizes, strict=True) if size]
    if sum(sizes) <= WHOLE_BYTES:
        return _add_some(survey, filled, 16 * WHOLE_BYTES, 0, skip, warn)
    count = min(len(filled), _SAMPLE_FILES)
    chosen = [filled[number * (len(filled) - 1) // max(1, count - 1)] for number in range(count)]
    ended = [_add_some(survey, [file], _SAMPLE_BYTES // count, _SAMPLE_RECORDS // count, skip, warn) for file in chosen]
    # Compressed files can be empty without looking it.
    return (
        all(ended) and count == len(filled)
        if survey.records
        else _add_some(survey, filled, _SAMPLE_BYTES, 1, skip, warn)
    )


def _add_some(survey: Survey, files: Sequence[str], size: int, records: int, skip: bool, warn: bool) -> bool:
    """Adds at least `size` bytes and that many `records`, and returns whether the files ended first."""
    for block in read_blocks(files, skip, warn=warn, block_bytes=min(size, _SAMPLE_BYTES // 2)):
        _add(survey, block, files)
        size, records = size - block.extent(), records - len(block.spans)
        if size <= 0 and records <= 0:
            return False
    return True


def _add(survey: Survey, block: Block, files: Sequence[str]) -> None:
    try:
        survey.add(block.data, block.spans)
    except FeatureError as error:
        raise block.place(error, files) from None


def _schema(survey: Survey, complete: bool) -> Schema:
    keys = sorted(survey.tallies)
    features, lists = ({key.name: survey.feature(key) for key in keys if key.is_list == is_list} for is_list in (0, 1))
    lengths = {key: dict(sorted(survey.tallies[key].lengths.items())) for key in keys}
    return Schema(features, lists or None, survey.records, complete, lengths, inferred=True)
