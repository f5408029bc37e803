"""An image with any number of channels gives what each channel would give alone."""

import numpy as np
import pytest

import stoker
from stoker import ops


def cube(channels, dtype="float32"):
    values = np.random.default_rng(0).random((18, 22, channels))
    return (values if dtype == "float32" else values * 255).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("channels", [17, 40])
@pytest.mark.parametrize(
    "op",
    [
        ops.RandomResizedCrop(9),
        ops.Rotate(30),
        ops.QuarterTurns(1),
        ops.GaussianBlur(5),
        ops.RandomErasing(1),
        ops.AutoContrast(),
    ],
)
def test_each_channel_is_treated_alike(op, channels, dtype):
    image = cube(channels, dtype)
    alone = np.dstack([op(image[..., c], seed=1) for c in range(channels)])
    np.testing.assert_allclose(op(image, seed=1), alone, atol=1e-5 if dtype == "float32" else 1)


@pytest.mark.parametrize("layout", [ops.ChannelsFirst(), ops.ChannelsLast()])
def test_each_channel_has_its_own_statistics_and_fill(layout):
    image, values = cube(35), np.linspace(0.1, 0.9, 35)
    pipe = stoker.arrays(image=image[None]).map(
        ops.Pad(1, values), ops.Normalize(values, 1 - values), layout
    )
    (result,) = next(iter(pipe))
    expected = np.pad((image - values) / (1 - values), ((1, 1), (1, 1), (0, 0)))
    if layout == ops.ChannelsFirst():
        expected = expected.transpose(2, 0, 1)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_noise_differs_in_every_channel():
    noise = ops.GaussianNoise(clip=False)(np.zeros((18, 22, 48), np.float32), seed=0).reshape(
        -1, 48
    )
    assert abs(np.corrcoef(noise.T) - np.eye(48)).max() < 0.25


def test_a_one_hot_mask_moves():
    mask = np.eye(21, dtype=np.int64)[cube(1, "uint8")[..., 0] % 21]
    pipe = stoker.arrays(image=cube(3, "uint8")[None], mask=mask[None]).map(ops.HorizontalFlip(1))
    np.testing.assert_array_equal(next(iter(pipe)).mask, mask[:, ::-1], strict=True)


def test_a_tiff_of_many_bands(tmp_path):
    tifffile = pytest.importorskip("tifffile")
    image = cube(20, "uint16")
    tifffile.imwrite(tmp_path / "a.tif", image, photometric="minisblack", planarconfig="contig")
    pipe = stoker.image_folder(tmp_path, color="stored").map(ops.VerticalFlip(1))
    np.testing.assert_array_equal(next(iter(pipe)).image, image[::-1], strict=True)


def test_channels_that_may_come_first_are_not_guessed():
    with pytest.raises(stoker.ArgumentError, match=r"kinds=.*must have them last"):
        stoker.arrays(image=np.zeros((1, 40, 64, 64), np.float32)).map(ops.HorizontalFlip())
