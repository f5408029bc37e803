"""The hooks rest for data sets that they would slow down."""

import albumentations as A
import numpy as np
import pytest
import torch
from dataloader_checks import MEAN, STD, Photos, compare, jpegs, photo
from torchvision import transforms as T

from stoker.torch import DataLoader

pytestmark = pytest.mark.usefixtures("resting")

TO_TENSOR = T.ToTensor()
FLIP = A.Compose([A.HorizontalFlip(p=1)])


def in_memory(transform, side, count):
    return Photos(transform, [photo(0, (side, side))] * count, read=lambda image: image)


def over_threshold(image):
    return TO_TENSOR(image) > 0.5


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("make", "batch_size"),
    [
        (lambda: torch.utils.data.TensorDataset(torch.arange(100)), 1),
        (lambda: in_memory(TO_TENSOR, 28, 100), 1),
        (lambda: in_memory(over_threshold, 96, 800), 8),
        (lambda: in_memory(lambda image: FLIP(image=np.array(image))["image"], 140, 400), 4),
    ],
)
def test_work_that_gains_nothing_runs_as_written(make, batch_size, workers):
    account = compare(make, batch_size=batch_size, num_workers=workers)
    assert (account.batches, account.rested_batches) == (4, 96)


def test_small_images_gain_in_large_batches():
    recipe = T.Compose([T.RandomHorizontalFlip(), TO_TENSOR, T.Normalize(MEAN, STD)])
    account = compare(lambda: in_memory(recipe, 32, 640), batch_size=64)
    assert (account.images, account.rested_batches) == (640, 0)


def test_photographs_pay_for_the_batches_between_them():
    recipe = T.Compose([T.Resize((224, 224)), TO_TENSOR])
    [file] = jpegs(1, (200, 140))
    account = compare(
        lambda: torch.utils.data.ConcatDataset([Photos(recipe, [file]), range(2)] * 20)
    )
    assert (account.files, account.rested_batches) == (20, 0)


def test_the_hooks_come_back_when_the_data_changes():
    photos = Photos(T.Compose([T.Resize((224, 224)), TO_TENSOR]), jpegs(1) * 40)
    account = compare(lambda: torch.utils.data.ConcatDataset([range(10), photos]))
    assert account.files == 28


def test_explain_says_why_batches_ran_as_written():
    loader = DataLoader(in_memory(TO_TENSOR, 28, 30))
    list(loader)
    assert "27 more batches ran as written, because there was too little work" in loader.explain()
