"""Hugging Face's `datasets`, mapped from its Arrow cache, with torchvision's v2 transforms."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader
from torchvision import io
from torchvision.transforms import v2

from benchmarks.peers.job import MEAN_255, SIDE, STD_255, Job, checked_size


def batches(job: Job, pillow: bool) -> Iterator[int]:
    os.environ |= {"HF_DATASETS_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    import datasets

    torch.set_num_threads(1)
    geometry = v2.Compose([v2.RandomResizedCrop(SIDE, antialias=True), v2.RandomHorizontalFlip()])

    def prepare(image: Any) -> torch.Tensor:
        if pillow:
            return v2.functional.pil_to_tensor(geometry(image.convert("RGB")))
        if image["bytes"] is None:
            content = io.read_file(image["path"])
        else:
            content = torch.frombuffer(bytearray(image["bytes"]), dtype=torch.uint8)
        return geometry(io.decode_image(content, mode=io.ImageReadMode.RGB))

    def transform(rows: dict[str, Any]) -> dict[str, Any]:
        return {"image": list(map(prepare, rows["image"])), "label": rows["label"]}

    with tempfile.TemporaryDirectory() as cache:
        dataset = datasets.load_dataset(str(job.folder), split="train", cache_dir=cache)
        dataset = dataset.cast_column("image", datasets.Image(decode=pillow))
        dataset = dataset.with_transform(transform)
        order = torch.utils.data.RandomSampler(dataset, num_samples=2**40)
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (MEAN_255, STD_255))
        normalised = torch.empty(job.batch_size, 3, SIDE, SIDE)
        for batch in DataLoader(dataset, job.batch_size, sampler=order):
            yield checked_size(normalised.copy_(batch["image"]).sub_(mean).div_(std))
