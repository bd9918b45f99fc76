"""Functions over nested values. Tuples, namedtuples and mappings are structure; a list is a leaf."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from pybridge.errors import StructureError
from pybridge.structure.tree import Tree

__all__ = ["assert_same_structure", "flatten", "map_structure", "pack_sequence_as"]


def flatten(structure: Any) -> list[Any]:
    """The leaves, in order. Dicts keep their own order.

    >>> pb.nest.flatten(({"b": 1, "a": [2, 3]}, 4))
    [1, [2, 3], 4]
    """
    return Tree.of(structure).flatten(structure)


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """The leaves in `flat_sequence`, nested like `structure`.

    >>> pb.nest.pack_sequence_as(({"x": 0}, 0), "ab")
    ({'x': 'a'}, 'b')
    """
    tree, leaves = Tree.of(structure), list(flat_sequence)
    if len(leaves) != len(tree.paths):
        problem = "the structure has {wanted} leaves, but {got} were given."
        raise StructureError(problem, "Give one value for each leaf.", wanted=len(tree.paths), got=len(leaves))
    return tree.build(leaves)


def map_structure(func: Callable[..., Any], structure: Any, *others: Any) -> Any:
    """Applies `func` to the matching leaves of each structure.

    >>> pb.nest.map_structure(max, {"a": 1, "b": 5}, {"b": 2, "a": 3})
    {'a': 3, 'b': 5}
    """
    tree = Tree.of(structure)
    fields = [tree.flatten(each) for each in (structure, *others)]
    return tree.build([func(*leaves) for leaves in zip(*fields, strict=True)])


def assert_same_structure(first: Any, second: Any) -> None:
    """Raises `StructureError`, with the path, unless both are nested alike.

    >>> pb.nest.assert_same_structure((1, {"x": 2}), ("a", {"x": None}))
    """
    Tree.of(first).flatten(second)
