"""Turns paths, patterns and folders into a list of files."""

from __future__ import annotations

import glob
import os
import stat
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pybridge.errors import ArgumentError, FileError, MissingFileError, unusable

Filter = Callable[[str], bool]


def path_of(name: str, value: Any) -> str:
    """One path, with `~` expanded."""
    if not isinstance(value, str | bytes | os.PathLike) or "\0" in os.fsdecode(value):
        raise ArgumentError("{name:code} must be a path, not {value:literal}.", name=name, value=value)
    return os.path.expanduser(os.fsdecode(value))


def paths_of(name: str, value: Any) -> list[str]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable):
        return [path_of(name, value)]
    return [path_of(name, item) for item in (sorted(value) if isinstance(value, set | frozenset) else value)]


def find_files(filenames: Any, is_wanted: Filter = bool) -> tuple[str, ...]:
    """Absolute paths, in the order given; what a pattern or folder gives is sorted.

    Patterns and folders leave out the files that fail `is_wanted`.
    """
    given = paths_of("filenames", filenames)
    if not given:
        raise MissingFileError("`filenames` is empty.", "Give at least one path, pattern or folder.")
    return tuple(os.path.abspath(file) for path in given for file in _expand(path, is_wanted))


def _expand(path: str, is_wanted: Filter) -> list[str]:
    try:
        mode = os.stat(path).st_mode
    except PermissionError as error:
        raise unusable(path, "read", error) from None
    except OSError:
        return _matches(path, is_wanted)
    if stat.S_ISREG(mode):
        return [path]
    if not stat.S_ISDIR(mode):
        raise FileError("{file:literal} is not a regular file.", "Save the records to a file first.", file=path)
    files = _files(os.path.join(glob.escape(path), "*"), is_wanted)
    if not files:
        remedy = "To read the folders inside it, use a pattern that ends in `**/*`."
        raise MissingFileError("the folder {folder:literal} holds no files to read.", remedy, folder=path)
    return files


def _matches(pattern: str, is_wanted: Filter) -> list[str]:
    # The longest leading folder that exists is taken literally, whatever characters its name has.
    folder = os.path.dirname(pattern)
    while not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    files = _files(glob.escape(folder) + pattern[len(folder) :], is_wanted)
    if not files:
        remedy = (
            "Only local files are read: download it first."
            if "://" in pattern
            else "The working folder is {cwd:literal}."
        )
        raise MissingFileError("no file matches {pattern:literal}.", remedy, pattern=pattern, cwd=os.getcwd())
    return files


def _files(pattern: str, is_wanted: Filter) -> list[str]:
    return sorted(path for path in glob.glob(pattern, recursive=True) if os.path.isfile(path) and is_wanted(path))
