"""The ImageNet jobs, as every contender is given them."""

from __future__ import annotations

import array
import functools
import importlib
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIDE = 224
SHORTER_SIDE = 256
AREAS = (0.08, 1.0)
RATIOS = (3 / 4, 4 / 3)
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
MEAN_255 = [255 * mean for mean in MEAN]
STD_255 = [255 * std for std in STD]


@dataclass(frozen=True)
class Job:
    folder: Path
    training: bool
    batch_size: int
    threads: int

    def files(self) -> list[tuple[str, int]]:
        """Each file's path and label."""
        classes = sorted(path for path in self.folder.iterdir() if path.is_dir())
        return [
            (str(path), label)
            for label, folder in enumerate(classes)
            for path in sorted(folder.iterdir())
        ]

    def crop(self, width: int, height: int) -> tuple[int, int, int, int]:
        """The (left, top, width, height) of an image that ends up in the batch."""
        if self.training:
            for _ in range(10):
                area = width * height * random.uniform(*AREAS)
                ratio = math.exp(random.uniform(*map(math.log, RATIOS)))
                w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
                if 0 < w <= width and 0 < h <= height:
                    return random.randint(0, width - w), random.randint(0, height - h), w, h
        side = min(width, height) * (SHORTER_SIDE if self.training else SIDE) // SHORTER_SIDE
        return (width - side) // 2, (height - side) // 2, side, side


def run_peer(name: str, job: Job, **options: Any) -> Iterator[int]:
    return importlib.import_module(f"benchmarks.peers.{name}").batches(job, **options)


def checked_size(images: Any) -> int:
    """The size of a batch, which must hold what the job asks for."""
    count, *shape = images.shape
    if sorted(shape) != [3, SIDE, SIDE] or "float32" not in str(images.dtype):
        raise ValueError(f"the batch is {images.dtype} {tuple(images.shape)}")
    return int(count)


def normalise_into(out: Any, images: Any) -> Any:
    """With NumPy, on whole rows: broadcasting three channels is several times slower."""
    rows = out.reshape(-1, 3 * SIDE)
    rows[:] = images.reshape(rows.shape)
    rows -= row_of(tuple(MEAN_255))
    rows /= row_of(tuple(STD_255))
    return out


@functools.cache
def row_of(channels: tuple[float, ...]) -> array.array[float]:
    return array.array("f", channels * SIDE)
