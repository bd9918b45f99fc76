"""Progress bars, histograms and JSON, none of which lets a file's content steer the terminal."""

from __future__ import annotations

import base64
import itertools
import json
import math
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from pybridge.tfrecord.container.paths import file_size

_BAR_WIDTH = 30
_MOST_BINS = 10
_SECONDS_BETWEEN_DRAWINGS = 0.1


class ProgressBar:
    """Shows on standard error, if that is a terminal, how much of `files` has been read."""

    def __init__(self, files: Sequence[str]) -> None:
        self._before = [0, *itertools.accumulate(map(file_size, files))]
        self._shown = ""
        self._due = 0.0 if sys.stderr.isatty() else math.inf

    def __call__(self, file: int, read: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _SECONDS_BETWEEN_DRAWINGS
            total = self._before[-1]
            share = min(1, (self._before[file] + read) / max(1, total))
            self._show(f"[{'#' * round(share * _BAR_WIDTH):{_BAR_WIDTH}}] {share:4.0%} of {total / 1e6:,.1f} MB")

    def _show(self, text: str) -> None:
        if text or self._shown:
            print(f"\r{text:{len(self._shown)}}\r", end="", file=sys.stderr, flush=True)
        self._shown = text

    def print(self, line: str) -> None:
        self._show("")
        print(line, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._show("")


def histogram(counts: Mapping[int, int]) -> str:
    """A line for each range of lengths, given how many records have each length."""
    low, high = min(counts), max(counts)
    width = math.ceil((high - low + 1) / _MOST_BINS)
    bins = np.bincount((np.array(list(counts)) - low) // width, list(counts.values())).astype(int).tolist()
    labels = [
        f"{start}-{min(start + width - 1, high)}" if width > 1 else str(start) for start in range(low, high + 1, width)
    ]
    bars = ["#" * math.ceil(_BAR_WIDTH * count / max(bins)) for count in bins]
    lines = zip(labels, bars, bins, strict=True)
    return "\n".join(
        f"  {label:>{max(map(len, labels))}}  {bar:{_BAR_WIDTH}}  {count:,}" for label, bar, count in lines
    )


def json_line(value: Any) -> str:
    """Strict JSON, with every character that is not printable escaped."""
    text = json.dumps(_plain(value), ensure_ascii=False)
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return list(map(_plain, value))
    if isinstance(value, np.floating):  # The fewest digits that give this float32. JSON has no NaN or infinity.
        return float(str(value)) if np.isfinite(value) else json.dumps(float(value))
    if not isinstance(value, bytes):
        return int(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(value).decode()}
