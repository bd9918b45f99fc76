"""Arrow and Parquet, and through them pandas, polars and Hugging Face tables. pyarrow is imported on the first call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pybridge.adapters.extras import require
from pybridge.dataset import Dataset
from pybridge.dataset.api.base import stage_of

__all__ = ["from_arrow", "read_parquet", "to_arrow"]


def from_arrow(data: Any, columns: str | Sequence[str] | None = None) -> Dataset:
    """A dict for each row of an Arrow table, dataset or stream, or of a pandas, polars or Hugging Face table.

    A list is a vector, a list of lists is `Ragged`, and a struct is a dict. A null is masked (None for text, NaT for
    times), and a null list is empty. A single column, such as an array or a series, gives bare values.

    >>> import pyarrow as pa
    >>> rows = pb.from_arrow(pa.table({"tokens": [[1, 2], [3]], "label": [0, 1]}))
    >>> next(iter(rows.padded_batch(2)))["tokens"].tolist()
    [[1, 2], [3, 0]]
    """
    require("pyarrow", "arrow")
    from pybridge.adapters.arrow.origins import origin_of
    from pybridge.adapters.arrow.source import ArrowRows

    return Dataset._checked(ArrowRows(origin_of(data, columns), "from_arrow"))


def read_parquet(filenames: Any, columns: str | Sequence[str] | None = None) -> Dataset:
    """Streams the rows of Parquet files, given as paths, patterns or folders, as `from_arrow` would give them.

    >>> import pyarrow as pa, pyarrow.parquet as pq
    >>> pq.write_table(pa.table({"tokens": [[1, 2], [3]], "label": [0, 1]}), "rows.parquet")
    >>> list(pb.read_parquet("rows.parquet", "tokens"))
    [{'tokens': array([1, 2])}, {'tokens': array([3])}]
    """
    require("pyarrow", "arrow")
    from pybridge.adapters.arrow.parquet import ParquetFiles
    from pybridge.adapters.arrow.source import ArrowRows

    return Dataset._checked(ArrowRows(ParquetFiles(filenames, columns), "read_parquet"))


def to_arrow(dataset: Dataset) -> Any:
    """One pass as a `pyarrow.RecordBatchReader`, with a row for each element. `.read_all()` makes it a table.

    The items of a tuple are named `_0`, `_1` and so on, and a bare value `_value`; `from_arrow` restores both.
    After a function or a generator, the first 256 elements settle the types.

    >>> pb.to_arrow(pb.Dataset.from_list([{"x": [1, 2]}, {"x": [3]}])).read_all().to_pydict()
    {'x': [[1, 2], [3]]}
    """
    require("pyarrow", "arrow")
    from pybridge.adapters.arrow.encoding import record_batch_reader

    return record_batch_reader(stage_of("dataset", dataset))
