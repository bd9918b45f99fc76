"""Keras 3."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from pybridge.adapters.extras import require
from pybridge.dataset import Dataset
from pybridge.dataset.api.base import stage_of
from pybridge.errors import DTypeError, PipelineError, StructureError
from pybridge.padding.masks import WithLengths, WithLengthsAndMask, WithMask
from pybridge.padding.packing import Packed
from pybridge.structure.arrays import is_masked
from pybridge.structure.nest import flatten, map_structure
from pybridge.structure.specs import NoneSpec, TensorSpec, specs_by_path

require("keras", "keras")

# Keras's public `PyDataset` needs a length and random access, and its generators last for one epoch.
from keras.src.trainers.data_adapters import data_adapter, data_adapter_utils  # noqa: E402

__all__ = ["to_keras"]

_ARRANGE = "Use `map` to make each batch `(inputs, targets)` or `(inputs, targets, sample_weights)`."


def to_keras(dataset: Dataset) -> Any:
    """Batches for `fit`, `evaluate` and `predict`, with a new pass for each epoch.

    A batch is `inputs`, `(inputs, targets)` or `(inputs, targets, sample_weights)`. With `return_mask=True`, the
    targets' mask becomes the sample weights, so that padding adds nothing to the loss.

    >>> import keras
    >>> pairs = pb.Dataset.from_list([([1, 2, 3], [0, 1, 0]), ([2], [1])]).padded_batch(2, return_mask=True)
    >>> model = keras.Sequential([keras.layers.Embedding(4, 2), keras.layers.Softmax()])
    >>> model.compile(loss="sparse_categorical_crossentropy")
    >>> model.fit(pb.adapters.keras.to_keras(pairs), epochs=3, verbose=0).epoch
    [0, 1, 2]
    """
    stage_of("dataset", dataset)
    return _Batches(dataset)


def _arranged(batch: Any) -> tuple[Any, ...]:
    """A batch, or its spec, as the tuple that Keras takes."""
    if isinstance(batch, WithLengths | WithLengthsAndMask | Packed):
        raise StructureError("Keras would take the second part of these batches for targets.", _ARRANGE)
    if isinstance(batch, WithMask):
        is_pair = isinstance(batch.values, tuple) and len(batch.values) == 2
        if not is_pair or any(mask is None or isinstance(mask, NoneSpec) for mask in flatten(batch.mask[1])):
            raise StructureError("these batches have no padded targets for the mask to weigh.", _ARRANGE)
        return (*batch.values, batch.mask[1])
    if not isinstance(batch, tuple):
        return (batch,)
    if not 1 <= len(batch) <= 3:
        raise StructureError("these batches have {count} parts.", _ARRANGE, count=len(batch))
    parts = list(batch)
    while len(parts) > 1 and (parts[-1] is None or isinstance(parts[-1], NoneSpec)):
        parts.pop()
    return tuple(parts)


class _Batches(data_adapter.DataAdapter):  # type: ignore[misc]
    batch_size = has_partial_batch = partial_batch_size = None

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._spec = _arranged(dataset.element_spec)
        for path, spec in specs_by_path(self._spec).items():
            if not isinstance(spec, TensorSpec) or not spec.shape:
                remedy = "Use `padded_batch`, and make sparse fields dense with `to_dense` in a `map`."
                raise DTypeError("Keras needs dense batches, but this is {spec:literal}.", remedy, path=path, spec=spec)

    @property
    def num_batches(self) -> int | None:
        count = self._dataset.cardinality()
        return count if count >= 0 else None

    def on_epoch_begin(self) -> None:
        # Keras counts the first epoch's batches and cuts later epochs to that, though a new order may make more.
        # It has no switch for this, so the count is cleared in the caller, which is about to read it.
        epochs = sys._getframe(1).f_locals.get("self")
        if self.num_batches is None and hasattr(epochs, "_num_batches"):
            vars(epochs)["_num_batches"] = None

    def get_numpy_iterator(self) -> Iterator[Any]:
        with contextlib.closing(iter(self._dataset)) as batches:
            for batch in map(_arranged, batches):
                if any(map(is_masked, flatten(batch))):
                    remedy = "Fill them in first, with `np.ma.filled` in a `map`."
                    raise DTypeError("some values are missing, which a tensor cannot show.", remedy)
                yield batch

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        batches = self.get_numpy_iterator()
        return data_adapter_utils.super_batch_iterator(batches, super_batch, np.stack) if super_batch else batches

    def get_torch_dataloader(self) -> Any:
        return data_adapter_utils.get_torch_dataloader(self.get_numpy_iterator())

    def get_tf_dataset(self) -> Any:
        import tensorflow as tf

        if not self._dataset.stage.is_threadsafe():
            problem = "the TensorFlow backend reads on another thread, where R functions cannot run."
            raise PipelineError(problem, "Collect the elements into a list first, or use the torch backend.")
        # Keras would guess the shapes from two batches, and fail later if those happened to be equally wide.
        signature = map_structure(
            lambda spec: tf.TensorSpec([None, *spec.shape[1:]], "string" if spec.dtype.kind == "O" else spec.dtype),
            self._spec,
        )
        return tf.data.Dataset.from_generator(self.get_numpy_iterator, output_signature=signature).prefetch(2)
