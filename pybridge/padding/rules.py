"""Reads the padding options against an element, giving a rule for each field."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.errors import ArgumentError, DTypeError, Error, Path, ShapeError
from pybridge.padding.options import Bound, PadOptions
from pybridge.structure import dtypes
from pybridge.structure.arguments import flag, is_size, one_of, size_or_none, whole
from pybridge.structure.dtypes import Array
from pybridge.structure.fills import as_fill, fit_fill
from pybridge.structure.options import Setting, child_fields, read_option
from pybridge.structure.specs import ArraySpec, NoneSpec, Shape, SparseSpec, Spec, is_blank, rank_of
from pybridge.structure.tree import Tree

SIDES = ("right", "left", "center")


@dataclass(slots=True)
class Rule:
    """How to pad one field. `sizes` has an entry for each axis, None for the longest in the batch."""

    path: Path
    spec: Spec
    sizes: tuple[int | None, ...]
    declared: bool
    side: str = "right"
    max_length: int | None = None
    truncate: str | None = None
    multiple_of: int = 1
    bound: Bound | None = None
    fill: Array = None  # type: ignore[assignment]  # Set for every field that has axes.


class Rules:
    """The rules for elements of one structure and type. `alike` lists fields that must be equally long."""

    def __init__(
        self,
        options: PadOptions,
        tree: Tree,
        specs: Sequence[Spec],
        declared: Sequence[bool],
        bound: Bound | None = None,
    ) -> None:
        self.tree = tree
        self.fields = [
            Rule(path, spec, (None,) * rank_of(spec), fixed)
            for path, spec, fixed in zip(tree.paths, specs, declared, strict=True)
        ]
        self.alike: list[tuple[str, list[int]]] = []
        self.has_blank = any(map(is_blank, specs))
        self._read_shapes(options.padded_shapes)
        self._read_fills(options.padding_values)
        for name, default, choices in (("side", "right", SIDES), ("truncate", None, SIDES[:2])):
            for setting in self._changed(name, getattr(options, name), default):
                self._read_choice(name, setting, choices)
        for name, neutral in (("max_length", None), ("multiple_of", 1)):
            for setting in self._changed(name, getattr(options, name), neutral):
                self._read_length(name, setting)
        if bound is not None:
            self._read_bound(bound)

    def _changed(self, name: str, option: Any, default: Any) -> list[Setting]:
        return [] if option is default else read_option(name, option, self.tree)

    def with_axes(self, fields: Sequence[int]) -> list[int]:
        return [field for field in fields if self.fields[field].sizes]

    def sequences(self, fields: Sequence[int]) -> list[int]:
        """Those of `fields` that give an element its length: all with axes, less declared ones if any others remain."""
        candidates = self.with_axes(fields)
        return [field for field in candidates if not self.fields[field].declared] or candidates

    def _is_one_shape(self, option: Any, node: Tree, fields: range) -> bool:
        if not all(map(is_size, option)):
            return False
        if node.kind is None or len(option) != len(node.children):
            return True
        for size, below in zip(option, child_fields(node, fields), strict=True):
            ranks = {len(self.fields[field].sizes) for field in self.with_axes(below)}
            if size_or_none(size) is not None and ranks != {1}:
                return True
        return False

    def _read_shapes(self, option: Any) -> None:
        for setting in [] if option is None else read_option("padded_shapes", option, self.tree, self._is_one_shape):
            shape = _as_shape(setting)
            if shape is None:
                continue
            for field in self.with_axes(setting.fields) if len(setting.fields) > 1 else setting.fields:
                rule = self.fields[field]
                if not isinstance(rule.spec, ArraySpec):
                    continue
                if len(shape) != len(rule.sizes) and not (shape and is_blank(rule.spec)):
                    raise ShapeError(
                        "`padded_shapes` gives {shape:shape}, of rank {given}, but the field has rank {rank}.",
                        "Give one size for each axis, leaving out the batch's, or `None` to pad to the longest.",
                        path=rule.path,
                        shape=shape,
                        given=len(shape),
                        rank=len(rule.sizes),
                    )
                rule.sizes = shape
                rule.declared |= bool(shape) and shape[0] is not None

    def _read_fills(self, option: Any) -> None:
        values: dict[int, Any] = {}
        for setting in self._changed("padding_values", option, None):
            values.update(dict.fromkeys(self._served_by(setting), setting.value))
        for field, rule in enumerate(self.fields):
            if isinstance(rule.spec, ArraySpec) and rule.sizes:
                value = values.get(field)
                try:
                    # Empty lists are float64 for want of a type, so a pad value that is no number gives them one.
                    given = as_fill(value) if value is not None and is_blank(rule.spec) else None
                    retypes = given is not None and dtypes.kind(given.dtype) != "number"
                    rule.fill = as_fill(value) if retypes else fit_fill(value, rule.spec.dtype)
                except Error as error:
                    raise error.at(path=rule.path) from None

    def _served_by(self, setting: Setting) -> Iterator[int]:
        specs = {
            field: spec
            for field in self.with_axes(setting.fields)
            if isinstance(spec := self.fields[field].spec, ArraySpec)
        }
        dense = [field for field, spec in specs.items() if not isinstance(spec, SparseSpec)]
        try:
            given = as_fill(setting.value)
        except Error as error:
            raise error.at(path=setting.path) from None
        if not specs and sum(not isinstance(self.fields[field].spec, NoneSpec) for field in setting.fields) > 1:
            problem = "the pad value {value:literal} serves no field, since all are scalars."
            raise DTypeError(problem, "Leave out `padding_values`.", path=setting.path, value=setting.value)
        kind = dtypes.kind(given.dtype)
        own_kind = [field for field in dense if dtypes.kind(specs[field].dtype) == kind or is_blank(specs[field])]
        # With none of its own kind it is tried on all, so that it either fits (1 for bool) or is an error.
        return iter(own_kind if own_kind and given is not np.ma.masked else dense)

    def _read_choice(self, name: str, setting: Setting, choices: Sequence[str]) -> None:
        try:
            choice = one_of(name, setting.value, choices)
        except Error as error:
            raise error.at(path=setting.path) from None
        for field in setting.fields:
            setattr(self.fields[field], name, choice)

    def _read_length(self, name: str, setting: Setting) -> None:
        try:
            value = whole(name, setting.value, 0 if name == "max_length" else 1)
        except Error as error:
            raise error.at(path=setting.path) from None
        if (name, value) == ("multiple_of", 1):
            return
        fields = self.with_axes(setting.fields)
        if len(setting.fields) > 1:
            fields = [field for field in fields if not self.fields[field].declared]
            if not fields:
                raise ArgumentError(
                    "{name:code} serves no field: each is a scalar or has a declared first axis.",
                    "Give {name:code} for just the field that you mean, by name or position.",
                    path=setting.path,
                    name=name,
                )
        for field in fields:
            setattr(self.fields[field], name, value)
        if len(fields) > 1:
            self.alike.append((name, fields))

    def _read_bound(self, bound: Bound) -> None:
        for setting in read_option(bound.name, bound.fields, self.tree):
            for field in self.sequences(setting.fields) if flag(bound.name, setting.value) else ():
                rule = self.fields[field]
                rule.bound = bound._replace(
                    size=bound.size if bound.pads else bound.size - bound.size % rule.multiple_of
                )
                if bound.pads and rule.sizes[0] is None:
                    rule.sizes = (bound.size, *rule.sizes[1:])
                elif bound.pads:
                    rule.bound = None
                elif (rule.sizes[0] or 0) > rule.bound.size or not rule.bound.size:
                    problem = "`padded_shapes` or `multiple_of` makes one row longer than {name:code}, {size}."
                    raise ArgumentError(problem, "Raise {name:code}.", path=rule.path, name=bound.name, size=bound.size)


def _as_shape(setting: Setting) -> Shape | None:
    """None where every axis is padded to the longest, whatever the rank."""
    value = setting.value
    if not isinstance(value, np.ndarray | np.generic):
        value = getattr(value, "shape", value)  # Ours and TensorFlow's specs.
    if isinstance(value, Spec) or getattr(value, "rank", 0) is None:
        return None
    if is_size(value):
        return None if size_or_none(value) is None else Shape([value])
    sizes = value.as_list() if hasattr(value, "as_list") else value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(sizes, list | tuple) or not all(map(is_size, sizes)):
        remedy = "Use whole numbers, and `None` to pad an axis to the longest."
        raise ArgumentError(
            "{value:literal} in `padded_shapes` is not a shape.", remedy, path=setting.path, value=value
        )
    return Shape(sizes)
