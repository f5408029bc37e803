"""A small image model and a plain call of fit. The script chooses the back end first."""

import keras
from common import Stopwatch

keras.utils.set_random_seed(0)


def convnet(side=32, width=16, stride=2):
    return keras.Sequential(
        [
            keras.Input((side, side, 3)),
            keras.layers.Conv2D(width, 3, strides=stride, activation="relu"),
            keras.layers.Conv2D(2 * width, 3, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(10),
        ]
    )


def train(model, *data, epochs=3, callbacks=(), **arguments):
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    timing = keras.callbacks.LambdaCallback(on_epoch_end=Stopwatch().epoch_ended)
    history = model.fit(
        *data, epochs=epochs, verbose=0, callbacks=[*callbacks, timing], **arguments
    )
    print(f"final loss: {history.history['loss'][-1]!r}")
