"""The ops on images in memory: each alone, and RandAugment."""

from __future__ import annotations

import contextlib
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Benchmark, Contender, Probe, Setting, batch_sizes

PHOTOS = 8
PEERS = {"OpenCV": "albumentations", "torchvision": "torchvision"}


def save_photos(source: Path, folder: Path) -> None:
    import numpy as np
    from PIL import Image

    photos = [Image.open(path).convert("RGB") for path in sorted(source.rglob("*.jpg"))[:PHOTOS]]
    sizes = {"large": (500, 375), "small": (224, 224)}
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {
        name: np.stack([photo.resize(size) for photo in photos]) for name, size in sizes.items()
    }
    np.savez(folder / "photos.npz", **arrays)


def time_each_op(pythons: dict[str, Path], photos: Path) -> dict[str, float]:
    from benchmarks.harness.process import KEEP_FREED_MEMORY
    from benchmarks.peers.image_ops import stoker_ops

    figures, speedups = {}, []
    with contextlib.ExitStack() as stack:

        def start(library: str, python: Path) -> subprocess.Popen[str]:
            command = [python, "-m", "benchmarks.peers.image_ops", library, photos]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            settings = os.environ | (KEEP_FREED_MEMORY if library in PEERS else {})
            return stack.enter_context(subprocess.Popen(command, env=settings, **pipes))

        timers = {library: start(library, python) for library, python in pythons.items()}
        for name in stoker_ops():
            times = {}
            for library, timer in timers.items():
                print(name, file=timer.stdin, flush=True)
                times[library] = float(timer.stdout.readline())
            speedups.append(min(times[peer] for peer in PEERS) / times["stoker"])
            figures |= {f"{name}: {who}, µs": us for who, us in times.items() if us < math.inf}
            figures[f"{name}: speed-up over the faster peer"] = speedups[-1]
    summary = {
        "Speed-up, geometric mean": statistics.geometric_mean(speedups),
        "Least speed-up": min(speedups),
    }
    return summary | figures


def stoker_randaugment(photos: Path, magnitude: int, dialect: str) -> Iterator[int]:
    import numpy as np

    import stoker

    op = stoker.ops.RandAugment(2, magnitude, dialect)
    pipe = stoker.arrays(image=np.load(photos)["small"]).map(op).repeat()
    return batch_sizes(pipe.batch(PHOTOS).loader(threads=0))


def torchvision_randaugment(photos: Path, pillow: bool) -> Iterator[int]:
    import numpy as np
    import torch
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    images = list(torch.from_numpy(np.load(photos)["small"]).permute(0, 3, 1, 2).contiguous())
    if pillow:
        images = [v2.functional.to_pil_image(image) for image in images]
    op = v2.RandAugment(2, 15)
    while True:
        yield len([op(image) for image in images])


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    from benchmarks.harness import images
    from benchmarks.harness.environments import python_of

    def photos() -> Path:
        make = partial(save_photos, images.imagenet(setting.data, setting.photos))
        return images.made_once(setting.data / "decoded", make) / "photos.npz"

    def prepare_ops() -> Callable[[], dict[str, float]]:
        peers = {peer: python_of(name, setting.folder) for peer, name in PEERS.items()}
        return partial(time_each_op, {"stoker": Path(sys.executable)} | peers, photos())

    def randaugment() -> list[Contender]:
        ours, theirs = (
            partial(stoker_randaugment, photos()),
            partial(torchvision_randaugment, photos()),
        )
        return [
            Contender("stoker, (2, 5)", partial(ours, 5, "tensorflow"), subject=True),
            Contender(
                "stoker, torchvision's (2, 15)", partial(ours, 15, "torchvision"), subject=True
            ),
            Contender("torchvision, tensors", partial(theirs, pillow=False), "torchvision"),
            Contender("torchvision with Pillow", partial(theirs, pillow=True), "torchvision"),
        ]

    return [
        Probe(
            "ops",
            "Each op alone on 224x224 photographs in memory (resizes and centre crops from "
            "500x375), in CPU time on one thread. OpenCV is called through Albumentations, and "
            "antialiases with its area filter.",
            prepare_ops,
        ),
        Benchmark(
            "randaugment",
            "Two changes at half of the full magnitude, on 224x224 photographs in memory.",
            randaugment,
            warm_up=64,
        ),
    ]
