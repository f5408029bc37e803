"""Many small LSTMs behind column-by-column gathers, compiled. The cure is a larger batch."""

import keras
import numpy as np
from common import options
from keras_common import train


class Columns(keras.layers.Layer):
    def __init__(self, columns):
        super().__init__()
        self.columns = columns

    def call(self, poses):
        return keras.ops.stack([poses[:, :, column] for column in self.columns], axis=2)


poses = keras.Input((100, 96))
parts = [keras.layers.LSTM(8)(Columns(range(part, 96, 4))(poses)) for part in range(4)]
model = keras.Model(poses, keras.layers.Dense(10)(keras.layers.Concatenate()(parts)))
data = np.random.default_rng(0).random((128, 100, 96), dtype=np.float32)
train(model, data, np.arange(128) % 10, batch_size=16 if options.cure else 4)
