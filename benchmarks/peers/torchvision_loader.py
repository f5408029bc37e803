"""torchvision's v2 transforms on uint8 tensors, in a DataLoader."""

from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, io
from torchvision.transforms import v2

from benchmarks.peers.job import MEAN_255, SHORTER_SIDE, SIDE, STD_255, Job, checked_size


def decode(path: str) -> torch.Tensor:
    return io.decode_image(io.read_file(path), mode=io.ImageReadMode.RGB)


def batches(job: Job, workers: int, pillow: bool = False) -> Iterator[int]:
    torch.set_num_threads(1)
    if job.training:
        geometry = [v2.RandomResizedCrop(SIDE, antialias=True), v2.RandomHorizontalFlip()]
    else:
        geometry = [v2.Resize(SHORTER_SIDE, antialias=True), v2.CenterCrop(SIDE)]
    read = datasets.folder.pil_loader if pillow else decode
    dataset = datasets.ImageFolder(
        job.folder, v2.Compose([*geometry, v2.PILToTensor()] if pillow else geometry), loader=read
    )
    # Real epochs are long. One that never ends keeps the workers from draining every 16 batches.
    order = torch.utils.data.RandomSampler(dataset, num_samples=2**40)
    # Normalising whole batches into one buffer costs a fraction of v2.Normalize on each image.
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (MEAN_255, STD_255))
    normalised = torch.empty(job.batch_size, 3, SIDE, SIDE)
    for images, _ in DataLoader(dataset, job.batch_size, sampler=order, num_workers=workers):
        yield checked_size(normalised.copy_(images).sub_(mean).div_(std))
