"""The exception root, and messages that each language spells in its own way."""

from __future__ import annotations

import errno
import re
import reprlib
import string
from collections.abc import Hashable, Sequence
from typing import Any, Self

Path = tuple[Hashable, ...]


class Dialect(string.Formatter):
    """Spells a message for Python users; R's dialect overrides the spellings.

    A template marks code with backticks, and names a spelling in a value's format:
    `{axis:ordinal}`, `{other:path}`, `{value:literal}`, `{size:shape}`, `{type:dtype}`.
    Users' text goes in as a value, never into the template.
    """

    def code(self, text: str) -> str:
        return text

    def ordinal(self, number: int) -> str:
        return str(number)

    def path(self, path: Path) -> str:
        return "".join(f"[{step!r}]" for step in path)

    def literal(self, value: object) -> str:
        return _SHORT.repr(value)

    def shape(self, sizes: Sequence[int | None]) -> str:
        return f"[{', '.join(self.code('None') if size is None else str(size) for size in sizes)}]"

    def dtype(self, dtype: Any) -> str:
        return dtype_name(dtype)

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in ("code", "ordinal", "path", "literal", "shape", "dtype"):
            return str(getattr(self, format_spec)(value))
        return format(value, format_spec)

    def spell(self, template: str, values: dict[str, Any]) -> str:
        pieces = re.split("`([^`]*)`", template)
        filled = [self.vformat(piece, (), values) if values else piece for piece in pieces]
        return "".join(self.code(piece) if number % 2 else piece for number, piece in enumerate(filled))


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200
_SHORT.maxlist = _SHORT.maxtuple = 12
PYTHON = Dialect()


def dtype_name(dtype: Any) -> str:
    """A numpy dtype's name, or the name in its tag: `string`, `bytes`, or an R class."""
    return str((dtype.metadata or {}).get("name", dtype))


class Error(Exception):
    """The root of every pybridge error. `path` is the field and `index` the element, where known.

    >>> try:
    ...     pb.pad([{"x": [1]}, {"x": [1, 2, 3]}], [2])
    ... except pb.Error as error:
    ...     error.index, error.path
    (1, ('x',))
    """

    def __init__(
        self, problem: str, remedy: str = "", /, *, path: Path | None = None, index: int | None = None, **values: Any
    ) -> None:
        super().__init__(problem, remedy)
        self.path = path
        self.index = index
        self.values = values

    def at(self, *, path: Path = (), index: int | None = None) -> Self:
        """Adds what an outer caller knows of the place: the path that leads here, and the element."""
        self.path = (*path, *(self.path or ()))
        self.index = self.index if index is None else int(index)
        return self

    def places(self, dialect: Dialect) -> list[str]:
        element = [] if self.index is None else [f"element {dialect.ordinal(self.index)}"]
        return element + ([f"field {dialect.path(self.path)}"] if self.path else [])

    def render(self, dialect: Dialect) -> tuple[str, str]:
        """The problem, led by its place, and the remedy."""
        problem, remedy = (dialect.spell(template, self.values) for template in self.args)
        place = ", ".join(self.places(dialect))
        return (f"{place}: {problem}" if place else problem), remedy

    def __str__(self) -> str:
        return "\n".join(filter(None, self.render(PYTHON)))


class StructureError(Error, TypeError, ValueError):
    """Two values, or an option and an element, are nested differently.

    >>> pb.pad([{"x": 1}, {"y": 1}])
    Traceback (most recent call last):
    pybridge.errors.StructureError: element 1: ...
    """


class ShapeError(Error, ValueError):
    """A value's rank or size is not the one required.

    >>> pb.pad([[1, 2, 3]], [2])
    Traceback (most recent call last):
    pybridge.errors.ShapeError: element 0: 3 long on axis 0, but padded_shapes allows 2. ...
    """


class DTypeError(Error, TypeError, ValueError):
    """A value is of the wrong type, or the type cannot hold it unchanged.

    >>> pb.pad([[1], [2, 3]], padding_values=0.5)
    Traceback (most recent call last):
    pybridge.errors.DTypeError: the pad value 0.5 does not fit int64. ...
    """


class ArgumentError(Error, TypeError, ValueError):
    """An argument is not one that the function takes.

    >>> pb.Dataset.range(3).batch(0)
    Traceback (most recent call last):
    pybridge.errors.ArgumentError: batch_size must be a whole number of at least 1, not 0.
    """


class PipelineError(Error, TypeError, ValueError):
    """The stages cannot do what is asked of them, or would do harm.

    >>> pb.Dataset.range(3).repeat().shuffle()
    Traceback (most recent call last):
    pybridge.errors.PipelineError: shuffle needs the whole dataset, but this one never ends. ...
    """


class LimitError(Error, ValueError):
    """The input is past a limit of size, nesting or memory.

    >>> pb.pad([[1]], [10**15])
    Traceback (most recent call last):
    pybridge.errors.LimitError: element 0: ...
    """


class MissingExtraError(Error, ImportError):  # type: ignore[misc]  # Both have a `path`.
    """An optional dependency is not installed; the message names it.

    >>> issubclass(pb.MissingExtraError, ImportError)
    True
    """


class FileError(Error, OSError, ValueError):
    """A path cannot be used. It is also a `FileNotFoundError` or `FileExistsError` where that is the reason.

    >>> pb.Dataset.list_files("nothing-*.tfrecord")
    Traceback (most recent call last):
    pybridge.errors.MissingFileError: no file matches 'nothing-*.tfrecord'. ...
    """

    code = errno.EINVAL

    def __init__(self, *templates: str, **values: Any) -> None:
        super().__init__(*templates, **values)
        self.errno, self.strerror = self.code, None


class MissingFileError(FileError, FileNotFoundError):
    code = errno.ENOENT


class ExistingFileError(FileError, FileExistsError):
    code = errno.EEXIST


def unusable(path: str, verb: str, cause: OSError) -> FileError:
    kind = MissingFileError if isinstance(cause, FileNotFoundError) else FileError
    error = kind("cannot {verb} {file:literal}: {reason}.", verb=verb, file=path, reason=cause.strerror)
    error.errno = cause.errno
    return error
