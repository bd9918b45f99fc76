"""`python -m tests.fuzz.run [count [seed]]`: fuzzes that many mutated records, with numba's bounds checks on."""

import os
import random
import sys
import tempfile
from pathlib import Path


def main(count=1_000_000, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        # numba's cache does not tell checked code from unchecked, so this run compiles into one of its own.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=folder)
        import numpy as np

        from pybridge.kernels.framing import scan
        from tests.fuzz.checks import fuzz

        try:
            scan(np.frombuffer(bytes(16), np.uint8), -1, np.empty((1, 2), np.int64))
            sys.exit("Bounds checks are off.")
        except IndexError:
            tally = fuzz(random.Random(seed), count, Path(folder))
    for outcome, number in sorted(tally.items()):
        print(f"{number:9,} {outcome}")
    print(f"No crash and no disagreement in {count:,} mutated records.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
