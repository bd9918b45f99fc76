"""Tests that test_keras.py runs in a new process for each backend."""

import keras
import numpy as np
import pytest

import pybridge as pb
from pybridge.adapters.keras import to_keras

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
# The first batches are equally wide, from which Keras alone would take the width to be fixed.
LENGTHS = [3] * 8 + [1, 7, 2, 5, 4, 6, 9, 2, 8]
PAIRS = pb.Dataset.from_list([(np.arange(n) % 3 + 1, np.arange(n) % 3 % 2) for n in LENGTHS])


def tagger():
    keras.utils.set_random_seed(0)
    layers = [keras.Input([None], dtype="int64"), keras.layers.Embedding(4, 4), keras.layers.Dense(2, "softmax")]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(0.05), keras.losses.SparseCategoricalCrossentropy(reduction="sum"))
    return model


@pytest.mark.parametrize(
    "dataset",
    [
        PAIRS.padded_batch(4, return_mask=True),
        PAIRS.shuffle(seed=0).bucket_by_sequence_length(None, [4], 4, return_mask=True),
        PAIRS.shuffle(seed=0).padded_batch(4, return_mask=True).map(lambda values, mask: (*values, mask[1])),
    ],
)
def test_every_epoch_has_every_batch_and_the_loss_falls(dataset):
    model, batches = tagger(), to_keras(dataset)
    history = model.fit(batches, epochs=4, validation_data=to_keras(dataset), verbose=0).history
    assert int(model.optimizer.iterations) == 4 * len(list(dataset))
    assert history["val_loss"][-1] < history["val_loss"][0] / 2


def test_an_epoch_that_is_longer_than_the_first_is_whole():
    sizes = [2, 9, 4]
    rows = pb.Dataset.from_generator(lambda: [([1], [0])] * sizes[0], ("int64", "int64"), ([None], [None]))
    model, advance = tagger(), keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: sizes.pop(0))
    model.fit(to_keras(rows.batch(1)), epochs=3, callbacks=[advance])
    assert int(model.optimizer.iterations) == 2 + 9 + 4


def test_padding_adds_nothing_to_the_loss():
    model = tagger()
    tight, wide = (to_keras(PAIRS.padded_batch(17, size, return_mask=True)) for size in (9, 40))
    assert model.evaluate(tight, verbose=0) == pytest.approx(model.evaluate(wide, verbose=0))


def test_predict_keeps_the_order():
    model, inputs = tagger(), PAIRS.map(lambda tokens, _: tokens)
    expected = model.predict(pb.pad(inputs), verbose=0)
    assert np.allclose(model.predict(to_keras(inputs.padded_batch(4, 9)), verbose=0), expected)


def test_an_endless_dataset_with_steps():
    model = tagger()
    model.fit(to_keras(PAIRS.repeat().padded_batch(4)), epochs=2, steps_per_epoch=7, verbose=0)
    assert int(model.optimizer.iterations) == 14


@pytest.mark.parametrize(
    "dataset",
    [
        PAIRS.padded_batch(2, return_lengths=True),
        PAIRS.map(lambda tokens, _: (tokens, 1)).padded_batch(2, return_mask=True),
        PAIRS.pack(16).batch(2),
        PAIRS.ragged_batch(2),
    ],
)
def test_batches_that_keras_would_misread_are_refused(dataset):
    with pytest.raises(pb.Error, match="map"):
        to_keras(dataset)
