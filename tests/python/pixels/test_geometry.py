import numpy as np
import pytest
from PIL import Image
from pixel_checks import assert_close, by_pillow, by_torchvision, noise, photo, positions

import stoker
from stoker import ops

TIES = 0.002  # the share of pixels that a library's coarser arithmetic takes from a neighbour
PILLOW_FILTERS = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}


def test_flips_and_turns_are_numpys():
    for image in (noise(37, 50), noise(5, 3, 7).astype(np.float32), noise(9, 70)[..., 0]):
        assert np.array_equal(ops.HorizontalFlip(p=1)(image), image[:, ::-1])
        assert np.array_equal(ops.VerticalFlip(p=1)(image), image[::-1])
        for k in range(-4, 5):
            assert np.array_equal(ops.QuarterTurns(k)(image), np.rot90(image, k))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding_is_numpys(mode):
    image = noise(6, 9)
    for margins, sides in [
        (2, 2),
        ((1, 3), [(3, 3), (1, 1)]),
        ((20, 0, 1, 15), [(0, 15), (20, 1)]),
    ]:
        widths = [*np.broadcast_to(sides, (2, 2)), (0, 0)]
        assert np.array_equal(
            ops.Pad(margins, padding_mode=mode)(image), np.pad(image, widths, mode)
        )
    assert ops.Pad(1, fill=(1, 2, 3))(image)[0, 0].tolist() == [1, 2, 3]


def test_crops_are_torchvisions():
    from torchvision.transforms.v2 import functional

    image = noise(11, 14)
    for size in [(height, width) for height in range(6, 16) for width in (9, 11, 14, 17)]:
        expected = by_torchvision(lambda x, size=size: functional.center_crop(x, size), image)
        assert np.array_equal(ops.CenterCrop(size)(image), expected)
    for area in [(2, 3, 4, 5), (-2, 10, 6, 9)]:
        expected = by_torchvision(lambda x, area=area: functional.crop(x, *area), image)
        assert np.array_equal(ops.FixedCrop(*area)(image), expected)


@pytest.mark.parametrize("name", ["nearest", "bilinear"])
def test_affine_is_torchvisions(name):
    from torchvision.transforms.v2 import InterpolationMode, functional

    for angle, shift, scale, shear in [(31, [7, -4], 0.8, [12, 0]), (-100, [0, 9], 1.3, [-5, 20])]:
        arguments = (angle, shift, scale, shear, InterpolationMode(name))
        expected = by_torchvision(lambda x, a=arguments: functional.affine(x, *a), photo())
        found = ops.Affine(angle, shift, scale, *shear, interpolation=name)(photo())
        assert_close(found, expected, 1, mean=0.01, outliers=TIES * (name == "nearest"))


@pytest.mark.parametrize("name", PILLOW_FILTERS)
@pytest.mark.parametrize("expand", [False, True])
def test_rotation_is_pillows(name, expand):
    for angle in (17, -130, 90, 180):
        options = {"resample": PILLOW_FILTERS[name], "expand": expand, "fillcolor": (1, 2, 3)}
        expected = Image.fromarray(photo()).rotate(angle, **options)
        rotate = ops.Rotate((angle, angle), name, "pillow_constant", (1, 2, 3), expand)
        # Pillow rounds its interpolation down.
        assert_close(rotate(photo()), expected, 1, mean=0.55, outliers=TIES * (name == "nearest"))


def test_perspective_is_pillows():
    matrix = np.array([[1.1, 0.2, -9], [-0.1, 1.2, 3], [0.002, -0.001, 1]])
    coefficients = matrix.flatten()[:8].tolist()
    expected = by_pillow(
        lambda x: x.transform((120, 90), Image.PERSPECTIVE, coefficients, Image.BILINEAR), photo()
    )
    to_corners = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    on_centres = np.linalg.inv(to_corners) @ matrix @ to_corners
    found = ops.WarpMatrix(on_centres, (90, 120), border="pillow_constant")(photo())
    assert_close(found, expected, 1, mean=0.55)


SCIPY_MODES = {
    "constant": "grid-constant",
    "nearest": "nearest",
    "reflect": "reflect",
    "wrap": "grid-wrap",
    "mirror": "mirror",
    "scipy_constant": "constant",
    "scipy_wrap": "wrap",
}


@pytest.mark.parametrize("border", SCIPY_MODES)
@pytest.mark.parametrize("order", [0, 1])
def test_borders_are_scipys(border, order):
    from scipy.ndimage import affine_transform

    image = noise(23, 31)
    rng = np.random.default_rng(order)
    for fill in (7, -1.5):
        matrix = rng.uniform(-2, 2, (2, 3)) * [1, 1, 4] + [[0, 0, 15], [0, 0, 11]]
        by_rows = matrix[::-1][:, [1, 0, 2]]
        options = {"order": order, "mode": SCIPY_MODES[border], "cval": fill}
        planes = [
            affine_transform(image[..., c].astype("f4"), by_rows, **options) for c in range(3)
        ]
        warp = ops.WarpMatrix(matrix, None, ["nearest", "bilinear"][order], border, fill)
        assert_close(stoker.transform(image, ops.Cast(), warp), np.stack(planes, -1), 0.01)


def test_a_crop_before_a_rotation_keeps_its_own_border():
    steps = (ops.CenterCrop(20), ops.Rotate((45, 45)))
    found = stoker.transform(positions(60, 60), *steps)
    assert np.array_equal(found, steps[1](steps[0](positions(60, 60))))
    assert not found[0, 0].any()


def drawn_corners(warped):
    """Where a perspective warp of `positions` put the corners, as torchvision measures them."""
    height, width = warped.shape[:2]
    rows, columns = np.mgrid[height // 2 - 3 : height // 2 + 4, width // 2 - 5 : width // 2 + 6]
    y, x = (warped[rows, columns].reshape(-1, 2).astype(float) - 0.5).T
    u, v = columns.ravel() + 0.5, rows.ravel() + 0.5
    one, zero = np.ones_like(x), np.zeros_like(x)
    for_u = np.stack([x, y, one, zero, zero, zero, -u * x, -u * y], axis=1)
    for_v = np.stack([zero, zero, zero, x, y, one, -v * x, -v * y], axis=1)
    fitted = np.linalg.lstsq(np.vstack([for_u, for_v]), np.concatenate([u, v]), rcond=None)[0]
    starts = np.array([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]])
    ends = np.c_[starts, np.ones(4)] @ np.append(fitted, 1).reshape(3, 3).T
    return starts, ends[:, :2] / ends[:, 2:]


def test_random_perspective_is_torchvisions_for_corners_drawn_uniformly():
    from scipy.stats import chisquare
    from torchvision.transforms.v2.functional import perspective

    op, image = ops.RandomPerspective(0.4, p=1), positions(30, 50)
    draws = [drawn_corners(op(image, seed)) for seed in range(1000)]
    insets = np.abs([ends - starts for starts, ends in draws])
    assert np.abs(insets - insets.round()).max() < 0.01
    for column, choices in zip(insets.reshape(-1, 8).T, [11, 7] * 4, strict=True):
        counts = np.bincount(column.round().astype(int))
        assert len(counts) == choices
        assert chisquare(counts).pvalue > 1e-3
    for seed, (starts, ends) in enumerate(draws[:3]):
        corners = (starts.tolist(), ends.round().astype(int).tolist())
        expected = by_torchvision(lambda x, c=corners: perspective(x, *c), noise(30, 50))
        assert_close(op(noise(30, 50), seed), expected, 1, mean=0.01)
