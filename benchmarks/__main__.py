"""Prints the table of results. With words as arguments, only rows whose module or name holds one of them are run."""

import importlib
import os
import sys

from benchmarks.harness import HEADER, Result

MODULES = ("files", "memory", "stages", "adapters", "from_r", "resources")


def main(words: list[str]) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    missed = []
    print(HEADER)
    for module in [word for word in words if word in MODULES] or MODULES:
        for name, measure in importlib.import_module(f"benchmarks.{module}").ROWS.items():
            if all(word in MODULES for word in words) or any(word in name for word in words if word not in MODULES):
                measured = measure(name)
                for result in [measured] if isinstance(measured, Result) else measured:
                    print(result, flush=True)
                    missed += [result.name] * result.missed
    print(f"\nTargets missed: {'; '.join(missed) or 'none'}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
