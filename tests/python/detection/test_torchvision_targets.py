"""Boxes and masks against torchvision's transforms, and batches that train its detectors."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import stoker
from stoker import ops

torch = pytest.importorskip("torch")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")
v2 = pytest.importorskip("torchvision.transforms.v2")
F = v2.functional

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "train_detector.py"
EXACT = v2.InterpolationMode.NEAREST_EXACT
SIZE = (60, 90)
TOLERANCE = 1e-3

CASES = {
    "mirror": (lambda: ops.HorizontalFlip(p=1), F.horizontal_flip),
    "upside down": (lambda: ops.VerticalFlip(p=1), F.vertical_flip),
    "crop": (lambda: ops.CenterCrop((30, 40)), lambda x: F.center_crop(x, [30, 40])),
    "pad": (lambda: ops.Pad(7), lambda x: F.pad(x, [7])),
    "resize": (lambda: ops.Resize(44, max_size=54), lambda x: F.resize(x, [44], EXACT, 54)),
    "affine": (
        lambda: ops.Affine(angle=20, translate=(5, -3), scale=0.7, shear_x=10),
        lambda x: F.affine(x, 20, [5, -3], 0.7, [10, 0]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_boxes_and_masks_move_as_in_torchvision(case):
    make_op, transform = CASES[case]
    rng = np.random.default_rng(0)
    corner = rng.uniform(0, (70, 40), (40, 2))
    boxes = np.float32(np.concatenate([corner, corner + rng.uniform(2, 20, (40, 2))], 1))
    mask = rng.integers(0, 200, SIZE, np.uint8)
    image = np.zeros((1, *SIZE, 3), np.uint8)
    pipe = stoker.arrays(image=image, boxes=boxes[None], labels=[np.arange(40)], mask=mask[None])
    ours = next(iter(pipe.map(make_op())))

    theirs = transform(tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=SIZE))
    theirs, kept = F.sanitize_bounding_boxes(theirs, min_size=1e-3, min_area=1e-6)
    assert ours.labels.tolist() == np.flatnonzero(kept).tolist()
    assert np.abs(ours.boxes - theirs.numpy()).max() < TOLERANCE
    assert np.abs(ours.boxes + 0.5 - theirs.numpy()).max() > TOLERANCE

    # As an image, since torchvision resizes a Mask half a pixel off. The sizes avoid ties between
    # two nearest pixels, which it settles otherwise than Pillow.
    expected = transform(torch.from_numpy(mask)[None])[0].numpy()
    assert (ours.mask != expected).mean() < 0.002
    assert (np.roll(ours.mask, 1, 1) != expected).mean() > 0.002


def test_lists_have_the_types_that_detectors_take(data):
    folder = data / "segmentation"
    pipe = stoker.coco(folder / "instances.json", folder / "images", masks=True)
    pipe = pipe.map(ops.Resize(64, max_size=99), ops.Rescale(1 / 255)).batch(6)
    with pipe.loader("torch", as_lists=True) as loader:
        images, targets = next(iter(loader))
    assert len({image.shape for image in images}) > 1
    assert [target["image_id"] for target in targets] == [1, 2, 3, 4, 5, 6]
    for image, target in zip(images, targets, strict=True):
        count = len(target["labels"])
        assert (image.dtype, len(image)) == (torch.float32, 3)
        assert (target["boxes"].dtype, target["boxes"].shape) == (torch.float32, (count, 4))
        assert (target["labels"].dtype, target["masks"].dtype) == (torch.int64, torch.uint8)
        assert target["masks"].shape == (count, *image.shape[1:])


@pytest.mark.slow
def test_the_example_trains(data):
    folder = data / "segmentation"
    train = runpy.run_path(str(EXAMPLE))["train"]
    losses = train(folder / "instances.json", folder / "images", steps=6, size=96)
    assert np.isfinite(losses).all()
    assert np.mean(losses[3:]) < np.mean(losses[:3])
