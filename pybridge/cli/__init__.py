"""The `pybridge` command, for looking at TFRecord files."""

from pybridge.cli.arguments import main

__all__ = ["main"]
