"""The padding options as the user gave them."""

from __future__ import annotations

import copy
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypedDict

from pybridge.errors import ArgumentError
from pybridge.structure.arguments import flag, whole


class PadKeywords(TypedDict, total=False):
    """The options that every padding stage shares with `pad`."""

    side: Any
    max_length: Any
    truncate: Any
    multiple_of: Any
    return_lengths: bool
    return_mask: bool
    mask_axes: int


@dataclass
class PadOptions:
    padded_shapes: Any = None
    padding_values: Any = None
    side: Any = "right"
    max_length: Any = None
    truncate: Any = None
    multiple_of: Any = 1
    return_lengths: bool = False
    return_mask: bool = False
    mask_axes: int = 1

    def __post_init__(self) -> None:
        self.return_lengths = flag("return_lengths", self.return_lengths)
        self.return_mask = flag("return_mask", self.return_mask)
        self.mask_axes = whole("mask_axes", self.mask_axes)

    @staticmethod
    def named(**options: Any) -> PadOptions:
        """From keywords that may be misspelt."""
        known = [field.name for field in fields(PadOptions)]
        for name in options.keys() - known:
            raise ArgumentError(
                "{name:literal} is not a padding option.", "They are {known:literal}.", name=name, known=known
            )
        return PadOptions(**copy.deepcopy(options))


class Bound(NamedTuple):
    """A limit that a stage puts on the first axis of some fields, and whether to pad up to it."""

    name: str
    size: int
    pads: bool
    fields: Any = True
