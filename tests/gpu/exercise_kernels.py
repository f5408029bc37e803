"""Runs every kernel on a few odd pictures, with no framework, for compute-sanitizer to watch."""

import io

import numpy as np
from PIL import Image

import stoker
from stoker import ops

rng = np.random.default_rng(0)
files = []
for i in range(12):
    image = Image.fromarray(rng.integers(0, 256, (*rng.integers(20, 400, 2), 3), np.uint8))
    file = io.BytesIO()
    (image.convert("L") if i == 0 else image).save(
        file, "PNG" if i == 1 else "JPEG", subsampling=i % 3, restart_marker_blocks=i % 4
    )
    files.append(file.getvalue())

work = [
    ops.RandAugment(4, 9, "tensorflow"),
    ops.GaussianBlur(),
    ops.ColorJitter(hue=0.2),
    ops.GaussianNoise(5),
]
for depth, size in [(8, 7), (8, 67), (16, 33)]:
    pipe = stoker.from_dataset(files, depth=depth).repeat(2)
    pipe = pipe.map(ops.RandomResizedCrop(size), work, ops.Normalize.imagenet()).batch(12)
    with pipe.loader(cuda=0, placement="gpu", seek_index=False) as loader:
        assert len(list(loader)) == 2
        assert loader.stats()["placement"] == "gpu"
