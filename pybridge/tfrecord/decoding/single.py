"""Parses one record at a time, where building columns would cost ten times the decoding.

It takes only dense features whose values are all there and need no cast. Anything else is left to the `Parser`,
and so are all errors.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pybridge.kernels import codes
from pybridge.structure import dtypes
from pybridge.structure.dtypes import BYTES, STRING
from pybridge.tfrecord.decoding.parser import Parser
from pybridge.tfrecord.features import Feature, FixedLenFeature, FixedLenSequenceFeature
from pybridge.tfrecord.kinds import FLOAT32, INT64

_BYTE = np.dtype(np.uint8)
_LARGEST = 1 << 16  # Bytes in a record. Above that, the columns' cost does not show.


def _is_plain(feature: Feature) -> bool:
    if not isinstance(feature, FixedLenFeature | FixedLenSequenceFeature) or 0 in feature.shape:
        return False
    is_array = isinstance(feature, FixedLenSequenceFeature) or bool(feature.shape)
    plain = any(dtypes.same(feature.dtype, dtype) for dtype in (FLOAT32, INT64, STRING, BYTES))
    return plain or (is_array and feature.dtype.kind == "O")


class SingleParser:
    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        fields: list[Any] = [(is_list, *item) for is_list, group in enumerate(parser.groups) for item in group.items()]
        self._applies = all(_is_plain(feature) for _, _, feature in fields)
        self._fields = [
            (is_list, name, feature.shape, math.prod(feature.shape), type(feature) is FixedLenFeature, feature.dtype)
            for is_list, name, feature in fields
            if self._applies
        ]
        self._idle: list[tuple[Any, ...]] = []  # The kernel's arguments, a set for each thread that is at work.

    def parse(self, data: bytes) -> Any:
        element = None
        if self._applies and 8 <= len(data) <= _LARGEST:
            try:
                arguments = self._idle.pop()
            except IndexError:
                arguments = self.parser.decoder.arguments(np.zeros((1, 2), INT64), _LARGEST, 8 * _LARGEST)
            element = self._plainly(data, arguments)
            self._idle.append(arguments)
        return element or self.parser.parse_one(data, np.array([(0, len(data))], INT64))

    def _plainly(self, data: bytes, arguments: tuple[Any, ...]) -> Any:
        arguments[0][0, 1] = len(data)
        if self.parser.decoder.kernel(np.frombuffer(data, _BYTE), *arguments)[0] != codes.DONE:
            return None
        totals, out = arguments[-3].tolist(), arguments[-2]
        groups: tuple[dict[str, Any], ...] = ({}, {})
        for (is_list, name, shape, size, is_fixed, dtype), total in zip(self._fields, totals, strict=False):
            kind, at, count, _, _, fewest, most, missing = total
            if missing or (fewest != size or most != size if is_fixed or is_list else count % size):
                return None
            if not is_fixed:
                shape = (count // size, *shape)
            if kind != codes.BYTES_LIST:
                values = np.ndarray(shape, dtype, out, at)
                groups[is_list][name] = values.copy() if shape else values[()]
                continue
            items: list[Any] = [data[start:stop] for start, stop in np.ndarray((count, 2), INT64, out, at).tolist()]
            if dtype.metadata.get("name") == "string":
                try:
                    items = list(map(bytes.decode, items))
                except UnicodeDecodeError:
                    return None
            groups[is_list][name] = np.fromiter(items, dtype, count).reshape(shape) if shape else items[0]
        return groups if len(self.parser.groups) == 2 else groups[0]
