"""Whole images of the formats other than JPEG, from bytes in memory to an RGB array."""

from __future__ import annotations

import io
import itertools
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Setting

FILES = 24
SIZE = (500, 375)
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {},
    "webp": {"quality": 90},
    "tiff": {"compression": "tiff_lzw"},
}


def decode_for_ever(folder: Path, kind: str, decode: Callable[[bytes], object]) -> Iterator[int]:
    for file in itertools.cycle([path.read_bytes() for path in sorted(folder.glob(f"*.{kind}"))]):
        decode(file)
        yield 1


def with_stoker(folder: Path, kind: str) -> Iterator[int]:
    import stoker

    return decode_for_ever(folder, kind, stoker.read_image)


def with_pillow(folder: Path, kind: str) -> Iterator[int]:
    import numpy as np
    from PIL import Image

    return decode_for_ever(folder, kind, lambda file: np.asarray(Image.open(io.BytesIO(file))))


def contenders(setting: Setting, kind: str) -> list[Contender]:
    from benchmarks.harness import images

    def write(folder: Path, photos: Any) -> None:
        rng = random.Random(3)
        for number in range(FILES):
            image = images.compose(photos, SIZE, rng)
            for suffix, options in SAVE_OPTIONS.items():
                image.save(folder / f"{number:02}.{suffix}", **options)

    folder = images.cut_from(setting.photos, setting.data / "formats", write)
    return [
        Contender("stoker", partial(with_stoker, folder, kind), subject=True),
        Contender("Pillow", partial(with_pillow, folder, kind)),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    return [
        Benchmark(
            f"decode-{kind}",
            f"Photographs of {SIZE[0]}x{SIZE[1]} as {kind.upper()}, decoded whole on one thread.",
            partial(contenders, setting, kind),
            warm_up=FILES,
        )
        for kind in SAVE_OPTIONS
    ]
