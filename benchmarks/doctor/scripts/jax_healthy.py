"""Nothing is planted: a compiled JAX step on slices of an array."""

import numpy as np
from jax_common import random, train

data = random.random((50, 512, 512), np.float32)
train(lambda: iter(data))
