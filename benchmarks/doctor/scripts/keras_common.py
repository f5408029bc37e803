"""A small image model and a plain call of fit. The script chooses the back end first."""

import keras
import numpy as np
from common import Stopwatch, epochs_for

keras.utils.set_random_seed(0)


def weights(shape, dtype=None):
    """From NumPy, since JAX would compile its generator again for every shape."""
    return np.random.default_rng(0).normal(0, 0.05, shape).astype(dtype)


def convnet(side=32, width=16, stride=2):
    return keras.Sequential(
        [
            keras.Input((side, side, 3)),
            keras.layers.Conv2D(
                width, 3, strides=stride, activation="relu", kernel_initializer=weights
            ),
            keras.layers.Conv2D(2 * width, 3, activation="relu", kernel_initializer=weights),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(10, kernel_initializer=weights),
        ]
    )


def train(model, *data, epochs=3, callbacks=(), **arguments):
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    timing = keras.callbacks.LambdaCallback(on_epoch_end=Stopwatch().epoch_ended)
    history = model.fit(
        *data, epochs=epochs_for(epochs), verbose=0, callbacks=[*callbacks, timing], **arguments
    )
    print(f"final loss: {history.history['loss'][-1]!r}")
