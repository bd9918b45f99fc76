"""R shows int32 and int64 alike, and float32 and float64, so datasets that differ only in that way must combine."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

from pybridge.columns import Chunk, Rows
from pybridge.dataset import Dataset
from pybridge.dataset.conforming import conform_to_spec
from pybridge.dataset.randomness import Run
from pybridge.dataset.stage import Cursor, Relay, SameCount
from pybridge.errors import StructureError
from pybridge.structure import dtypes
from pybridge.structure.nest import map_structure
from pybridge.structure.specs import ArraySpec


def widened(datasets: list[Dataset]) -> list[Dataset]:
    """The datasets, with each numeric field in the widest dtype that any of them has for it."""
    specs = [dataset.stage.known_spec() for dataset in datasets]
    known = [spec for spec in specs if spec is not None]
    try:
        wide = [spec and functools.reduce(functools.partial(map_structure, _wider), known, spec) for spec in specs]
    except StructureError:  # The stage that combines them will say what is wrong.
        return datasets
    return [
        dataset if new == old else Dataset(_Widened(dataset.stage, new))
        for dataset, old, new in zip(datasets, specs, wide, strict=True)
    ]


def _wider(spec: Any, other: Any) -> Any:
    if isinstance(spec, ArraySpec) and isinstance(other, ArraySpec):
        common = dtypes.promote(spec.dtype, other.dtype)
        if common is not None:
            return dataclasses.replace(spec, dtype=common)
    return spec


@dataclass(eq=False, repr=False)
class _Widened(SameCount):
    wide_spec: Any
    name = "widen"

    def open(self, run: Run) -> Cursor:
        return _Widening(self.upstream.open(run), self.wide_spec)

    def spec(self, probe: bool) -> Any:
        return self.wide_spec


class _Widening(Relay):
    def __init__(self, upstream: Cursor, spec: Any) -> None:
        super().__init__(upstream)
        self._spec = spec

    def _pull(self, limit: int) -> Chunk | None:
        chunk = self.upstream.pull(limit)
        return None if chunk is None else Rows([conform_to_spec(element, self._spec) for element in chunk])
