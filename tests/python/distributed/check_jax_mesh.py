"""Eight logical devices: in one process, or in two, given a port and this one's number."""

import sys

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from launching import SAMPLES, photos

import stoker


def check_epoch(pipeline, device, rows_a_device):
    traces = []

    @jax.jit
    def count(batch):
        traces.append(batch)
        return batch.valid.sum()

    total = 0
    with pipeline.batch(16 // processes, pad_last=True).loader("jax", device) as loader:
        everything = photos().shard(0, 1).batch(16, pad_last=True)
        for batch, whole in zip(loader, everything, strict=True):
            for array, wanted in zip(batch, whole, strict=True):
                assert array.shape == wanted.shape
                assert len(array.sharding.device_set) == 8
                for shard in array.addressable_shards:
                    assert len(shard.data) == rows_a_device
                    np.testing.assert_array_equal(shard.data, wanted[shard.index])
            total += int(count(batch)) if processes == 1 else 0
    assert (total, len(traces)) == ((SAMPLES, 1) if processes == 1 else (0, 0))


def check_refused(pipeline, device, message):
    with pytest.raises(stoker.ArgumentError, match=message):
        pipeline.loader("jax", device)


processes = 2 if sys.argv[1:] else 1
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8 // processes)
assert len(photos().shard()) == len(photos())  # and leaves JAX free to be initialised
if processes > 1:
    address = f"127.0.0.1:{sys.argv[1]}"
    jax.config.update("jax_cpu_collectives_implementation", None)  # gloo listens beyond loopback
    jax.distributed.initialize(
        address,
        processes,
        int(sys.argv[2]),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    found, given = (photos().shard(*rank).select("index") for rank in ((), (int(sys.argv[2]), 2)))
    assert [int(each.index) for each in found] == [int(each.index) for each in given]

line = Mesh(np.array(jax.devices()), ("data",))
grid = Mesh(np.array(jax.devices()).reshape(4, 2), ("data", "model"))
check_epoch(photos().shard(), line, 2)
check_epoch(photos().shard(), NamedSharding(grid, PartitionSpec("data", None, None, None)), 4)
check_refused(photos().shard().batch(16), line, "short last batch.*pad_last")
check_refused(photos().shard().batch(6, drop_last=True), line, "6 does not divide")
check_refused(photos().shard(), line, "needs batch")
if processes > 1:
    copied = NamedSharding(line, PartitionSpec())
    check_refused(photos().shard().batch(8, drop_last=True), copied, "2 shards")
    unsharded = photos().batch(16, drop_last=True)
    with unsharded.loader("jax", line) as loader:
        whole = next(iter(unsharded.shard(0, 1))).image
        for shard in next(iter(loader)).image.addressable_shards:
            np.testing.assert_array_equal(shard.data, whole[shard.index])
