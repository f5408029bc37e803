"""A PyDataset gives TensorFlow a Python list of arrays to convert, which holds the GIL. The cure
stacks them first."""

import keras
import numpy as np
import tensorflow as tf
from common import options
from keras_common import convnet, train


class Episodes(keras.utils.PyDataset):
    pixels = np.random.default_rng(0).random((400, 48, 48, 3), dtype=np.float32)

    def __len__(self):
        return 15

    def __getitem__(self, index):
        chosen = [self.pixels[row] for row in range(index, 400, 25)]
        batch = tf.convert_to_tensor(np.stack(chosen) if options.cure else chosen)
        return batch, np.arange(16) % 10


train(convnet(side=48), Episodes())
