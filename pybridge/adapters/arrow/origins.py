"""What `from_arrow` reads: tables in memory, Arrow datasets, and streams."""

from __future__ import annotations

import sys
from typing import Any

import pyarrow as pa

from pybridge.adapters.arrow import names
from pybridge.adapters.arrow.source import Batches, Origin, rows_in_a_batch
from pybridge.errors import ArgumentError, DTypeError, PipelineError


def chosen_columns(columns: Any, schema: Any) -> list[str]:
    """The names asked for, or all but the index that pandas adds to an unnamed one."""
    if columns is None:
        return [name for name in schema.names if not name.startswith("__index_level_")]
    chosen = [columns] if isinstance(columns, str) or not hasattr(columns, "__iter__") else list(columns)
    for name in chosen:
        if name not in schema.names:
            problem = "there is no column {name:literal}."
            raise ArgumentError(problem, "The columns are {known:literal}.", name=name, known=schema.names)
    if not chosen:
        raise ArgumentError("`columns` is empty.", "Name at least one, or pass `None` for all.")
    return chosen


def selected(schema: Any, columns: list[str]) -> Any:
    return pa.schema([field for name in dict.fromkeys(columns) for field in schema if field.name == name])


def origin_of(data: Any, columns: Any) -> Origin:
    if isinstance(data, pa.RecordBatchReader):
        return _Stream(data, columns)
    if isinstance(data, getattr(sys.modules.get("pyarrow.dataset"), "Dataset", ())):
        return _Scanned(data, columns)
    if hasattr(data, "with_format"):  # Hugging Face: slicing applies its selection and shuffle.
        data = data.with_format("arrow")[:]
    if not (hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")):
        remedy = "Pass an Arrow, pandas, polars or Hugging Face table. For files, use `read_parquet`."
        raise ArgumentError("a value of type {kind} is not Arrow data.", remedy, kind=type(data).__name__)
    try:
        return _InMemory(data if isinstance(data, pa.Table) else _as_table(data), columns)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        reason = " ".join(map(str, error.args))
        raise DTypeError("Arrow cannot hold this data: {reason}", "Use `from_list`.", reason=reason) from error


def _as_table(data: Any) -> Any:
    column = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    if pa.types.is_struct(column.type):
        return pa.Table.from_arrays(column.flatten(), [field.name for field in column.type])
    return pa.table({names.BARE: column})


class _InMemory(Origin):
    def __init__(self, table: Any, columns: Any) -> None:
        self.schema = selected(table.schema, chosen_columns(columns, table.schema))
        self._table = table if self.schema.names == table.schema.names else table.select(self.schema.names)
        self.count = table.num_rows
        # `nbytes` refuses polars' string views in many releases of pyarrow.
        self._batch_rows = rows_in_a_batch(table.num_rows, self._table.get_total_buffer_size())

    def batches(self, first: int) -> Batches:
        for start in range(first, self._table.num_rows, self._batch_rows):
            rows = self._table.slice(start, self._batch_rows)
            # Many tiny batches cost more than the copy that joins them.
            yield from (rows.combine_chunks() if len(rows.to_batches()) > 8 else rows).to_batches()


class _Scanned(Origin):
    def __init__(self, dataset: Any, columns: Any) -> None:
        self._dataset = dataset
        self.schema = selected(dataset.schema, chosen_columns(columns, dataset.schema))

    def batches(self, first: int) -> Batches:
        yield from self._dataset.to_batches(columns=self.schema.names, batch_size=4096, fragment_readahead=1)

    def identity(self) -> Any:
        return [self.schema.names, getattr(self._dataset, "files", None)]


class _Stream(Origin):
    repeatable = False

    def __init__(self, reader: Any, columns: Any) -> None:
        self._reader = reader
        self.schema = selected(reader.schema, chosen_columns(columns, reader.schema))

    def batches(self, first: int) -> Batches:
        reader, self._reader = self._reader, None
        if reader is None:
            remedy = "Pass the table that `read_all()` gives, or `cache` the dataset."
            raise PipelineError("this dataset reads an Arrow stream, which can be read only once.", remedy)
        for batch in reader:
            yield batch.select(self.schema.names)
