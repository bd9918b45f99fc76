"""The methods that make batches and windows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from pybridge.dataset.api.base import Base
from pybridge.dataset.api.functions import UserFunction
from pybridge.dataset.batching import Unbatch, Windows
from pybridge.dataset.budgeting import Pack, TokenBatches
from pybridge.dataset.forms import FieldDatasets, Form, Pad, RaggedStack, SparseStack, Stack
from pybridge.dataset.functions import as_function
from pybridge.dataset.grouping import Buckets
from pybridge.dataset.randomness import Randomness
from pybridge.errors import ArgumentError
from pybridge.padding.options import PadKeywords, PadOptions
from pybridge.structure.arguments import flag, is_size, whole
from pybridge.structure.specs import Shape

if TYPE_CHECKING:
    from pybridge.dataset.api import Dataset


def _wholes(name: str, values: Any) -> tuple[int, ...]:
    return tuple(whole(name, value) for value in (values if isinstance(values, Iterable) else [values]))


class Batches(Base):
    def _batched(self, name: str, batch_size: int, drop_remainder: bool, form: Form) -> Dataset:
        size = whole("batch_size", batch_size)
        return self._checked(Windows(self.stage, size, size, 1, flag("drop_remainder", drop_remainder), form, name))

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """Stacks neighbouring elements, whose dense fields must agree in shape.

        >>> list(pb.Dataset.range(5).batch(2))
        [array([0, 1]), array([2, 3]), array([4])]
        """
        return self._batched("batch", batch_size, drop_remainder, Stack())

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        **pad_options: Unpack[PadKeywords],
    ) -> Dataset:
        """Pads neighbouring elements into batches. It takes all the options of `pb.pad`.

        >>> dataset = pb.Dataset.from_list([([1, 2], 0), ([3], 1)]).padded_batch(2, padding_values=-1)
        >>> tokens, labels = next(iter(dataset))
        >>> tokens.tolist(), labels.tolist()
        ([[1, 2], [3, -1]], [0, 1])
        """
        options = PadOptions.named(padded_shapes=padded_shapes, padding_values=padding_values, **pad_options)
        return self._batched("padded_batch", batch_size, drop_remainder, Pad(options))

    def ragged_batch(self, batch_size: int, drop_remainder: bool = False) -> Dataset:
        """Batches in which each field whose shape is not declared is `Ragged`.

        >>> list(pb.Dataset.from_list([[1, 2], [3]]).ragged_batch(2))
        [Ragged([[1, 2], [3]])]
        """
        return self._batched("ragged_batch", batch_size, drop_remainder, RaggedStack())

    def sparse_batch(self, batch_size: int, row_shape: Any = None) -> Dataset:
        """Batches in which each field with axes is `Sparse`, of `row_shape` or else the longest on each axis.

        >>> list(pb.Dataset.from_list([[1, 2], [3]]).sparse_batch(2, [4]))
        [Sparse(indices=[[0, 0], [0, 1], [1, 0]], values=[1, 2, 3], dense_shape=[2, 4])]
        """
        shape = None if row_shape is None else Shape([row_shape] if is_size(row_shape) else row_shape)
        return self._batched("sparse_batch", batch_size, False, SparseStack(shape))

    def map_and_batch(
        self,
        map_func: UserFunction,
        batch_size: int,
        num_parallel_batches: int | None = None,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
    ) -> Dataset:
        """`map` and then `batch`.

        >>> list(pb.Dataset.range(3).map_and_batch(lambda x: x * 2, 3))
        [array([0, 2, 4])]
        """
        return self._of(self.stage).map(map_func, num_parallel_calls).batch(batch_size, drop_remainder)

    def unbatch(self) -> Dataset:
        """An element for each row of each batch.

        >>> list(pb.Dataset.from_list([["a", "b"], ["c"]]).unbatch())
        ['a', 'b', 'c']
        """
        return self._checked(Unbatch(self.stage))

    def window(self, size: int, shift: int | None = None, stride: int = 1, drop_remainder: bool = False) -> Dataset:
        """`elements[start::stride][:size]` for every `shift`-th start, each as a dataset for each field.

        >>> [list(window) for window in pb.Dataset.from_list(list("abc")).window(2, 1)]
        [['a', 'b'], ['b', 'c'], ['c']]
        """
        sizes = whole("size", size), whole("shift", size if shift is None else shift), whole("stride", stride)
        form = FieldDatasets(type(self._of(self.stage)))
        return self._checked(Windows(self.stage, *sizes, flag("drop_remainder", drop_remainder), form, "window"))

    def sliding_window_batch(self, window_size: int, window_shift: int = 1, window_stride: int = 1) -> Dataset:
        """The full windows of `window`, as arrays. It is much the quicker way.

        >>> list(pb.Dataset.from_list([10, 20, 30]).sliding_window_batch(2))
        [array([10, 20]), array([20, 30])]
        """
        sizes = (
            whole("window_size", window_size),
            whole("window_shift", window_shift),
            whole("window_stride", window_stride),
        )
        return self._checked(Windows(self.stage, *sizes, True, Stack(), "sliding_window_batch"))

    def bucket_by_sequence_length(
        self,
        element_length_func: Any,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int] | int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: Any = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        **pad_options: Unpack[PadKeywords],
    ) -> Dataset:
        """Pads elements of similar length together. It takes all the options of `pb.pad`.

        Args:
            element_length_func: a function, a field's name or path, or None for the longest first axis.
            bucket_boundaries: ascending lengths. A length equal to one goes to the higher bucket.
            bucket_batch_sizes: one for each bucket, which is one more than the boundaries, or one for all.
            pad_to_bucket_boundary: pad first axes to the boundary less one. It may be given for each field.
            no_padding: stack, as `batch` does.

        >>> dataset = pb.Dataset.from_list([[1], [2, 2, 2], [3, 3]]).bucket_by_sequence_length(None, [3], 2)
        >>> [batch.tolist() for batch in dataset]
        [[[1, 0], [3, 3]], [[2, 2, 2]]]
        """
        boundaries, sizes = (
            _wholes("bucket_boundaries", bucket_boundaries),
            _wholes("bucket_batch_sizes", bucket_batch_sizes),
        )
        if any(low >= high for low, high in itertools.pairwise(boundaries)):
            raise ArgumentError("`bucket_boundaries` must ascend, but are {value:literal}.", value=list(boundaries))
        if len(sizes) not in (1, len(boundaries) + 1):
            problem = "{count} `bucket_boundaries` make {buckets} buckets, but there are {got} `bucket_batch_sizes`."
            remedy = "Give one size for each bucket, or one for all."
            raise ArgumentError(problem, remedy, count=len(boundaries), buckets=len(boundaries) + 1, got=len(sizes))
        to_boundary = False if pad_to_bucket_boundary is None else pad_to_bucket_boundary
        if to_boundary is not False and (not boundaries or no_padding):
            raise ArgumentError("`pad_to_bucket_boundary` needs a boundary, and cannot go with `no_padding`.")
        length = (
            as_function("element_length_func", element_length_func)
            if callable(element_length_func)
            else element_length_func
        )
        options = PadOptions.named(padded_shapes=padded_shapes, padding_values=padding_values, **pad_options)
        form = Stack() if flag("no_padding", no_padding) else Pad(options)
        sizes *= (len(boundaries) + 1) // len(sizes)
        drop = flag("drop_remainder", drop_remainder)
        return self._checked(Buckets(self.stage, length, boundaries, sizes, options, to_boundary, drop, form))

    def batch_by_tokens(
        self,
        max_tokens: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        *,
        sort_window: int | None = None,
        seed: int | None = None,
        **pad_options: Unpack[PadKeywords],
    ) -> Dataset:
        """Padded batches whose rows times width never exceeds `max_tokens`. It takes all the options of `pb.pad`.

        With `sort_window`, that many elements at a time are sorted by length, which leaves little padding, and their
        batches come in a new random order on each pass. An element over the budget is an error, unless `truncate`.

        >>> [batch.shape for batch in pb.Dataset.from_list([[1, 1]] * 3 + [[1] * 6]).batch_by_tokens(6)]
        [(3, 2), (1, 6)]
        """
        options = PadOptions.named(padded_shapes=padded_shapes, padding_values=padding_values, **pad_options)
        window = None if sort_window is None else whole("sort_window", sort_window)
        return self._checked(
            TokenBatches(self.stage, whole("max_tokens", max_tokens), window, options, Randomness(seed))
        )

    def pack(
        self, length: int, padding_values: Any = None, *, truncate: str | None = None, window: int = 1000
    ) -> Dataset:
        """Rows of `length` that each hold several elements end to end, as `(values, segment_ids, positions)`.

        Segments count from 1, with 0 for padding. A scalar field is repeated along its segment. Rows are filled from
        `window` elements at a time. An element longer than a row is an error, unless `truncate`.

        >>> next(iter(pb.Dataset.from_list([[1, 2], [3, 4, 5]]).pack(6)))
        Packed(values=array([1, 2, 3, 4, 5, 0]), segment_ids=array([1, 1, 2, 2, 2, 0]),
               positions=array([0, 1, 0, 1, 2, 0]))
        """
        options = PadOptions(padding_values=padding_values, truncate=truncate)
        return self._checked(Pack(self.stage, whole("length", length), whole("window", window), options))
