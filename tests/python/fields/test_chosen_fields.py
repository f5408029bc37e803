"""fields= limits an op, its draws can be selected, and functions can sit inside other ops."""

import pickle

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 20, 28, 3), np.uint8)
DEPTHS = IMAGES[..., :1].astype(np.float32)
SOURCE = stoker.arrays(image=IMAGES)


def whole(pipe):
    return next(iter(pipe.batch(12).loader()))


def test_colour_changes_one_image_and_geometry_both():
    pipe = stoker.arrays(image=IMAGES, depth=DEPTHS, kinds={"depth": "image"})
    batch = whole(
        pipe.map(ops.RandomCrop(8), ops.Invert(fields="image"), ops.Rescale(0.5, fields="depth"))
    )
    np.testing.assert_array_equal(2 * batch.depth, 255 - batch.image[..., :1])


def test_fields_reach_the_ops_inside():
    pipe = stoker.arrays(image=IMAGES, image2=IMAGES).map(ops.OneOf(ops.Invert(), fields="image2"))
    np.testing.assert_array_equal(whole(pipe), (IMAGES, 255 - IMAGES))


def test_low_and_high_resolution_are_cropped_alike():
    pairs = stoker.arrays(image=IMAGES, image_large=IMAGES.repeat(3, 1).repeat(3, 2))
    small, large = whole(pairs.map(ops.RandomCrop(6, aligned=True), ops.HorizontalFlip()))
    np.testing.assert_array_equal(large, small.repeat(3, 1).repeat(3, 2))
    with pytest.raises(stoker.ShapeError, match="aligned=True"):
        whole(pairs.map(ops.RandomCrop(6)))


def test_cache_takes_every_op_that_draws_nothing():
    fixed = [
        ops.Rotate((5, 5)),
        ops.GaussianBlur(3, 1),
        ops.Sequential(ops.Invert()),
        ops.Standardize(1, 2),
    ]
    pipe = stoker.arrays(image=IMAGES, x=np.ones((12, 3))).map(fixed)
    cached = pipe.cache()
    for _ in range(2):
        np.testing.assert_equal(tuple(whole(cached)), tuple(whole(pipe)))
    with pytest.raises(stoker.ArgumentError, match="may be random"):
        SOURCE.map(ops.Sequential(ops.Rotate(5))).cache()


@pytest.mark.parametrize(
    "between",
    [lambda pipe: pipe, lambda pipe: pipe.cache(freeze=True), lambda pipe: pipe.map(np.copy)],
)
def test_the_draws_say_where_the_pixels_came_from(between):
    pipe = between(SOURCE.map(ops.RandomCrop((9, 12)))).map(ops.HorizontalFlip())
    pipe = pipe.select(
        "image", "image_crop", "image_flipped", "image_original_size", "image_matrix"
    )
    for batch in (whole(pipe), whole(pipe)):
        assert 0 < batch.image_flipped.sum() < 12
        for original, (image, box, is_flipped, size, matrix) in zip(
            IMAGES, zip(*batch, strict=True), strict=True
        ):
            left, top, right, bottom = box.astype(int)
            np.testing.assert_array_equal(
                image[:, :: -1 if is_flipped else 1], original[top:bottom, left:right]
            )
            assert size.tolist() == [20, 28]
            assert (matrix @ [left, top, 1]).tolist() == [12 * is_flipped, 0, 1]


def test_the_original_is_the_upright_photo(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.jpg", exif=exif)
    for work in ([], [ops.Resize(10)]):
        (sample,) = (
            stoker.image_folder(tmp_path).map(work).select("image_original_size", "image_crop")
        )
        assert (sample[0].tolist(), sample[1].tolist()) == ([28, 20], [0, 0, 20, 28])


def test_a_crop_that_a_function_made_is_not_made_up():
    with pytest.raises(stoker.ShapeError, match="not known"):
        whole(SOURCE.map(ops.Invert(), lambda image: image[:4]).select("image_crop"))


def test_a_function_inside_other_ops():
    choice = ops.OneOf(np.flipud, [ops.Invert(), ops.Function(np.fliplr)])
    assert pickle.loads(pickle.dumps(choice)) == choice
    images = whole(SOURCE.map(choice)).image
    is_first, is_second = (
        (images == each).all((1, 2, 3)) for each in (IMAGES[:, ::-1], 255 - IMAGES[:, :, ::-1])
    )
    assert 0 < is_first.sum() == 12 - is_second.sum() < 12
    views = whole(SOURCE.map(ops.Views(np.flipud, ops.Invert(), lambda image: image // 2)))
    np.testing.assert_array_equal(views, (IMAGES[:, ::-1], 255 - IMAGES, IMAGES // 2))
    np.testing.assert_array_equal(
        ops.Sequential(np.flipud, ops.Invert())(IMAGES[0]), 255 - IMAGES[0, ::-1]
    )
