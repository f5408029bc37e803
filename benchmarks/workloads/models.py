"""A Keras application trained on synthetic and then on real images, as `stoker models` does."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness.environments import ROOT
from benchmarks.harness.workload import Benchmark, Contender, Setting

SIDE = 224
BATCH_SIZE = 8


def training(folder: Path | None) -> Iterator[int]:
    sys.path.insert(0, str(ROOT / "python"))  # TensorFlow's environment has no stoker of its own
    import keras

    from stoker._models.data import real_data, synthetic_data

    data = real_data(str(folder), SIDE) if folder else synthetic_data(SIDE)
    model = keras.applications.MobileNet(weights=None, classes=data.classes)
    model.compile("sgd", "sparse_categorical_crossentropy")
    for images, labels in data.train.batch(BATCH_SIZE).loader():
        model.train_on_batch(images, labels)
        yield len(images)


def contenders(folder: Path) -> list[Contender]:
    return [
        Contender("JPEG files, by stoker", partial(training, folder), "tensorflow", subject=True),
        Contender("Synthetic images", partial(training, None), "tensorflow"),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness import images

    return [
        Benchmark(
            "models",
            "Keras trains MobileNet on the CPU, in batches of 8. The ratio is the cost of input.",
            lambda: contenders(images.imagenet(setting.data, setting.photos)),
            warm_up=3 * BATCH_SIZE,
            clock="wall",
        )
    ]
