"""TurboLoader's fused path. It reads a tar of the same files, and takes every core."""

import itertools
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import turboloader

from benchmarks.peers.job import SIDE, Job, checked_size


def batches(job: Job, antialias: bool = True) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        source = f"{folder}/images.tar"
        with tarfile.open(source, "w") as archive:
            for path, _ in job.files():
                archive.add(path, Path(path).name)
        loader = turboloader.DataLoader(
            source,
            batch_size=job.batch_size,
            image_size=SIDE,
            output_format="pytorch",
            transform=turboloader.ImageNetNormalize(),
            shuffle=job.training,
            train_aug=job.training,
            antialias=antialias,
            num_workers=job.threads,
        )
        for epoch in itertools.count():
            loader.set_epoch(epoch)
            for images, _ in loader:
                yield checked_size(images)
