"""Refuses the ways of dividing a dataset that would put an element on both sides.

Each check runs on a stage's input as it is built. `Run.guarded` runs it again on each dataset that a function
upstream returns, since a shuffle may hide there.
"""

from __future__ import annotations

from pybridge.dataset.stage import Stage
from pybridge.errors import PipelineError


def _differs_between_processes(root: Stage) -> bool:
    # A stage that calls user code has a seed only for the datasets that the code returns.
    sources = (stage.randomness() for stage in root.walk() if not stage.calls_user_code)
    return any(source is not None and not source.chosen for source in sources)


def check_skip(upstream: Stage) -> None:
    if upstream.reorders_each_pass():
        raise PipelineError(
            "`skip` after a shuffle drops other elements on each pass, so held-out data would leak into training.",
            "Use `split` before the shuffle, or shuffle with `reshuffle_each_iteration=False`.",
        )


def check_shard(upstream: Stage) -> None:
    if _differs_between_processes(upstream):
        raise PipelineError(
            "`shard` after a shuffle with no seed gives each process its own order, so shards would overlap.",
            "Shard before the shuffle, give the shuffle a `seed`, or use `split`.",
        )


def check_split(upstream: Stage) -> None:
    repeats = any(stage.name == "repeat" and getattr(stage, "count", 0) > 1 for stage in upstream.walk())
    if repeats or upstream.reorders_each_pass() or _differs_between_processes(upstream):
        problem = "`split` after a shuffle or `repeat` would put the same element in several parts."
        raise PipelineError(problem, "Split first, which is random in itself, and then shuffle or repeat each part.")
