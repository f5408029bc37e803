"""The JAX and TensorFlow loaders give NumPy's batches in their own types."""

import gc
import itertools
import subprocess
import sys

import numpy as np
import pytest

import stoker
from stoker import ops

PHOTOS = stoker.synthetic(10, size=(6, 8), classes=3).shuffle(seed=1)


@pytest.mark.parametrize("framework", ["jax", "tensorflow"])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16", "bfloat16"])
def test_kept_batches_equal_numpys(framework, dtype):
    module = pytest.importorskip(framework)
    pipeline = PHOTOS.map(ops.Cast(dtype)).select("image", "label", "valid").batch(4)
    with pipeline.loader(framework) as loader, pipeline.loader() as plain:
        kept = [batch for _ in range(4) for batch in loader]
        expected = [batch for _ in range(4) for batch in plain]
    gc.collect()
    for batch, wanted in zip(kept, expected, strict=True):
        assert isinstance(batch.image, module.Array if framework == "jax" else module.Tensor)
        assert batch.image.dtype.name == dtype
        for column, wanted_column in zip(batch, wanted, strict=True):
            np.testing.assert_array_equal(np.asarray(column), wanted_column)


@pytest.mark.parametrize("framework", ["jax", "tensorflow"])
def test_host_memory_is_shared(framework):
    pytest.importorskip(framework)
    pipeline = stoker.synthetic(4, size=128).batch(4)
    image = next(iter(pipeline)).image
    with pipeline.loader(framework) as loader:
        (tensor,) = loader._convert([image], [])
    address = tensor.unsafe_buffer_pointer() if framework == "jax" else tensor._numpy().ctypes.data
    assert address == image.ctypes.data


@pytest.mark.parametrize("framework", ["jax", "tensorflow"])
def test_a_wrong_device_is_named(framework):
    pytest.importorskip(framework)
    with pytest.raises(stoker.ArgumentError, match="'cdua' is not a device"):
        PHOTOS.loader(framework, device="cdua")
    with pytest.raises(stoker.DeviceError, match="no device 'cuda:99'"):
        PHOTOS.loader(framework, device="cuda:99")


def test_tensorflows_gpus_are_found_by_cudas_numbers(monkeypatch):
    tf = pytest.importorskip("tensorflow")
    from stoker._loader.frameworks.tensorflow import engine_options

    halved, whole = (tf.config.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in (1, 3))
    halves = [tf.config.LogicalDeviceConfiguration(memory_limit=1024)] * 2
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [halved, whole])
    monkeypatch.setattr(tf.config, "get_logical_device_configuration", {halved: halves}.get)
    found = [engine_options(f"GPU:{n}", {"placement": "gpu"})["cuda"] for n in range(3)]
    assert found == [1, 1, 3]
    assert engine_options("GPU:0", {}) == {}


def test_jax_takes_a_sharding():
    jax = pytest.importorskip("jax")
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("batch",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("batch"))
    with PHOTOS.batch(5).loader("jax", device=sharding) as loader:
        assert next(iter(loader)).image.sharding == sharding


def test_a_tf_dataset_goes_through_the_epochs():
    pytest.importorskip("tensorflow")
    pipeline = PHOTOS.select("image", "index", "path").batch(4)
    with pipeline.loader("tensorflow") as loader, pipeline.loader() as plain:
        dataset = loader.as_dataset()
        assert len(dataset) == 3
        assert dataset.element_spec.image.shape.as_list() == [None, 6, 8, 3]
        for _ in range(2):
            for batch, wanted in zip(dataset, plain, strict=True):
                np.testing.assert_array_equal(batch.image, wanted.image)
                assert [name.decode() for name in batch.path.numpy()] == wanted.path


def test_a_tf_dataset_takes_nested_and_unbatched_samples():
    pytest.importorskip("tensorflow")
    pipeline = PHOTOS.select(inputs={"picture": "image"}, targets="label")
    with pipeline.loader("tensorflow") as loader:
        dataset = loader.as_dataset()
        assert dataset.element_spec.inputs["picture"].shape.as_list() == [None, None, 3]
        assert [int(label) for _, label in dataset] == [int(label) for _, label in pipeline]


@pytest.mark.slow
def test_the_order_of_imports_changes_no_pixel(data):
    """Each of these brings image libraries of its own."""
    names = ["photos/test/*/*.jpg", "other-formats/*/*.webp", "pngsuite/basn2c08.png"]
    files = [str(min(data.glob(name))) for name in names]
    script = (
        "import sys, hashlib; from PIL import Image; "
        "print([hashlib.sha1(stoker.read_image(f)).hexdigest() for f in sys.argv[1:]]); "
        "assert stoker.read_image(sys.argv[1]).tobytes() == Image.open(sys.argv[1]).tobytes()"
    )
    others = ["torch", "torchvision", "tensorflow", "PIL.Image"]
    orders = [["stoker"], ["stoker", *others], [*others, "stoker"], [*others[::-1], "stoker"]]
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", f"import {', '.join(order)}; {script}", *files]
        )
        for order in orders
    ]
    assert all(first == second for first, second in itertools.pairwise(outputs))
