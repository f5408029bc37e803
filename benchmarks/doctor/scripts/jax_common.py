"""A small JAX model, trained on whatever a function gives for each epoch."""

import jax
import jax.numpy as jnp
import numpy as np
from common import Stopwatch, epochs_for

random = np.random.default_rng(0)


def loss_of(weights, inputs):
    return jnp.square(jnp.tanh(inputs @ weights[0]) @ weights[1] - inputs).mean()


@jax.jit
def update(weights, inputs):
    loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
    return [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)], loss


def train(epoch, after_step=None):
    weights = [random.normal(0, 0.05, (512, 512)).astype(np.float32) for _ in range(2)]
    stopwatch = Stopwatch()
    for _ in range(epochs_for(3)):
        for inputs in epoch():
            weights, loss = update(weights, inputs)
            if after_step:
                after_step(weights)
        loss.block_until_ready()
        stopwatch.epoch_ended()
    print(f"final loss: {float(loss)!r}")
