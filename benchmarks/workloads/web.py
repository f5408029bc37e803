"""The job of imagenet-train on the formats that are found on the web."""

from __future__ import annotations

import dataclasses
import random
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Benchmark, Contender, Setting
from benchmarks.peers.job import Job
from benchmarks.workloads.imagenet import first_epoch, later_epochs, peer

WEB_MIX = {"baseline": 0.70, "progressive": 0.15, "png": 0.10, "webp": 0.05}
FIRST_EPOCH_FILES = 4096


def converted(source: Path, name: str, shares: dict[str, float]) -> Path:
    """The images of `source`, with these shares of them in each format."""
    from PIL import Image

    from benchmarks.harness.images import deal, made_once

    def write(folder: Path) -> None:
        paths = sorted(source.glob("*/*.jpg"))
        for path, kind in zip(paths, deal(shares, len(paths), random.Random(3)), strict=True):
            target = folder / path.relative_to(source)
            target.parent.mkdir(exist_ok=True)
            with Image.open(path) as image:
                if kind == "baseline":
                    target.write_bytes(path.read_bytes())
                elif kind == "progressive":
                    image.save(target, quality="keep", progressive=True)
                else:
                    image.save(target.with_suffix(f".{kind}"))

    return made_once(source.with_name(f"{source.name}-{name}"), write)


def contenders(setting: Setting, name: str, shares: dict[str, float]) -> list[Contender]:
    from benchmarks.harness import images

    folder = converted(images.imagenet(setting.data, setting.photos), name, shares)
    job = Job(folder, True, 64, setting.threads)
    first_job = dataclasses.replace(job, folder=images.multiplied(folder, FIRST_EPOCH_FILES))
    torchvision = partial(peer, environment="torchvision", module="torchvision_loader", job=job)
    return [
        Contender("stoker, first epoch", partial(first_epoch, first_job), subject=True),
        Contender("stoker, later epochs", partial(later_epochs, job), subject=True),
        torchvision("torchvision, no workers", workers=0),
        peer("tf.data", "tensorflow", "tf_data", job, antialias=True),
        peer("DALI on the CPU", "dali", "dali_cpu", job),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness.images import IMAGENET_FILES

    return [
        Benchmark(
            "web-mix",
            "The job of imagenet-train on 70% baseline JPEG, 15% progressive, 10% PNG and 5% WebP.",
            partial(contenders, setting, "web-mix", WEB_MIX),
            warm_up=IMAGENET_FILES,
        ),
        Benchmark(
            "progressive",
            "The job of imagenet-train on the same images as progressive JPEG.",
            partial(contenders, setting, "progressive", {"progressive": 1.0}),
            warm_up=IMAGENET_FILES,
        ),
    ]
