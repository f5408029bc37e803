"""FFCV, after converting the files to its own format: JPEG again, at most 500 pixels a side."""

import tempfile
from collections.abc import Iterator

import numpy as np
import torch
from ffcv import transforms
from ffcv.fields import IntField, RGBImageField, decoders
from ffcv.loader import Loader, OrderOption
from ffcv.writer import DatasetWriter
from torchvision.datasets import ImageFolder

from benchmarks.peers.job import MEAN_255, SHORTER_SIDE, SIDE, STD_255, Job, checked_size

LONGEST_SIDE = 500
QUALITY = 90


def batches(job: Job) -> Iterator[int]:
    torch.set_num_threads(1)
    if job.training:
        crop = decoders.RandomResizedCropRGBImageDecoder((SIDE, SIDE))
        steps = [crop, transforms.RandomHorizontalFlip()]
    else:
        steps = [decoders.CenterCropRGBImageDecoder((SIDE, SIDE), SIDE / SHORTER_SIDE)]
    steps.append(transforms.NormalizeImage(np.array(MEAN_255), np.array(STD_255), np.float32))

    with tempfile.NamedTemporaryFile(suffix=".beton") as file:
        image = RGBImageField("jpg", max_resolution=LONGEST_SIDE, jpeg_quality=QUALITY)
        writer = DatasetWriter(file.name, {"image": image, "label": IntField()}, num_workers=1)
        writer.from_indexed_dataset(ImageFolder(job.folder))
        loader = Loader(
            file.name,
            job.batch_size,
            num_workers=job.threads,
            order=OrderOption.RANDOM if job.training else OrderOption.SEQUENTIAL,
            pipelines={"image": steps, "label": [decoders.IntDecoder()]},
        )
        while True:
            for images, _ in loader:
                yield checked_size(images)
