"""CLAHE, the median and convolution against OpenCV, and the two distortions."""

import cv2
import numpy as np
import pytest
import torch
from skimage import data
from torchvision.transforms import v2

import stoker
from stoker import ops

PHOTO = np.ascontiguousarray(data.chelsea()[::2, ::2])


@pytest.mark.parametrize("size", [(144, 224), (150, 224), (37, 51)])
@pytest.mark.parametrize("limit", [0.5, 2, 40])
def test_clahe_is_opencvs(size, limit):
    rgb = np.ascontiguousarray(PHOTO[: size[0], : size[1]])
    theirs, ours = cv2.createCLAHE(limit, (8, 4)), ops.CLAHE(limit, (4, 8))
    gray = np.ascontiguousarray(rgb[..., 1])
    assert np.abs(ours(gray).astype(int) - theirs.apply(gray)).max() <= 1
    assert np.abs(ours(gray / np.float32(255)) * 255 - theirs.apply(gray)).max() <= 1
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lab[..., 0] = theirs.apply(lab[..., 0])
    difference = np.abs(ours(rgb).astype(int) - cv2.cvtColor(lab, cv2.COLOR_LAB2RGB))
    assert difference.max() <= 2
    assert difference.mean() < 0.01


def test_clahe_refuses_colour_that_is_not_eight_bit_rgb():
    with pytest.raises(
        stoker.ShapeError, match="grey images and 8-bit RGB; got 3 channels of float32"
    ):
        ops.CLAHE()(PHOTO / np.float32(255))


@pytest.mark.parametrize(
    ("side", "dtype"), [(3, "uint8"), (9, "uint8"), (5, "uint16"), (3, "float32")]
)
def test_the_median_is_opencvs(side, dtype):
    image = PHOTO.astype(dtype)
    assert np.array_equal(ops.MedianBlur(side)(image), cv2.medianBlur(image, side))


@pytest.mark.parametrize("shape", [(3, 3), (1, 7), (4, 2)])
@pytest.mark.parametrize(
    ("mode", "border"), [("reflect", cv2.BORDER_REFLECT_101), ("constant", cv2.BORDER_CONSTANT)]
)
def test_a_convolution_is_opencvs(shape, mode, border):
    kernel = np.random.uniform(-0.2, 0.4, shape)
    op = ops.Convolution(kernel, offset=5, padding_mode=mode)
    for image, allowed in ((PHOTO, 1), (PHOTO.astype(np.float32), 1e-3)):
        expected = cv2.filter2D(image, -1, kernel, delta=5, borderType=border)
        assert np.abs(op(image).astype(float) - expected).max() <= allowed


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ops.MedianBlur(4), "must be odd"),
        (lambda: ops.Convolution([[1, 2], [3]]), "equal length"),
    ],
)
def test_wrong_kernels_are_refused(make, message):
    with pytest.raises(stoker.ArgumentError, match=message):
        make()


def offsets_by(transform, side=160):
    """How far each pixel has come, away from the edges."""
    places = np.stack(np.meshgrid(np.arange(side), np.arange(side)), -1).astype(np.float32)
    return (transform(places) - places)[20:-20, 20:-20]


@pytest.mark.parametrize(("alpha", "sigma"), [(50, 5), (30, 2)])
def test_the_elastic_field_is_as_strong_and_as_smooth_as_torchvisions(alpha, sigma):
    def theirs(places):
        moved = v2.ElasticTransform(alpha, sigma)(torch.from_numpy(places).movedim(-1, 0))
        return moved.movedim(0, -1).numpy()

    torch.manual_seed(0)
    fields = [
        np.array([offsets_by(each) for _ in range(6)])
        for each in (ops.ElasticTransform(alpha, sigma), theirs)
    ]
    assert fields[0].std() == pytest.approx(fields[1].std(), rel=0.12)
    assert np.diff(fields[0], axis=2).std() == pytest.approx(
        np.diff(fields[1], axis=2).std(), rel=0.12
    )


def test_a_grid_keeps_its_edges_and_stretches_each_cell_evenly():
    columns = np.tile(np.arange(101, dtype=np.float32), (11, 1))
    sources = ops.GridDistortion(4, 0.5)(columns, 1)[5]
    assert sources[[0, -1]] == pytest.approx([0, 100], abs=1e-3)
    slopes = np.diff(sources).reshape(4, 25)
    assert np.ptp(slopes, axis=1).max() < 1e-3
    assert 1.05 < slopes.max() / slopes.min() <= 3


@pytest.mark.parametrize("op", [ops.ElasticTransform(200, 8), ops.GridDistortion(3, 0.7)], ids=repr)
def test_masks_boxes_and_keypoints_follow_a_distortion(op):
    count = 8
    mask = np.zeros((count, 96, 96), np.uint8)
    mask[:, 30:70, 20:60] = 1
    places = np.stack(np.meshgrid(np.arange(96), np.arange(96), [0]), -1)[:, :, 0].astype(
        np.float32
    )
    pipe = stoker.arrays(
        image=np.tile(places, (count, 1, 1, 1)),
        mask=mask,
        boxes=np.tile(np.float32([20, 30, 60, 70]), (count, 1, 1)),
        keypoints=np.tile(np.float32([40.5, 50.5]), (count, 1, 1)),
    )
    with pipe.map(op).batch(count).loader() as loader:
        batch = next(iter(loader))
    assert np.abs(batch["boxes"] - [20, 30, 60, 70]).max() > 2
    for row in range(count):
        rows, columns = np.nonzero(batch["mask"][row] == 1)
        around = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert batch["boxes"][row, 0] == pytest.approx(around, abs=1)
        x, y = batch["keypoints"][row].reshape(-1)[:2] - 0.5
        shown = cv2.getRectSubPix(batch["image"][row, ..., 0].copy(), (1, 1), (float(x), float(y)))
        assert shown.item() == pytest.approx(40, abs=0.15)
