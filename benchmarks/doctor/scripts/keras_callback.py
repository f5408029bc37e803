"""A callback analyses the weights at every batch. The cure does so once an epoch."""

import keras
import numpy as np
import torch
from common import options
from keras_common import convnet, train


class Spectrum(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        if batch == 0 or not options.cure:
            weights = np.concatenate([array.ravel() for array in self.model.get_weights()])
            self.spectra = [np.abs(np.fft.fft(weights, 30_011 + i)).max() for i in range(16)]


torch.set_num_threads(1)
pixels = np.random.default_rng(0).random((1280, 32, 32, 3), dtype=np.float32)
train(convnet(), pixels, np.arange(1280) % 10, batch_size=32, callbacks=[Spectrum()])
