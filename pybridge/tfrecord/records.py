"""What a block of records becomes: their bytes, or their features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.columns import Stacked, Table
from pybridge.structure.dtypes import BYTES, DType
from pybridge.structure.specs import TensorSpec
from pybridge.structure.tree import LEAF
from pybridge.tfrecord.container.blocks import Block
from pybridge.tfrecord.decoding.parser import Parser
from pybridge.tfrecord.decoding.values import slices


@dataclass(frozen=True)
class Records:
    """The records of `files`, parsed or, with no `parser`, as scalars of `raw_dtype`. `skip` passes over damage."""

    files: Sequence[str]
    parser: Parser | None
    skip: bool
    raw_dtype: DType = BYTES

    def spec(self) -> Any:
        return TensorSpec((), self.raw_dtype) if self.parser is None else self.parser.spec()

    def tables(self, block: Block) -> Iterator[Table]:
        """The block's elements. An error comes after the records before it."""
        count = len(block.spans)
        if not count:
            return
        if self.parser is None:
            yield Table(LEAF, [Stacked(np.fromiter(slices(block.data, block.spans), self.raw_dtype, count))], count)
            return
        step = self.parser.max_records
        for first in range(0, count, step):
            part = block.take(slice(first, first + step))
            table, error = self.parser.parse_until_error(part.data, part.spans)
            if len(table):
                yield table
            if error is not None:
                raise part.place(error, self.files)
