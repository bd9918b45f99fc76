"""The two halves of every operation: a `Stage` is an immutable recipe, and a `Cursor` is one pass through it."""

from __future__ import annotations

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from pybridge.columns import Chunk, concat_chunks
from pybridge.errors import PipelineError

if TYPE_CHECKING:
    from pybridge.dataset.randomness import Randomness, Run

INFINITE = -1
UNKNOWN = -2
EVERYTHING = 1 << 62
# A bookmark is JSON: a position, and whatever the cursor needs to get at or before it without starting over.
Bookmark = list[Any]


class Cursor(ABC):
    """Hands out a stage's elements in chunks. `position` counts those handed out."""

    def __init__(self, *inputs: Cursor) -> None:
        self.inputs = list(inputs)
        self.position = 0
        self._failure: Exception | None = None
        self.ended = False

    def pull(self, limit: int) -> Chunk | None:
        """From 1 to `limit` elements, or None at the end.

        Unless the stage is `eager`, `limit` is real demand: the caller will use every one of them.
        """
        if self._failure is not None:
            raise self._failure
        if self.ended:
            return None
        chunk = self._pull(limit)
        if chunk is None:
            self.ended = True
        else:
            self.position += len(chunk)
        return chunk

    @abstractmethod
    def _pull(self, limit: int) -> Chunk | None: ...

    def before_failing(self, complete: Chunk | None, error: Exception | None) -> Chunk | None:
        """Returns what was complete before `error`, which the next pull raises. With nothing complete it raises now."""
        self._failure = error
        if error is not None and not complete:
            raise error
        return complete or None

    def read(self, count: int) -> Chunk | None:
        """`count` elements, or fewer only at the end."""
        chunks = []
        while count and (chunk := self.pull(count)) is not None:
            chunks.append(chunk)
            count -= len(chunk)
        return concat_chunks(chunks) if chunks else None

    def discard(self, count: int) -> None:
        """Moves past `count` elements, a few at a time in case they are large."""
        while count > 0 and (chunk := self.pull(min(count, 64))) is not None:
            count -= len(chunk)

    def expect_at_most(self, count: int) -> None:  # noqa: B027
        """Says that no element past the first `count` will be pulled, for stages that work ahead."""

    def close(self) -> None:
        """Releases files, threads and buffers. Bookmarks can still be made."""
        for cursor in self.inputs:
            cursor.close()

    def bookmark(self, position: int) -> Bookmark:
        """How a new cursor gets back to `position`, which this one has reached or passed."""
        return [position, self._bookmark(position) if position else None]

    def seek(self, bookmark: Bookmark) -> None:
        """Brings a new cursor to a bookmark."""
        position, mark = bookmark
        if mark is not None:
            self._seek(mark)
        self.discard(position - self.position)
        if self.position != position:
            raise ended_early()

    def _bookmark(self, position: int) -> Any:
        """JSON for `_seek`. The default, None, replays from the start."""
        return None

    def _seek(self, mark: Any) -> None:
        """Moves to the marked place, at or before the bookmark's position, and sets `position` to it."""
        raise PipelineError(
            "this state does not fit the pipeline.", "Use a state that `get_state` returned, unchanged."
        )


class Relay(Cursor):
    """A cursor whose element `i` is made from its input's element `i` alone."""

    def __init__(self, upstream: Cursor) -> None:
        super().__init__(upstream)
        self.upstream = upstream

    def expect_at_most(self, count: int) -> None:
        self.upstream.expect_at_most(count)

    def _bookmark(self, position: int) -> Any:
        return self.upstream.bookmark(position)

    def _seek(self, mark: Any) -> None:
        self.upstream.seek(mark)
        self.position = self.upstream.position


@dataclass(eq=False, repr=False)
class Stage(ABC):
    """A source or an operation. Its dataclass fields are its inputs and options."""

    name: ClassVar[str]
    # Whether running it calls users' code, which must then see only real demand.
    calls_user_code: ClassVar[bool] = False

    @abstractmethod
    def open(self, run: Run) -> Cursor:
        """Starts a pass. It does no work until the first pull."""

    @abstractmethod
    def spec(self, probe: bool) -> Any:
        """The nested spec of an element, or None if unknown. Only with `probe` may it run user code to find out."""

    def known_spec(self) -> Any:
        """`spec` without probing, worked out once."""
        if "_known_spec" not in vars(self):
            self._known_spec = self.spec(False)
        return self._known_spec

    def spec_from(self, probe: bool) -> Any:
        """`spec`, for a stage downstream to call."""
        known = self.known_spec()
        return self.spec(True) if known is None and probe else known

    @functools.cached_property
    def depth(self) -> int:
        return 1 + max((stage.depth for stage in self.inputs()), default=0)

    def cardinality(self) -> int:
        """The number of elements, `INFINITE` or `UNKNOWN`, found without I/O."""
        return UNKNOWN

    def label(self) -> str:
        return self.name

    def inputs(self) -> tuple[Stage, ...]:
        return ()

    def randomness(self) -> Randomness | None:
        return None

    def walk(self) -> Iterator[Stage]:
        """This stage and all upstream of it."""
        waiting: list[Stage] = [self]
        while waiting:
            stage = waiting.pop()
            yield stage
            waiting += reversed(stage.inputs())

    def is_eager(self) -> bool:
        """Whether reading ahead is unobservable, since no user code runs here or upstream."""
        return not self.calls_user_code and all(stage.is_eager() for stage in self.inputs())

    def is_threadsafe(self) -> bool:
        """Whether this stage and all upstream may run on another thread."""
        own = all(getattr(value, "threadsafe", True) for value in vars(self).values())
        return own and getattr(self, "threadsafe", True) and all(stage.is_threadsafe() for stage in self.inputs())

    def reorders_each_pass(self) -> bool:
        """Whether an element's position changes from one pass to the next."""
        return any(stage.reorders_each_pass() for stage in self.inputs())

    def identity(self) -> Any:
        """What, besides its inputs, makes this the same stage for a saved state. `fingerprint` spells it out."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.compare}
        return {name: value for name, value in options.items() if name not in ("upstream", "stages")}

    def split(self, count: int, index: int) -> Stage | None:
        """For a source: share `index` of `count` disjoint ones, read without the others. None if it cannot."""
        return None


@dataclass(eq=False, repr=False)
class Step(Stage):
    """A stage with one input. By default it keeps the input's spec."""

    upstream: Stage

    def inputs(self) -> tuple[Stage, ...]:
        return (self.upstream,)

    def spec(self, probe: bool) -> Any:
        return self.upstream.spec_from(probe)


@dataclass(eq=False, repr=False)
class SameCount(Step):
    """A stage that gives one element for each that it gets."""

    def cardinality(self) -> int:
        return self.upstream.cardinality()


def lasts_as_long(upstream: Stage) -> int:
    """The cardinality of a stage that gives some output for all its input, but no one can say how much."""
    count = upstream.cardinality()
    return count if count in (0, INFINITE) else UNKNOWN


def refuse_endless(stage: Stage, action: str, remedy: str) -> None:
    if stage.cardinality() == INFINITE:
        raise PipelineError(f"`{action}` needs the whole dataset, but this one never ends.", remedy)


def ended_early() -> PipelineError:
    problem = "the data ends before the place that this state was saved at."
    return PipelineError(problem, "Resume with the same data and functions, or start afresh.")
