"""Shows how much of each batch would be padding, and what would waste less."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.dataset import Dataset
from pybridge.dataset.budgeting import budget_bounds
from pybridge.dataset.buffers import Feed
from pybridge.dataset.measuring import Measure
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import refuse_endless
from pybridge.errors import PYTHON, ArgumentError, Dialect, MissingExtraError
from pybridge.padding import Padder, PadOptions
from pybridge.structure.arguments import whole
from pybridge.structure.dtypes import Indices

# Boundaries are chosen among this many lengths at most, which bounds the search.
_CANDIDATES = 512
_SORTED_BATCHES = 100


@dataclass(frozen=True, eq=False, repr=False)
class PaddingReport:
    """What `padding_report` found. `shares` gives the share of cells that are padding under each way to batch.

    >>> pb.padding_report([[1], [1, 2, 3], [1], [1, 2, 3]], 2).shares
    {'padded_batch': 0.333..., 'bucket_by_sequence_length': 0.0, 'batch_by_tokens': 0.0}
    """

    lengths: Indices
    batch_size: int
    boundaries: list[int]
    max_tokens: int
    sort_window: int
    shares: dict[str, float]
    length: Any = None

    def calls(self, dialect: Dialect = PYTHON) -> dict[str, str]:
        """The call that each share is for."""
        length, boundaries = dialect.literal(self.length), dialect.literal(self.boundaries)
        window = dialect.code(f"sort_window={self.sort_window}").strip("`")
        arguments = (
            f"{self.batch_size}",
            f"{length}, {boundaries}, {self.batch_size}",
            f"{self.max_tokens}, {window}",
        )
        return {
            name: f"{dialect.code(name).strip('`()')}({given})"
            for name, given in zip(self.shares, arguments, strict=True)
        }

    def text(self, dialect: Dialect = PYTHON) -> str:
        labels = ("shortest", "median", "90%", "99%", "longest")
        points = np.quantile(self.lengths, [0, 0.5, 0.9, 0.99, 1], method="inverted_cdf").tolist()
        spread = ", ".join(f"{label} {point:,}" for label, point in zip(labels, points, strict=True))
        rows = [f"{self.shares[name]:7.1%}  {call}" for name, call in self.calls(dialect).items()]
        return "\n".join([f"Lengths of {len(self.lengths):,} elements: {spread}", "Padding  Batching", *rows])

    __repr__ = text

    def plot(self) -> Any:
        """A matplotlib figure of the lengths, with the suggested boundaries, beside the shares of padding."""
        try:
            from matplotlib import pyplot, ticker
        except ImportError:
            raise MissingExtraError("`plot` needs matplotlib.", "Install it with: pip install matplotlib") from None
        figure, (lengths, shares) = pyplot.subplots(1, 2, figsize=(10, 3.2), width_ratios=(3, 2), layout="constrained")
        shortest, longest = int(self.lengths.min()), int(self.lengths.max())
        step = (longest - shortest) // 80 + 1
        lengths.hist(self.lengths, np.arange(shortest, longest + step + 1, step) - 0.5, color="#4477aa")
        for number, boundary in enumerate(self.boundaries):
            label = None if number else "suggested bucket boundaries"
            lengths.axvline(boundary - 0.5, color="#cc6677", linestyle="--", linewidth=1, label=label)
        lengths.set(xlabel="length", ylabel="elements", title="Lengths")
        lengths.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        if self.boundaries:
            lengths.legend(framealpha=1)
        bars = shares.barh(list(self.shares), list(self.shares.values()), color="#4477aa")
        shares.bar_label(bars, fmt="{:.1%}", padding=3)
        shares.set(xlim=(0, 1.12), xticks=[0, 0.5, 1], title="Cells that are padding")
        shares.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        shares.invert_yaxis()
        for axes in (lengths, shares):
            axes.spines[["top", "right"]].set_visible(False)
        return figure


def padding_report(data: Any, batch_size: int, length: Any = None, buckets: int = 5) -> PaddingReport:
    """Reads a dataset or a list once, and compares plain, bucketed and token-budget batching on its lengths.

    `length` is the field to measure, by name or path; the default is each element's longest first axis.

    >>> pb.padding_report([[0] * n for n in (1, 9, 2, 8, 1, 9)], 2, buckets=2)
    Lengths of 6 elements: shortest 1, median 2, 90% 9, 99% 9, longest 9
    Padding  Batching
      42.3%  padded_batch(2)
       6.2%  bucket_by_sequence_length(None, [3], 2)
       6.2%  batch_by_tokens(10, sort_window=200)
    """
    size = whole("batch_size", batch_size)
    lengths = _lengths(data if isinstance(data, Dataset) else Dataset.from_list(data), length)
    boundaries = _best_boundaries(lengths, whole("buckets", buckets))
    bucket_of = np.searchsorted(boundaries, lengths, "right")
    max_tokens, window = max(1, int(lengths.max()), round(size * lengths.mean())), _SORTED_BATCHES * size
    windows = (np.sort(lengths[first : first + window]) for first in range(0, len(lengths), window))
    cells = {
        "padded_batch": _batched_cells(lengths, size),
        "bucket_by_sequence_length": sum(_batched_cells(lengths[bucket_of == n], size) for n in np.unique(bucket_of)),
        "batch_by_tokens": sum(_cells(part, budget_bounds(part.tolist(), max_tokens)) for part in windows),
    }
    shares = {name: 1 - int(lengths.sum()) / total if total else 0.0 for name, total in cells.items()}
    return PaddingReport(lengths, size, boundaries, max_tokens, window, shares, length)


def _lengths(dataset: Dataset, place: Any) -> Indices:
    stage = dataset.stage
    refuse_endless(stage, "padding_report", "Use `take` first.")
    measure, parts = Measure(Padder(PadOptions(), stage.known_spec()), place), []
    feed = Feed(stage, Run.start(stage))
    try:
        while (chunk := feed.pull(8192 if feed.eager else 64)) is not None:
            lengths, error = measure(chunk, feed.position - len(chunk))
            if error is not None:
                raise error
            parts.append(lengths)
    finally:
        feed.close()
    if not parts:
        raise ArgumentError("there are no elements to report on.", "Pass at least one.")
    return np.concatenate(parts)


def _cells(lengths: Indices, bounds: list[int]) -> int:
    return int((np.maximum.reduceat(lengths, bounds[:-1]) * np.diff(bounds)).sum())


def _batched_cells(lengths: Indices, size: int) -> int:
    return _cells(lengths, [*range(0, len(lengths), size), len(lengths)])


def _best_boundaries(lengths: Indices, buckets: int) -> list[int]:
    """The boundaries that leave the fewest cells if each element is padded to its bucket's longest."""
    ordered = np.sort(lengths)
    tops = np.unique(ordered)
    if len(tops) > _CANDIDATES:
        tops = tops[np.linspace(0, len(tops) - 1, _CANDIDATES).astype(int)]
    up_to = np.searchsorted(ordered, tops, "right")
    # one_bucket[i, j] is the cost of a bucket for the lengths above tops[i] and up to tops[j].
    one_bucket = np.where(up_to[:, None] < up_to, (up_to - up_to[:, None]) * tops, np.inf)
    costs, choices = up_to * tops, []
    for _ in range(min(buckets, len(tops)) - 1):
        options = costs[:, None] + one_bucket
        costs = options.min(axis=0)
        choices.append(options.argmin(axis=0))
    boundaries, top = [], len(tops) - 1
    for choice in reversed(choices):
        top = choice[top]
        boundaries.append(int(tops[top]) + 1)
    return boundaries[::-1]
