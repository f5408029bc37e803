import numpy as np
import pytest
from PIL import Image, ImageOps
from pixel_checks import assert_close, by_pillow, by_torchvision, errors, noise, photo

import stoker
from stoker import ops

SIZES = [(40, 53), (64, 64), (150, 190), (33, 200), (7, 9)]
PILLOW_FILTERS = {
    "bilinear": Image.BILINEAR,
    "bicubic": Image.BICUBIC,
    "lanczos": Image.LANCZOS,
    "area": Image.BOX,
    "hamming": Image.HAMMING,
}


def pillow_resize(image, size, resample):
    return by_pillow(lambda picture: picture.resize(size[::-1], resample), image)


@pytest.mark.parametrize("name", PILLOW_FILTERS)
def test_antialiased_resizing_is_pillows(name):
    for image in (photo(), noise(97, 131) // 128 * 255, noise(120, 77), photo()[..., 0]):
        for size in SIZES:
            found = ops.Resize(size, name)(image)
            assert_close(found, pillow_resize(image, size, PILLOW_FILTERS[name]), 2, mean=0.3)


def test_nearest_is_pillows_even_at_ties():
    rng = np.random.default_rng(0)
    for height, width, *size in [(375, 500, 299, 299), *rng.integers(2, 90, (200, 4))]:
        image = noise(height, width)
        expected = pillow_resize(image, tuple(size), Image.NEAREST)
        assert np.array_equal(ops.Resize(size, "nearest")(image), expected)


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos", "area"])
def test_plain_resizing_is_tensorflows(name):
    import tensorflow as tf

    for size in SIZES:
        expected = tf.image.resize(photo(), size, name.replace("lanczos", "lanczos3")).numpy()
        resize = ops.Resize(size, name, antialias=False)
        assert_close(resize(photo()), expected.clip(0, 255), 1, mean=0.3)
        # TensorFlow takes its cubic's weights from a table of 1,024 positions.
        unrounded = stoker.transform(photo(), ops.Cast(), resize)
        assert_close(unrounded, expected, 0.3 if name == "bicubic" else 0.01)


def test_sixteen_bits_and_floats_keep_their_precision():
    deep = photo()[..., 0].astype(np.uint16) * 257
    for image, largest in ((deep, 1), (deep.astype(np.float32), 0.05)):
        found = ops.Resize((40, 53))(image)
        assert found.dtype == image.dtype
        assert_close(found, pillow_resize(image, (40, 53), Image.BILINEAR), largest)


def test_the_shorter_side_gives_torchvisions_size():
    from torchvision.transforms import v2

    for height, width, side, spare in np.random.default_rng(1).integers(20, 90, (50, 4)).tolist():
        for max_size in (None, side + spare // 10):
            image = np.zeros((height, width, 1), np.uint8)
            expected = by_torchvision(v2.Resize(side, max_size=max_size), image)
            assert ops.Resize(side, max_size=max_size)(image).shape == expected.shape


@pytest.mark.parametrize("size", [(64, 64), (30, 91), (200, 77)])
def test_fitting_is_tensorflows_and_kerass(size):
    import tensorflow as tf

    padded = tf.image.resize_with_pad(photo(), *size)
    assert_close(ops.ResizeWithPad(size, antialias=False)(photo()), padded, 1, mean=0.3)
    middle = tf.image.resize_with_crop_or_pad(padded, 27, 50)
    assert_close(
        ops.ScaleAndCenterCrop(size, (27, 50), antialias=False)(photo()), middle, 1, mean=0.3
    )
    smart = tf.keras.preprocessing.image.smart_resize(photo(), size)
    assert_close(ops.SmartResize(size, antialias=False)(photo()), smart, 1, mean=0.3)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_evaluation_recipe_is_torchvisions(dtype):
    import torch
    from torchvision.transforms import v2

    normalize = ops.Normalize.imagenet(dtype=dtype)
    recipe = [v2.Resize(64), v2.CenterCrop(55), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    recipe.append(v2.Normalize(normalize.mean, normalize.std))
    expected = v2.Compose(recipe)(Image.fromarray(photo())).numpy()
    steps = (ops.Resize(64), ops.CenterCrop(55), normalize, ops.ChannelsFirst())
    found = stoker.transform(photo(), *steps)
    assert found.dtype == dtype
    assert_close(found, expected, 1.1 / 255 / 0.224, mean=0.002)


def test_conversions():
    image = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    floats = image.astype(np.float32)
    assert np.array_equal(ops.Cast("float16")(image), image.astype(np.float16))
    assert np.array_equal(ops.Rescale()(image), floats * np.float32(1 / 255))
    assert np.allclose(ops.Rescale(1 / 127.5, -1)(image), floats / 127.5 - 1, atol=1e-6)
    assert np.array_equal(ops.Cast("uint16", scale=True)(image), image * np.uint16(257))
    assert np.array_equal(ops.Cast("uint8", scale=True)(floats / 255), image)
    assert np.array_equal(ops.Cast("uint8")(floats * 2 - 99.6), (floats * 2 - 100).clip(0, 255))
    expected = ops.Normalize(0.4, 0.2)(image)
    for first in (ops.Cast(), ops.Rescale(), ops.Cast("uint16", scale=True)):
        assert np.allclose(
            stoker.transform(image, first, ops.Normalize(0.4, 0.2)), expected, atol=1e-5
        )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_loader_decodes_part_of_a_turned_and_reduced_file(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    large = Image.fromarray(photo()).resize((675, 505), Image.BICUBIC)
    large.save(tmp_path / "a.jpg", quality=95, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))
    expected = np.asarray(upright.crop((31, 17, 490, 460)).resize((50, 48), Image.BILINEAR))

    def load(**options):
        steps = (ops.FixedCrop(17, 31, 443, 459), ops.Resize((48, 50)), ops.FixedCrop(5, 9, 30, 41))
        pipe = stoker.image_folder(tmp_path, **options).map(*steps).select("image").batch(1)
        with pipe.loader(threads=0) as loader:
            return next(iter(loader))[0][0]

    full = load(reduced_decoding=None)
    assert_close(full, expected[5:35, 9:], 1, mean=0.3)
    assert_close(load(), expected[5:35, 9:], 12, mean=0.6)
    assert errors(load(), full).max() > 0
