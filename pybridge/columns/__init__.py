"""Chunks: many elements at once, stored field by field or as they came."""

from pybridge.columns.chunk import Chunk, Rows, Table, concat_chunks
from pybridge.columns.column import Column, Loose, RaggedColumn, Spans, SparseColumn, Stacked
from pybridge.columns.slicing import slices_of

__all__ = [
    "Chunk",
    "Column",
    "Loose",
    "RaggedColumn",
    "Rows",
    "Spans",
    "SparseColumn",
    "Stacked",
    "Table",
    "concat_chunks",
    "slices_of",
]
