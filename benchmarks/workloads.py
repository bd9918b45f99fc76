"""The benchmarks' data, made from fixed seeds. `scale` multiplies the number of elements."""

from typing import Any

import numpy as np

Element = dict[str, Any]
BATCH = {"series": 64, "tokens": 64, "short": 64, "table": 256, "wide": 8, "sgram": 32}


def series(scale: float = 1) -> list[Element]:
    """An id, and 10 to 200 steps of 6 floats."""
    random = np.random.default_rng(1)
    steps = random.integers(10, 201, int(20_000 * scale))
    return [{"id": f"series-{n}", "time_series": random.random((t, 6), np.float32)} for n, t in enumerate(steps)]


def tokens(scale: float = 1) -> list[Element]:
    """A label, and tokens of log-normal length (median 200, at most 2,000) with Zipf values below 8,185."""
    random = np.random.default_rng(2)
    lengths = random.lognormal(np.log(200), 0.7, int(50_000 * scale)).clip(1, 2000).astype(int)
    frequencies = 1 / np.arange(1, 8185)
    values = random.choice(np.arange(1, 8185), lengths.sum(), p=frequencies / frequencies.sum())
    rows = np.split(values, lengths.cumsum()[:-1])
    return [{"label": np.int64(n % 2), "tokens": row.copy()} for n, row in enumerate(rows)]


def short(scale: float = 1) -> list[Any]:
    """Vectors of 3 to 40 integers."""
    random = np.random.default_rng(3)
    return [random.integers(0, 30_000, length) for length in random.integers(3, 41, int(200_000 * scale))]


def table(scale: float = 1) -> dict[str, Any]:
    """Columns, not elements: 15 of floats, 10 of integers and 5 of short strings."""
    random, count = np.random.default_rng(4), int(100_000 * scale)
    words = np.array([f"word{n}" for n in range(5000)], object)
    return {
        **{f"float{n:02}": random.random(count, np.float32) for n in range(15)},
        **{f"int{n:02}": random.integers(0, 10 ** (1 + n % 6), count) for n in range(10)},
        **{f"text{n}": random.choice(words, count) for n in range(5)},
    }


def wide(scale: float = 1) -> list[Element]:
    """About 1 MB a record: 30 float and 30 integer features of 5,400 values, and an id."""
    random = np.random.default_rng(5)
    return [
        {
            "id": f"scene-{record}",
            **{f"float{n:02}": random.random(5400, np.float32) for n in range(30)},
            **{f"int{n:02}": random.integers(0, 20_000, 5400) for n in range(30)},
        }
        for record in range(int(200 * scale))
    ]


def sgram(scale: float = 1) -> list[Any]:
    """Spectrograms of 200 to 858 frames of 128 floats."""
    random = np.random.default_rng(6)
    return [random.random((frames, 128), np.float32) for frames in random.integers(200, 859, int(1000 * scale))]
