"""What happens at damage: an error, or a count and a warning."""

from __future__ import annotations

import warnings
from typing import Any

from pybridge.structure.arguments import one_of
from pybridge.tfrecord.errors import CorruptRecordError, SkippedRecordsWarning, printable


def skips_damage(on_error: Any) -> bool:
    return one_of("on_error", on_error, ("raise", "skip")) == "skip"


def refuse(error: CorruptRecordError) -> None:
    raise error


class Skipped:
    """Counts the damage in one file."""

    def __init__(self) -> None:
        self._count = 0
        self._first: CorruptRecordError | None = None

    def __call__(self, error: CorruptRecordError) -> None:
        self._count += 1
        self._first = self._first or error

    def warn(self) -> None:
        if self._first is not None:
            file, offset = printable(self._first.file or ""), self._first.offset
            what = "1 damaged record or stretch" if self._count == 1 else f"{self._count} damaged records or stretches"
            message = f"{file}: skipped {what}, starting at byte {offset}, where {self._first.problem()}"
            warnings.warn(message, SkippedRecordsWarning, stacklevel=2)
