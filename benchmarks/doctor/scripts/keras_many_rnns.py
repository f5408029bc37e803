"""Three dozen small recurrent layers, no two alike. The cure is a larger batch."""

import keras
import numpy as np
from common import options
from keras_common import train

poses = keras.Input((30, 72))
cells = (keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN)
parts = [cells[part % 3](4 + part // 3)(poses[:, :, 2 * part : 2 * part + 2]) for part in range(36)]
model = keras.Model(poses, keras.layers.Dense(10)(keras.layers.Concatenate()(parts)))
data = np.random.default_rng(0).random((960, 30, 72), dtype=np.float32)
train(model, data, np.arange(960) % 10, batch_size=64 if options.cure else 16)
