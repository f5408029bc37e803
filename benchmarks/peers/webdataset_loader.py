"""WebDataset on a tar of the same files, with torchvision's decoder and RandAugment on tensors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import webdataset
from torchvision import io
from torchvision.transforms import v2

from benchmarks.peers.job import SIDE


def training_batches(folder: Path, classes: int) -> Iterator[int]:
    """With no workers, which costs the least CPU."""
    torch.set_num_threads(1)
    augment = v2.Compose([v2.RandomResizedCrop(SIDE, antialias=True), v2.RandAugment(2, 15)])

    def load(sample: dict[str, Any]) -> tuple[torch.Tensor, int]:
        file = torch.frombuffer(bytearray(sample["jpg"]), dtype=torch.uint8)
        return augment(io.decode_image(file, mode=io.ImageReadMode.RGB)), int(sample["cls"])

    shards = [str(path) for path in sorted(folder.glob("*.tar"))]
    dataset = webdataset.WebDataset(shards, resampled=True, shardshuffle=False)
    for images, labels in dataset.shuffle(512).map(load).batched(128):
        torch.nn.functional.one_hot(torch.as_tensor(labels), classes).float()
        yield len(images)
