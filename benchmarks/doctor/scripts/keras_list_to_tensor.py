"""A PyDataset gives TensorFlow a Python list of arrays to convert, which holds the GIL. The cure
stacks them first."""

import keras
import numpy as np
import tensorflow as tf
from common import options
from keras_common import convnet, train

# In the report to TensorFlow Similarity, a batch was 16 classes of 4 examples, 300 pixels square.
SIDE, BATCH, STEPS, STRIDE = (300, 64, 5, 12) if options.reported else (48, 16, 15, 2)


class Episodes(keras.utils.PyDataset):
    pixels = np.random.default_rng(0).random((400, SIDE, SIDE, 3), dtype=np.float32)

    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        chosen = [self.pixels[index + row * (400 // BATCH)] for row in range(BATCH)]
        batch = tf.convert_to_tensor(np.stack(chosen) if options.cure else chosen)
        return batch, np.arange(BATCH) % 10


train(convnet(side=SIDE, stride=STRIDE), Episodes())
