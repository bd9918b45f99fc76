"""Finds out what records hold, without being told."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from pybridge.errors import Error
from pybridge.kernels.codes import NO_KIND
from pybridge.structure.dtypes import DType, Indices
from pybridge.tfrecord.decoding.decoder import Decoder, Key, NewNames, Stored
from pybridge.tfrecord.decoding.values import typed
from pybridge.tfrecord.errors import FeatureError
from pybridge.tfrecord.features import (
    Feature,
    Features,
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    Wanted,
)
from pybridge.tfrecord.kinds import DTYPE_OF_KIND, kind_of

MAX_FEATURES = 20_000
AnyError = TypeVar("AnyError", bound=Error)


@dataclass
class Tally:
    """What has been seen of one feature. A length counts values, or steps in a feature list."""

    kind: int = NO_KIND
    fewest: int = 1 << 62  # Values in a cell, as in `Stored`.
    most: int = 0
    lengths: collections.Counter[int] = field(default_factory=collections.Counter)  # Of the records that have it.

    def add(self, stored: Stored) -> None:
        self.kind = stored.kind
        self.fewest, self.most = min(self.fewest, stored.fewest), max(self.most, stored.most)
        if stored.missing == len(stored.counts):
            return
        if stored.fewest == stored.most and not stored.key.is_list:
            self.lengths[stored.most] += len(stored.counts) - stored.missing
        elif len(stored.counts) == 1:
            self.lengths[stored.lengths().item()] += 1
        else:
            lengths, counts = np.unique(stored.lengths()[stored.steps >= 0], return_counts=True)
            self.lengths.update(dict(zip(lengths.tolist(), counts.tolist(), strict=True)))


@functools.lru_cache(32)  # A `map` may survey each record by itself.
def _declared_decoder(kinds: tuple[tuple[Key, int], ...]) -> Decoder:
    return Decoder(dict(kinds), False)


class Survey:
    """Tallies every feature of the records that are added, or only those whose dtypes are `declared`."""

    def __init__(self, declared: dict[Key, DType] | None = None) -> None:
        self.records = 0
        self.tallies = {key: Tally(kind_of(dtype)) for key, dtype in (declared or {}).items()}
        self._declared = declared
        self._decoder: Decoder | None = None

    def add(self, data: bytes, spans: Indices) -> None:
        done = 0
        while done < len(spans):
            if self._decoder is None:
                kinds = tuple((key, tally.kind) for key, tally in self.tallies.items())
                self._decoder = Decoder(dict(kinds), True) if self._declared is None else _declared_decoder(kinds)
            part = spans[done : done + self._decoder.max_records]
            try:
                self._tally(data, self._decoder.decode(data, part))
                done += len(part)
            except NewNames as new:
                self.tallies |= {key: Tally() for key in new.keys}
                self._decoder = None
                if len(self.tallies) > MAX_FEATURES:
                    problem = "the records have more than {limit:,} feature names, too many to infer."
                    remedy = "Name the ones that you need in `features`."
                    raise FeatureError(problem, remedy, index=done + new.record, limit=MAX_FEATURES) from None
            except FeatureError as error:
                raise error.at(index=done + (error.index or 0)) from None
        self.records += done

    def _tally(self, data: bytes, found: list[Stored]) -> None:
        for stored in found:
            tally = self.tallies[stored.key]
            if stored.kind != tally.kind:  # Later records must keep to the kind that was found.
                self._decoder = None
            is_double = self._declared is not None and self._declared[stored.key] == np.float64
            tally.add(typed(stored, data, np.dtype(np.float64)) if is_double else stored)

    def feature(self, key: Key) -> Feature:
        tally = self.tallies[key]
        dtype = DTYPE_OF_KIND[tally.kind] if self._declared is None else self._declared[key]
        if not key.is_list:
            if self.records and tally.lengths.get(1) == self.records:
                return FixedLenFeature([], dtype)
        elif tally.fewest < tally.most or tally.fewest == 0:
            return RaggedFeature(dtype)
        return FixedLenSequenceFeature(
            [tally.most] if key.is_list and tally.most > 1 else [], dtype, allow_missing=True
        )

    def completed(self, groups: Sequence[Wanted]) -> list[Features]:
        """`groups`, with a feature in place of each bare dtype."""
        return [
            {name: f if isinstance(f, Feature) else self.feature(Key(name, bool(is_list))) for name, f in group.items()}
            for is_list, group in enumerate(groups)
        ]


def shorthand(groups: Sequence[Wanted]) -> dict[Key, DType]:
    """The features, and then the feature lists, that are declared by their dtype alone."""
    keyed = (
        (Key(name, bool(is_list)), wanted) for is_list, group in enumerate(groups) for name, wanted in group.items()
    )
    return {key: wanted for key, wanted in keyed if not isinstance(wanted, Feature)}


def suggest(error: AnyError, key: Key, others: Iterable[Key]) -> AnyError:
    """Leads the remedy for a missing `key` with the nearest name among `others`."""
    import difflib

    others = set(others) - {key}
    nearest = difflib.get_close_matches(key.name, sorted({other.name for other in others}), 1)
    if not nearest:
        return error
    hint = "Did you mean {nearest:literal}? "
    if Key(nearest[0], key.is_list) not in others:
        is_list = "{nearest:literal} is a feature list: declare it in `sequence_features`. "
        hint = "{nearest:literal} is not a feature list: declare it with the context. " if key.is_list else is_list
    error.args = (error.args[0], hint + error.args[1])
    error.values["nearest"] = nearest[0]
    return error


def keys_in(data: bytes, spans: Indices) -> list[Key]:
    """The features of some records, as far as they can be read."""
    survey = Survey()
    with contextlib.suppress(FeatureError):
        survey.add(data, spans)
    return list(survey.tallies)
