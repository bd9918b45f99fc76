"""Errors that name a file, a record and a byte offset."""

from __future__ import annotations

from typing import Self

from pybridge.errors import PYTHON, Dialect, Error, LimitError


def printable(text: str) -> str:
    """`text` with control characters escaped, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class RecordError(Error, ValueError):
    """A fault at one record. `record` counts from 0 in `file`; `offset` counts bytes, after decompression."""

    file: str | None = None
    record: int | None = None
    offset: int | None = None

    def in_file(self, file: str, record: int | None = None, offset: int | None = None) -> Self:
        self.file, self.record, self.offset, self.index = file, record, offset, None
        return self

    def problem(self) -> str:
        """What is wrong, without the place or the remedy."""
        return PYTHON.spell(self.args[0], self.values)

    def places(self, dialect: Dialect) -> list[str]:
        places = [] if self.file is None else [printable(self.file)]
        if self.record is not None:
            places.append(f"record {dialect.ordinal(self.record)} at byte {self.offset}")
        return places + super().places(dialect)


class CorruptRecordError(RecordError):
    """A file is damaged or cut short. It has `file`, `record` and `offset`.

    >>> _ = pathlib.Path("cut.tfrecord").write_bytes(bytes.fromhex("0300000000000000b099490e61"))
    >>> list(pb.TFRecordDataset("cut.tfrecord"))
    Traceback (most recent call last):
    pybridge.tfrecord.errors.CorruptRecordError: ...cut.tfrecord, record 0 at byte 0: the file ends inside this ...
    """


class RecordLimitError(CorruptRecordError, LimitError):
    """A record is past the size limit, or too large for memory."""


class StaleIndexError(RecordError):
    """An index file does not describe its TFRecord file.

    >>> _ = pb.write_tfrecords([b"a"], "data.tfrecord"), pb.write_index("data.tfrecord")
    >>> _ = pb.write_tfrecords([b"a", b"b"], "data.tfrecord", overwrite=True)
    >>> pb.TFRecordDataset("data.tfrecord").indexed()
    Traceback (most recent call last):
    pybridge.tfrecord.errors.StaleIndexError: ...
    """


class FeatureError(RecordError, TypeError):
    """A record is not an Example, or does not fit the features. From a file, it has `file`, `record` and `offset`.

    >>> pb.parse_single_example(b"", {"x": pb.FixedLenFeature([], "int64")})
    Traceback (most recent call last):
    pybridge.tfrecord.errors.FeatureError: field ['x']: the record lacks this feature. ...
    """


class SkippedRecordsWarning(UserWarning):
    """`on_error="skip"` passed over damage. There is one warning for each damaged file, with the count.

    >>> warnings.simplefilter("error", pb.SkippedRecordsWarning)
    """
