import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from pixel_checks import assert_close, by_pillow, by_torchvision, noise, photo

import stoker
from stoker import ops

FACTORS = [0, 0.1, 0.55, 1.3, 1.9, 7]


def dim_photo():
    """Each channel has a range of its own."""
    return (photo() * [0.5, 0.7, 0.33] + [9, 40, 100]).astype(np.uint8)


def jitter(name, amount):
    return ops.ColorJitter(**{name: (amount, amount)})


def enhance(kind, factor):
    return lambda picture: kind(picture).enhance(factor)


TABLES = [
    (ops.Invert(), ImageOps.invert),
    (ops.Equalize(), ImageOps.equalize),
    (ops.AutoContrast(), ImageOps.autocontrast),
    (ops.Solarize(), ImageOps.solarize),
    *[(ops.Solarize(t), lambda x, t=t: ImageOps.solarize(x, t)) for t in (0, 1, 77, 255, 256)],
    *[(ops.Posterize(b), lambda x, b=b: ImageOps.posterize(x, b)) for b in range(1, 9)],
    *[(jitter("brightness", f), enhance(ImageEnhance.Brightness, f)) for f in FACTORS],
    *[(jitter("contrast", f), enhance(ImageEnhance.Contrast, f)) for f in FACTORS],
]


def test_table_ops_equal_pillows():
    flat = np.full((4, 5, 3), 90, np.uint8)
    for image in (photo(), dim_photo(), dim_photo()[..., 0], noise(3, 4), flat):
        for op, change in TABLES:
            assert np.array_equal(op(image), by_pillow(change, image)), op


def test_autocontrast_equals_pillows_for_every_highest_value():
    for low in (0, 3, 101):
        for high in range(low, 256):
            image = np.arange(low, high + 1, dtype=np.uint8)[None]
            assert np.array_equal(
                ops.AutoContrast()(image), by_pillow(ImageOps.autocontrast, image)
            )


def test_chains_of_tables_equal_pillows():
    rng = np.random.default_rng(0)
    for _ in range(60):
        chain = [TABLES[i] for i in rng.integers(len(TABLES), size=4)]
        expected = dim_photo()
        for _, change in chain:
            expected = by_pillow(change, expected)
        assert np.array_equal(stoker.transform(dim_photo(), *(op for op, _ in chain)), expected)


def test_gamma_equals_torchvisions_and_solarize_add_timms():
    from timm.data.auto_augment import solarize_add
    from torchvision.transforms.v2.functional import adjust_gamma

    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for gamma, gain in [(0, 1), (0.45, 1), (1, 0.7), (2.2, 1.5)]:
        expected = adjust_gamma(Image.fromarray(ramp), gamma, gain)
        assert np.array_equal(ops.Gamma(gamma, gain)(ramp), expected)
    for addition in (0, 55, 200):
        expected = solarize_add(Image.fromarray(ramp), addition)
        assert np.array_equal(ops.SolarizeAdd(addition)(ramp), expected)


def test_grey_equals_pillows():
    image = noise(200, 300)
    gray = by_pillow(lambda picture: picture.convert("L"), image)[..., None]
    assert np.array_equal(ops.Grayscale()(image), gray)
    for result in (ops.Grayscale(3)(image), ops.Grayscale(3)(gray), ops.RandomGrayscale(1)(image)):
        assert np.array_equal(result, gray.repeat(3, axis=2))


@pytest.mark.parametrize("factor", FACTORS)
def test_saturation_and_sharpness_are_pillows(factor):
    for make, kind in [
        (lambda f: jitter("saturation", f), ImageEnhance.Color),
        (ops.Sharpness, ImageEnhance.Sharpness),
    ]:
        expected = by_pillow(enhance(kind, factor), photo())
        assert_close(make(factor)(photo()), expected, 1, 0.1, control=make(factor + 0.1)(photo()))


@pytest.mark.parametrize("turns", [-0.5, -0.2, 0.03, 0.4])
def test_hue_is_torchvisions(turns):
    from torchvision.transforms.v2.functional import adjust_hue

    image = noise(60, 70)
    expected = by_torchvision(lambda x: adjust_hue(x / 255, turns) * 255, image)
    control = jitter("hue", turns + 0.002)(image)
    assert_close(jitter("hue", turns)(image), expected, 0.55, control=control)


@pytest.mark.parametrize(
    ("kernel", "sigma"), [((3, 3), 0.8), ((5, 9), 2), ((23, 23), 0.1), (75, 20)]
)
def test_blur_is_torchvisions(kernel, sigma):
    from torchvision.transforms.v2.functional import gaussian_blur

    width_first = np.broadcast_to(kernel, 2).tolist()
    expected = by_torchvision(lambda x: gaussian_blur(x.float(), width_first, sigma), photo())
    assert_close(ops.GaussianBlur(kernel, sigma)(photo()), expected, 0.65, mean=0.3)


def test_floats_are_torchvisions():
    from torchvision.transforms.v2 import functional as f

    image = dim_photo().astype(np.float32) / 255
    for op, change in [
        (jitter("brightness", 1.7), lambda x: f.adjust_brightness(x, 1.7)),
        (jitter("contrast", 1.7), lambda x: f.adjust_contrast(x, 1.7)),
        (jitter("saturation", 1.7), lambda x: f.adjust_saturation(x, 1.7)),
        (jitter("hue", 0.3), lambda x: f.adjust_hue(x, 0.3)),
        (ops.Sharpness(1.7), lambda x: f.adjust_sharpness(x, 1.7)),
        (ops.Gamma(1.7), lambda x: f.adjust_gamma(x, 1.7)),
        (ops.Solarize(0.3), lambda x: f.solarize(x, 0.3)),
        (ops.Posterize(3), lambda x: f.posterize(x, 3)),
        (ops.GaussianBlur(5, 1), lambda x: f.gaussian_blur(x, 5, 1)),
        (ops.Invert(), f.invert),
        (ops.AutoContrast(), f.autocontrast),
        (ops.Equalize(), f.equalize),
    ]:
        # Its grey has 0.2989 for 0.299.
        assert_close(op(image), by_torchvision(change, image), 1e-4)


def test_sixteen_bits_follow_eight():
    deep = dim_photo() * np.uint16(257)
    for op in (ops.Invert(), ops.Equalize(), ops.AutoContrast(), ops.Posterize(3), ops.Gamma(2)):
        assert_close(op(deep) / 257, op(dim_photo()), 1.01)


def test_channel_shift_is_kerass():
    from keras.src.legacy.preprocessing.image import apply_channel_shift

    for amount in (-30, 12.5):
        expected = apply_channel_shift(dim_photo().astype(np.float32), amount, channel_axis=2)
        assert_close(ops.ChannelShift((amount, amount))(dim_photo()), expected, 0.5)


def test_noise_is_normal_and_independent():
    from scipy.stats import kstest

    grey = np.full((150, 200, 3), 0.5, np.float32)
    noisy = ops.GaussianNoise(0.1, 0.3, clip=False)
    first, second = ((noisy(grey, seed) - 0.6) / 0.3 for seed in (0, 1))
    assert kstest(first.ravel(), "norm").pvalue > 0.001
    assert kstest(first.ravel() * 1.05, "norm").pvalue < 0.001
    for other in (second, *(np.roll(first, 1, axis) for axis in range(3))):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015
    clipped = ops.GaussianNoise(0.1, 0.3)(grey, 0)
    assert np.allclose(clipped, noisy(grey, 0).clip(0, 1))
    in_bytes = ops.GaussianNoise(sigma=0.05)(np.full((99, 99), 100, np.uint8))
    assert (in_bytes.mean(), in_bytes.std()) == pytest.approx((100, 12.75), abs=0.4)


@pytest.mark.parametrize("layout", [ops.ChannelsFirst(), ops.ChannelsLast()])
def test_erasing_after_normalize_writes_its_value(layout):
    def run(*steps):
        found = stoker.transform(photo(), ops.Normalize.imagenet(), *steps, layout, seed=0)
        return found.transpose(1, 2, 0) if layout == ops.ChannelsFirst() else found

    erased = run(ops.RandomErasing(value=(7, 8, 9), p=1))
    changed = (erased != run()).any(axis=2)
    assert changed.any()
    assert (erased[changed] == [7, 8, 9]).all()
    noisy = run(ops.RandomErasing(value="random", p=1))
    assert np.array_equal(noisy[~changed], run()[~changed])
    assert (noisy[changed].mean(), noisy[changed].std()) == pytest.approx((0, 1), abs=0.1)
