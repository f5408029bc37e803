"""A generator normalises all the data for every batch. The cure normalises the batch."""

import numpy as np
from common import options
from jax_common import random, train

data = random.random((30_000, 512), np.float32)


def epoch():
    for start in range(0, 30 * 128, 128):
        rows = slice(start, start + 128)
        yield np.sqrt(data[rows]) if options.cure else np.sqrt(data)[rows]


train(epoch)
