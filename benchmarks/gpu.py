"""The GPU path beside torchvision's, the CPU path's scaling, and real training fed by each.

python -m benchmarks.gpu [--images FOLDER] [--only feeding scaling training]
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import psutil
import torch
import torchvision
from torchvision.io import ImageReadMode, decode_image, decode_jpeg, read_file
from torchvision.transforms import v2

import stoker
from benchmarks.harness import images
from benchmarks.harness.workload import empty_cache
from benchmarks.peers.job import Job, run_peer
from stoker import ops
from stoker._tools.recipes import apply_recipe

BATCH = 256
LEAST_FILES = 20_480  # two gigabytes, so that reads miss the CPU's caches as a real data set's do
CORES = sorted(os.sched_getaffinity(0))

Batches = Iterator[tuple[torch.Tensor, Any]]


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confines every thread of this process, and those that it starts."""

    def confine(cores: list[int]) -> None:
        for thread in psutil.Process().threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)

    confine(CORES[:count])
    try:
        yield
    finally:
        confine(CORES)


def cpu_seconds() -> float:
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def measure(batches: Iterable[Any], warm_up: int, count: int) -> tuple[float, float]:
    """Images a second, and the cores kept busy."""
    batches = iter(batches)
    for _ in itertools.islice(batches, warm_up):
        pass
    torch.cuda.synchronize()
    start, start_cpu = time.perf_counter(), cpu_seconds()
    done = sum(len(batch[0]) for batch in itertools.islice(batches, count))
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    return done / elapsed, (cpu_seconds() - start_cpu) / elapsed


def from_stoker(
    folder: Path, device: str = "cuda", recipe: str = "imagenet-train", **options: Any
) -> Batches:
    pipe = apply_recipe(stoker.image_folder(folder), recipe, BATCH)
    with pipe.loader("torch", device, **options) as loader:
        while True:
            yield from loader


def from_data_loader(folder: Path) -> Batches:
    """At its best: uint8 from the workers, pinned, and normalised on the GPU."""
    dataset = torchvision.datasets.ImageFolder(
        folder,
        v2.Compose([v2.RandomResizedCrop(224, antialias=True), v2.RandomHorizontalFlip()]),
        loader=lambda path: decode_image(read_file(path), ImageReadMode.RGB),
    )
    endless = torch.utils.data.RandomSampler(dataset, num_samples=1 << 24)
    loader = torch.utils.data.DataLoader(
        dataset, BATCH, sampler=endless, num_workers=len(CORES), pin_memory=True
    )
    imagenet = ops.Normalize.imagenet()
    mean, std = (
        255 * torch.tensor(values, device="cuda").view(3, 1, 1)
        for values in (imagenet.mean, imagenet.std)
    )
    for image, label in loader:
        yield (image.cuda(non_blocking=True) - mean).div_(std), label.cuda(non_blocking=True)


def from_nvjpeg(folder: Path) -> Iterator[Any]:
    files = [read_file(str(path)) for path in sorted(folder.glob("*/*"))[: 4 * BATCH]]
    for first in itertools.cycle(range(0, len(files), BATCH)):
        yield (decode_jpeg(files[first : first + BATCH], ImageReadMode.RGB, "cuda"),)


def first_epoch(folder: Path, placement: str) -> Batches:
    with empty_cache():
        yield from from_stoker(folder, placement=placement)


def compare(
    title: str, contenders: dict[str, Callable[[], tuple[float, float]]], rounds: int
) -> None:
    results: dict[str, list[tuple[float, float]]] = {label: [] for label in contenders}
    for _ in range(rounds):
        for label, run in contenders.items():
            results[label].append(run())
    print(f"\n| {title} | Images a second | Range | Cores busy |\n|-|-|-|-|")
    for label, runs in results.items():
        rates, cores = zip(*runs, strict=True)
        print(
            f"| {label} | {statistics.median(rates):,.0f} | {min(rates):,.0f} to {max(rates):,.0f} "
            f"| {statistics.median(cores):.1f} |",
            flush=True,
        )


def timed(
    cores: int, warm_up: int, count: int, feed: Callable[..., Any], *arguments: Any, **options: Any
) -> Callable[[], tuple[float, float]]:
    def run() -> tuple[float, float]:
        with on_cores(cores), contextlib.closing(feed(*arguments, **options)) as batches:
            return measure(batches, warm_up, count)

    return run


def feeding(folder: Path, rounds: int) -> None:
    epoch, every = LEAST_FILES // BATCH, len(CORES)
    contenders = {
        f"stoker, {cores} cores": timed(cores, epoch, 60 * min(cores, 6), from_stoker, folder)
        for cores in sorted({1, 2, min(4, every), every})
    }
    contenders |= {
        "stoker, 4 cores, first epoch": timed(4, 4, epoch - 8, first_epoch, folder, "auto"),
        "stoker, 4 cores, first epoch, placement gpu": timed(
            4, 4, epoch - 8, first_epoch, folder, "gpu"
        ),
        "stoker, 4 cores, timm-recipe": timed(
            4, epoch, 240, from_stoker, folder, "cuda", "timm-recipe"
        ),
        f"stoker, placement cpu, {every} cores": timed(
            every, epoch, 80, from_stoker, folder, placement="cpu"
        ),
        f"torchvision DataLoader, {every} workers": timed(
            every, 2 * every, 3 * every, from_data_loader, folder
        ),
        "torchvision nvJPEG, decoding only": timed(every, 4, 24, from_nvjpeg, folder),
    }
    has_dali = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali")
    if has_dali:
        job = Job(folder, True, BATCH, 4)
        contenders["DALI, 4 cores"] = timed(4, 8, epoch, run_peer, "dali_gpu", job)
    compare("imagenet-train to the GPU", contenders, rounds)
    if not has_dali:
        print("DALI was not run. To add it, install benchmarks/peers/requirements/dali.txt.")


def scaling(folder: Path, rounds: int) -> None:
    counts = [cores for cores in (1, 2, 4, 8, 16, 32, 64) if cores <= len(CORES)]
    contenders = {
        f"{cores} cores": timed(cores, 4, 6 * cores, from_stoker, folder, "cpu") for cores in counts
    }
    compare("imagenet-train on the CPU alone", contenders, rounds)


def training(folder: Path, rounds: int) -> None:
    torch.backends.cudnn.benchmark = True
    noise = torch.randn(BATCH, 3, 224, 224, device="cuda")
    synthetic = noise.to(memory_format=torch.channels_last), noise[:, 0, 0, 0].gt(0).long()
    feeds: dict[str, Callable[[], Batches]] = {
        "synthetic data": lambda: (synthetic for _ in itertools.count()),
        "stoker": lambda: from_stoker(folder, channels_last=True, threads=4),
        "torchvision DataLoader": lambda: from_data_loader(folder),
    }
    for name, steps in (("resnet50", 50), ("resnet18", 80)):
        model = torchvision.models.get_model(name).cuda().to(memory_format=torch.channels_last)
        contenders = {
            label: timed(len(CORES), 30, steps, trained_on, model, feed)
            for label, feed in feeds.items()
        }
        compare(f"Training {name}, fed by", contenders, rounds)


def trained_on(model: torch.nn.Module, feed: Callable[[], Batches]) -> Batches:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for image, label in feed():
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(image), label)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield image, label


def main() -> None:
    parts = {part.__name__: part for part in (feeding, scaling, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, help="class folders of JPEGs; by default built")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, {len(CORES)} cores, PyTorch {torch.__version__}")
    folder = arguments.images or images.imagenet(Path("build/bench-images"), None)
    folder = images.multiplied(folder, LEAST_FILES)
    with empty_cache():
        measure(from_stoker(folder), 0, LEAST_FILES // BATCH + 1)  # builds the index
        for name in arguments.only:
            parts[name](folder, arguments.rounds)


if __name__ == "__main__":
    main()
