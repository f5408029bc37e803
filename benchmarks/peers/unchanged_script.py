"""A data set as people write one, for torch's DataLoader or for stoker's."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchmarks.harness.workload import empty_cache
from benchmarks.peers.job import MEAN, SIDE, STD, Job, checked_size

WORKERS = 2


def torchvision_recipe() -> Callable[[Any], Any]:
    from torchvision import transforms

    return transforms.Compose(
        [
            transforms.RandomResizedCrop(SIDE),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )


def timm_recipe() -> Callable[[Any], Any]:
    from timm.data import create_transform

    return create_transform(
        SIDE,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )


def albumentations_recipe() -> Callable[[Any], Any]:
    import albumentations as A
    import cv2
    from albumentations.pytorch import ToTensorV2

    cv2.setNumThreads(0)  # as its authors advise inside a DataLoader
    compose = A.Compose(
        [
            A.RandomResizedCrop((SIDE, SIDE)),
            A.HorizontalFlip(),
            A.Affine(scale=(0.9, 1.1), rotate=(-15, 15)),
            A.RandomBrightnessContrast(),
            A.HueSaturationValue(),
            A.Normalize(),
            ToTensorV2(),
        ]
    )
    return lambda image: compose(image=np.array(image))["image"]


def unknown_recipe() -> Callable[[Any], Any]:
    """All in NumPy, of which stoker knows nothing."""

    def transform(image: Image.Image) -> Any:
        pixels = np.asarray(image)
        rows, columns = (
            np.linspace(random.random() * n / 2, n - 1, SIDE, dtype=int) for n in pixels.shape[:2]
        )
        return torch.from_numpy(pixels[rows][:, columns].transpose(2, 0, 1) / np.float32(255))

    return transform


class Photos(torch.utils.data.Dataset):
    def __init__(self, job: Job, recipe: str, mode: str) -> None:
        self.files = job.files()
        self.transform = globals()[f"{recipe}_recipe"]()
        self.mode = mode

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.files[index]
        image = Image.open(path)
        if self.mode == "drafted":  # which only Pillow's own decoder does
            image.draft("RGB", (image.width // 2, image.height // 2))
        return self.transform(image.convert("RGB")), label


def batches(job: Job, recipe: str, loader: str, mode: str = "plain") -> Iterator[int]:
    """`loader` is "torch", "stoker", or "first epoch", for stoker with nothing cached."""
    torch.set_num_threads(1)
    dataset = Photos(job, recipe, mode)
    kind = torch.utils.data.DataLoader
    if loader != "torch":
        from stoker.torch import DataLoader as kind
    # Real epochs are long. One that never ends keeps the workers from starting every 16 batches.
    endless = torch.utils.data.RandomSampler(dataset, num_samples=2**40)
    order = {"shuffle": True} if loader == "first epoch" else {"sampler": endless}
    while True:
        with empty_cache():
            for images, _ in kind(dataset, job.batch_size, num_workers=WORKERS, **order):
                yield checked_size(images)
