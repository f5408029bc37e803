"""imagenet-train from a zip file."""

from __future__ import annotations

import dataclasses
import zipfile
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Benchmark, Contender, Setting
from benchmarks.peers.job import Job
from benchmarks.workloads.imagenet import later_epochs, peer

METHODS = {"stored": zipfile.ZIP_STORED, "deflated": zipfile.ZIP_DEFLATED}


def zipped(job: Job, method: str) -> Job:
    from benchmarks.harness.images import made_once

    def write(folder: Path) -> None:
        with zipfile.ZipFile(folder / "images.zip", "w", METHODS[method]) as archive:
            for path, _ in job.files():
                archive.write(path, "images" / Path(path).relative_to(job.folder))

    folder = made_once(job.folder.with_name(f"{job.folder.name}-zip-{method}"), write)
    return dataclasses.replace(job, folder=folder / "images.zip")


def contenders(job: Job) -> list[Contender]:
    library = partial(peer, environment="datasets", module="datasets_loader")
    note = "from the unpacked folder"
    return [
        *(
            Contender(f"stoker, {name}", partial(later_epochs, zipped(job, name)), subject=True)
            for name in METHODS
        ),
        Contender("stoker, the folder", partial(later_epochs, job)),
        library("datasets with Pillow", job=job, note=note, pillow=True),
        library("datasets with torchvision's decoder", job=job, note=note, pillow=False),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness import images

    def job() -> Job:
        return Job(images.imagenet(setting.data, setting.photos), True, 64, setting.threads)

    return [
        Benchmark(
            "zip",
            "imagenet-train from a zip file, stored and deflated, with each member's CRC checked.",
            lambda: contenders(job()),
            warm_up=images.IMAGENET_FILES,
        )
    ]
