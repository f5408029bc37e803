"""Fields of other sizes, ranges and layouts beside an image are handled rightly or refused."""

import numpy as np
import pytest

import stoker
from stoker import ops

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (8, 24, 32, 3), np.uint8)
LABELS = np.arange(8) % 4
FLIP = ops.HorizontalFlip(1)


def only_batch(pipe):
    (batch,) = pipe.batch(len(pipe))
    return batch


@pytest.mark.parametrize("name", ["gt_mask", "seg_map", "label", "target"])
def test_a_mask_of_a_lower_resolution_moves(name):
    masks = RNG.integers(0, 5, (8, 12, 16))
    batch = only_batch(stoker.arrays(image=IMAGES, **{name: masks}).map(FLIP))
    np.testing.assert_array_equal(getattr(batch, name), masks[:, :, ::-1])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("heatmaps", np.zeros((8, 5, 3, 4))),
        ("teacher", np.zeros((8, 5, 6, 8))),
        ("obb", np.ones((8, 1, 8))),
        ("center", np.ones((8, 2))),
        ("label", IMAGES),
    ],
)
def test_what_may_have_a_geometry_is_not_left_behind(name, values):
    with pytest.raises(stoker.ShapeError, match="kinds="):
        only_batch(stoker.arrays(image=IMAGES, **{name: values}).map(FLIP))


def test_attributes_are_not_taken_for_a_box_by_chance():
    attributes = np.tile([1, 2, 5, 6], (8, 1))
    batch = only_batch(stoker.arrays(image=IMAGES, attributes=attributes).map(FLIP))
    np.testing.assert_array_equal(batch.attributes, attributes)


@pytest.mark.parametrize("bands", [2, 5, 13])
@pytest.mark.parametrize("from_dataset", [False, True])
def test_bands_may_come_first(bands, from_dataset):
    planes = RNG.random((4, bands, 32, 32), np.float32)
    items = [{"image": each} for each in planes]
    pipe = stoker.from_dataset(items) if from_dataset else stoker.arrays(image=planes)
    batch = only_batch(pipe.map(FLIP, ops.CenterCrop(8)))
    np.testing.assert_array_equal(batch.image, planes[..., ::-1][..., 12:20, 12:20])


def test_a_function_on_tensors_returns_any_number_of_bands_first():
    pytest.importorskip("torch")
    bands = RNG.random((2, 6, 8, 5), np.float32)
    flip = ops.Function(lambda image: image.flip(-1), images="torch")
    batch = only_batch(stoker.arrays(image=bands).map(flip))
    np.testing.assert_array_equal(batch.image, bands[:, :, ::-1])


@pytest.mark.parametrize("op", [ops.ColorJitter(0.1), ops.GaussianNoise(sigma=0.01)])
def test_measured_values_are_not_clipped(op):
    depth = RNG.uniform(0, 8, (8, 24, 32)).astype(np.float32)
    pipe = stoker.arrays(image=IMAGES, depth=depth, kinds={"depth": "image"})
    with pytest.raises(stoker.ShapeError, match="fields="):
        only_batch(pipe.map(op))


@pytest.mark.parametrize("op", [ops.MixUp(num_classes=4), ops.CutMix(num_classes=4)])
def test_class_numbers_may_be_floats(op):
    whole, real = (
        only_batch(stoker.arrays(image=IMAGES, label=labels).map(op))
        for labels in (LABELS, LABELS.astype(np.float32))
    )
    assert whole.label.shape == (8, 4)
    np.testing.assert_array_equal(real.label, whole.label)


@pytest.mark.parametrize(("name", "fields"), [("target", None), ("score", ["image", "score"])])
def test_a_second_target_is_not_left_unmixed(name, fields):
    pipe = stoker.arrays(image=IMAGES, label=LABELS, **{name: LABELS * 1.5})
    with pytest.raises(stoker.ArgumentError, match=f"would leave '{name}'"):
        only_batch(pipe.map(ops.MixUp(num_classes=4, fields=fields)))
    batch = only_batch(pipe.map(ops.MixUp(num_classes=4, fields="image")))
    np.testing.assert_array_equal(getattr(batch, name), LABELS * 1.5)


def test_an_inner_op_keeps_to_the_outer_ops_fields():
    inner = ops.HorizontalFlip(1, fields=["image", "image_2"])
    with pytest.raises(stoker.ArgumentError, match="leaves out the field 'image_2'"):
        stoker.arrays(image=IMAGES, image_2=IMAGES).map(ops.Sequential([inner], fields="image"))


def test_mistakes_in_schedules_and_nesting_fail_when_the_op_is_made():
    with pytest.raises(stoker.ArgumentError, match="must be odd"):
        ops.GaussianBlur(stoker.schedule({0: 3, 6: 9}, interpolate=True))
    with pytest.raises(stoker.ArgumentError, match="use CutMixOrMixUp"):
        ops.OneOf([ops.MixUp(), ops.CutMix()])


def test_folders_of_labels_and_annotations_are_not_classes(tmp_path):
    for name in ("annotations", "labels", "strict"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "0.pgm").write_bytes(b"P5 1 1 255 x")
    with pytest.raises(stoker.ArgumentError, match="do not seem to be classes"):
        stoker.open(tmp_path)


@pytest.mark.parametrize(
    ("op", "arguments"),
    [(ops.CenterCrop, [9]), (ops.FixedCrop, [1, 2, 8, 9]), (ops.Pad, [3]), (ops.RandomCrop, [9])],
)
def test_a_pair_of_low_and_high_resolution_stays_aligned_or_is_refused(op, arguments):
    pipe = stoker.arrays(low=IMAGES, high=IMAGES.repeat(2, 1).repeat(2, 2))
    with pytest.raises(stoker.ShapeError, match="aligned=True"):
        only_batch(pipe.map(op(*arguments)))
    low, high = only_batch(pipe.map(op(*arguments, aligned=True)))
    np.testing.assert_array_equal(high, low.repeat(2, 1).repeat(2, 2))
    np.testing.assert_array_equal(low, only_batch(pipe.map(op(*arguments, aligned=False))).low)
