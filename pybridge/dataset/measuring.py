"""Finds the lengths of elements, with no call to user code."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Table
from pybridge.errors import Error, ShapeError, StructureError
from pybridge.padding import Padder
from pybridge.padding.plan import limit_of, round_up
from pybridge.padding.rules import Rule, Rules
from pybridge.structure.dtypes import Indices
from pybridge.structure.options import unknown_field


class Measure:
    """The longest first axis among an element's sequences, or among the fields at `place`, a name or a path.

    With `padded`, it is the width that the element needs after `padder` has cut and rounded it.
    """

    def __init__(self, padder: Padder, place: Any = None, padded: bool = False) -> None:
        self._padder = padder
        self._path = None if place is None else tuple(place) if isinstance(place, list | tuple) else (place,)
        self._padded = padded
        self._rules: Rules | None = None
        self._fields: list[int] = []

    def __call__(self, chunk: Chunk, first: int) -> tuple[Indices, Exception | None]:
        """The lengths up to the first element that cannot be measured, and why not. `first` is the chunk's position."""
        if self._rules is None:
            rules = self._padder.rules(chunk.take(slice(1)).table())
            self._fields, self._rules = self._chosen(rules), rules
        tree, error = self._rules.tree, None
        if isinstance(chunk, Table) and chunk.tree == tree:
            sizes = [chunk.columns[field].first_sizes() for field in self._fields]
            lengths = np.array([np.zeros(len(chunk), np.int64) if size is None else size for size in sizes])
        else:
            rows = []
            try:
                for leaves in map(tree.flatten, chunk):
                    rows.append([(getattr(leaves[field], "shape", None) or (0,))[0] for field in self._fields])
            except StructureError as mismatch:
                error = mismatch.at(index=first + len(rows))
            lengths = np.array(rows, np.int64).reshape(len(rows), len(self._fields)).T
        if self._padded:
            lengths = np.array(
                [_width(sizes, self._rules.fields[field]) for sizes, field in zip(lengths, self._fields, strict=True)]
            )
        return lengths.max(axis=0), error

    def _chosen(self, rules: Rules) -> list[int]:
        fields = rules.sequences(range(len(rules.fields)) if self._path is None else _fields_at(self._path, rules))
        if not fields:
            remedy = "Use elements, or name a field, with at least one axis."
            raise ShapeError("there is no sequence to take a length from.", remedy, path=self._path)
        return fields


def _fields_at(wanted: tuple[Hashable, ...], rules: Rules) -> list[int]:
    paths = rules.tree.paths
    fields = [field for field, path in enumerate(paths) if path[: len(wanted)] == wanted]
    if not fields and len(wanted) == 1 and isinstance(wanted[0], str):  # A name is found at any depth.
        fields = [field for field, path in enumerate(paths) if wanted[0] in path]
    if not fields:
        known: list[Hashable] = [path[-1] if len(wanted) == 1 else path for path in paths if path]
        refusal: Error = unknown_field("element_length_func", wanted[0] if len(wanted) == 1 else wanted, known, ())
        raise refusal
    return fields


def _width(sizes: Indices, rule: Rule) -> Indices:
    limit = limit_of(rule, 0)
    if rule.sizes[0] is not None:
        sizes = np.full_like(sizes, rule.sizes[0])
    elif limit is not None and (rule.truncate or rule.max_length is not None):
        sizes = np.minimum(sizes, limit[0])
    return round_up(sizes, rule.multiple_of)
