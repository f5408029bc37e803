"""A typical ImageDataGenerator script, with only its import changed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Setting

SIZE = (299, 299)
BATCH_SIZE = 32
SETTINGS: dict[str, Any] = {
    "rescale": 1 / 255,
    "shear_range": 0.2,
    "horizontal_flip": True,
    "rotation_range": 10,
    "width_shift_range": 0.2,
    "height_shift_range": 0.2,
}


def checked_sizes(batches: Any) -> Iterator[int]:
    for images, _ in batches:
        if tuple(images.shape[1:]) != (*SIZE, 3) or "float32" not in str(images.dtype):
            raise ValueError(f"the batch is {images.dtype} {tuple(images.shape)}")
        yield len(images)


def flow(generator: Any, folder: Path, order: int) -> Iterator[int]:
    made = generator(**SETTINGS, interpolation_order=order)
    return checked_sizes(made.flow_from_directory(folder, SIZE, batch_size=BATCH_SIZE, seed=0))


def stoker_flow(folder: Path, order: int = 1) -> Iterator[int]:
    from stoker.keras import ImageDataGenerator

    return flow(ImageDataGenerator, folder, order)


def stoker_flow_on_one_core(folder: Path) -> Iterator[int]:
    """Confines the drop-in to one core, because Keras's generator has one thread."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return stoker_flow(folder)


def keras_flow(folder: Path, order: int = 1) -> Iterator[int]:
    from keras.src.legacy.preprocessing.image import ImageDataGenerator

    return flow(ImageDataGenerator, folder, order)


def keras_layers(folder: Path, threads: int) -> Iterator[int]:
    import keras
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    shift = SETTINGS["width_shift_range"]
    edges = {"fill_mode": "nearest"}
    layers = keras.Sequential(
        [
            keras.layers.RandomRotation(SETTINGS["rotation_range"] / 360, **edges),
            keras.layers.RandomTranslation(shift, shift, **edges),
            keras.layers.RandomFlip("horizontal"),
            keras.layers.Rescaling(SETTINGS["rescale"]),
        ]
    )
    dataset = keras.utils.image_dataset_from_directory(
        folder,
        label_mode="categorical",
        image_size=SIZE,
        batch_size=BATCH_SIZE,
        interpolation="nearest",
    )
    options = tf.data.Options()
    options.threading.private_threadpool_size = threads
    options.threading.max_intra_op_parallelism = 1
    dataset = dataset.repeat().map(
        lambda images, labels: (layers(images, training=True), labels),
        num_parallel_calls=tf.data.AUTOTUNE,
    )
    return checked_sizes(dataset.prefetch(2).with_options(options))


def contenders(folder: Path, threads: int) -> list[Contender]:
    return [
        Contender("stoker.keras", partial(stoker_flow, folder), subject=True),
        Contender("stoker.keras, one core", partial(stoker_flow_on_one_core, folder), subject=True),
        Contender("Keras ImageDataGenerator", partial(keras_flow, folder), "tensorflow"),
        Contender("stoker.keras, nearest warp", partial(stoker_flow, folder, 0)),
        Contender(
            "Keras ImageDataGenerator, nearest warp", partial(keras_flow, folder, 0), "tensorflow"
        ),
        Contender(
            "Keras layers on tf.data",
            partial(keras_layers, folder, threads),
            "tensorflow",
            "a warp each for rotation and shift; no shear",
        ),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness import images

    return [
        Benchmark(
            "keras-affine",
            "flow_from_directory on JPEG files like ImageNet's: a nearest resize to 299x299, one "
            "bilinear warp of rotation, shifts and shear, a flip, float32 over 255, batches of 32.",
            lambda: contenders(images.imagenet(setting.data, setting.photos), setting.threads),
            warm_up=2 * BATCH_SIZE,
        )
    ]
