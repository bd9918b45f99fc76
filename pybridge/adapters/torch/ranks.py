"""What the ranks of `torch.distributed` must agree on before they split a dataset."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch.distributed as dist

from pybridge.dataset.encoding import fingerprint
from pybridge.dataset.randomness import Key, Randomness
from pybridge.dataset.sources import InMemory
from pybridge.dataset.splitting import Place, with_inputs
from pybridge.dataset.stage import Stage
from pybridge.errors import PipelineError

ALONE: Place = (1, 0)


def rank_place() -> Place | None:
    """None until there is a process group."""
    return (dist.get_world_size(), dist.get_rank()) if dist.is_available() and dist.is_initialized() else None


def agreed_keys(stage: Stage, keys: list[Key]) -> list[Key]:
    """The first rank's keys. The ranks must have the same pipeline, but for its seeds."""
    offers: list[tuple[str, list[Key]]] = [("", [])] * dist.get_world_size()
    dist.all_gather_object(offers, (fingerprint(_unseeded(stage)) + _first_rows(stage), keys))
    if len({pipeline for pipeline, _ in offers}) > 1:
        raise PipelineError(
            "the ranks have different pipelines or files, so splitting them among the ranks would drop records.",
            "If each rank has its own part already, pass `split_ranks=False`. Otherwise build the same dataset on all.",
        )
    return offers[0][1]


def _first_rows(root: Stage) -> str:
    """A fingerprint knows data in memory only by its length and spec, which each rank's own part would share."""
    return repr([stage.table.take(slice(8)).rows() for stage in root.walk() if isinstance(stage, InMemory)])


def _unseeded(stage: Stage) -> Stage:
    changed: dict[str, Any] = {"source": Randomness(0)} if hasattr(stage, "source") else {}
    return dataclasses.replace(with_inputs(stage, list(map(_unseeded, stage.inputs()))), **changed)
