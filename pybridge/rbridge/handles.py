"""What R's datasets and iterators are to reticulate, whose own `as_iterator`, `iter_next` and `iterate` may be in use.

reticulate converts whatever an iterator yields, and loses data. So these yield only a `Delivery`, for which the R
package has a conversion method that returns the element as R built it.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pybridge.dataset import Dataset
from pybridge.rbridge.vectors import Node


@dataclass
class Delivery:
    """An R environment that holds an element, or the condition that was signalled instead."""

    box: Any


class RIterator:
    """Stands for an iterator that lives in R, in the environment `box`."""

    serve: ClassVar[Callable[[str, Any], Any]]

    def __init__(self, box: Any) -> None:
        self.box = box

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Delivery:
        box = RIterator.serve("next", self.box)
        if box is None:
            raise StopIteration
        return Delivery(box)


class _HeldByR:
    """Mixed into a dataset that R holds. To Python code it is an ordinary one."""

    plain_class: ClassVar[type[Dataset]]
    owner: Any = None

    def __iter__(self) -> Any:
        caller = sys._getframe().f_back
        # Only R itself leaves no frame below this one, unless rpy2 is hosting it.
        if self.owner and (caller is None or caller.f_globals.get("__name__", "").startswith("rpy2.")):
            return RIterator(RIterator.serve("open", self.owner))
        return iter(plain(self))

    def __reduce__(self) -> Any:
        return plain(self).__reduce__()


@functools.cache
def _held_class(kind: type[Dataset]) -> type:
    return type(kind.__name__, (_HeldByR, kind), {"plain_class": kind, "__module__": __name__})


def _recast(dataset: Any, kind: type) -> Any:
    copy: Any = object.__new__(kind)
    vars(copy).update((name, value) for name, value in vars(dataset).items() if name != "owner")
    return copy


def plain(value: Any) -> Any:
    """A dataset that R holds as the dataset that it stands for. Anything else is unchanged."""
    return _recast(value, value.plain_class) if isinstance(value, _HeldByR) else value


def dataset_node(dataset: Any) -> Node:
    plain_class: type = type(plain(dataset))
    handle = _recast(dataset, _held_class(plain_class))
    return {"kind": "dataset", "handle": handle, "calls_r": not dataset.stage.is_threadsafe()}
