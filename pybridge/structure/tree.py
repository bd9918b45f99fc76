"""How a value is nested. Tuples, namedtuples and mappings are structure; everything else is a leaf."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pybridge.errors import LimitError, Path, StructureError

MAX_DEPTH = 64


def too_deep() -> LimitError:
    remedy = "Flatten the value, and check that it does not contain itself."
    return LimitError("nested more than {limit} levels deep.", remedy, limit=MAX_DEPTH)


def node_of(value: Any) -> tuple[type, tuple[Hashable, ...]] | None:
    """The kind and keys of a value that is structure."""
    kind = _kind_of(type(value))  # type: ignore[arg-type]
    if kind is None:
        return None
    return kind, tuple(range(len(value))) if kind is tuple else tuple(value) if kind is dict else value._fields


@functools.lru_cache(maxsize=256)
def _kind_of(cls: type) -> type | None:
    if issubclass(cls, tuple):
        return cls if cls is tuple or hasattr(cls, "_fields") else None
    return dict if issubclass(cls, Mapping) else None


@dataclass(frozen=True)
class Tree:
    """A nesting, worked out once. `kind` is `tuple`, `dict` or a namedtuple's class, and None for a leaf."""

    kind: type | None = None
    keys: tuple[Hashable, ...] = ()
    children: tuple[Tree, ...] = ()

    @staticmethod
    def of(value: Any, depth: int = 0) -> Tree:
        node = node_of(value)
        if node is None:
            return LEAF
        if depth == MAX_DEPTH:
            raise too_deep()
        items = value.values() if node[0] is dict else value
        return Tree(*node, tuple(Tree.of(item, depth + 1) for item in items))

    @staticmethod
    def tuple_of(children: Iterable[Tree]) -> Tree:
        children = tuple(children)
        return Tree(tuple, tuple(range(len(children))), children)

    def __hash__(self) -> int:
        return hash(self.keys)

    @functools.cached_property
    def paths(self) -> tuple[Path, ...]:
        if self.kind is None:
            return ((),)
        return tuple((key, *path) for key, child in zip(self.keys, self.children, strict=True) for path in child.paths)

    def items_of(self, value: Any) -> Sequence[Any]:
        """The children of `value` in this node's order; an error unless it is the same kind of node."""
        node = node_of(value)
        if node is None and self.kind is None:
            return ()
        if node is not None and node[0] is self.kind and len(node[1]) == len(self.keys):
            if self.kind is not dict:
                return tuple(value)
            if all(key in value for key in self.keys):
                return [value[key] for key in self.keys]
        raise self.mismatch(node)

    def mismatch(self, node: tuple[type, tuple[Hashable, ...]] | None) -> StructureError:
        kind, keys = node or (None, ())
        remedy = "Give every element the same fields, nested in the same way."
        if kind is dict and self.kind is dict:
            absent = [key for key in self.keys if key not in keys]
            extra = [key for key in keys if key not in self.keys]
            parts = ["lacks {absent:literal}"] * bool(absent) + ["has the unexpected {extra:literal}"] * bool(extra)
            return StructureError(" and ".join(parts) + ".", remedy, absent=absent, extra=extra)
        problem = f"{describe_node(kind, 'got')} where {describe_node(self.kind, 'wanted')} is expected."
        sizes = {"got_size": len(keys), "wanted_size": len(self.keys)}
        error = StructureError(problem, remedy, path=None, index=None, got=keys, wanted=self.keys, **sizes)
        if kind is tuple:
            error.add_note("A function's list of numpy values is a tuple. To make it one field, wrap it in np.array.")
        return error

    def flatten(self, value: Any) -> list[Any]:
        """The leaves of `value`, which must be nested like this. Dicts are matched by key."""
        items = self.items_of(value)
        if self.kind is None:
            return [value]
        leaves = []
        for key, child, item in zip(self.keys, self.children, items, strict=True):
            try:
                leaves += child.flatten(item)
            except StructureError as error:
                raise error.at(path=(key,)) from None
        return leaves

    def build(self, leaves: Iterable[Any]) -> Any:
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        items = [child._build(leaves) for child in self.children]
        if self.kind is dict:
            return dict(zip(self.keys, items, strict=True))
        return tuple(items) if self.kind is tuple else self.kind(*items)

    def build_each(self, fields: Iterable[Iterator[Any]], count: int) -> Iterator[Any]:
        """`count` values, made lazily from one iterator for each leaf."""
        return self._build_each(iter(fields), count)

    def _build_each(self, fields: Iterator[Iterator[Any]], count: int) -> Iterator[Any]:
        if self.kind is None:
            return next(fields)
        children = [child._build_each(fields, count) for child in self.children]
        items: Iterator[Any] = zip(*children, strict=False) if children else itertools.repeat((), count)
        if self.kind is dict:
            return map(dict, map(zip, itertools.repeat(self.keys), items))
        return items if self.kind is tuple else itertools.starmap(self.kind, items)


LEAF = Tree()


def describe_node(kind: type | None, name: str) -> str:
    """Template text for a node, given values `name` (its keys) and `name_size`."""
    if kind is None:
        return "a single value"
    if kind is tuple:
        return f"a `tuple` of {{{name}_size}}"
    return f"a `{'dict' if kind is dict else 'namedtuple'}` with the names {{{name}:literal}}"
