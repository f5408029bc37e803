"""ImageDataGenerator's work on pixels, against Keras 3 and keras-preprocessing."""

import sys

import numpy as np
import pytest

import stoker
from stoker.keras import ImageDataGenerator

DIALECTS = pytest.mark.parametrize("dialect", ["new", "old"])
NOISE = np.random.default_rng(0).integers(10, 240, (8, 23, 37, 3), np.uint8)
IMAGE = NOISE[0].astype(np.float32)
MOTION = {
    "rotation_range": 60,
    "width_shift_range": 0.6,
    "height_shift_range": 0.6,
    "shear_range": 20,
    "zoom_range": (0.6, 2.5),
    "horizontal_flip": True,
    "vertical_flip": True,
}


def difference(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(float) - theirs).max()


@DIALECTS
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("fill_mode", ["nearest", "constant", "reflect", "wrap", "mirror"])
def test_apply_transform_is_within_a_grey_level(originals, dialect, fill_mode, order):
    settings = {**MOTION, "fill_mode": fill_mode, "cval": 77, "interpolation_order": order}
    ours, theirs = ImageDataGenerator(**settings, dialect=dialect), originals[dialect](**settings)
    other = ImageDataGenerator(**settings, dialect="old" if dialect == "new" else "new")
    for seed, image in enumerate([IMAGE, NOISE[1], IMAGE[:, :9, :1], IMAGE.astype(float)] * 2):
        drawn = theirs.get_random_transform(image.shape, seed)
        expected = theirs.apply_transform(image, drawn)
        result = ours.apply_transform(image, drawn)
        assert result.dtype == expected.dtype
        # Nearest may settle a tie the other way.
        assert (np.abs(result.astype(float) - expected) > 1).mean() <= (0.002 if order == 0 else 0)
    drawn = {"theta": 10, "tx": 2, "ty": -3}
    expected = theirs.apply_transform(IMAGE, drawn)
    assert difference(ours.apply_transform(IMAGE, {**drawn, "tx": 2.5}), expected) > 50
    assert difference(other.apply_transform(IMAGE, drawn), expected) > 50


@DIALECTS
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("scale", [1, 3])
def test_brightness_and_channel_shift_are_exact(originals, dialect, channels, scale):
    image = np.resize(IMAGE, (9, 11, channels)) * scale
    ours, theirs = ImageDataGenerator(dialect=dialect), originals[dialect]()
    for given in ({"brightness": 0.37}, {"brightness": 1.8}, {"channel_shift_intensity": -40.5}):
        expected = theirs.apply_transform(image, given)
        assert difference(ours.apply_transform(image, given), expected) < 1e-3
        assert difference(image, expected) > 10


def test_channels_first_and_many_channels(originals):
    image = np.resize(IMAGE, (21, 13, 17))
    settings = {**MOTION, "channel_shift_range": 30, "data_format": "channels_first"}
    expected = originals["new"](**settings).random_transform(image, seed=4)
    assert difference(ImageDataGenerator(**settings).random_transform(image, seed=4), expected) < 1


@pytest.mark.parametrize("shift", [0.3, 7.0, 5, [2, 9], [0.1, 0.4], 0])
def test_a_seed_draws_what_keras_draws(originals, shift):
    settings = {**MOTION, "width_shift_range": shift, "channel_shift_range": 9}
    settings["brightness_range"] = (0.5, 1.5)
    for seed in range(5):
        expected = originals["new"](**settings).get_random_transform((20, 30, 3), seed)
        assert ImageDataGenerator(**settings).get_random_transform((20, 30, 3), seed) == expected


def measure_motions(flow):
    """Each image is a ramp of x and one of y, so its middle shows the matrix that was drawn."""
    middle = next(flow)[:, 19:21, 29:31, :2]
    corner = middle[:, 0, 0]
    return np.hstack([corner, middle[:, 0, 1] - corner, middle[:, 1, 0] - corner]).round(2)


@DIALECTS
@pytest.mark.parametrize(
    "settings",
    [
        {"rotation_range": 30, "horizontal_flip": True},
        {"width_shift_range": 0.2, "height_shift_range": 4},
        {"width_shift_range": [1, 5], "height_shift_range": 6.0, "vertical_flip": True},
        {"shear_range": 25, "zoom_range": 0.3},
    ],
)
def test_flows_draw_from_keras_distributions(originals, dialect, settings):
    stats = pytest.importorskip("scipy.stats")
    y, x = np.mgrid[:40, :60]
    ramps = np.broadcast_to(np.dstack([x, y, x]).astype(np.float32), (300, 40, 60, 3))

    def agreement(settings):
        flow = ImageDataGenerator(**settings, dialect=dialect).flow(ramps, batch_size=300, seed=1)
        return stats.ks_2samp(measure_motions(flow), expected, method="asymp").pvalue.min()

    expected = measure_motions(originals[dialect](**settings).flow(ramps, batch_size=300, seed=1))
    assert agreement(settings) > 1e-3
    wider = {
        name: np.multiply(v, 2).tolist() if "range" in name else v for name, v in settings.items()
    }
    assert agreement(wider) < 1e-3


@DIALECTS
@pytest.mark.parametrize("images", [NOISE, NOISE * 2.0, np.resize(NOISE, (8, 9, 9, 4))])
def test_a_flows_brightness_is_kerass(originals, dialect, images):
    settings = {"brightness_range": (1.3, 1.3), "zoom_range": (1.27, 1.27), "rescale": 1 / 255}
    expected = next(originals[dialect](**settings).flow(images, shuffle=False))
    result = next(ImageDataGenerator(**settings, dialect=dialect).flow(images, shuffle=False))
    # A value within rounding of a whole number may be cut to the one below.
    assert (np.abs(result - expected) > 0.1 / 255).mean() < 0.01
    assert difference(result, expected) < 4.1 / 255
    settings["brightness_range"] = (1.25, 1.25)
    result = next(ImageDataGenerator(**settings, dialect=dialect).flow(images, shuffle=False))
    assert difference(result, expected) > 4.1 / 255


def test_a_flows_channel_shift_is_one_value_within_the_images_range():
    images = NOISE.repeat(30, axis=0)
    result = next(ImageDataGenerator(channel_shift_range=20).flow(images, None, 240, False, seed=0))
    shifts = np.median(result - images, axis=(1, 2, 3), keepdims=True)
    np.testing.assert_allclose(result, np.clip(images + shifts, 10, 239), atol=1e-3)
    assert -20 <= shifts.min() < -18
    assert 18 < shifts.max() <= 20


@DIALECTS
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
@pytest.mark.parametrize(
    "settings",
    [
        {"featurewise_center": True, "featurewise_std_normalization": True, "rescale": 1 / 255},
        {"samplewise_center": True, "samplewise_std_normalization": True},
        {"featurewise_center": True, "zca_whitening": True, "rescale": 1 / 255},
        {"preprocessing_function": np.sqrt, "rescale": 0.5, "dtype": "float64"},
    ],
)
def test_fit_and_standardize_are_kerass(originals, dialect, data_format, settings):
    images = NOISE.reshape(-1)[: 200 * 36].reshape(200, 3, 4, 3)
    settings = {**settings, "data_format": data_format}
    ours, theirs = ImageDataGenerator(**settings, dialect=dialect), originals[dialect](**settings)
    flow = ours.flow(images, shuffle=False)  # made before the fit, which must still count
    ours.fit(images)
    theirs.fit(images)
    expected = next(theirs.flow(images, shuffle=False))
    result = next(flow)
    assert result.dtype == expected.dtype
    assert difference(result, expected) < 1e-3 < difference(images[:32], expected)
    assert difference(ours.standardize(images[0].astype(np.float32)), expected[0]) < 1e-3


def test_an_unfitted_generator_warns():
    with pytest.warns(UserWarning, match="`featurewise_center` is skipped"):
        result = ImageDataGenerator(featurewise_center=True).standardize(IMAGE.copy())
    np.testing.assert_array_equal(result, IMAGE)


@pytest.mark.parametrize(
    "wrong",
    [
        {"fill_mode": "edge"},
        {"zoom_range": (1, 2, 3)},
        {"brightness_range": 0.5},
        {"validation_split": 1.5},
        {"data_format": "nhwc"},
        {"dialect": "2.8"},
        {"width_shift_range": "far"},
        {"interpolation_order": 6},
    ],
)
def test_a_wrong_argument_is_named_at_once(wrong):
    with pytest.raises(stoker.ArgumentError, match=next(iter(wrong))):
        ImageDataGenerator(**wrong)


@DIALECTS
@pytest.mark.parametrize(
    ("order", "fill_mode"),
    [(2, "nearest"), (3, "constant"), (4, "reflect"), (5, "wrap"), (1, "grid-wrap")],
)
def test_splines_and_grid_modes_are_scipys(originals, dialect, order, fill_mode):
    warping = {"fill_mode": fill_mode, "cval": 77, "interpolation_order": order}
    ours = ImageDataGenerator(**MOTION, **warping, dialect=dialect)
    theirs = originals[dialect](**MOTION, **warping)
    for seed, image in enumerate([IMAGE, NOISE[1], IMAGE[:, :9, :1]]):
        expected = theirs.random_transform(image, seed)
        np.testing.assert_allclose(ours.random_transform(image, seed), expected, 1e-5, strict=True)

    settings = {**warping, "zoom_range": (1.27, 1.27), "rescale": 0.5}
    expected = next(originals[dialect](**settings).flow(NOISE, shuffle=False))
    result = next(ImageDataGenerator(**settings, dialect=dialect).flow(NOISE, shuffle=False))
    assert difference(result, expected) < 1e-3


@DIALECTS
def test_a_flow_of_splines_stays_aligned_with_its_masks(dialect):
    y, x = np.mgrid[:40, :60]
    smooth = np.broadcast_to(
        np.dstack([np.cos(x / 59 * np.pi), np.cos(y / 39 * np.pi)] * 2), (9, 40, 60, 4)
    )

    def batches(order, seed):
        settings = {**MOTION, "fill_mode": "mirror", "interpolation_order": order}
        flow = ImageDataGenerator(**settings, dialect=dialect).flow(smooth, batch_size=4, seed=seed)
        return np.concatenate([next(flow) for _ in range(5)])

    assert difference(batches(3, seed=1), batches(1, seed=1)) < 0.002
    assert difference(batches(3, seed=1), batches(1, seed=2)) > 1


def test_splines_without_scipy_say_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.ndimage", None)
    with pytest.raises(stoker.UsageError, match="pip install scipy"):
        ImageDataGenerator(interpolation_order=3)
