"""Today's training recipes: timm's for ImageNet, and DINO's multi-crop."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Setting, batch_sizes, with_empty_cache
from benchmarks.peers.job import Job
from benchmarks.workloads.imagenet import FIRST_EPOCH_FILES, peer

# This environment has both timm and torchvision.
ENVIRONMENT = "unchanged-script"

# A peer's batch of 64 would take longer than its turn.
MULTI_CROP_BATCH_SIZE = 16


def open_loader(job: Job, recipe: str) -> Any:
    import stoker
    from stoker._tools.recipes import apply_recipe

    pipe = apply_recipe(stoker.image_folder(job.folder), recipe, job.batch_size)
    return pipe.loader(threads=job.threads)


def later_epochs(job: Job, recipe: str) -> Iterator[int]:
    loader = open_loader(job, recipe)
    for _ in loader:  # here, since an epoch of warming up would take the peers too long
        pass
    return batch_sizes(loader)


def first_epoch(job: Job, recipe: str) -> Iterator[int]:
    return with_empty_cache(partial(open_loader, job, recipe))


def contenders(job: Job, recipe: str) -> list[Contender]:
    from benchmarks.harness.images import multiplied

    larger = dataclasses.replace(job, folder=multiplied(job.folder, FIRST_EPOCH_FILES))
    other = partial(peer, environment=ENVIRONMENT, module="recipes", job=job, recipe=recipe)
    workers = job.threads
    found = [
        Contender("stoker, first epoch", partial(first_epoch, larger, recipe), subject=True),
        Contender("stoker, later epochs", partial(later_epochs, job, recipe), subject=True),
    ]
    if recipe == "timm-recipe":
        return [
            *found,
            other(f"timm, {workers} workers", workers=workers, prefetcher=True),
            other("timm, no workers", workers=0, prefetcher=True),
            other("timm, no workers or prefetcher", workers=0, prefetcher=False),
        ]
    blur = "a Gaussian of 9 taps in place of Pillow's blur"
    return [
        *found,
        other(f"torchvision with Pillow, {workers} workers", workers=workers, pillow=True),
        other("torchvision with Pillow, no workers", workers=0, pillow=True),
        other("torchvision on tensors, no workers", note=blur, workers=0, pillow=False),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness import images

    def benchmark(recipe: str, work: str, batch_size: int) -> Benchmark:
        def make() -> list[Contender]:
            folder = images.imagenet(setting.data, setting.photos)
            return contenders(Job(folder, True, batch_size, setting.threads), recipe)

        job = f"JPEG files like ImageNet's: {work}, normalised float32, batches of {batch_size}."
        return Benchmark(recipe, job, make, warm_up=2 * batch_size)

    return [
        benchmark(
            "timm-recipe",
            "a random resized crop to 224 with a random filter, a flip, rand-m9-mstd0.5-inc1, "
            "random erasing, MixUp or CutMix",
            64,
        ),
        benchmark(
            "multi-crop",
            "DINO's 2 views of 224 and 8 of 96, with colour jitter, grey, blur and solarising",
            MULTI_CROP_BATCH_SIZE,
        ),
    ]
