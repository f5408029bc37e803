"""libjpeg-turbo decoding only each image's crop, from memory: the limit for loaders that use it."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks.peers.compiling import compiled
from benchmarks.peers.job import Job

EPOCHS_OF_CROPS = 8


def batches(job: Job) -> Iterator[int]:
    decode_crop = compiled("libjpeg_turbo.cpp", "libjpeg").decode_crop
    images = []
    for path, _ in job.files():
        with Image.open(path) as image:
            images.append((Path(path).read_bytes(), image.size))
    calls = [
        (content, len(content), *job.crop(*size))
        for _ in range(EPOCHS_OF_CROPS)
        for content, size in images
    ]
    while True:
        for start in range(0, len(calls), job.batch_size):
            batch = calls[start : start + job.batch_size]
            for arguments in batch:
                decode_crop(*arguments)
            yield len(batch)
