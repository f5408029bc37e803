"""NVIDIA DALI's CPU pipeline, decoding only the crop when it trains."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def, types

from benchmarks.peers.job import (
    AREAS,
    MEAN_255,
    RATIOS,
    SHORTER_SIDE,
    SIDE,
    STD_255,
    Job,
    checked_size,
)


@pipeline_def
def graph(job: Job) -> Any:
    files, labels = fn.readers.file(file_root=str(job.folder), random_shuffle=job.training)
    antialiased = {"interp_type": types.INTERP_LINEAR, "antialias": True}
    if job.training:
        images = fn.decoders.image_random_crop(
            files, device="cpu", random_area=AREAS, random_aspect_ratio=RATIOS, num_attempts=10
        )
        images = fn.resize(images, size=(SIDE, SIDE), **antialiased)
    else:
        images = fn.decoders.image(files, device="cpu")
        images = fn.resize(images, resize_shorter=SHORTER_SIDE, **antialiased)
    mirror = fn.random.coin_flip() if job.training else 0
    images = fn.crop_mirror_normalize(
        images, crop=(SIDE, SIDE), mean=MEAN_255, std=STD_255, mirror=mirror, output_layout="HWC"
    )
    return images, labels


def batches(job: Job) -> Iterator[int]:
    pipeline = graph(job, batch_size=job.batch_size, num_threads=job.threads, device_id=None)
    pipeline.build()
    while True:
        images, _ = pipeline.run()
        yield checked_size(np.asarray(images.as_tensor()))
