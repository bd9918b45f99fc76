"""Folds elements into one: all of them, or those of each key."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Chunk, Rows
from pybridge.dataset.buffers import Feed
from pybridge.dataset.conforming import StateKeeper
from pybridge.dataset.functions import Function, as_function, located
from pybridge.dataset.keys import as_key, ascending, key_leaf, keys_from
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Probed
from pybridge.dataset.stage import Cursor, Stage, Step
from pybridge.structure.normalize import copy_element

_ROUND = 256  # Elements folded at a time.


def reduce(stage: Stage, state: Any, function: Function) -> Any:
    keeper, feed = StateKeeper(state), Feed(stage, Run.start(stage), function.takes_rows)
    # Elements from user code may be large, and a Python function gains nothing from having several at once.
    step = 1 if function.takes_rows and not feed.eager else _ROUND
    with contextlib.closing(feed):
        while (chunk := feed.pull(step)) is not None:
            state, done, error = function.fold(state, chunk, keeper.checked)
            if error is not None:
                raise located(error, "reduce", feed.position - len(chunk) + done)
    return state


class Reducer:
    """How `group_by_reducer` folds each group: `init_func(key)`, `reduce_func(state, element)`, `finalize_func(state)`.

    >>> total = pb.Reducer(lambda key: 0, lambda state, x: state + x, lambda state: state)
    >>> [int(x) for x in pb.Dataset.range(5).group_by_reducer(lambda x: x % 2, total)]
    [6, 4]
    """

    def __init__(self, init_func: Any, reduce_func: Any, finalize_func: Any) -> None:
        self.init_func = as_function("init_func", init_func)
        self.reduce_func = as_function("reduce_func", reduce_func)
        self.finalize_func = as_function("finalize_func", finalize_func)

    @property
    def threadsafe(self) -> bool:
        return all(function.threadsafe for function in self.identity())

    def identity(self) -> tuple[Function, ...]:
        return self.init_func, self.reduce_func, self.finalize_func


@dataclass(eq=False, repr=False)
class ReducedGroups(Probed, Step):
    key_function: Function
    reducer: Reducer
    name = "group_by_reducer"
    calls_user_code = True

    def open(self, run: Run) -> Cursor:
        return _Reducing(self, run)

    def reorders_each_pass(self) -> bool:
        return False


class _Reducing(Cursor):
    def __init__(self, stage: ReducedGroups, run: Run) -> None:
        self._feed = Feed(stage.upstream, run)
        super().__init__(self._feed)
        self._stage = stage
        self._states: Iterator[Any] | None = None

    def _reduce(self) -> Iterator[Any]:
        reducer, name, states, keepers = self._stage.reducer, self._stage.name, {}, {}
        while (chunk := self._feed.pull(_ROUND if self._feed.eager else _ROUND // 4)) is not None:
            first = self._feed.position - len(chunk)
            copies = Rows(list(map(copy_element, chunk))) if isinstance(chunk, Rows) else chunk
            keys, key_error = keys_from(self._stage.key_function, copies, as_key, name, first)
            groups = collections.defaultdict(list)
            for row, key in enumerate(keys):
                groups[key].append(row)
            source = Rows(chunk.rows()) if reducer.reduce_func.takes_rows else chunk
            for key, rows in groups.items():
                if key not in states:
                    try:
                        states[key] = reducer.init_func(key_leaf(key))
                    except Exception as failure:
                        raise located(failure, name, first + rows[0])  # noqa: B904
                    keepers[key] = StateKeeper(states[key])
                group = source.take(np.array(rows))
                states[key], done, error = reducer.reduce_func.fold(states[key], group, keepers[key].checked)
                if error is not None:
                    raise located(error, name, first + rows[done])
            if key_error is not None:
                raise key_error
        return map(states.pop, ascending(states))

    def _pull(self, limit: int) -> Chunk | None:
        self._states = self._states or self._reduce()
        results, error = self._stage.reducer.finalize_func.each(Rows(list(itertools.islice(self._states, limit))))
        return self.before_failing(results, error and located(error, self._stage.name, self.position + len(results)))
