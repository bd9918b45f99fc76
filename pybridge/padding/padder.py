"""Pads tables into batches."""

from __future__ import annotations

import functools
import itertools
import pickle
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pybridge.columns import Spans, Table
from pybridge.errors import ArgumentError, Error, LimitError, ShapeError
from pybridge.padding.fields import pad_column
from pybridge.padding.masks import result_tree
from pybridge.padding.options import Bound, PadOptions
from pybridge.padding.plan import round_up
from pybridge.padding.rules import Rule, Rules
from pybridge.padding.stacking import shapes_of
from pybridge.structure.specs import ArraySpec, NoneSpec, SparseSpec, Spec, TensorSpec, is_blank, specs_by_path
from pybridge.structure.tree import Tree

_BLANK = TensorSpec((0,), np.float64)
_REMEMBERED_LAYOUTS = 64


def _has_declared_length(spec: Spec) -> bool:
    return isinstance(spec, ArraySpec) and bool(spec.shape) and spec.shape[0] is not None


class Padder:
    """Pads with one set of options. `known_spec` tells which fields have a declared first axis."""

    def __init__(self, options: PadOptions, known_spec: Any = None, bound: Bound | None = None) -> None:
        self.options = options
        self.bound = bound
        self._declared = {path for path, spec in specs_by_path(known_spec).items() if _has_declared_length(spec)}
        self._rules: dict[Hashable, Rules] = {}

    def _read(self, tree: Tree, specs: list[Spec]) -> Rules:
        return Rules(self.options, tree, specs, [path in self._declared for path in tree.paths], self.bound)

    def rules(self, table: Table) -> Rules:
        layout = table.layout()
        rules = self._rules.get(layout)
        if rules is None:
            if len(self._rules) == _REMEMBERED_LAYOUTS:
                self._rules.clear()
            specs = [_BLANK if isinstance(c, Spans) and c.is_blank() else c.spec() for c in table.columns]
            rules = self._rules[layout] = self._read(table.tree, specs)
        return rules

    def batches(self, table: Table, bounds: list[int]) -> Iterator[Any]:
        """Batches of elements `bounds[i]` to `bounds[i + 1]`, which run from 0 to the table's length.

        Faults in the data are raised at once, and lack of memory when it is met. An error's index is into the table.
        """
        return _within_memory(self._planned(table, bounds), table, bounds)

    def batch(self, table: Table) -> Any:
        """The whole table as one batch."""
        batches = self._planned(table, [0, table.length])
        try:
            return next(batches)
        except LimitError as error:
            raise _too_large(error, table, 0, table.length) from None

    def _planned(self, table: Table, bounds: list[int]) -> Iterator[Any]:
        rules, options = self.rules(table), self.options
        for name, fields in rules.alike:
            check_alike(table, fields, "Give {name:code} for just the field that you mean, by name or position.", name)
        if rules.has_blank:
            table = table.typed_like([_typed(rule) for rule in rules.fields])
        padded = []
        for column, rule in zip(table.columns, rules.fields, strict=True):
            try:
                padded.append(pad_column(column, bounds, rule, options))
            except LimitError as error:
                raise _too_large(error, table, 0, len(table)) from None
            except Error as error:
                raise error.at(path=rule.path) from None
        parts = [field.values for field in padded]
        parts += [field.lengths for field in padded] if options.return_lengths else []
        parts += [field.mask for field in padded] if options.return_mask else []
        return result_tree(table.tree, options).build_each(parts, len(bounds) - 1)

    def spec(self, element_spec: Any, batch_size: int | None) -> Any:
        """The spec of the batches. It also checks the options against the elements."""
        tree, options = Tree.of(element_spec), self.options
        rules = self._read(tree, tree.flatten(element_spec)).fields
        shapes = [(batch_size, *_padded_sizes(rule)) for rule in rules]
        parts = [_padded_spec(rule.spec, shape) for rule, shape in zip(rules, shapes, strict=True)]
        covered = [shape[: options.mask_axes + 1] for shape in shapes]
        if options.return_lengths:
            lengths = [shape[:1] if options.mask_axes == 1 else (batch_size, len(shape) - 1) for shape in covered]
            parts += [
                TensorSpec(shape, np.int64) if rule.sizes else NoneSpec()
                for rule, shape in zip(rules, lengths, strict=True)
            ]
        if options.return_mask:
            parts += [
                TensorSpec(shape, bool) if rule.sizes else NoneSpec()
                for rule, shape in zip(rules, covered, strict=True)
            ]
        return result_tree(tree, options).build(parts)


def _typed(rule: Rule) -> Spec:
    return TensorSpec(rule.sizes, rule.fill.dtype) if is_blank(rule.spec) else rule.spec


def _padded_sizes(rule: Rule) -> list[int | None]:
    if not isinstance(rule.spec, ArraySpec) or not rule.sizes:
        return []
    known = itertools.chain(rule.spec.shape, itertools.repeat(None))
    sizes = [actual if size is None else size for size, actual in zip(rule.sizes, known, strict=False)]
    if sizes[0] is not None:
        if rule.sizes[0] is None:
            sizes[0] = min(
                size for size in (sizes[0], rule.max_length, rule.bound and rule.bound.size) if isinstance(size, int)
            )
        sizes[0] = int(round_up(np.array(sizes[0]), rule.multiple_of))
    return sizes


def _padded_spec(spec: Spec, shape: tuple[int | None, ...]) -> Spec:
    if not isinstance(spec, ArraySpec):
        return spec
    return (SparseSpec if isinstance(spec, SparseSpec) else TensorSpec)(shape, spec.dtype)


def check_alike(table: Table, fields: list[int], remedy: str, name: str) -> None:
    """Requires `fields` to be equally long within each element."""
    sizes = np.array([table.columns[field].first_sizes() for field in fields])
    differs = sizes != sizes[0]
    if differs.any():
        index = int(differs.any(axis=0).argmax())
        other = int(differs[:, index].argmax())
        raise ShapeError(
            "{size} long, but field {first:path} is {first_size}, and {name:code} covers both.",
            remedy,
            index=index,
            path=table.tree.paths[fields[other]],
            size=int(sizes[other, index]),
            first=table.tree.paths[fields[0]],
            first_size=int(sizes[0, index]),
            name=name,
        )


def _within_memory(batches: Iterator[Any], table: Table, bounds: list[int]) -> Iterator[Any]:
    for number in range(len(bounds) - 1):
        try:
            yield next(batches)
        except LimitError as error:
            raise _too_large(error, table, bounds[number], bounds[number + 1]) from None


def _too_large(refusal: LimitError, table: Table, first: int, last: int) -> LimitError:
    extents = np.array(
        [
            np.zeros(last - first, np.int64) if column.first_sizes() is None else shapes_of(column).max(axis=1)
            for column in table.take(slice(first, last)).columns
        ]
    )
    field, index = np.unravel_index(extents.argmax(), extents.shape)
    return LimitError(
        "at {longest:,} it is the longest of a batch that would take {gigabytes:,.1f} GB, more than the free memory.",
        "Cut it with `max_length`, or use a smaller batch, smaller `padded_shapes`, or `batch_by_tokens`.",
        path=table.tree.paths[field],
        index=first + int(index),
        longest=int(extents.max()),
        **refusal.values,
    )


def listed(elements: Any) -> list[Any]:
    """The items of an argument that should be a list of elements."""
    if type(elements) is not list:
        if (
            isinstance(elements, Mapping | str | bytes)
            or not isinstance(elements, Iterable)
            or hasattr(elements, "columns")
        ):
            raise ArgumentError(
                "`elements` must be a list with an item for each element, not {value:literal}.",
                "If you have a column for each field, use `from_tensor_slices`.",
                value=elements,
            )
        if getattr(elements, "endless", False):
            raise ArgumentError("`elements` is a dataset that never ends.", "Use `take` first.")
    return list(elements)


@functools.lru_cache(maxsize=32)
def _remembered_padder(options: bytes) -> Padder:
    return Padder(PadOptions(*pickle.loads(options)))


def shared_padder(*options: Any) -> Padder:
    """Spares a collate function reading the same options on every call. Pickled, they are an exact key."""
    try:
        return _remembered_padder(pickle.dumps(options))
    except (pickle.PicklingError, AttributeError, TypeError):
        return Padder(PadOptions(*options))


def pad(
    elements: Iterable[Any],
    padded_shapes: Any = None,
    padding_values: Any = None,
    *,
    side: Any = "right",
    max_length: Any = None,
    truncate: Any = None,
    multiple_of: Any = 1,
    return_lengths: bool = False,
    return_mask: bool = False,
    mask_axes: int = 1,
) -> Any:
    """Pads a list of elements into one batch, nested like them. It also serves as a collate function.

    Each of the first six options is one value for all fields, or is nested like the elements.

    Args:
        padded_shapes: the sizes to pad to. None or -1 is the longest in the batch.
        padding_values: what to pad with. The defaults are 0, False and the empty string.
        side: where the padding goes: "right", "left" or "center".
        max_length: cuts the first axis to this, without padding up to it.
        truncate: the end to drop from what is too long, "right" or "left". With no `max_length` it has no default.
        multiple_of: rounds the first axis up.
        return_lengths, return_mask: return a named tuple `(values, lengths, mask)` of those asked for.
        mask_axes: how many axes the lengths and the mask cover.

    >>> pb.pad([[1, 2, 3], [4]]).tolist()
    [[1, 2, 3], [4, 0, 0]]
    >>> batch = pb.pad([{"x": [7], "y": 0}, {"x": [8, 9], "y": 1}], padding_values=-1, side="left", return_lengths=True)
    >>> batch.values["x"].tolist(), batch.lengths
    ([[-1, 7], [8, 9]], {'x': array([1, 2]), 'y': None})
    """
    given = (
        padded_shapes,
        padding_values,
        side,
        max_length,
        truncate,
        multiple_of,
        return_lengths,
        return_mask,
        mask_axes,
    )
    rows = listed(elements)
    if not rows:
        raise ArgumentError("there are no elements to pad.", "Pass at least one.")
    return shared_padder(*given).batch(Table.of(rows))
