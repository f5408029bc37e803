"""A JAX loop computes its test loss after every step. The cure leaves that out."""

import jax
import numpy as np
from common import options
from jax_common import loss_of, random, train

data, test = random.random((30, 256, 512), np.float32), random.random((2048, 512), np.float32)
compiled_loss, test_losses = jax.jit(loss_of), []


def track(weights):
    test_losses.append(float(compiled_loss(weights, test)))


train(lambda: iter(data), None if options.cure else track)
