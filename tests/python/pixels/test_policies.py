import random

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from pixel_checks import by_pillow, errors, is_close, photo, same_distribution

from stoker import ops

WARPS = ["Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY"]
ENHANCERS = ["Brightness", "Color", "Contrast", "Sharpness"]
TABLES = ["AutoContrast", "Equalize", "Posterize", "Solarize"]


def picture():
    return (photo() * 0.8 + 20).astype(np.uint8)


def outcomes(name, magnitude, dialect, **options):
    op = ops.RandAugment(1, magnitude, dialect, name, op_probability=1, **options)
    return [op(picture(), seed) for seed in range(10)]


def same_outcomes(found, expected, name):
    """Each result is close to one of the other side's, whichever sign was drawn."""
    exact = name in [*TABLES, "Invert", "SolarizeAdd", "Brightness", "Contrast"]
    tolerance = (0, 0, 0) if exact else (1, 0.55, 0.002 * (name in WARPS))
    close = np.array([[is_close(a, b, *tolerance) for b in expected] for a in found])
    return close.any(axis=0).all() and close.any(axis=1).all()


def assert_outcomes(expected, name, magnitude, dialect, step, **options):
    assert same_outcomes(outcomes(name, magnitude, dialect, **options), expected, name)
    if name not in ("AutoContrast", "Equalize", "Invert"):
        weaker = outcomes(name, magnitude - step, dialect, **options)
        assert not same_outcomes(weaker, expected, name)


@pytest.mark.parametrize("name", WARPS + ENHANCERS + TABLES)
def test_each_change_is_torchvisions(name):
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    for magnitude, step in ((13, 2), (29, 3)):
        theirs = v2.RandAugment(1, magnitude)
        theirs._AUGMENTATION_SPACE = {name: theirs._AUGMENTATION_SPACE[name]}
        expected = [by_pillow(theirs, picture()) for _ in range(10)]
        assert_outcomes(expected, name, magnitude, "torchvision", step)


@pytest.mark.parametrize("name", [*WARPS, *ENHANCERS, *TABLES, "Invert", "SolarizeAdd"])
def test_each_change_is_timms(name):
    from timm.data.auto_augment import NAME_TO_OP, AugmentOp

    random.seed(0)
    for increasing, magnitude, filter_name in ((False, 8, "bilinear"), (True, 5.2, "bicubic")):
        variants = [name + "Rel", name + "Increasing" * increasing, name]
        settings = {"img_mean": (128,) * 3, "interpolation": Image.Resampling[filter_name.upper()]}
        theirs = AugmentOp(next(v for v in variants if v in NAME_TO_OP), 1, magnitude, settings)
        expected = [by_pillow(theirs, picture()) for _ in range(10)]
        options = {"increasing": increasing, "interpolation": filter_name}
        assert_outcomes(expected, name, magnitude, "timm", 1, **options)


def garden_warp(name, amount):
    """The model garden's matrices, through the TensorFlow op that it calls."""
    import tensorflow as tf

    height, width = picture().shape[:2]
    cos, sin = np.cos(np.radians(amount)), np.sin(np.radians(amount))
    x, y = (width - 1) / 2, (height - 1) / 2
    matrix = {
        "Rotate": [cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y],
        "ShearX": [1, amount, 0, 0, 1, 0],
        "ShearY": [1, 0, 0, amount, 1, 0],
        "TranslateX": [1, 0, amount, 0, 1, 0],
        "TranslateY": [1, 0, 0, 0, 1, amount],
    }[name]
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=picture()[None],
        transforms=np.float32([[*matrix, 0, 0]]),
        output_shape=[height, width],
        fill_value=128,
        interpolation="NEAREST",
    )[0].numpy()


@pytest.mark.parametrize(("name", "limit"), list(zip(WARPS, [30, 0.3, 0.3, 100, 100], strict=True)))
def test_the_tensorflow_dialect_warps_as_tensorflow_does(name, limit):
    expected = [garden_warp(name, sign * 0.4712 * limit) for sign in (1, -1)]
    assert_outcomes(expected, name, 4.712, "tensorflow", 0.2)


def test_the_tensorflow_dialects_colours_follow_its_formulas():
    import tensorflow as tf

    image = picture()
    for name in ENHANCERS:
        expected = getattr(ImageEnhance, name)(Image.fromarray(image)).enhance(0.1 + 1.8 * 0.7)
        assert_outcomes([expected], name, 7, "tensorflow", 1)
    assert_outcomes([np.where(image < 179, image, 255 - image)], "Solarize", 7, "tensorflow", 1)
    assert_outcomes([np.where(image < 128, image + 77, image)], "SolarizeAdd", 7, "tensorflow", 1)
    for magnitude in (0, 3, 7, 10):
        shift = np.uint8(8 - int(magnitude / 10 * 4))
        expected = tf.bitwise.left_shift(tf.bitwise.right_shift(image, shift), shift)
        assert np.array_equal(outcomes("Posterize", magnitude, "tensorflow")[0], expected)
    covered = [(found == 128).all(axis=2).sum() for found in outcomes("Cutout", 3, "tensorflow")]
    assert max(covered) == 24 * 24


SMALL = picture()[::4, ::4].copy()
DRAWS = 1500


def summary(image):
    """Coarse enough that rounding a value down or to nearest rarely shows."""
    image = np.asarray(image)
    figures = [
        image.mean(),
        image.std(),
        errors(image, SMALL).mean() + 4,
        (image == 128).mean() * 99,
    ]
    return np.round(figures) + np.random.default_rng(random.getrandbits(32)).uniform(-4, 4, 4)


def assert_same_results(theirs, ours, control):
    import torch

    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    expected = [summary(theirs(Image.fromarray(SMALL))) for _ in range(DRAWS)]
    for op, matches in ((ours, True), (control, False)):
        found = [summary(op(SMALL, seed)) for seed in range(DRAWS)]
        assert same_distribution(found, expected) == matches


def test_randaugment_draws_as_torchvision_does():
    from torchvision.transforms import v2

    ours, control = (ops.RandAugment(2, m, "torchvision") for m in (None, 13))
    assert_same_results(v2.RandAugment(), ours, control)


def test_randaugment_draws_as_timm_does():
    from timm.data.auto_augment import rand_augment_transform

    theirs = rand_augment_transform("rand-m7-mstd2-inc1", {"img_mean": (128, 128, 128)})
    ours, control = (
        ops.RandAugment(2, 7, "timm", magnitude_std=2, increasing=True, op_probability=chance)
        for chance in (None, 0.65)
    )
    assert_same_results(theirs, ours, control)


def test_trivial_augment_draws_as_torchvision_does():
    from torchvision.transforms import v2

    assert_same_results(v2.TrivialAugmentWide(), ops.TrivialAugment(), ops.TrivialAugment(3))


@pytest.mark.parametrize(
    ("policy", "other"), [("imagenet", "svhn"), ("cifar10", "imagenet"), ("svhn", "cifar10")]
)
def test_auto_augment_draws_as_torchvision_does(policy, other):
    from torchvision.transforms import v2

    theirs = v2.AutoAugment(v2.AutoAugmentPolicy(policy))
    assert_same_results(theirs, ops.AutoAugment(policy), ops.AutoAugment(other))


def test_the_tensorflow_dialect_draws_from_seventeen_changes():
    results = [ops.RandAugment(1, 7, "tensorflow")(SMALL, seed) for seed in range(3000)]
    for change in (lambda x: x, ImageOps.invert, ImageOps.equalize):
        expected = by_pillow(change, SMALL)
        share = np.mean([np.array_equal(result, expected) for result in results])
        assert share == pytest.approx(1 / 17, abs=0.012)


def test_weak_randaugment_makes_one_of_six_changes():
    sharp = ImageEnhance.Sharpness(Image.fromarray(picture())).enhance(5)
    fixed = [255 - picture(), sharp, by_pillow(ImageOps.solarize, picture())]

    def kind(result):
        for number, expected in enumerate(fixed):
            if is_close(result, expected, 1, 0.1, 0):
                return number
        grey = (result == 128).all(axis=2)
        if np.array_equal(result[~grey], picture()[~grey]):
            return 3  # a cutout
        return 4 if grey[0, 0] or grey[0, -1] else 5  # a rotation, or else the jitter

    kinds = [kind(ops.WeakRandAugment(1)(picture(), seed)) for seed in range(600)]
    assert np.bincount(kinds) / 600 == pytest.approx([1 / 6] * 6, abs=0.05)


def test_weak_randaugments_jitter_is_tensorflows():
    import tensorflow as tf

    @tf.function(autograph=False)
    def jitter(image):
        image = tf.image.random_contrast(tf.image.random_brightness(image, 0.3), 0.85, 1.15)
        return tf.image.random_saturation(tf.image.random_hue(image, 0.15), 0.85, 4.25)

    def jitters(strength):
        # Three channels of one pixel: no other change leaves a colour that is not listed.
        image = np.uint8([[[140, 120, 105]]])
        results = [ops.WeakRandAugment(1, strength)(image, seed).ravel() for seed in range(6000)]
        others = ([140, 120, 105], [115, 135, 150], [115, 120, 105], [128, 128, 128])
        return [result for result in results if result.tolist() not in others]

    tf.random.set_seed(0)
    expected = [jitter(np.uint8([[[140, 120, 105]]])).numpy().ravel() for _ in range(1000)]
    assert same_distribution(jitters(3), expected)
    assert not same_distribution(jitters(5), expected)
