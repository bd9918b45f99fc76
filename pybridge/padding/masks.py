"""Lengths and masks, which must describe the batch exactly or not at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.errors import ShapeError
from pybridge.padding.options import PadOptions
from pybridge.padding.plan import AxisPlan
from pybridge.structure.dtypes import Array
from pybridge.structure.runs import allocate, pad_runs
from pybridge.structure.tree import Tree


class WithLengths(NamedTuple):
    values: Any
    lengths: Any


class WithMask(NamedTuple):
    values: Any
    mask: Any


class WithLengthsAndMask(NamedTuple):
    values: Any
    lengths: Any
    mask: Any


def result_tree(tree: Tree, options: PadOptions) -> Tree:
    """The structure of a batch, which holds `tree` once for the values and once for each extra."""
    if not (options.return_lengths or options.return_mask):
        return tree
    kind = WithMask if not options.return_lengths else WithLengthsAndMask if options.return_mask else WithLengths
    return Tree(kind, kind._fields, (tree,) * len(kind._fields))


def unmasked_padding(axis: int, index: int) -> ShapeError:
    return ShapeError(
        "axis {axis:ordinal} needs padding, which the mask and lengths would not show.",
        "Pass `mask_axes={needed}` to cover it.",
        index=index,
        axis=axis,
        needed=axis + 1,
    )


def check_covered(plans: Sequence[AxisPlan], bounds: list[int], mask_axes: int) -> None:
    for axis in range(mask_axes, len(plans)):
        padded = (plans[axis].gaps(bounds) > 0) & np.all([plan.kept > 0 for plan in plans[:mask_axes]], axis=0)
        if padded.any():
            raise unmasked_padding(axis, int(padded.argmax()))


def lengths_of(plans: Sequence[AxisPlan], bounds: list[int], mask_axes: int) -> Iterator[Array]:
    lengths = plans[0].kept if mask_axes == 1 else np.stack([plan.kept for plan in plans[:mask_axes]], axis=1)
    return (lengths[first:last].copy() for first, last, _ in plans[0].batches(bounds))


def axis_masks(plan: AxisPlan, bounds: list[int]) -> Iterator[Array]:
    present = allocate((int(plan.kept.max(initial=0)),), np.dtype(bool))
    present[:] = True
    return pad_runs(present, np.zeros_like(plan.kept), plan.kept, plan.left, np.array(False), plan.batches(bounds))


def masks_of(plans: Sequence[AxisPlan], bounds: list[int], mask_axes: int) -> Iterator[Array]:
    each_axis = [axis_masks(plan, bounds) for plan in plans[:mask_axes]]
    return each_axis[0] if len(each_axis) == 1 else map(_crossed, zip(*each_axis, strict=True))


def _crossed(masks: Sequence[Array]) -> Array:
    crossed = allocate((len(masks[0]), *(mask.shape[1] for mask in masks)), np.dtype(bool))
    crossed[...] = True
    for axis, mask in enumerate(masks, 1):
        crossed &= np.expand_dims(mask, tuple(other for other in range(1, crossed.ndim) if other != axis))
    return crossed
