"""Reads the command line, runs a command, and turns errors into an exit status."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from pybridge.cli import commands
from pybridge.errors import Dialect, Error
from pybridge.tfrecord.container.paths import record_files
from pybridge.tfrecord.errors import RecordError, printable

DAMAGED, UNUSABLE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class _Shell(Dialect):
    def code(self, text: str) -> str:
        spellings = {
            'on_error="skip"': "--skip-damaged to inspect or head",
            "overwrite=True": "--overwrite",
            "TFRecordDataset": "pybridge head --raw",
        }
        return spellings.get(text, text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pybridge",
        description="Look at TFRecord files, compressed or not.",
        epilog="The exit status is 1 for a damaged or unreadable record, and 2 for a wrong argument or path.",
    )
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for command in (commands.inspect, commands.head, commands.verify, commands.index):
        parsers[command.__name__] = own = choices.add_parser(
            command.__name__, help=command.__doc__, description=command.__doc__
        )
        own.add_argument("files", nargs="+", metavar="FILE", help="a path, a pattern or a folder")
        own.set_defaults(command=command)
    inspect, head = parsers["inspect"], parsers["head"]
    inspect.add_argument("--sample", action="store_true", help="read only a sample of large files")
    inspect.add_argument("--language", choices=("python", "r"), default="python", help="of the code to paste")
    head.add_argument("-n", "--records", type=_count, default=10, metavar="N", help="how many to print (default: 10)")
    head.add_argument("--raw", action="store_true", help="print each record's bytes, whatever they hold")
    for own in (inspect, head):
        own.add_argument("--skip-damaged", action="store_true", help="go on after damage, with a warning")
    parsers["index"].add_argument("-o", "--output", metavar="PATH", help="the index of one file (default: FILE.idx)")
    parsers["index"].add_argument("--overwrite", action="store_true", help="replace an index that exists")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.pop("command")(record_files(options.pop("files")), **options)
        sys.stdout.flush()
        return status
    except Error as error:
        print("pybridge:", "\n".join(map(printable, filter(None, error.render(_Shell())))), file=sys.stderr)
        return DAMAGED if isinstance(error, RecordError) else UNUSABLE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
