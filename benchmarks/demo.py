"""`make demo`: the main job beside a plain Pillow loop, and a preview of what the model gets."""

from __future__ import annotations

import itertools
import random
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import stoker
from benchmarks.harness import images
from benchmarks.harness.environments import ROOT
from benchmarks.peers.job import SIDE, Job, normalise_into
from stoker._tools.bench import Rate
from stoker._tools.recipes import apply_recipe

SECONDS = 3
BATCH_SIZE = 64
FILES_FOR_EACH_PHOTO = 200
OUTPUT = ROOT / "build" / "demo"


def write_photos(folder: Path) -> None:
    """JPEG files like ImageNet's, cut from scikit-image's photographs: a class from each."""
    for path in images.shipped_photos():
        with Image.open(path) as photo:
            pictures = [photo.convert("RGB")]
        (folder / path.stem).mkdir()
        for number, content in enumerate(images.like_imagenet(pictures, FILES_FOR_EACH_PHOTO)):
            (folder / path.stem / f"{number:03}.jpg").write_bytes(content)


def pillow_loop(job: Job, paths: list[str]) -> Rate:
    batch = np.empty((job.batch_size, SIDE, SIDE, 3), np.float32)
    start, cpu_start = time.perf_counter(), time.process_time()
    count = 0
    for path in itertools.cycle(paths):
        try:
            with Image.open(path) as file:
                ImageOps.exif_transpose(file, in_place=True)
                left, top, width, height = job.crop(*file.size)
                image = file.crop((left, top, left + width, top + height)).convert("RGB")
        except OSError:
            pass  # stoker has named it already
        else:
            image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
            if random.random() < 0.5:
                image = ImageOps.mirror(image)
            normalise_into(batch[count % job.batch_size], np.asarray(image))
            count += 1
        if time.perf_counter() - start > SECONDS:
            break
    return Rate(count, time.perf_counter() - start, time.process_time() - cpu_start)


def run(folder: Path) -> None:
    source = stoker.image_folder(folder)
    pipe = apply_recipe(source, "imagenet-train", BATCH_SIZE)
    print(f"\n{len(source):,} images in {len(source.classes)} classes, in {folder}")
    print("The job: a random resized crop to 224, a flip, normalised float32, batches of 64\n")
    ours = pipe.bench(SECONDS, on_error="replace")
    print(ours)

    with source.shuffle(seed=0).select("path").batch(1000).loader() as loader:
        paths = [str(folder / path) for path in next(iter(loader)).path]
    pillow = pillow_loop(Job(folder, True, BATCH_SIZE, threads=1), paths)
    print(f"\n{pillow.line('Pillow loop')}")
    if pillow.images:
        print(
            f"\nstoker gives {ours.images_per_second / pillow.images_per_second:.1f} times as many "
            f"images a second, and {ours.images_per_cpu_second / pillow.images_per_cpu_second:.1f} "
            "times as many a CPU-second."
        )

    OUTPUT.mkdir(parents=True, exist_ok=True)
    pipe.preview(on_error="replace").save(OUTPUT / "preview.png")
    print(f"What the model gets is drawn in {OUTPUT / 'preview.png'}")


def main() -> None:
    named = [Path(argument).expanduser().resolve() for argument in sys.argv[1:]]
    try:
        run(named[0] if named else images.made_once(OUTPUT / "photos", write_photos))
    except stoker.Error as error:
        sys.exit(f"stoker: {error}")


if __name__ == "__main__":
    main()
