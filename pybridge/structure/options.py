"""Reads an option against an element: the one place that decides which fields a value is for."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from pybridge.errors import Path, StructureError
from pybridge.structure.specs import Shape
from pybridge.structure.tree import Tree, describe_node

# Whether a sequence at this node is one value (a shape), rather than an entry for each child.
IsValue = Callable[[Any, Tree, range], bool]


class Setting(NamedTuple):
    """One value of an option, where it stood, and the numbers of the leaves below that place."""

    value: Any
    path: Path
    fields: range


def child_fields(tree: Tree, fields: range) -> Iterator[range]:
    first = fields.start
    for child in tree.children:
        yield range(first, first + len(child.paths))
        first += len(child.paths)


def read_option(name: str, option: Any, tree: Tree, is_value: IsValue | None = None) -> list[Setting]:
    """The values in `option`, each with the fields it covers. None, anywhere, asks for the default."""

    def read(option: Any, node: Tree, path: Path, fields: range) -> Iterator[Setting]:
        if isinstance(option, tuple) and hasattr(option, "_asdict") and node.kind is dict:
            option = option._asdict()
        if option is None:
            return
        is_sequence = isinstance(option, list | tuple) and not isinstance(option, Shape)
        if isinstance(option, Mapping):
            entries = _by_name(name, option, node, path)
        elif not is_sequence or (is_value and is_value(option, node, fields)):
            yield Setting(option, path, fields)
            return
        elif node.kind is None and len(option) == 1 and not isinstance(option[0], Mapping):
            yield Setting(option[0], path, fields)
            return
        elif node.kind is not None and len(option) == len(node.children):
            entries = list(option)
        else:
            raise _mismatch(name, "has {count} entries", node, path, count=len(option))
        for entry, key, child, below in zip(entries, node.keys, node.children, child_fields(node, fields), strict=True):
            yield from read(entry, child, (*path, key), below)

    return list(read(option, tree, (), range(len(tree.paths))))


def _names(node: Tree) -> list[Hashable]:
    """The names that reach a field from here. A plain tuple has none of its own and passes them on."""
    if node.kind is tuple:
        return [name for child in node.children for name in _names(child)]
    return list(node.keys)


def _by_name(name: str, option: Mapping[Any, Any], node: Tree, path: Path) -> list[Any]:
    known = _names(node)
    if node.kind is tuple and all(key in node.keys for key in option) and not any(key in known for key in option):
        return [option.get(key) for key in node.keys]
    if node.kind is tuple and not known and len(option) == len(node.children):
        return list(option.values())
    if not known:
        raise _mismatch(name, "names {names:literal}", node, path, names=list(option))
    for key in option:
        if key not in known:
            raise unknown_field(name, key, known, path)
    if node.kind is tuple:
        return [{key: option[key] for key in _names(child) if key in option} or None for child in node.children]
    return [option.get(key) for key in node.keys]


def unknown_field(name: str, key: Hashable, known: list[Hashable], path: Path) -> StructureError:
    nearest = difflib.get_close_matches(str(key), [other for other in known if isinstance(other, str)], 1)
    return StructureError(
        "{name:code} names {key:literal}, but the fields are {known:literal}.",
        "Did you mean {nearest[0]:literal}?" if nearest else "Use one of those names.",
        path=path,
        name=name,
        key=key,
        known=known,
        nearest=nearest,
    )


def _mismatch(name: str, what: str, node: Tree, path: Path, **values: Any) -> StructureError:
    return StructureError(
        f"{{name:code}} {what}, but the elements have {describe_node(node.kind, 'keys')} there.",
        "Give one value for all fields, or nest {name:code} like the elements.",
        path=path,
        name=name,
        keys=node.keys,
        keys_size=len(node.keys),
        **values,
    )
