"""Times a job against its peers, after checking that they give the same output."""

import collections
import gc
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import pybridge as pb

Job = Callable[[], Iterable[Any]]
ROUNDS = 7
_SECONDS_FOR_ONE_JOB = 1.5


@dataclass
class Result:
    """One row of the report. Times are in seconds; `target` is the least ratio of the best peer's time to ours."""

    name: str
    ours: float
    peers: dict[str, float] = field(default_factory=dict)
    target: float | None = None
    note: str = ""
    limit: float | None = None  # A target in seconds, for a job with no peer.

    @property
    def ratio(self) -> float:
        return min(self.peers.values(), default=np.nan) / self.ours

    @property
    def missed(self) -> bool:
        return self.ours > self.limit if self.limit else self.target is not None and self.ratio < self.target

    def __str__(self) -> str:
        peers = ", ".join(f"{name} {_ms(time)}" for name, time in sorted(self.peers.items(), key=lambda peer: peer[1]))
        ratio = f"{self.ratio:.1f}x" if self.peers else ""
        target = f"under {_ms(self.limit)}" if self.limit else f"{self.target:g}x" if self.target else ""
        cells = (self.name, _ms(self.ours), peers, ratio, target + " MISSED" * self.missed, self.note)
        return f"| {' | '.join(cells)} |"


HEADER = "| Job | pybridge (ms) | Peers (ms) | Ratio | Target | Note |\n| --- | --- | --- | --- | --- | --- |"
# A benchmark module has `ROWS`: each row's name, and a function that takes that name and measures it.
Rows = dict[str, Callable[[str], Result | Iterable[Result]]]


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def leaves(value: Any) -> Iterator[Any]:
    """The arrays in any library's batch, with dicts in order of key and text as bytes."""
    if isinstance(value, Mapping):
        value = tuple(value[key] for key in sorted(value))
    if hasattr(value, "dense_shape"):
        value = (value.indices, value.values, value.dense_shape)
    if hasattr(value, "nested_row_splits"):
        value = (value.flat_values, *value.nested_row_lengths())
    if isinstance(value, pb.Ragged):
        value = (value.flat_values, *value.nested_row_lengths)
    if isinstance(value, tuple):
        yield from itertools.chain.from_iterable(map(leaves, value))
        return
    array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    if array.dtype.kind in "OUS":
        texts = [text.encode() if isinstance(text, str) else text for text in array.ravel().tolist()]
        array = np.array(texts, object).reshape(array.shape)
    yield array


def check_equal(name: str, ours: Iterable[Any], theirs: Iterable[Any]) -> None:
    for number, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        for first, second in zip(leaves(mine), leaves(other), strict=True):
            if first.dtype != second.dtype or not np.array_equal(first, second):
                raise AssertionError(f"{name}: output {number} differs:\n{first!r}\n{second!r}")


def drain(job: Job) -> float:
    """Seconds for one pass."""
    start = time.perf_counter()
    collections.deque(job(), maxlen=0)
    return time.perf_counter() - start


def best_time(job: Job) -> float:
    """The best of several passes: at least two, and for a quick job as many as fit in a twentieth of a second."""
    gc.collect()
    times = [drain(job), drain(job)]
    while (len(times) < ROUNDS and sum(times) < _SECONDS_FOR_ONE_JOB) or sum(times) < 0.05:
        times.append(drain(job))
    return min(times)


def compare(
    name: str,
    ours: Job,
    peers: dict[str, Job],
    target: float | None = None,
    check: Callable[[str, Iterable[Any], Iterable[Any]], None] = check_equal,
) -> Result:
    """The check doubles as the warm-up."""
    for peer, job in peers.items():
        check(f"{name}, against {peer}", ours(), job())
    return Result(name, best_time(ours), {peer: best_time(job) for peer, job in peers.items()}, target)
