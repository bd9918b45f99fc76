"""Runs what R asks for, and reports failures and warnings as data, so that R sees no Python traceback."""

from __future__ import annotations

import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pybridge.errors import Error
from pybridge.rbridge import jobs
from pybridge.rbridge.dialect import R
from pybridge.rbridge.filling import forget_promises, writable
from pybridge.rbridge.functions import RError
from pybridge.rbridge.handles import RIterator
from pybridge.rbridge.operations import OPERATIONS
from pybridge.rbridge.vectors import Node
from pybridge.tfrecord import ahead

# Just under the largest block that glibc's malloc learns from.
_LARGE_BLOCK = (32 << 20) - (64 << 10)


def connect(serve: Callable[[str, Any], Any], probe: Any) -> None:
    """Takes R's function that serves reticulate's iterators, and sets the integer array `probe` to 1."""
    RIterator.serve = serve
    writable(probe, np.int32)[...] = 1
    # After each of R's garbage collections glibc gives the freed batches back to the system, and faulting those pages
    # in again takes longer than all our work. Once it has seen a large block freed, it keeps twice that much at hand.
    np.empty(_LARGE_BLOCK, np.uint8)


def dispatch(operation: str, arguments: list[Any], calls_r: bool) -> Node:
    """A reply with a `value`, an `error`, or a `request` that R must serve and then `resume`."""
    forget_promises()
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        if operation == "resume":
            reply = jobs.resume(*arguments)
        elif operation == "abandon":
            reply = jobs.abandon(*arguments)
        elif calls_r:
            reply = jobs.Job(lambda: _run(operation, arguments)).start()
        else:
            reply = _run(operation, arguments)
    if caught:
        reply["warnings"] = [_text(str(warning.message)) for warning in caught]
    ahead.settle()  # R forks without telling Python.
    reply["threads"] = threading.active_count() > 1 and any(map(_is_ours, threading.enumerate()))
    return reply


def _is_ours(thread: threading.Thread) -> bool:
    return thread.name.startswith("pybridge")


def _run(operation: str, arguments: list[Any]) -> Node:
    try:
        return {"value": OPERATIONS[operation](*arguments)}
    except RError as error:
        return {"error": {"original": error.box}}
    except Error as error:
        return {"error": _described(error)}
    except Exception as error:
        return {"error": {"classes": "pybridge_python_error", "problem": _text(f"{type(error).__name__}: {error}")}}


def _described(error: Error) -> Node:
    problem, remedy = error.render(R)
    kinds = [kind.__name__ for kind in type(error).__mro__ if issubclass(kind, Error) and kind is not Error]
    record, offset, file = (getattr(error, name, None) for name in ("record", "offset", "file"))
    fields = {
        "index": None if error.index is None else error.index + 1.0,
        "path": tuple(step + 1 if isinstance(step, int) else _text(str(step)) for step in error.path or ()),
        "file": file and _text(file),
        "record": None if record is None else record + 1.0,
        "offset": None if offset is None else float(offset),
    }
    return {
        "classes": ["pybridge_" + re.sub("(?<=[a-z])(?=[A-Z])", "_", kind).lower() for kind in kinds] or None,
        "problem": _text(problem),
        "remedy": _text(remedy) or None,
        "fields": {name: value for name, value in fields.items() if value is not None},
    }


def _text(message: str) -> str:
    """What an R string can hold."""
    return message.encode(errors="backslashreplace").decode().replace("\0", "\\0")
