"""The standard job: a folder of JPEG files to normalised 224x224 batches."""

from __future__ import annotations

import dataclasses
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Setting, batch_sizes, with_empty_cache
from benchmarks.peers.job import Job, run_peer

NOT_ANTIALIASED = "not antialiased"
CONVERTED = "files converted first to at most 500 pixels, quality 90"

# In a shorter epoch, making the loader's buffers and the batches it leaves unused would count.
FIRST_EPOCH_FILES = 8192
FIRST_EPOCH_PHONE_FILES = 256


def recipe_of(job: Job) -> str:
    return "imagenet-train" if job.training else "imagenet-eval"


def pipeline(job: Job, **source: Any) -> Any:
    import stoker
    from stoker._tools.recipes import apply_recipe

    return apply_recipe(stoker.image_folder(job.folder, **source), recipe_of(job), job.batch_size)


def later_epochs(job: Job, simd: str | None = None, **source: Any) -> Iterator[int]:
    if simd:
        os.environ["STOKER_SIMD"] = simd
    return batch_sizes(pipeline(job, **source).loader(threads=job.threads))


def first_epoch(job: Job) -> Iterator[int]:
    for path, _ in job.files():
        Path(path).read_bytes()  # into the page cache, as the peers' files are
    return with_empty_cache(lambda: pipeline(job).loader(threads=job.threads))


def packed(job: Job) -> Iterator[int]:
    """After the conversion that FFCV makes, though this one also enlarges small images."""
    import stoker
    from stoker._tools.recipes import apply_recipe

    with tempfile.TemporaryDirectory() as folder:
        resizing, shards = Path(folder, "resizing.json"), Path(folder, "shards")
        longest_500 = stoker.ops.Resize(499, max_size=500)
        resizing.write_text(stoker.image_folder(job.folder).map(longest_500).to_json())
        command = [sys.executable, "-m", "stoker", "pack", job.folder, shards, "--quality", "90"]
        subprocess.run([*command, "--pipeline", resizing], check=True, stdout=sys.stderr)
        pipe = apply_recipe(stoker.tfrecords(shards), recipe_of(job), job.batch_size)
        yield from batch_sizes(pipe.loader(threads=job.threads))


def peer(
    label: str, environment: str | None, module: str, job: Job, note: str = "", **options: Any
) -> Contender:
    return Contender(label, partial(run_peer, module, job, **options), environment, note)


def main_contenders(job: Job, first_epoch_files: int) -> list[Contender]:
    from benchmarks.harness.images import multiplied

    first_job = dataclasses.replace(job, folder=multiplied(job.folder, first_epoch_files))
    torchvision = partial(peer, environment="torchvision", module="torchvision_loader", job=job)
    turboloader_note = "from a tar" if job.training else "from a tar; squeezed, not cropped"
    return [
        Contender("stoker, first epoch", partial(first_epoch, first_job), subject=True),
        Contender("stoker, later epochs", partial(later_epochs, job), subject=True),
        Contender(
            "stoker, later epochs, full-size decoding",
            partial(later_epochs, job, reduced_decoding=None),
        ),
        peer("libjpeg-turbo alone", None, "libjpeg_turbo", job, "only decodes the crop, 1 thread"),
        torchvision("torchvision, no workers", workers=0),
        torchvision(f"torchvision, {job.threads} workers", workers=job.threads),
        peer("DALI on the CPU", "dali", "dali_cpu", job),
        peer("TurboLoader", "turboloader", "turboloader_tar", job, turboloader_note),
    ]


def all_contenders(job: Job) -> list[Contender]:
    from benchmarks.harness.report import has_avx512

    avx2 = Contender("stoker, later epochs, AVX2 only", partial(later_epochs, job, "avx2"))
    return [
        *main_contenders(job, FIRST_EPOCH_FILES),
        *([avx2] if has_avx512() else []),
        peer(
            "torchvision with Pillow",
            "torchvision",
            "torchvision_loader",
            job,
            workers=0,
            pillow=True,
        ),
        peer("tf.data", "tensorflow", "tf_data", job, antialias=True),
        peer(
            "tf.data, plain bilinear",
            "tensorflow",
            "tf_data",
            job,
            NOT_ANTIALIASED,
            antialias=False,
        ),
        peer(
            "TurboLoader, plain bilinear",
            "turboloader",
            "turboloader_tar",
            job,
            NOT_ANTIALIASED,
            antialias=False,
        ),
        peer("SPDL", "spdl", "spdl_ffmpeg", job),
        peer("Grain with OpenCV", "grain", "grain_opencv", job, NOT_ANTIALIASED),
        peer("FFCV", "ffcv", "ffcv_beton", job, CONVERTED),
        Contender("stoker, packed", partial(packed, job), note=CONVERTED, subject=True),
    ]


def scaling_contenders(folder: Path) -> list[Contender]:
    def on(threads: int) -> partial[Iterator[int]]:
        return partial(later_epochs, Job(folder, True, 64, threads))

    return [
        Contender("stoker, 2 threads", on(2), subject=True),
        Contender("stoker, 1 thread", on(1)),
        Contender("stoker, 2 processes of 1 thread", on(1), processes=2),
    ]


def released_epochs(job: Job, simd: str | None) -> Iterator[int]:
    """The same job through the public names, which every release has."""
    import stoker
    from stoker import ops

    if simd:
        os.environ["STOKER_SIMD"] = simd
    work = (ops.RandomResizedCrop(224), ops.HorizontalFlip(), ops.Normalize.imagenet())
    pipe = stoker.image_folder(job.folder).shuffle(seed=0).map(*work).batch(job.batch_size)
    return batch_sizes(pipe.loader(threads=job.threads))


def release_contenders(job: Job) -> list[Contender]:
    from benchmarks.harness.report import has_avx512

    targets = {"AVX-512": None, "AVX2": "avx2"} if has_avx512() else {"later epochs": None}
    return [
        Contender(
            f"{label}, {target}",
            partial(released_epochs, job, simd),
            environment,
            subject=environment is None,
        )
        for target, simd in targets.items()
        for label, environment in (("stoker", None), ("stoker 0.1.0", "released"))
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    from benchmarks.harness import images

    imagenet = partial(images.imagenet, setting.data, setting.photos)
    phone = partial(images.phone, setting.data, setting.photos)
    return [
        Benchmark(
            "imagenet-train",
            "JPEG files like ImageNet's: an antialiased random resized crop to 224, a flip, "
            "normalised float32, batches of 64.",
            lambda: all_contenders(Job(imagenet(), True, 64, setting.threads)),
            warm_up=images.IMAGENET_FILES,
        ),
        Benchmark(
            "since-release",
            "Later epochs of imagenet-train, beside the last release.",
            lambda: release_contenders(Job(imagenet(), True, 64, setting.threads)),
            warm_up=images.IMAGENET_FILES,
        ),
        Benchmark(
            "imagenet-eval",
            "The same files: the shorter side to 256, the centre 224, normalised float32.",
            lambda: all_contenders(Job(imagenet(), False, 64, setting.threads)),
            warm_up=images.IMAGENET_FILES,
        ),
        Benchmark(
            "phone",
            "The job of imagenet-train on 12-megapixel 4:2:0 files, in batches of 2.",
            lambda: main_contenders(
                Job(phone(), True, 2, setting.threads), FIRST_EPOCH_PHONE_FILES
            ),
            warm_up=images.PHONE_FILES,
        ),
        Benchmark(
            "scaling",
            "imagenet-train on two threads, against one and against two separate processes.",
            lambda: scaling_contenders(imagenet()),
            warm_up=images.IMAGENET_FILES,
            clock="wall",
        ),
    ]
