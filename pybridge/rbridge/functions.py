"""R functions and generators inside a pipeline. R runs them over a chunk at a time (see functions.R)."""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from pybridge.columns import Chunk, Rows, Table
from pybridge.dataset import Dataset
from pybridge.dataset.functions import Function
from pybridge.dataset.randomness import Run
from pybridge.dataset.sources import Generated
from pybridge.dataset.stage import Cursor, Relay
from pybridge.errors import Error, Path, PipelineError
from pybridge.rbridge.inbound import read_chunk, rows_of
from pybridge.rbridge.jobs import ask_r
from pybridge.rbridge.outbound import Outbound, likeness
from pybridge.rbridge.passes import storage_for, string_fields
from pybridge.rbridge.storage import Storage
from pybridge.rbridge.vectors import Node
from pybridge.structure.nest import map_structure
from pybridge.structure.specs import leaf_spec


class RError(Exception):
    """Carries an R condition through the pipeline, for R to signal again unchanged."""

    def __init__(self, box: Any) -> None:
        super().__init__("an R function failed")
        self.box = box


def _refuse_pickling() -> NoReturn:
    raise PipelineError(
        "this dataset holds an R function, which cannot be sent to another Python process.",
        "Apply the function beforehand, or write it in Python.",
    )


def _outcome(answer: Node) -> tuple[Chunk, Exception | None]:
    return read_chunk(answer["results"]), None if answer["error"] is None else RError(answer["error"])


class RFunction(Function):
    """`role` says what the results stand in for: an `element`, a `state`, both (`scan`), or anything else.

    A `condition` is a predicate whose chunk ends at the first result that is not `TRUE`.
    """

    threadsafe = False
    takes_rows = False

    def __init__(self, box: Any, role: str) -> None:
        self.box = box
        self.role = role
        self.stops_at_false = role == "condition"
        self.strings: set[Path] = set()

    def expect(self, dataset: Dataset) -> None:
        """Says whose elements it will get, alone or after a state."""
        self.strings = string_fields(dataset)

    def __reduce__(self) -> NoReturn:
        _refuse_pickling()

    def __call__(self, *elements: Any) -> Any:
        return _only(*_outcome(self._ask("spread", Rows([elements]))))

    def of_element(self, element: Any) -> Any:
        return _only(*self.each(Rows([element])))

    def each(self, chunk: Chunk) -> tuple[Chunk, Exception | None]:
        return _outcome(self._ask("each", chunk)) if len(chunk) else (chunk, None)

    def fold(self, state: Any, chunk: Chunk, checked: Callable[[Any], Any]) -> tuple[Any, int, Exception | None]:
        done = 0
        while done < len(chunk):
            answer = self._ask("fold", chunk.take(slice(done, None)), (state,))
            done += answer["done"]
            try:
                state = checked(_only(*_outcome(answer)))
            except (Error, RError) as error:
                return state, done - isinstance(error, Error), error
        return state, done, None

    def scan(self, state: Any, chunk: Chunk, checked: Callable[[Any], Any]) -> tuple[Any, Chunk, Exception | None]:
        results, error = _outcome(self._ask("scan", chunk, (state,)))
        outputs = []
        try:
            for new_state, output in rows_of(results):
                state = checked(new_state)
                outputs.append(output)
        except Error as refusal:
            error = refusal
        return state, Rows(outputs), error

    def _ask(self, kind: str, chunk: Chunk, states: tuple[Any, ...] = ()) -> Node:
        outbound = Outbound(storage_for(self))
        outbound.storage.strings |= {(1, *path) for path in self.strings} if kind == "spread" else self.strings
        spec = chunk.spec() if isinstance(chunk, Table) else _loose_spec(chunk.rows()[0])
        specs = (*map(_loose_spec, states), spec) if states else spec
        stands_for = specs[0] if self.role == "state" else specs if self.role in ("element", "scan") else None
        request = {
            "kind": kind,
            "function": self.box,
            "elements": outbound.chunk(chunk),
            "state": Outbound(Storage()).value(states[0]) if states else None,
            "like": likeness(stands_for),
            "input": likeness(specs),
        }
        answer: Node = ask_r(request)
        return answer


def _loose_spec(element: Any) -> Any:
    """The spec of the dense fields. That of a dataset could run user code."""
    return map_structure(lambda leaf: None if isinstance(leaf, Dataset) else leaf_spec(leaf), element)


def _only(results: Chunk, error: Exception | None) -> Any:
    if error is not None:
        raise error
    return next(rows_of(results))


class RGenerator:
    """Starts a pass over an R generator. `demand` is how many elements are wanted now, which R then makes in one go."""

    threadsafe = False

    def __init__(self, box: Any) -> None:
        self.box = box
        self.like: Node = {}
        self.demand = 1
        self._one_shot: _Drawing | None = None

    def __reduce__(self) -> NoReturn:
        _refuse_pickling()

    def __call__(self) -> _Drawing:
        if self._one_shot is not None:
            return self._one_shot
        drawing = _Drawing(self)
        if drawing.draw()["one_shot"]:
            self._one_shot = drawing
        return drawing


class _Drawing:
    def __init__(self, generator: RGenerator) -> None:
        self._generator = generator
        self._iterator: Any = None
        self._drawn: collections.deque[Any] = collections.deque()
        self._stop: Exception | None = None

    def draw(self) -> Node:
        generator = self._generator
        request = {
            "kind": "draw",
            "function": generator.box,
            "iterator": self._iterator,
            "limit": float(generator.demand),
        }
        answer: Node = ask_r(request | {"like": generator.like})
        elements, self._stop = _outcome(answer)
        self._drawn.extend(rows_of(elements))
        self._iterator = None if answer["ended"] else answer["iterator"]
        if answer["ended"] and self._stop is None:
            self._stop = StopIteration()
        return answer

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        while not self._drawn:
            if self._stop is not None:
                raise self._stop
            self.draw()
        return self._drawn.popleft()


@dataclass(eq=False, repr=False)
class RGenerated(Generated):
    def open(self, run: Run) -> Cursor:
        return _Demanding(super().open(run), self.generator)


class _Demanding(Relay):
    _MOST_AT_ONCE = 1024

    def __init__(self, upstream: Cursor, generator: RGenerator) -> None:
        super().__init__(upstream)
        self._generator = generator

    def _pull(self, limit: int) -> Chunk | None:
        self._generator.demand = min(limit, self._MOST_AT_ONCE)
        return self.upstream.pull(self._generator.demand)
