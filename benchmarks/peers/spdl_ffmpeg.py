"""SPDL's threaded pipeline, decoding, cropping and resizing with FFmpeg."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import spdl.io
from spdl.pipeline import PipelineBuilder

from benchmarks.peers.job import SIDE, Job, checked_size, normalise_into


def batches(job: Job) -> Iterator[int]:
    def paths() -> Iterator[str]:
        files = job.files()
        while True:
            if job.training:
                random.shuffle(files)
            yield from (path for path, _ in files)

    def decode(path: str) -> Any:
        packets = spdl.io.demux_image(path)
        left, top, width, height = job.crop(packets.width, packets.height)
        flip = ",hflip" if job.training and random.random() < 0.5 else ""
        filters = (
            f"crop={width}:{height}:{left}:{top},scale={SIDE}:{SIDE}:flags=bilinear{flip},"
            "format=pix_fmts=rgb24"
        )
        return spdl.io.decode_packets(packets, filter_desc=filters)

    def collate(frames: list[Any]) -> np.ndarray:
        images = spdl.io.to_numpy(spdl.io.convert_frames(frames))
        return normalise_into(np.empty(images.shape, np.float32), images)

    pipeline = (
        PipelineBuilder()
        .add_source(paths())
        .pipe(decode, concurrency=job.threads)
        .aggregate(job.batch_size)
        .pipe(collate)
        .add_sink(2)
        .build(num_threads=job.threads)
    )
    with pipeline.auto_stop():
        for images in pipeline:
            yield checked_size(images)
