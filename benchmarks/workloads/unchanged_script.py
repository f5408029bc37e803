"""A script's own Dataset and transforms, with only the DataLoader's import changed."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import partial

from benchmarks.harness.workload import Benchmark, Contender, Setting, batch_sizes
from benchmarks.peers.job import SIDE, Job
from benchmarks.workloads.imagenet import FIRST_EPOCH_FILES, later_epochs, peer

RECIPES = {
    "torchvision": "torchvision's random resized crop, flip and normalisation",
    "timm": "timm's create_transform, with bicubic RandAugment and erasing",
    "albumentations": "an Albumentations Compose: crop, flip, affine warp, colour, normalisation",
    "unknown": "a crop and a resize in NumPy",
}


def timm_pipeline(job: Job) -> Iterator[int]:
    import stoker
    from stoker import ops

    recipe = (
        ops.RandomResizedCrop(SIDE, interpolation="bicubic"),
        ops.HorizontalFlip(),
        ops.RandAugment(
            2, 9, dialect="timm", magnitude_std=0.5, increasing=True, interpolation="bicubic"
        ),
        ops.Normalize.imagenet(),
        ops.RandomErasing(0.25, value="random"),
    )
    pipe = stoker.image_folder(job.folder, reduced_decoding=None).shuffle().map(*recipe)
    return batch_sizes(pipe.batch(job.batch_size).loader(framework="numpy", threads=job.threads))


def contenders(job: Job, recipe: str, mode: str = "plain") -> list[Contender]:
    from benchmarks.harness.images import multiplied

    def script(label: str, loader: str, job: Job = job) -> Contender:
        options = {"recipe": recipe, "loader": loader, "mode": mode}
        found = peer(label, "unchanged-script", "unchanged_script", job, **options)
        return dataclasses.replace(found, subject=loader != "torch")

    found = [script("stoker's DataLoader", "stoker"), script("torch's DataLoader", "torch")]
    pipelines = {"torchvision": partial(later_epochs, reduced_decoding=None), "timm": timm_pipeline}
    if recipe in pipelines:
        larger = dataclasses.replace(job, folder=multiplied(job.folder, FIRST_EPOCH_FILES))
        found.insert(1, script("stoker's DataLoader, first epoch", "first epoch", larger))
        found.append(Contender("a stoker pipeline", partial(pipelines[recipe], job)))
    return found


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness import images

    def benchmark(name: str, work: str, recipe: str, mode: str = "plain") -> Benchmark:
        def make() -> list[Contender]:
            job = Job(images.imagenet(setting.data, setting.photos), True, 64, setting.threads)
            return contenders(job, recipe, mode)

        job = f"A Dataset that opens JPEG files with Pillow, and two workers: {work}."
        return Benchmark(name, job, make, warm_up=images.IMAGENET_FILES)

    names = {recipe: f"unchanged-script-{recipe}" for recipe in RECIPES} | {
        "torchvision": "unchanged-script"
    }
    nothing = "the work in NumPy, on files that Pillow decodes at half size, so nothing is native"
    return [
        *(benchmark(names[recipe], work, recipe) for recipe, work in RECIPES.items()),
        benchmark("unchanged-script-nothing", nothing, "unknown", "drafted"),
    ]
