"""Streams Parquet files, from any row."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pybridge.adapters.arrow.decoding import spec_of_schema
from pybridge.adapters.arrow.origins import chosen_columns, selected
from pybridge.adapters.arrow.source import Batches, Origin, rows_in_a_batch
from pybridge.dataset.files import find_files
from pybridge.errors import FileError, StructureError
from pybridge.structure.specs import specs_by_path

_NOT_DATA = ("_SUCCESS", "_metadata", ".crc")
_WORTH_A_THREAD = 1 << 19  # Bytes.


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with pa.OSFile(path) as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    except (OSError, pa.ArrowInvalid) as error:
        problem = "cannot read {file:literal} as Parquet: {reason:literal}"
        raise FileError(problem, "Get a good copy, or leave it out.", file=path, reason=str(error)) from None


def _one_ahead(batches: Batches) -> Batches:
    """Decodes the next batch on another thread while this one is padded."""
    with ThreadPoolExecutor(1, "pybridge-parquet") as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


class ParquetFiles(Origin):
    """Only the files' footers are read now."""

    def __init__(self, filenames: Any, columns: Any) -> None:
        self._files: list[tuple[str, int, int]] = []  # A path, its rows and its bytes.
        for path in find_files(filenames, lambda path: not path.endswith(_NOT_DATA)):
            with _opened(path) as file:
                self._files.append((path, file.metadata.num_rows, os.path.getsize(path)))
                schema = file.schema_arrow
            if self.schema is None:
                self.schema = selected(schema, chosen_columns(columns, schema))
            wanted = chosen_columns(None, schema) if columns is None else self.schema.names
            if (schema := selected(schema, wanted)) != self.schema:
                self._check_alike(path, schema)
        self.count = sum(rows for _, rows, _ in self._files)

    def _check_alike(self, path: str, schema: Any) -> None:
        first, this = (specs_by_path(spec_of_schema(each)) for each in (self.schema, schema))
        for field in first | this:
            if first.get(field) != this.get(field):
                raise StructureError(
                    "{got} in {file:literal}, but {wanted} in {first:literal}.",
                    "Read these files apart, or name the `columns` that they share.",
                    path=field,
                    got=this.get(field, "absent"),
                    file=path,
                    wanted=first.get(field, "absent"),
                    first=self._files[0][0],
                )

    def identity(self) -> Any:
        return [self._files, self.schema.names]

    def batches(self, first: int) -> Batches:
        for path, rows, size in self._files:
            if first < rows:
                with _opened(path) as file:
                    if file.metadata.num_rows != rows:
                        problem = "{file:literal} has changed since this dataset was made."
                        raise FileError(problem, "Call `read_parquet` again.", file=path)
                    batches = self._batches_of(file, first)
                    yield from _one_ahead(batches) if size > _WORTH_A_THREAD else batches
            first = max(0, first - rows)

    def _batches_of(self, file: Any, first: int) -> Batches:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if first >= group.num_rows:
                first -= group.num_rows
                continue
            values = sum(group.column(column).num_values for column in range(group.num_columns))
            rows = rows_in_a_batch(group.num_rows, max(group.total_byte_size, 8 * values))
            threads = group.num_columns > 1 and group.total_byte_size > _WORTH_A_THREAD
            for batch in file.iter_batches(rows, [number], self.schema.names, use_threads=threads):
                yield batch.select(self.schema.names).slice(min(first, batch.num_rows))
                first = max(0, first - batch.num_rows)
