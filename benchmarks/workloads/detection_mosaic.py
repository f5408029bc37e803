"""YOLO's training recipe, and opening a data set of many label files."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import (
    Benchmark,
    Contender,
    Probe,
    Setting,
    batch_sizes,
    with_empty_cache,
)
from benchmarks.peers.job import Job, run_peer

BATCH_SIZE = 16
MEAN_OBJECTS = 7  # as in COCO
LABEL_FILES = 100_000


def random_boxes(rng: random.Random) -> Iterator[tuple[int, float, float, float, float]]:
    for _ in range(rng.randint(1, 2 * MEAN_OBJECTS - 1)):
        width, height = rng.uniform(0.03, 0.5), rng.uniform(0.03, 0.5)
        x, y = rng.uniform(width / 2, 1 - width / 2), rng.uniform(height / 2, 1 - height / 2)
        yield rng.randrange(80), x, y, width, height


def yolo_text(rng: random.Random) -> str:
    return "".join("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*box) for box in random_boxes(rng))


def voc_text(rng: random.Random) -> str:
    objects = "".join(
        f"<object><name>class {label}</name><pose>Unspecified</pose><truncated>0</truncated>"
        f"<difficult>0</difficult><bndbox><xmin>{640 * (x - w / 2):.0f}</xmin>"
        f"<ymin>{480 * (y - h / 2):.0f}</ymin><xmax>{640 * (x + w / 2):.0f}</xmax>"
        f"<ymax>{480 * (y + h / 2):.0f}</ymax></bndbox></object>\n"
        for label, x, y, w, h in random_boxes(rng)
    )
    return f"<annotation><size><width>640</width><height>480</height></size>{objects}</annotation>"


def write_labelled(photos: Path, folder: Path) -> None:
    rng = random.Random(0)
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for photo in sorted(photos.glob("*/*.jpg")):
        os.link(photo, folder / "images" / photo.name)
        (folder / "labels" / f"{photo.stem}.txt").write_text(yolo_text(rng))


def write_many_labels(folder: Path) -> None:
    """Opening reads no image, so those are empty. The label files are links to a thousand."""
    rng = random.Random(0)
    for name, ending, content in (
        ("images", "jpg", lambda _: ""),
        ("labels", "txt", yolo_text),
        ("Annotations", "xml", voc_text),
    ):
        (folder / name).mkdir(parents=True)
        for number in range(LABEL_FILES):
            path = folder / name / f"{number:06}.{ending}"
            if number < 1000:
                path.write_text(content(rng))
            else:
                os.link(folder / name / f"{number % 1000:06}.{ending}", path)


def pipeline(folder: Path) -> Any:
    import stoker
    from stoker._tools.recipes import apply_recipe

    return apply_recipe(stoker.yolo(folder), "detection-mosaic", BATCH_SIZE)


def later_epochs(job: Job) -> Iterator[int]:
    return batch_sizes(pipeline(job.folder).loader(threads=job.threads))


def first_epoch(job: Job) -> Iterator[int]:
    return with_empty_cache(lambda: pipeline(job.folder).loader(threads=job.threads))


def contenders(setting: Setting) -> list[Contender]:
    from benchmarks.harness import images

    photos = images.imagenet(setting.data, setting.photos)
    folder = images.made_once(Path(f"{photos}-yolo"), partial(write_labelled, photos))
    job = Job(folder, True, BATCH_SIZE, setting.threads)

    def peer(label: str, method: str, note: str) -> Contender:
        run = partial(run_peer, "opencv_mosaic", job, method=method)
        return Contender(label, run, "albumentations", f"1 thread; not antialiased; {note}")

    return [
        Contender("stoker, first epoch", partial(first_epoch, job), subject=True),
        Contender("stoker, later epochs", partial(later_epochs, job), subject=True),
        peer("OpenCV, tuned", "tuned", "resizes only what shows, once"),
        peer("OpenCV, as in YOLOX", "canvas", "pastes on a canvas, then warps"),
        peer("Albumentations", "albumentations", "its own Mosaic, then Affine"),
    ]


def open_many(folder: Path) -> dict[str, float]:
    import stoker

    figures = {}
    for source in (stoker.yolo, stoker.voc):
        start = time.process_time()
        if source(folder).num_samples != LABEL_FILES:
            raise ValueError(f"{source.__name__} did not find every image")
        figures[f"CPU seconds for {source.__name__}"] = time.process_time() - start
    return figures


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    from benchmarks.harness import images

    def prepare() -> Callable[[], dict[str, float]]:
        return partial(open_many, images.made_once(setting.data / "labels", write_many_labels))

    return [
        Benchmark(
            "detection-mosaic",
            "A YOLO folder of JPEG files like ImageNet's: four-image Mosaic, a zoom of 0.5 to 1.5 "
            "and a shift of 0.1, HSV jitter and a flip, to 640x640 uint8 and boxes, batches of 16.",
            partial(contenders, setting),
            warm_up=512,
        ),
        Probe(
            "labels-open", f"Opening {LABEL_FILES:,} label files of {MEAN_OBJECTS} boxes.", prepare
        ),
    ]
