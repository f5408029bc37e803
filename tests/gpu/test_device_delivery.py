import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import stoker
from stoker import ops


def crops(folder):
    return stoker.image_folder(folder).shuffle().repeat(20).map(ops.RandomCrop(96)).batch(16)


def checksums(folder):
    return [int(batch.image.sum()) for batch in crops(folder)]


@pytest.mark.parametrize("placement", ["cpu", "gpu"])
def test_slow_consumer_on_another_stream_releases_batches_early(folder, placement):
    stream = torch.cuda.Stream()
    sums = []
    with crops(folder).loader("torch", "cuda", placement=placement, prefetch=3) as loader:
        for batch in loader:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(20_000_000)
                sums.append(batch.image.sum())
            del batch
        held = loader.stats()["device_bytes"]
    torch.cuda.synchronize()
    assert [int(total) for total in sums] == checksums(folder)
    assert held < (256 << 20) + 12 * 16 * 96 * 96 * 3


def test_kept_batches_never_change(folder):
    with crops(folder).loader("torch", "cuda") as loader:
        kept = [batch.image for batch in loader]
        list(loader)
    assert [int(image.sum()) for image in kept] == checksums(folder)


def test_jax(folder):
    import jax

    total = jax.jit(lambda image: image.sum(dtype="int32"))
    with crops(folder).loader("jax", "cuda") as loader:
        sums = [(total(image), label + 0) for image, label in loader]
        stats = loader.stats()
    assert [int(image_sum) for image_sum, _ in sums] == checksums(folder)
    np.testing.assert_array_equal(sums[0][1], next(iter(crops(folder))).label)
    assert stats["stages"]["device_decode"]["wall_seconds"] > 0


def test_tensorflow(folder):
    tf = pytest.importorskip("tensorflow")
    with crops(folder).loader("tensorflow", "cuda", placement="gpu") as loader:
        batches = list(loader)
        assert loader.stats()["placement"] == "gpu"
    assert all(image.backing_device.endswith("GPU:0") for image, _ in batches)
    sums = [int(tf.reduce_sum(tf.cast(image, tf.int64))) for image, _ in batches]
    assert sums == checksums(folder)


def test_a_graph_can_be_captured_while_the_loader_works(folder):
    with crops(folder).loader("torch", "cuda") as loader:
        image = next(iter(loader)).image.float()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            doubled = image * 2
        graph.replay()
        assert torch.equal(doubled, image * 2)


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed"])
def test_batches_can_be_fetched_during_another_threads_capture(folder, mode, threads):
    values = torch.arange(9.0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with crops(folder).loader("torch", "cuda", threads=threads) as loader:
        batches = iter(loader)

        def fetch():
            """Drops enough batches that their buffers must be reused."""
            for _ in range(30):
                next(batches)
            return next(batches).image

        with ThreadPoolExecutor(1) as other, torch.cuda.graph(graph, capture_error_mode=mode):
            doubled = values * 2
            image = other.submit(fetch).result()
            doubled += 1
        assert loader.stats()["device_bytes"] < (256 << 20) + 12 * 16 * 96 * 96 * 3
    graph.replay()
    assert torch.equal(doubled, values * 2 + 1)
    assert int(image.sum()) == checksums(folder)[30]


FIT = """
import sys, keras, stoker
from stoker import ops
pipe = stoker.image_folder(sys.argv[1]).map(ops.CenterCrop(32), ops.Rescale(1 / 255)).batch(16)
keras.utils.set_random_seed(0)
model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(4, activation="softmax")])
model.compile("sgd", "sparse_categorical_crossentropy")
loader = pipe.loader("keras", "cuda", on_error="mask", placement="gpu")
model.fit(loader, epochs=2, verbose=0)
assert loader.stats()["placement"] == "gpu"
losses = [model.evaluate(each, verbose=0) for each in (loader, pipe.loader("keras"))]
assert abs(losses[0] - losses[1]) < 1e-3 * losses[1], losses
"""


def run(script, folder, **environment):
    command = [sys.executable, "-c", script, str(folder)]
    return subprocess.run(command, env=os.environ | environment, text=True, capture_output=True)


@pytest.mark.parametrize("backend", ["torch", "jax", "tensorflow"])
def test_keras(folder, backend):
    pytest.importorskip(backend)
    result = run(FIT, folder, KERAS_BACKEND=backend)
    assert result.returncode == 0, result.stderr


def test_missing_gpu_and_memory_say_what_to_do(folder):
    with pytest.raises(stoker.DeviceError, match=r"no cuda:63.*CUDA_VISIBLE_DEVICES"):
        crops(folder).loader("torch", "cuda:63")
    with pytest.raises(stoker.DeviceError, match=r"MB of GPU memory.*Lower the batch size"):
        crops(folder).loader("torch", "cuda", device_workspace=1 << 42)
    script = "import stoker; stoker.synthetic().loader(cuda=0)"
    assert "Check nvidia-smi" in run(script, folder, CUDA_VISIBLE_DEVICES="").stderr
    assert next(iter(crops(folder).loader("torch", "cuda"))).image.is_cuda
