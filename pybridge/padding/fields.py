"""Pads one column into batches. Plans are made, and errors raised, at once; the copying is lazy."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.columns import Column, Loose, RaggedColumn, Spans, SparseColumn, Stacked
from pybridge.errors import ShapeError
from pybridge.padding import masks
from pybridge.padding.options import PadOptions
from pybridge.padding.plan import AxisPlan, plan_axis
from pybridge.padding.rules import Rule
from pybridge.padding.stacking import sparse_batches, stack_column
from pybridge.structure.arrays import is_masked, offsets, tidy
from pybridge.structure.dtypes import Array, Indices
from pybridge.structure.ragged import Ragged, deepen
from pybridge.structure.runs import allocate, filled, in_parts, pad_runs


class Padded(NamedTuple):
    """A field's values, lengths and mask, batch by batch."""

    values: Iterator[Any]
    lengths: Iterator[Any] = itertools.repeat(None)
    mask: Iterator[Any] = itertools.repeat(None)


def pad_column(column: Column, bounds: list[int], rule: Rule, options: PadOptions) -> Padded:
    if not rule.sizes:
        return Padded(stack_column(column, bounds))
    if isinstance(column, RaggedColumn):
        batches = [_pad_ragged(column, first, last, rule, options) for first, last in itertools.pairwise(bounds)]
        return Padded(*(itertools.chain.from_iterable(parts) for parts in zip(*batches, strict=True)))
    if isinstance(column, Stacked):
        column = column.spans()
    if isinstance(column, Spans) and _inner_fits(column, rule):
        plan = plan_axis(column.lengths, bounds, rule, 0)
        starts = column.starts if isinstance(plan.skipped, int) else column.starts + plan.skipped
        values = pad_runs(column.values, starts, plan.kept, plan.left, rule.fill, plan.batches(bounds))
        if not (options.return_lengths or options.return_mask):
            return Padded(values)
        inner = [np.full(len(starts), size) for size in column.values.shape[1 : options.mask_axes]]
        plans = [plan, *(plan_axis(sizes, bounds, rule, axis) for axis, sizes in enumerate(inner, 1))]
    elif isinstance(column, SparseColumn):
        plans = _plan_axes(column.shapes, bounds, rule)
        values = _pad_sparse(column, bounds, plans)
    else:
        loose = column if isinstance(column, Loose) else Loose(list(_views(column)))
        plans = _plan_axes(loose.shapes(), bounds, rule)
        values = _pad_arrays(loose.items, bounds, plans, rule.fill)
    if not (options.return_lengths or options.return_mask):
        return Padded(values)
    masks.check_covered(plans, bounds, options.mask_axes)
    padded = Padded(values, masks.lengths_of(plans, bounds, options.mask_axes))
    return padded._replace(mask=masks.masks_of(plans, bounds, options.mask_axes)) if options.return_mask else padded


def _views(column: Column) -> Iterator[Array]:
    return column.views() if isinstance(column, Spans) else column.leaves()


def _inner_fits(column: Spans, rule: Rule) -> bool:
    inner = column.values.shape[1:]
    return not inner or all(size in (None, actual) for size, actual in zip(rule.sizes[1:], inner, strict=True))


def _plan_axes(shapes: Indices, bounds: list[int], rule: Rule) -> list[AxisPlan]:
    return [plan_axis(sizes, bounds, rule, axis) for axis, sizes in enumerate(shapes.T)]


def _slices(starts: Indices | int, plan: AxisPlan) -> list[slice]:
    ends = plan.kept + starts
    return list(map(slice, (ends - plan.kept).tolist(), ends.tolist()))


def _pad_arrays(items: Sequence[Array], bounds: list[int], plans: list[AxisPlan], fill: Array) -> Iterator[Array]:
    sources = list(zip(*(_slices(plan.skipped, plan) for plan in plans), strict=True))
    targets = list(zip(*(_slices(plan.left, plan) for plan in plans), strict=True))
    only_first_axis = not any(plan.gaps(bounds).any() for plan in plans[1:])

    def padded(first: int, last: int, *widths: int) -> Array:
        masked = is_masked(fill) or any(map(is_masked, items[first:last]))
        # Filling only the gaps spares large batches a second pass through memory.
        gaps_only = only_first_axis and not masked
        shape = (last - first, *widths)
        out = allocate(shape, fill.dtype) if gaps_only else filled(shape, fill, masked)

        def copy(start: int, end: int) -> None:
            for index in range(start, end):
                row, target = out[index - first], targets[index]
                row[target] = items[index][sources[index]]
                if gaps_only:
                    row[: target[0].start] = row[target[0].stop :] = fill

        in_parts(copy, first, last, 0 if masked else out.nbytes)
        return tidy(out)

    return map(padded, bounds, bounds[1:], *(plan.widths for plan in plans))


def _pad_sparse(column: SparseColumn, bounds: list[int], plans: list[AxisPlan]) -> Iterator[Any]:
    counts = column.indices.lengths
    if any(
        not np.array_equal(plan.kept, sizes) or np.any(plan.left)
        for plan, sizes in zip(plans, column.shapes.T, strict=True)
    ):
        rows = np.repeat(np.arange(len(counts)), counts)
        indices, inside = column.indices.joined(), np.ones(len(rows), bool)
        for along, plan in zip(indices.T, plans, strict=True):
            along -= np.broadcast_to(plan.skipped, len(counts))[rows]
            inside &= (along >= 0) & (along < plan.kept[rows])
            along += np.broadcast_to(plan.left, len(counts))[rows]
        counts = np.bincount(rows[inside], minlength=len(counts))
        values = Spans.packed(column.values.joined()[inside], counts)
        column = SparseColumn(Spans.packed(indices[inside], counts), values, column.shapes)
    return sparse_batches(column, bounds, np.array([plan.widths for plan in plans]).T)


def _pad_ragged(column: RaggedColumn, first: int, last: int, rule: Rule, options: PadOptions) -> Padded:
    """One batch. Each level is padded as a table of row numbers, -1 for padding, so that values are copied once."""
    ragged = column.stack(first, last)
    described = options.mask_axes if options.return_lengths or options.return_mask else 0
    inner = zip(rule.sizes[ragged.ragged_rank :], ragged.flat_values.shape[1:], strict=True)
    if described > ragged.ragged_rank or any(size not in (None, actual) for size, actual in inner):
        ragged = deepen(ragged, len(rule.sizes))
    rows, shape, lengths = np.arange(last - first), [last - first], []
    mask: Array | None = None
    for axis, level in enumerate(ragged.nested_row_lengths):
        try:
            plan = plan_axis(np.append(level, 0)[rows], [0, len(rows)], rule, axis)
            if described:
                lengths.append(_ragged_lengths(plan, (rows >= 0).reshape(shape[0], -1), axis, options))
        except ShapeError as error:
            raise error.at(index=first + (error.index or 0) * shape[0] // len(rows)) from None
        shape += plan.widths
        if options.return_mask and axis < described:
            mask = next(masks.axis_masks(plan, [0, len(rows)])).reshape(shape)
        starts = offsets(level)[rows] + plan.skipped
        if axis + 1 == ragged.ragged_rank:
            break
        numbers = np.arange(len(ragged.nested_row_lengths[axis + 1]))
        rows = next(pad_runs(numbers, starts, plan.kept, plan.left, np.array(-1), plan.batches([0, len(rows)]))).ravel()
    values = _ragged_values(ragged, starts, plan, rule.fill, shape)
    covered = np.stack(lengths[:described], axis=1) if described > 1 else lengths[0] if described else None
    return Padded(values, iter([covered]), iter([mask]))


def _ragged_values(ragged: Ragged, starts: Indices, plan: AxisPlan, fill: Array, shape: list[int]) -> Iterator[Array]:
    for values in pad_runs(ragged.flat_values, starts, plan.kept, plan.left, fill, plan.batches([0, len(starts)])):
        yield values.reshape(*shape, *ragged.flat_values.shape[1:])


def _ragged_lengths(plan: AxisPlan, real: Array, axis: int, options: PadOptions) -> Indices:
    """Each element's length on this axis, where `real` marks its rows. An error's index is a row's."""
    kept = plan.kept.reshape(real.shape)
    longest: Indices = kept.max(axis=1, initial=0)
    if axis >= options.mask_axes and (padded := real & (kept < plan.widths[0])).any():
        raise masks.unmasked_padding(axis, int(padded.argmax()))
    if options.return_lengths and (uneven := real & (kept < longest[:, None])).any():
        remedy = "Pass `return_mask=True` instead of `return_lengths`."
        problem = "its rows differ in length on axis {axis:ordinal}, so no one length describes them."
        raise ShapeError(problem, remedy, index=int(uneven.argmax()), axis=axis)
    return longest
