"""Masks, boxes and keypoints follow their image."""

import numpy as np
import pytest

import stoker
from stoker import ops

HEIGHT, WIDTH, OBJECTS = 48, 64, 3


def scenes(count, seed=0):
    """Each object is a rectangle of 255 in its own channel, with its corners for keypoints."""
    rng = np.random.default_rng(seed)
    masks = np.zeros((count, OBJECTS, HEIGHT, WIDTH), np.uint8)
    corner = rng.integers(0, (WIDTH - 20, HEIGHT - 20), (count, OBJECTS, 2))
    boxes = np.concatenate([corner, corner + rng.integers(8, 21, corner.shape)], -1)
    for scene, number in np.ndindex(count, OBJECTS):
        left, top, right, bottom = boxes[scene, number]
        masks[scene, number, top:bottom, left:right] = 1
    points = np.concatenate([boxes.reshape(count, OBJECTS, 2, 2), np.full((count, 3, 2, 1), 2)], -1)
    return {
        "image": np.moveaxis(masks, 1, -1) * 255,
        "boxes": boxes,
        "labels": np.tile(np.arange(OBJECTS), (count, 1)),
        "masks": masks,
        "mask": masks[:, 0] * 7,
        "keypoints": points,
    }


def one(*chain, annotations=None, **fields):
    pipe = stoker.arrays(**{name: np.asarray(value)[None] for name, value in fields.items()})
    return next(iter(pipe.annotations(**annotations or {}).map(*chain)))


def blank():
    return np.zeros((HEIGHT, WIDTH, 3), np.uint8)


def exact_ops():
    return [
        ops.HorizontalFlip(),
        ops.VerticalFlip(),
        ops.RandomCrop((40, 44), pad_if_needed=True),
        ops.Pad(5),
        ops.CenterCrop(42),
    ]


def resizing_ops():
    return [ops.Resize((45, 70)), ops.Resize(50, max_size=60), ops.ResizeWithPad(56)]


def warping_ops():
    return [
        ops.Rotate(60),
        ops.Rotate(40, expand=True),
        ops.RandomAffine(20, translate=(0.3, 0.3), scale=(0.8, 1.2), shear=15),
        ops.RandomPerspective(0.4, p=1),
        ops.OneOf([ops.Rotate(90), ops.RandomCrop(36, pad_if_needed=True), ops.Invert()]),
        ops.RandAugment(3, 9, dialect="torchvision"),
    ]


def margins(sample):
    """How far each box reaches beyond the centres of its mask's outermost pixels."""
    for box, mask in zip(sample.boxes, sample.masks, strict=True):
        if mask.any():
            rows, columns = np.nonzero(mask)
            low, high = (columns.min(), rows.min()), (columns.max(), rows.max())
            yield from np.concatenate([np.add(low, 0.5) - box[:2], box[2:] - high - 0.5])


def random_chains(choices, length, seed):
    rng = np.random.default_rng(seed)
    for number in range(20):
        chain = [choices[i] for i in rng.integers(len(choices), size=length)]
        yield from stoker.arrays(**scenes(6, number)).seed(number).map(chain)


def test_crops_and_flips_keep_boxes_exactly_around_their_masks():
    found = [margin for sample in random_chains(exact_ops(), 4, 1) for margin in margins(sample)]
    assert len(found) > 500
    assert set(found) == {0.5}


def test_resizes_keep_boxes_tight():
    chains = random_chains(exact_ops() + resizing_ops() * 2, 3, 2)
    found = np.array([margin for sample in chains for margin in margins(sample)])
    assert len(found) > 500
    # Every resize rounds the mask by up to half a pixel, which later ones may enlarge.
    assert np.abs(found - 0.5).max() < 1.5
    assert abs(found.mean() - 0.5) < 0.1


@pytest.mark.parametrize(("length", "slack"), [(1, 1e-3), (3, 1.5)])
def test_a_box_contains_its_mask_after_any_chain(length, slack):
    choices = exact_ops() + resizing_ops() + warping_ops()[: -1 if length == 1 else None] * 2
    samples = list(random_chains(choices, length, 3))
    assert min(margin for sample in samples for margin in margins(sample)) > -slack
    shifted = [sample._replace(boxes=sample.boxes + slack + 0.5) for sample in samples]
    assert min(margin for sample in shifted for margin in margins(sample)) < -slack


def test_masks_labels_and_keypoints_stay_on_their_objects():
    for op in exact_ops() + resizing_ops() + warping_ops()[:4]:
        for sample in stoker.arrays(**scenes(8)).map(op):
            bright = sample.image > 127
            for channel in range(OBJECTS):
                mask = sample.masks[sample.labels == channel].any(0)
                assert (mask != bright[..., channel]).sum() <= 24, op
            assert set(np.unique(sample.mask)) <= {0, 7}
            assert np.array_equal(sample.mask > 0, sample.masks[sample.labels == 0].any(0))
            for box, points in zip(sample.boxes, sample.keypoints, strict=True):
                seen = points[points[:, 2] > 0, :2]
                assert np.all((seen > box[:2] - 0.01) & (seen < box[2:] + 0.01)), op


def test_colour_ops_leave_annotations_alone():
    fields = scenes(2)
    chain = [ops.ColorJitter(0.5, 0.5), ops.Invert(), ops.Cutout(8), ops.Normalize.imagenet()]
    batch = next(iter(stoker.arrays(**fields).map(chain).batch(2)))
    for name in ("boxes", "labels", "masks", "mask", "keypoints"):
        assert np.array_equal(getattr(batch, name), fields[name])


def test_a_box_is_clipped_and_leaves_with_its_rows():
    boxes = [[0, 0, 10, 10], [20, 20, 60, 30], [0, 0, 16, 48]]
    fields = {"image": blank(), "boxes": boxes, "labels": [5, 6, 7], "score": [1, 2, 3]}
    with pytest.raises(stoker.ShapeError, match=r"per_object=\['score'\]"):
        one(ops.CenterCrop(32), **fields)
    sample = one(ops.CenterCrop(32), annotations={"per_object": "labels"}, **fields)
    assert sample.boxes.tolist() == [[4, 12, 32, 22]]
    assert (sample.labels.tolist(), sample.score.tolist()) == ([6], [1, 2, 3])
    sample = one(ops.CenterCrop(32), annotations={"per_object": "score"}, **fields)
    assert (sample.labels.tolist(), sample.score.tolist()) == ([5, 6, 7], [2])
    del fields["score"]
    assert one(ops.DropSmallBoxes(11), **fields).labels.tolist() == [7]


def test_a_turned_box_that_misses_the_frame_is_dropped():
    bar = {"image": np.zeros((64, 64, 3), np.uint8), "boxes": [[0, 0, 64, 2]], "labels": [1]}
    assert len(one(ops.Affine(angle=45), **bar).boxes) == 1
    assert len(one(ops.Affine(angle=45, scale=1.6), **bar).boxes) == 0


def test_rows_that_do_not_fit_are_refused():
    fields = {"image": blank(), "boxes": [[0, 0, 4, 4], [20, 20, 30, 30]]}
    with pytest.raises(stoker.ShapeError, match=r"2 boxes, but 'labels' has shape \(3,\)"):
        one(ops.CenterCrop(32), labels=[1, 2, 3], **fields)
    with pytest.raises(stoker.ShapeError, match="per_object"):
        one(ops.CenterCrop(32), label=[1, 2], **fields)
    with pytest.raises(stoker.ShapeError, match="ConvertBoxes"):
        one(ops.CenterCrop(32), image=blank(), boxes=[[30, 30, 5, 5]])


def test_keypoints_swap_in_a_mirror_and_vanish_outside():
    fields = {"image": blank(), "keypoints": [[[30, 5, 2], [10, 6, 1], [0, 0, 0], [60, 7, 2]]]}
    pairs = {"flip_pairs": [(1, 2)]}
    flipped = one(ops.HorizontalFlip(p=1), annotations=pairs, **fields).keypoints
    assert flipped.tolist() == [[[34, 5, 2], [0, 0, 0], [54, 6, 1], [4, 7, 2]]]
    turned = one(ops.HorizontalFlip(p=1), ops.VerticalFlip(p=1), annotations=pairs, **fields)
    assert turned.keypoints[0, 1].tolist() == [54, 42, 1]
    cropped = one(ops.CenterCrop(48), **fields).keypoints
    assert cropped.tolist() == [[[22, 5, 2], [2, 6, 1], [0, 0, 0], [0, 0, 0]]]
    with pytest.raises(stoker.ArgumentError, match="names 2 twice"):
        one(annotations={"flip_pairs": [(1, 2), (2, 3)]}, **fields)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.int64])
def test_borders_get_the_ignore_value(dtype):
    fields = {"image": blank(), "mask": np.full((HEIGHT, WIDTH), 3, dtype)}
    for op in (ops.Pad(4, fill=90), ops.Affine(angle=30, fill=90)):
        sample = one(op, annotations={"ignore": 255}, **fields)
        assert sample.mask.dtype == dtype
        assert set(np.unique(sample.mask)) == {3, 255}
        assert np.all(sample.mask[sample.image[..., 0] == 90] == 255)


def test_an_ignore_value_must_fit_the_mask():
    with pytest.raises(stoker.ShapeError, match="from 0 to 255; got -100"):
        one(ops.Pad(1), annotations={"ignore": -100}, image=blank(), mask=blank()[..., 0])


def test_a_smaller_mask_is_enlarged_and_another_shape_refused():
    small = np.arange(12 * 16, dtype=np.uint8).reshape(12, 16)
    sample = one(ops.CenterCrop(32), image=blank(), mask=small)
    assert np.array_equal(sample.mask, small.repeat(4, 0).repeat(4, 1)[8:40, 16:48])
    with pytest.raises(stoker.ShapeError, match="12x16 pixels, which is not the shape"):
        one(ops.CenterCrop(32), image=blank(), mask=small.T)


def test_annotations_follow_across_a_function():
    pipe = stoker.arrays(**scenes(4))
    before, after = ops.RandomCrop(40), ops.Rotate(30)
    plain = pipe.map(before, ops.Invert(p=0), after)
    called = pipe.map(before, lambda image, boxes, masks: (image, boxes.tolist(), masks), after)
    for expected, sample in zip(plain, called, strict=True):
        for name in ("boxes", "labels", "masks", "mask", "keypoints"):
            assert np.array_equal(getattr(sample, name), getattr(expected, name))


def test_batches_are_padded_with_counts_or_given_as_lists():
    pipe = stoker.arrays(**scenes(8)).map(ops.RandomCrop(20))
    samples = list(pipe)
    counts = [len(sample.boxes) for sample in samples]
    assert len(set(counts)) > 1
    batch = next(iter(pipe.select("boxes", "boxes_count", "masks").batch(8)))
    assert batch.boxes_count.tolist() == counts
    assert batch.masks.shape == (8, max(counts), 20, 20)
    with pipe.batch(8).loader(as_lists=True) as loader:
        images, targets = next(iter(loader))
    for sample, image, target in zip(samples, images, targets, strict=True):
        assert np.array_equal(image, sample.image)
        assert all(np.array_equal(value, getattr(sample, name)) for name, value in target.items())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("xywh", [16, 12, 32, 12]),
        ("cxcywh", [32, 18, 32, 12]),
        ("yxyx", [12, 16, 24, 48]),
        ("rel_cxcywh", [0.5, 0.375, 0.5, 0.25]),
        ("rel_yxyx", [0.25, 0.25, 0.5, 0.75]),
    ],
)
def test_box_formats(name, expected):
    corners = [[16, 12, 48, 24]]
    assert one(ops.ConvertBoxes(name), image=blank(), boxes=corners).boxes.tolist() == [expected]
    back = ops.ConvertBoxes("xyxy", source=name)
    assert one(back, ops.Pad(0), image=blank(), boxes=[expected]).boxes.tolist() == corners
    with pytest.raises(stoker.ArgumentError, match="must come before ConvertBoxes"):
        one(ops.ConvertBoxes(name), ops.Pad(1), image=blank(), boxes=corners)
