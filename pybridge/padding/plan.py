"""Works out, for many batches at once, how wide each is and where each element goes in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pybridge.errors import ShapeError
from pybridge.padding.rules import Rule
from pybridge.structure.dtypes import Indices


@dataclass(slots=True)
class AxisPlan:
    """On one axis, each element keeps `kept` cells after its first `skipped`, and has `left` cells of padding first."""

    kept: Indices
    skipped: Indices | int
    left: Indices | int
    widths: list[int]

    def batches(self, bounds: list[int]) -> Iterator[tuple[int, int, int]]:
        return zip(bounds, bounds[1:], self.widths, strict=False)

    def gaps(self, bounds: list[int]) -> Indices:
        """How much padding each element gets."""
        return np.array(self.widths, np.int64).repeat(np.diff(bounds)) - self.kept


def limit_of(rule: Rule, axis: int) -> tuple[int, str] | None:
    """The most that an axis may hold, and the option that says so."""
    limits = [(rule.sizes[axis], "padded_shapes")]
    if axis == 0:
        limits[:0] = [(rule.max_length, "max_length"), *([(rule.bound.size, rule.bound.name)] if rule.bound else [])]
    return min(((size, name) for size, name in limits if size is not None), key=lambda limit: limit[0], default=None)


def round_up(sizes: Indices, multiple: int) -> Indices:
    return sizes if multiple == 1 else -(-sizes // multiple) * multiple


def cut(sizes: Indices, rule: Rule, axis: int) -> tuple[Indices, Indices | int]:
    """What each element keeps of an axis, and how much it skips first."""
    unlimited = rule.sizes[axis] is None and rule.max_length is None and rule.bound is None
    limit = None if unlimited else limit_of(rule, axis)
    if limit is None or sizes.max(initial=0) <= limit[0]:
        return sizes, 0
    end = rule.truncate or ("right" if axis == 0 and rule.max_length is not None else None)
    if end is None:
        index = int((sizes > limit[0]).argmax())
        otherwise = "`None` for that size to pad to the longest" if limit[1] == "padded_shapes" else "raise that limit"
        raise ShapeError(
            "{size} long on axis {axis:ordinal}, but {name:code} allows {limit}.",
            f'Pass `truncate="right"` to cut it, or {otherwise}.',
            index=index,
            size=int(sizes[index]),
            axis=axis,
            name=limit[1],
            limit=limit[0],
        )
    kept = np.minimum(sizes, limit[0])
    return kept, sizes - kept if end == "left" else 0


def left_of(gaps: Indices, side: str) -> Indices:
    """How much of the padding comes first. In the center, the odd cell goes right."""
    return gaps if side == "left" else gaps // 2 if side == "center" else np.zeros_like(gaps)


def plan_axis(sizes: Indices, bounds: list[int], rule: Rule, axis: int) -> AxisPlan:
    """For batches of elements `bounds[i]` to `bounds[i + 1]`."""
    kept, skipped = cut(sizes, rule, axis)
    fixed = rule.sizes[axis]
    if fixed is not None or not len(kept):
        widths = [fixed or 0] * (len(bounds) - 1)
    elif len(bounds) == 2:
        widths = [kept.item(kept.argmax())]
    else:
        widths = np.maximum.reduceat(kept, bounds[:-1]).tolist()
    if axis == 0 and rule.multiple_of > 1:
        widths = round_up(np.array(widths), rule.multiple_of).tolist()
    plan = AxisPlan(kept, skipped, 0, widths)
    if rule.side != "right":
        plan.left = left_of(plan.gaps(bounds), rule.side)
    return plan
