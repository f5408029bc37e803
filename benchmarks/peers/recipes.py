"""timm's ImageNet recipe in its own loader, and DINO's multi-crop with torchvision."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any

import torch
from PIL import ImageFilter, ImageOps
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets
from torchvision.transforms import v2

from benchmarks.peers.job import MEAN_255, SIDE, STD_255, Job, checked_size
from benchmarks.peers.torchvision_loader import decode

LOCAL_SIDE = 96
LOCAL_VIEWS = 8

# Real epochs are long. A short one would keep draining the workers.
PASSES_IN_EPOCH = 100


def timm_batches(job: Job, workers: int, prefetcher: bool) -> Iterator[int]:
    """The prefetcher mixes bytes and normalises whole batches, here on the CPU."""
    from timm.data import FastCollateMixup, ImageDataset, Mixup, create_loader

    dataset = ImageDataset(str(job.folder))
    dataset.reader.samples *= PASSES_IN_EPOCH
    classes = len(dataset.reader.class_to_idx)
    mixing = {"mixup_alpha": 0.8, "cutmix_alpha": 1.0, "num_classes": classes}
    loader = create_loader(
        dataset,
        (3, SIDE, SIDE),
        job.batch_size,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="random",
        re_prob=0.25,
        re_mode="pixel",
        num_workers=workers,
        persistent_workers=workers > 0,
        use_prefetcher=prefetcher,
        collate_fn=FastCollateMixup(**mixing) if prefetcher else None,
        device=torch.device("cpu"),
    )
    mix = Mixup(**mixing)
    while True:
        for images, labels in loader:
            yield checked_size(images if prefetcher else mix(images, labels)[0])


def pillow_blur(image: Any) -> Any:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def view(side: int, scale: tuple[float, float], blur: float, solarize: float, pillow: bool) -> Any:
    blurring = pillow_blur if pillow else v2.GaussianBlur(9, (0.1, 2))
    solarizing = ImageOps.solarize if pillow else v2.RandomSolarize(128, p=1)
    return v2.Compose(
        [
            v2.RandomResizedCrop(side, scale, interpolation=v2.InterpolationMode.BICUBIC),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([blurring], blur),
            *([v2.RandomApply([solarizing], solarize)] if solarize else []),
            *([v2.PILToTensor()] if pillow else []),
        ]
    )


class MultiCrop:
    def __init__(self, pillow: bool) -> None:
        self.views = [
            view(SIDE, (0.4, 1), 1, 0, pillow),
            view(SIDE, (0.4, 1), 0.1, 0.2, pillow),
            *[view(LOCAL_SIDE, (0.05, 0.4), 0.5, 0, pillow)] * LOCAL_VIEWS,
        ]

    def __call__(self, image: Any) -> list[torch.Tensor]:
        return [make(image) for make in self.views]


def multi_crop_batches(job: Job, workers: int, pillow: bool) -> Iterator[int]:
    read = datasets.folder.pil_loader if pillow else decode
    dataset = datasets.ImageFolder(job.folder, MultiCrop(pillow), loader=read)
    order = RandomSampler(dataset, num_samples=2**40)
    # Normalising whole batches into kept buffers costs a fraction of v2.Normalize on each view.
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (MEAN_255, STD_255))
    sides = [SIDE] * 2 + [LOCAL_SIDE] * LOCAL_VIEWS
    buffers = [torch.empty(job.batch_size, 3, side, side) for side in sides]
    for views, _ in DataLoader(dataset, job.batch_size, sampler=order, num_workers=workers):
        for buffer, images in zip(buffers, views, strict=True):
            buffer.copy_(images).sub_(mean).div_(std)
        yield checked_size(buffers[0])


def batches(job: Job, recipe: str, **options: Any) -> Iterator[int]:
    torch.set_num_threads(1)
    return (timm_batches if recipe == "timm-recipe" else multi_crop_batches)(job, **options)
