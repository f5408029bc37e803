"""Batches come in ever new lengths, and each is compiled. The cure pads them to one length."""

import itertools

import keras
import numpy as np
from common import options
from keras_common import train, weights


def batches():
    for step in itertools.count():
        length = 256 if options.cure else 200 + step // 4
        yield np.ones((32, length, 32), np.float32), np.arange(32) % 10


layers = keras.layers
model = keras.Sequential(
    [
        keras.Input((None, 32)),
        layers.Dense(256, activation="relu", kernel_initializer=weights),
        layers.Dense(128, activation="relu", kernel_initializer=weights),
        layers.GlobalAveragePooling1D(),
        layers.Dense(10, kernel_initializer=weights),
    ]
)
train(model, batches(), steps_per_epoch=16)
