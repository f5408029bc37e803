"""Values and statistics on 0 to 255 give what was meant, or an error."""

import numpy as np
import pytest

import stoker
from stoker import ops

IMAGE = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
FLOATS = IMAGE.astype(np.float32)
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@pytest.mark.parametrize(
    ("image", "work"),
    [
        (IMAGE, [ops.Normalize(MEAN, STD)]),
        (IMAGE, [ops.Cast("float32"), ops.Normalize(MEAN, STD)]),
        (IMAGE, [ops.Cast("float32", scale=True), ops.Normalize(MEAN, STD)]),
        (FLOATS, [ops.Normalize(MEAN, STD)]),
        (FLOATS, [ops.Rescale(1 / 255), ops.Normalize.imagenet()]),
        (FLOATS, [ops.Cast("uint8"), ops.Normalize.imagenet()]),
        (FLOATS / 255, [ops.Normalize.imagenet()]),
    ],
)
def test_normalize_gives_the_intended_values(image, work):
    np.testing.assert_allclose(stoker.transform(image, work), (FLOATS - MEAN) / STD, atol=1e-5)


@pytest.mark.parametrize(
    "op",
    [
        ops.Normalize.imagenet(),
        ops.ColorJitter(0.4),
        ops.Sequential(ops.Resize(8), ops.Invert()),
        ops.Cast("uint8", scale=True),
    ],
)
def test_floats_that_run_to_255_are_not_taken_to_run_to_1(op):
    with pytest.raises(stoker.ShapeError, match=r"Rescale\(1 / 255\)"):
        list(stoker.arrays(image=IMAGE[None]).map(lambda image: image * 0.9, op))


def test_units_settle_it():
    with pytest.raises(stoker.ShapeError, match="units='pixels'"):
        ops.Normalize(MEAN, STD)(FLOATS / 255)
    np.testing.assert_allclose(ops.Normalize(0, 1, units="fractions")(FLOATS), FLOATS)
    np.testing.assert_allclose(ops.Normalize(0, 2, units="pixels")(IMAGE), FLOATS / 2)
