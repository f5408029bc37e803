"""A MirroredStrategy over eight logical devices."""

import numpy as np
import pytest
import tensorflow as tf
from launching import SAMPLES, photos

import stoker

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 8)
strategy = tf.distribute.MirroredStrategy([f"CPU:{number}" for number in range(8)])
pipeline = photos().batch(16, pad_last=True)


def check_epoch(batches):
    shapes = []

    def count_valid(batch):
        shapes.append(batch.image.shape.as_list())
        return tf.reduce_sum(tf.cast(batch.valid, tf.int32))

    @tf.function
    def step(batch):
        return strategy.reduce("sum", strategy.run(count_valid, (batch,)), axis=None)

    total = 0
    for batch, whole in zip(batches, pipeline.loader(), strict=True):
        total += int(step(batch))
        for value, wanted in zip(batch, whole, strict=True):
            shares = strategy.experimental_local_results(value)
            np.testing.assert_array_equal(np.concatenate(shares), wanted)
            assert [share.device[-5:] for share in shares] == [f"CPU:{i}" for i in range(8)]
    assert total == SAMPLES
    assert shapes == [[2, 4, 4, 3]] * 8  # traced once, with nothing unknown


with pipeline.loader("tensorflow", strategy) as loader:
    check_epoch(loader)
with pipeline.loader("tensorflow") as loader:
    check_epoch(strategy.experimental_distribute_dataset(loader.as_dataset()))
with photos().select("path").batch(8, drop_last=True).loader("tensorflow", strategy) as loader:
    assert [share.shape for share in next(iter(loader)).path.values] == [(1,)] * 8
with photos().batch(3).loader("tensorflow", tf.distribute.get_strategy()) as loader:
    assert [len(batch.image) for batch in loader] == [3] * 17 + [2]
with pytest.raises(stoker.ArgumentError, match="short last batch"):
    photos().batch(16).loader("tensorflow", strategy)
