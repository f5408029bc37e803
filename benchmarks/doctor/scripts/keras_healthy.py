"""Nothing is planted: a convolutional model on a prefetched tf.data pipeline."""

import numpy as np
import tensorflow as tf
from keras_common import convnet, train

pixels = np.random.default_rng(0).random((1280, 32, 32, 3), dtype=np.float32)
data = tf.data.Dataset.from_tensor_slices((pixels, np.arange(1280) % 10))
train(convnet(width=48), data.map(lambda x, y: (x - 0.5, y)).batch(32).prefetch(2))
