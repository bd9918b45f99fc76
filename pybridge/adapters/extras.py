"""The message for an optional library that is not installed."""

from __future__ import annotations

import importlib.util

from pybridge.errors import MissingExtraError


def require(library: str, extra: str, package: str | None = None) -> None:
    if importlib.util.find_spec(library) is None:
        raise MissingExtraError(
            "this needs {library}, which is not installed.",
            "Install pybridge's {extra} extra, or run: pip install {package}",
            library=library,
            extra=extra,
            package=package or library,
        )
