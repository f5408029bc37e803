"""A GradientTape loop runs eagerly. The cure wraps its step in tf.function."""

import keras
import tensorflow as tf
from common import Stopwatch, epochs_for, options

model = keras.Sequential([keras.layers.Dense(128, "relu") for _ in range(4)])
optimizer = keras.optimizers.Adam()
data = tf.data.Dataset.from_tensor_slices(tf.ones((30, 128, 128))).repeat(epochs_for(3))


def step(inputs):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(inputs) - inputs))
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


run, stopwatch = tf.function(step) if options.cure else step, Stopwatch()
for number, inputs in enumerate(data, start=1):
    run(inputs)
    if number % 30 == 0:
        stopwatch.epoch_ended()
