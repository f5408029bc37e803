"""Runs one data set through torch's DataLoader and through stoker's, and compares the batches."""

import dataclasses
import functools
import io
import random
import warnings
from collections.abc import Mapping

import numpy as np
import torch
from PIL import Image
from skimage import data as photographs

from stoker.torch import DataLoader

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# In grey levels: what every transform must keep to.
LARGEST_ERROR, MEAN_ERROR = 2, 0.3

warnings.filterwarnings("ignore", "This DataLoader will create")


def photo(number, size=None):
    """Parts of real photographs, in sizes that differ."""
    rng = np.random.default_rng(number)
    pixels = _photograph(("astronaut", "chelsea", "coffee")[number % 3])
    width, height = size or (rng.integers(90, 150), rng.integers(80, 140))
    top, left = rng.integers(0, pixels.shape[0] - height), rng.integers(0, pixels.shape[1] - width)
    return Image.fromarray(pixels[top : top + height, left : left + width])


@functools.cache
def _photograph(name):
    return getattr(photographs, name)()[::2, ::2]


def encoded(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def jpegs(count=6, size=None):
    """With each subsampling, and one in six grey."""
    images = [photo(number, size) for number in range(count)]
    return [
        encoded(image.convert("L") if n % 6 == 5 else image, quality=90, subsampling=n % 3)
        for n, image in enumerate(images)
    ]


def open_rgb(file):
    return Image.open(io.BytesIO(file)).convert("RGB")


class Photos(torch.utils.data.Dataset):
    def __init__(self, transform, files=None, read=open_rgb):
        self.transform = transform
        self.files = files or jpegs()
        self.read = read

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return self.transform(self.read(self.files[index])), index


def seed_all(seed):
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def next_draws():
    return torch.rand(1).item(), random.random(), np.random.random()


def run(loader, epochs=1, seed=0):
    """The batches, and then draws that show where the global generators were left."""
    seed_all(seed)
    return [batch for _ in range(epochs) for batch in loader], next_draws()


def differences(found, expected):
    """Requires the same structure, classes and dtypes. Gives each image's differences."""
    assert type(found) is type(expected)
    if isinstance(expected, Image.Image):
        assert (found.mode, found.info) == (expected.mode, expected.info)
        return differences(np.array(found), np.array(expected))
    if isinstance(expected, (torch.Tensor, np.ndarray)):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        pair = [
            torch.as_tensor(each).double().as_subclass(torch.Tensor) for each in (found, expected)
        ]
        return [(pair[0] - pair[1]).abs()] if pair[0].numel() else []
    if dataclasses.is_dataclass(expected):
        return differences(vars(found), vars(expected))
    if isinstance(expected, Mapping):
        assert list(found) == list(expected)
        return differences(list(found.values()), list(expected.values()))
    if isinstance(expected, (list, tuple)):
        pairs = zip(found, expected, strict=True)
        return [each for pair in pairs for each in differences(*pair)]
    assert found == expected
    return []


def assert_same(found, expected, level=None):
    """Exactly, or given the size of one grey level in the results, within the limits."""
    for difference in differences(found, expected):
        if level is None:
            assert difference.max() == 0
        else:
            assert difference.max() <= LARGEST_ERROR * level * 1.001
            assert difference.mean() < MEAN_ERROR * level


def compare(make_dataset, level=None, epochs=1, seed=0, make_options=dict, **options):
    """Returns the account of stoker's loader."""
    options.setdefault("batch_size", None)
    theirs = torch.utils.data.DataLoader(make_dataset(), **options, **make_options())
    expected = run(theirs, epochs, seed)
    ours = DataLoader(make_dataset(), **options, **make_options())
    assert_same(run(ours, epochs, seed), expected, level)
    return ours._engine.account


def assert_native(account):
    assert account.images > 0
    assert not account.fallbacks
