"""The random parameters, read back from the pixels, against those that the originals draw."""

from collections import Counter

import numpy as np
import pytest
from pixel_checks import by_torchvision, positions, same_distribution

import stoker
from stoker import ops

DRAWS = 1200


def of_stoker(op, image, read):
    return [read(op(image, seed)) for seed in range(DRAWS)]


def of_torchvision(transform, image, read):
    import torch

    torch.manual_seed(0)
    return [read(by_torchvision(transform, image)) for _ in range(DRAWS)]


def corners(image):
    top, left = image[0, 0]
    bottom, right = image[-1, -1]
    return top, left, bottom - top, right - left, (bottom - top + 1) / (right - left + 1)


def covered_box(image):
    rows, columns = np.nonzero(image[..., 0] == 0)
    return (rows.min(), columns.min(), np.ptp(rows), np.ptp(columns)) if len(rows) else (-1,) * 4


def assert_like_torchvision(name, arguments, control, image, read, **own):
    from torchvision.transforms import v2

    expected = of_torchvision(getattr(v2, name)(**arguments), image, read)
    make = getattr(ops, name)
    assert same_distribution(of_stoker(make(**arguments | own), image, read), expected)
    wrong = make(**arguments | own | control)
    assert not same_distribution(of_stoker(wrong, image, read), expected)


@pytest.mark.parametrize("shape", [(30, 40), (6, 60)])
def test_random_resized_crop(shape):
    arguments = {"size": (64, 64), "antialias": False}
    image = positions(*shape)
    control = {"ratio": (0.6, 1.7)}
    assert_like_torchvision(
        "RandomResizedCrop", arguments, control, image, lambda x: corners(x.round(2))
    )


def test_random_crop():
    arguments = {"size": (9, 8), "padding": (2, 1), "pad_if_needed": True, "padding_mode": "edge"}
    assert_like_torchvision(
        "RandomCrop", arguments, {"padding": 3}, positions(5, 12), lambda x: x[4, 4]
    )


def test_random_erasing():
    control = {"ratio": (1, 3.3)}
    assert_like_torchvision("RandomErasing", {"p": 0.8}, control, positions(24, 40), covered_box)


def test_random_affine():
    arguments = {"degrees": 20, "translate": (0.2, 0.1), "scale": (0.8, 1.3), "shear": (-5, 25)}

    def read(image):
        return image[[4, 19], [17, 23]]

    assert_like_torchvision(
        "RandomAffine", arguments, {"shear": 25}, positions(24, 40), read, interpolation="nearest"
    )


def test_color_jitter():
    arguments = {"brightness": 1.2, "contrast": 0.5, "saturation": (0.2, 1.1), "hue": 0.2}
    image = np.array([[[0.7, 0.3, 0.1], [0.1, 0.2, 0.4]]], np.float32)
    assert_like_torchvision("ColorJitter", arguments, {"hue": 0.4}, image, lambda x: x.round(3))


def test_distorted_box_crop():
    import tensorflow as tf

    @tf.function(autograph=False)
    def draw(seed):
        whole = [[[0.0, 0, 1, 1]]]
        begin, size, _ = tf.image.stateless_sample_distorted_bounding_box([30, 40, 2], whole, seed)
        return tf.concat([begin[:2], size[:2]], 0)

    def read(image):
        return *(image[0, 0] - 1), *image.shape[:2]

    expected = [draw(np.array([seed, 7])).numpy() for seed in range(DRAWS)]
    image = positions(30, 40)
    assert same_distribution(of_stoker(ops.DistortedBoxCrop(), image, read), expected)
    control = ops.DistortedBoxCrop(min_object_covered=0.2)
    assert not same_distribution(of_stoker(control, image, read), expected)


def test_a_cutouts_centre_is_any_pixel():
    boxes = of_stoker(ops.Cutout((4, 6)), positions(8, 9), covered_box)
    expected = {
        (max(y - 2, 0), max(x - 3, 0), min(y + 1, 7) - max(y - 2, 0), min(x + 2, 8) - max(x - 3, 0))
        for y in range(8)
        for x in range(9)
    }
    assert set(boxes) == expected


def digit(number):
    """Appends a digit to the pixel, so that it records the ops and their order."""
    return ops.Rescale(10, number)


def shares(op):
    counts = Counter(of_stoker(op, np.zeros((1, 1), np.float32), lambda x: int(x.item())))
    return pytest.approx({key: count / DRAWS for key, count in counts.items()}, abs=0.04)


def test_composition():
    digits = [digit(1), digit(2), digit(3)]
    assert shares(ops.Rescale(10, 1, p=0.3)) == {0: 0.7, 1: 0.3}
    assert shares(ops.Sequential(digits, p=0.5)) == {0: 0.5, 123: 0.5}
    assert shares(ops.OneOf(digits)) == dict.fromkeys([1, 2, 3], 1 / 3)
    assert shares(ops.OneOf(digits, [0, 3, 1])) == {2: 0.75, 3: 0.25}
    assert shares(ops.SomeOf(2, digits)) == dict.fromkeys([12, 13, 23], 1 / 3)
    assert shares(ops.SomeOf(2, digits, True)) == dict.fromkeys([12, 13, 23, 21, 31, 32], 1 / 6)


def test_two_flips_draw_apart():
    flips = (ops.HorizontalFlip(), ops.VerticalFlip())
    firsts = [stoker.transform(positions(2, 2), *flips, seed=seed)[0, 0] for seed in range(DRAWS)]
    assert np.unique(firsts, axis=0, return_counts=True)[1] / DRAWS == pytest.approx(0.25, abs=0.04)
