"""How stages call a user's function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pybridge.columns import Chunk, Rows, Stacked, Table
from pybridge.errors import ArgumentError, Error, PipelineError, StructureError
from pybridge.structure.normalize import owned_result

Result = TypeVar("Result")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Function:
    """A Python function. Another language overrides the public methods, to cross once for a chunk.

    Arguments belong to the function, and results are normalised and belong to the caller.
    """

    threadsafe = True
    # Whether `each` is best given `Rows`; otherwise it gets chunks as they come.
    takes_rows = True
    # Whether `each` may stop early, and does so after a false result.
    stops_at_false = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *elements: Any) -> Any:
        """Passes each element as one argument."""
        return owned_result(self.function, elements, True)

    def of_element(self, element: Any) -> Any:
        """Passes one element, a tuple as several arguments."""
        return owned_result(self.function, self._arguments(element), True)

    def each(self, chunk: Chunk) -> tuple[Chunk, Exception | None]:
        """The results for a chunk's elements, up to the first failure, and that failure."""
        results = []
        try:
            for element in chunk:
                results.append(self.of_element(element))
        except Exception as error:
            return Rows(results), error
        return Rows(results), None

    def fold(self, state: Any, chunk: Chunk, checked: Callable[[Any], Any]) -> tuple[Any, int, Exception | None]:
        """For reduce: the state after a chunk, how many elements went into it, and the failure that stopped it."""
        done = 0
        try:
            for element in chunk:
                state = checked(self(state, element))
                done += 1
        except Exception as error:
            return state, done, error
        return state, done, None

    def scan(self, state: Any, chunk: Chunk, checked: Callable[[Any], Any]) -> tuple[Any, Chunk, Exception | None]:
        """For scan: the state after a chunk, the outputs, and the failure that stopped it."""
        outputs = []
        try:
            for element in chunk:
                new_state, output = state_and_output(self(state, element))
                state = checked(new_state)
                outputs.append(output)
        except Exception as error:
            return state, Rows(outputs), error
        return state, Rows(outputs), None

    def _arguments(self, element: Any) -> tuple[Any, ...]:
        if not isinstance(element, tuple):
            return (element,)
        required, allowed = self._arity
        # As in tf.data, tuples are unpacked and namedtuples are not, unless the function can only take the other.
        unpack = len(element) <= allowed or allowed > 1 if type(element) is tuple else required > 1
        return element if unpack else (element,)

    @functools.cached_property
    def _arity(self) -> tuple[int, float]:
        try:
            parameters = inspect.signature(self.function).parameters.values()
        except (TypeError, ValueError):  # Some built-ins do not say.
            return 0, float("inf")
        positional = [parameter for parameter in parameters if parameter.kind in _POSITIONAL]
        is_open = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
        required = sum(parameter.default is parameter.empty for parameter in positional)
        return required, float("inf") if is_open else len(positional)

    def identity(self) -> Any:
        return getattr(self.function, "__name__", None) if hasattr(self, "function") else None


def state_and_output(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple) or len(result) != 2:
        remedy = "Return a `tuple` of the new state and the output."
        raise StructureError("`scan_func` returned {value:literal}.", remedy, value=result)
    return result


def as_function(name: str, function: Any) -> Function:
    if isinstance(function, Function):
        return function
    if not callable(function):
        raise ArgumentError("{name:code} must be a function, not {value:literal}.", name=name, value=function)
    return Function(function)


def located(error: Exception, stage: str, index: int) -> Exception:
    """An error from a user's function, marked with the element that it was called on."""
    if isinstance(error, StopIteration):  # It would pass for the end of the data.
        stopped = PipelineError(f"the function in `{stage}` raised StopIteration.", "To end early, use `take_while`.")
        stopped.__cause__, error = error, stopped
    if not isinstance(error, Error):
        error.add_note(f"Raised by the function in {stage}, on element {index}.")
    elif error.index is None:
        error.at(index=index)
    return error


def scalars_of(
    results: Chunk, error: Exception | None, convert: Callable[[Any], Result]
) -> tuple[list[Result], Exception | None]:
    """A function's results as Python scalars put through `convert`, up to the first failure, and that failure."""
    column = results.columns[0] if isinstance(results, Table) and results.tree.kind is None else None
    values = column.array().tolist() if isinstance(column, Stacked) and column.values.ndim == 1 else map(plain, results)
    converted = []
    try:
        for value in values:
            converted.append(convert(value))
    except Error as refusal:
        return converted, refusal
    return converted, error


def plain(value: Any) -> Any:
    """An array of one value as a Python scalar, and None if that is missing. Anything else is unchanged."""
    if isinstance(value, np.generic):
        return value.item()
    return value.ravel().tolist()[0] if isinstance(value, np.ndarray) and value.size == 1 else value
