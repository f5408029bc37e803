"""A class-balanced sampler copies a whole class to take four examples. The cure takes the four."""

import keras
import numpy as np
from common import options
from keras_common import convnet, train


class BalancedSampler(keras.utils.PyDataset):
    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)
        self.pixels = np.ones((12_000, 32, 32, 3), np.float32)
        self.members = [np.arange(label, 12_000, 10) for label in range(10)]

    def __len__(self):
        return 30

    def examples_of(self, label):
        chosen = self.random.choice(1200, 4)
        if options.cure:
            return self.pixels[self.members[label][chosen]]
        return self.pixels[self.members[label]][chosen]

    def __getitem__(self, _index):
        labels = self.random.choice(10, 8, replace=False)
        return np.concatenate([self.examples_of(label) for label in labels]), labels.repeat(4)


train(convnet(), BalancedSampler())
