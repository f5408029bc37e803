"""Pictures and comparisons for the tests of the image ops."""

from functools import cache

import numpy as np
from PIL import Image


@cache
def photo():
    """Not square, with hard edges and with values at both ends of the range."""
    from skimage import data

    return np.ascontiguousarray(data.astronaut()[250:451:2, 240:509:2])


def noise(height, width, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), dtype=np.uint8)


def positions(height, width):
    """Each pixel holds its own row and column, counted from 1, so that 0 is the border."""
    return np.stack(np.mgrid[1 : height + 1, 1 : width + 1], axis=-1).astype(np.float32)


def by_pillow(change, image):
    return np.asarray(change(Image.fromarray(image)))


def by_torchvision(change, image):
    import torch

    torch.set_num_threads(1)  # on images this small, its pool only spins
    return change(torch.tensor(image).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def errors(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    return np.abs(found.astype(np.float64) - expected)


def is_close(found, expected, largest, mean, outliers):
    error = errors(found, expected)
    far = error > largest
    return far.mean() <= outliers and error[~far].mean() <= mean


def half_a_pixel_off(image):
    image = np.asarray(image, np.float64)
    return (image + np.roll(image, 1, axis=1)) / 2


def assert_close(found, expected, largest=0.0, mean=None, outliers=0.0, control=None):
    """Within the tolerance, which `control` must fail: by default the same, half a pixel off.

    `outliers` is the share of values that may be further off, for ties between nearest pixels.
    """
    mean = largest if mean is None else mean
    error = errors(found, expected)
    assert is_close(found, expected, largest, mean, outliers), (
        f"largest {error.max()}, mean {error.mean()}, beyond {(error > largest).mean()}"
    )
    control = half_a_pixel_off(found) if control is None else control
    assert not is_close(control, expected, largest, mean, outliers), "the control passes"


def same_distribution(first, second):
    """Whether each column passes a Kolmogorov-Smirnov test. The draws are seeded."""
    from scipy.stats import ks_2samp

    first, second = (np.reshape(draws, (len(draws), -1)) for draws in (first, second))
    return bool(np.all(ks_2samp(first, second, axis=0, method="asymp").pvalue > 1e-3))
