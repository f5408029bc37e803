"""Grain on threads, with OpenCV for the pixels."""

import random
from collections.abc import Iterator

import cv2
import grain
import numpy as np

from benchmarks.peers.job import SIDE, Job, checked_size, normalise_into


def batches(job: Job) -> Iterator[int]:
    def load(file: tuple[str, int]) -> tuple[np.ndarray, int]:
        image = cv2.imread(file[0], cv2.IMREAD_COLOR_RGB)
        left, top, width, height = job.crop(image.shape[1], image.shape[0])
        image = cv2.resize(image[top : top + height, left : left + width], (SIDE, SIDE))
        if job.training and random.random() < 0.5:
            image = cv2.flip(image, 1)
        return normalise_into(np.empty(image.shape, np.float32), image), file[1]

    cv2.setNumThreads(0)
    dataset = grain.MapDataset.source(job.files())
    if job.training:
        dataset = dataset.shuffle(seed=0)
    reading = grain.ReadOptions(num_threads=job.threads, prefetch_buffer_size=job.threads)
    for images, _ in dataset.repeat().map(load).batch(job.batch_size).to_iter_dataset(reading):
        yield checked_size(images)
