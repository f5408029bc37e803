"""What it costs to start: listing files, the first batch, and memory."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Probe, Setting
from benchmarks.peers.job import Job
from benchmarks.workloads.imagenet import pipeline

FOLDERS = FILES_IN_FOLDER = 1000
EPOCHS = 3


def make_million(folder: Path) -> None:
    """Makes ImageNet-like names, as links to empty files so that they use no space."""
    for number in range(FOLDERS):
        name = f"n{number:08}"
        (folder / name).mkdir(parents=True)
        (first := folder / name / f"{name}_0.JPEG").touch()
        for index in range(1, FILES_IN_FOLDER):
            os.link(first, f"{folder}/{name}/{name}_{index}.JPEG")


def list_files(folder: Path) -> dict[str, float]:
    import psutil

    import stoker
    from benchmarks.harness.process import peak_resident_bytes

    process = psutil.Process()
    before, start = process.memory_info().rss, time.perf_counter()
    files = len(source := stoker.image_folder(folder))
    seconds = time.perf_counter() - start
    kept = process.memory_info().rss - before
    del source
    return {
        "Seconds to list a million files": seconds * 1e6 / files,
        "Bytes kept for each file": kept / files,
        "Bytes for each file at the peak": (peak_resident_bytes(process) - before) / files,
    }


def first_batch(job: Job) -> dict[str, float]:
    import psutil

    from benchmarks.harness.process import peak_resident_bytes

    pipe = pipeline(job)
    start = time.perf_counter()
    with pipe.loader(threads=job.threads) as loader:
        batch_bytes = next(iter(loader)).image.nbytes
        seconds = time.perf_counter() - start
        for _ in itertools.chain.from_iterable([loader] * EPOCHS):
            pass
    return {
        "Milliseconds from the listing to the first batch": 1000 * seconds,
        "Peak MB of the process, Python and all batches included": peak_resident_bytes(
            psutil.Process()
        )
        / 1e6,
        "MB in one batch": batch_bytes / 1e6,
    }


def workloads(setting: Setting) -> list[Probe]:
    from benchmarks.harness import images

    def prepare_listing() -> Callable[[], dict[str, float]]:
        return partial(list_files, images.made_once(setting.data / "million", make_million))

    def prepare_first_batch() -> Callable[[], dict[str, float]]:
        folder = images.imagenet(setting.data, setting.photos)
        return partial(first_batch, Job(folder, True, 64, setting.threads))

    return [
        Probe("listing", "A million files in 1,000 folders, from a warm cache.", prepare_listing),
        Probe("start", f"The first {EPOCHS} epochs of imagenet-train.", prepare_first_batch),
    ]
