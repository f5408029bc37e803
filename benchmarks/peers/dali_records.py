"""NVIDIA DALI's CPU pipeline on a TFRecord shard, with its own RandAugment."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nvidia.dali import fn, pipeline_def, tfrecord, types
from nvidia.dali.auto_aug.rand_augment import rand_augment

from benchmarks.peers.job import AREAS, RATIOS, SIDE

FRAMING_BYTES = 16


def index_lines(shard: Path) -> Iterator[str]:
    content, offset = shard.read_bytes(), 0
    while offset < len(content):
        size = int.from_bytes(content[offset : offset + 8], "little") + FRAMING_BYTES
        yield f"{offset} {size}\n"
        offset += size


@pipeline_def(enable_conditionals=True)
def graph(shard: str, index: str, classes: int) -> Any:
    forms = {
        "image": tfrecord.FixedLenFeature((), tfrecord.string, ""),
        "label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
    }
    example = fn.readers.tfrecord(path=shard, index_path=index, features=forms, random_shuffle=True)
    images = fn.decoders.image_random_crop(
        example["image"], device="cpu", random_area=AREAS, random_aspect_ratio=RATIOS
    )
    images = fn.resize(images, size=(SIDE, SIDE), interp_type=types.INTERP_LINEAR, antialias=True)
    images = rand_augment(images, n=2, m=15, shape=(SIDE, SIDE), interp_type=types.INTERP_NN)
    return images, fn.one_hot(example["label"], num_classes=classes)


def training_batches(shard: Path, threads: int, classes: int) -> Iterator[int]:
    with tempfile.NamedTemporaryFile("w") as index:
        index.writelines(index_lines(shard))
        index.flush()
        pipeline = graph(
            str(shard), index.name, classes, batch_size=128, num_threads=threads, device_id=None
        )
        pipeline.build()
        while True:
            images, _ = pipeline.run()
            yield images.as_tensor().shape()[0]
