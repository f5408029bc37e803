"""Mosaic, CopyPaste and the ops around them. Each object has a colour that names its label, so the
pixels show where its annotations should be."""

import colorsys

import numpy as np
import pytest
from detection.label_files import png, write
from PIL import Image

import stoker
from stoker import ops

COUNT, SIZE = 12, 64
FIELDS = ("image", "boxes", "labels", "masks", "keypoints", "mask")


def scene(number):
    """Two rectangles on a background. Green names the label, and blue the image."""
    rng = np.random.default_rng(number)
    height, width = rng.integers(40, 90, 2)
    mask = np.zeros((height, width), np.int64)
    labels, boxes = np.array([2 * number + 1, 2 * number + 2]), []
    for half, label in enumerate(labels):
        left, top = half * width // 2 + rng.integers(1, 6), rng.integers(1, 15)
        boxes.append([left, top, left + rng.integers(8, 14), top + rng.integers(10, 24)])
        mask[top : boxes[-1][3], left : boxes[-1][2]] = label
    image = np.dstack([0 * mask, mask, 0 * mask + number]).astype(np.uint8)
    boxes = np.array(boxes, np.float32)
    centres = np.insert((boxes[:, :2] + boxes[:, 2:]) / 2, 2, 2, axis=1)[:, None]
    values = (image, boxes, labels, mask == labels[:, None, None], centres, mask)
    return dict(zip(FIELDS, values, strict=True))


SCENES = [scene(number) for number in range(COUNT)]


@pytest.fixture(scope="module")
def scenes():
    return stoker.from_dataset(SCENES, processes=False).annotations(ignore=255)


def extent(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def assert_annotations_match_pixels(sample, slack=1.01):
    image, boxes, labels, masks, keypoints, mask = (sample[name] for name in FIELDS)
    shown = np.where(image[..., 0] == 0, image[..., 1], 255)
    assert np.array_equal(mask, shown)
    assert len(boxes) == len(labels) == len(masks) == len(keypoints)
    for label in {*np.unique(shown), *labels} - {0, 255}:
        assert np.array_equal(masks[labels == label].any(0), shown == label)
    for box, own in zip(boxes, masks, strict=True):
        if own.any():
            assert np.abs(box - extent(own)).max() <= slack
        else:
            assert min(box[2:] - box[:2]) <= slack
    for ((x, y, visibility),), label in zip(keypoints, labels, strict=True):
        if visibility == 2 and 0 <= x < image.shape[1] and 0 <= y < image.shape[0]:
            assert shown[int(y), int(x)] == label


def mosaic(**options):
    return ops.Mosaic(SIZE, interpolation="nearest", **options)


@pytest.mark.parametrize(
    "work",
    [
        [mosaic()],
        [mosaic(scale=(0.4, 1.6), translate=0.3, center=(0, 1), p=0.7), ops.HorizontalFlip()],
        [ops.VerticalFlip(), mosaic(), ops.CenterCrop(40)],
        [mosaic(), mosaic(scale=0.8)],
    ],
    ids=["plain", "zoomed", "between ops", "twice"],
)
def test_annotations_follow_a_mosaic(scenes, work):
    for sample in scenes.repeat(5).map(*work):
        assert_annotations_match_pixels(sample, slack=1.6)


def test_a_mosaic_is_its_four_images_around_one_point(scenes):
    for number, sample in enumerate(scenes.map(mosaic(center=0.5, scale=0.5))):
        image, half = sample["image"], SIZE // 2
        corners = [(y, x) for y in (half - 1, half) for x in (half - 1, half)]
        assert number in [image[corner][2] for corner in corners]
        expected = np.full_like(image, 114)
        for y, x in corners:
            own = Image.fromarray(SCENES[image[y, x, 2]]["image"])
            width, height = (round(side * half / max(own.size)) for side in own.size)
            top, left = half - height * (y < half), half - width * (x < half)
            expected[top : top + height, left : left + width] = own.resize((width, height), 0)
        assert np.array_equal(image, expected)


def test_partners_come_from_the_same_split_and_repeat(scenes):
    pipe = scenes.take(6).map(mosaic(scale=0.5)).select("image", "labels").batch(3)
    first, second = (list(pipe.loader(threads=threads)) for threads in (0, 3))
    assert all(np.array_equal(a.image, b.image) for a, b in zip(first, second, strict=True))
    assert {label for batch in first for label in batch.labels.ravel()} - {0} == set(range(1, 13))


def test_a_schedule_switches_mosaic_off_and_leaves_a_letterbox(scenes):
    pipe = scenes.map(mosaic(p=stoker.schedule({0: 1, 2: 0}))).select("image", "boxes").batch(COUNT)
    plain = scenes.map(ops.Letterbox(SIZE, interpolation="nearest"))
    (expected,) = plain.select("image", "boxes").batch(COUNT)
    loader = pipe.loader()
    epochs = [next(iter(list(loader))) for _ in range(3)]
    assert [batch.boxes.shape[1] > 2 for batch in epochs] == [True, True, False]
    assert np.array_equal(epochs[2].image, expected.image)
    assert np.array_equal(epochs[2].boxes, expected.boxes)


def test_min_visibility_drops_cut_objects(scenes):
    def widths(share):
        pipe = scenes.repeat(3).map(mosaic(min_visibility=share)).select("boxes")
        return np.concatenate([sample.boxes for sample in pipe])

    whole, every = widths(1), widths(0)
    assert np.array_equal(whole, every[((every > 0) & (every < SIZE)).all(1)])
    assert len(whole) < len(every)


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(8):
        noise = Image.fromarray(rng.integers(0, 256, (96, 128, 3), np.uint8))
        noise.save(tmp_path / f"{number}.jpg")
        write(tmp_path, {f"{number}.txt": f"{number} 0.5 0.5 0.5 0.5"})
    return tmp_path


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_decoding_only_what_shows_changes_no_pixel(photos, interpolation):
    first = stoker.yolo(photos).map(ops.Mosaic(128, scale=(0.5, 1.5)))
    work = (
        ops.Affine(scale=1.7321, translate=(9, -5), interpolation=interpolation),
        ops.CenterCrop(64),
    )
    lazy, whole = first.map(*work), first.map(lambda image: image.copy(), *work)
    for one, other in zip(lazy, whole, strict=True):
        assert np.abs(one.image.astype(int) - other.image).max() <= (interpolation == "bilinear")


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_a_tile_that_a_later_zoom_hides_is_not_decoded(photos, interpolation):
    for path in photos.glob("*.jpg"):
        path.write_bytes(path.read_bytes()[:700])  # the header is whole
    pipe = stoker.yolo(photos).map(ops.Mosaic(128, scale=0.2, center=0.5))
    with pytest.raises(stoker.DecodeError, match="its tile from"):
        list(pipe)
    corner = ops.Affine(scale=4, translate=(190, 190), interpolation=interpolation)
    assert all(np.isin(sample.image, (114, 0)).all() for sample in pipe.map(corner))


@pytest.mark.parametrize("damage", ["3.txt", "3.jpg", "cut"])
def test_a_bad_partner_follows_on_error(photos, damage):
    cut = (photos / "3.jpg").read_bytes()[:700]
    write(photos, {"3.jpg": cut} if damage == "cut" else {damage: "nonsense"})
    pipe = stoker.yolo(photos).map(ops.Mosaic(128, scale=0.5)).batch(8)
    with pytest.raises(stoker.DecodeError, match=r"3\.(jpg|txt)"):
        list(pipe)
    (batch,) = pipe.loader(on_error="replace")
    assert batch.labels.shape == (8, 4)
    assert 3 not in batch.labels


def test_mosaic_refuses_a_field_that_may_be_per_object():
    source = stoker.arrays(
        image=np.zeros((4, 8, 8, 3), np.uint8),
        boxes=np.tile([[3, 3, 5, 5], [2, 2, 5, 5]], (4, 1, 1)),
        score=np.ones((4, 2)),
    )
    work = ops.Mosaic(32, scale=0.5, center=0.5)
    with pytest.raises(stoker.ShapeError, match=r"Mosaic adds boxes.*per_object=\['score'\]"):
        list(source.map(work))
    assert next(iter(source.annotations(per_object=["score"]).map(work))).score.shape == (8,)


@pytest.mark.parametrize("before", [[], [mosaic()]], ids=["any sizes", "after a mosaic"])
def test_annotations_follow_copy_paste(scenes, before):
    samples = list(scenes.repeat(8).map(*before, ops.CopyPaste(0.7)))
    for sample in samples:
        assert_annotations_match_pixels(sample, slack=1.6 if before else 0)
    assert np.mean([len(np.unique(each["image"][..., 2])) > 1 for each in samples]) > 0.5
    assert any((each["keypoints"][..., 2] == 1).any() for each in samples)


def test_copy_paste_drops_what_it_covers_and_pastes_no_crowd():
    masks = np.zeros((2, 1, 8, 8), np.uint8)
    masks[0, :, 3:5, 3:5] = masks[1, :, 1:7, 1:7] = 1
    fields = {
        "image": np.arange(2, dtype=np.uint8)[:, None, None, None] * np.ones((8, 8, 3), np.uint8),
        "boxes": np.array([[[3, 3, 5, 5]], [[1, 1, 7, 7]]]),
        "labels": np.array([[5], [6]]),
        "masks": masks,
    }
    small, large = stoker.arrays(**fields).map(ops.CopyPaste(1))
    assert (small.labels.tolist(), large.labels.tolist()) == ([6], [6, 5])
    assert np.array_equal(small.image[..., 0], masks[1, 0])
    assert np.array_equal(large.masks[0], masks[1, 0] - masks[0, 0])
    assert masks.sum() == 40  # the source's own memory is as it was
    small, _ = stoker.arrays(**fields, iscrowd=np.array([[0], [1]])).map(ops.CopyPaste(1))
    assert small.labels.tolist() == [5]
    del fields["masks"]
    with pytest.raises(stoker.ArgumentError, match="CopyPaste needs boxes, and a mask"):
        stoker.arrays(**fields).map(ops.CopyPaste())


@pytest.mark.parametrize("scale", [0.37, 1.5])
def test_scale_jitter_has_torchvisions_sizes(scale):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    for each in SCENES:
        theirs = v2.ScaleJitter((101, 67), (scale, scale))(Image.fromarray(each["image"]))
        ours = ops.ScaleJitter((101, 67), (scale, scale))(each["image"])
        assert ours.shape[1::-1] == theirs.size
        assert np.abs(ours - np.asarray(theirs, int)).max() <= 1


@pytest.mark.parametrize(
    ("options", "shape", "box"),
    [
        ({}, (64, 64), [0, 21, 64, 42]),
        ({"center": False}, (64, 64), [0, 0, 64, 21]),
        ({"upscale": False}, (64, 64), [17, 27, 47, 37]),
        ({"multiple": 16}, (32, 64), [0, 5, 64, 26]),
    ],
)
def test_letterbox(options, shape, box):
    source = stoker.arrays(image=np.zeros((1, 10, 30, 3), np.uint8), boxes=[[[0, 0, 30, 10]]])
    pipe = source.map(ops.Letterbox(64, **options)).select("image", "boxes", "image_crop")
    ((image, boxes, crop),) = pipe
    assert (image.shape[:2], boxes.tolist()) == (shape, [box])
    assert (extent(image[..., 0] == 0), set(image.ravel())) == (box, {0, 114})
    original = np.tile(crop[:2], 2) + boxes * np.tile((crop[2:] - crop[:2]) / shape[::-1], 2)
    assert np.allclose(original, [[0, 0, 30, 10]], atol=1e-4)


def test_the_default_fill_is_grey_at_any_scale():
    image = np.zeros((2, 8, 3), np.float32)
    assert ops.Letterbox(8)(image)[0, 0, 0] == pytest.approx(114 / 255)


@pytest.mark.parametrize("change", [(0.02, 1.6, 1.4), (-0.3, 0.4, 0.7), (0.1, 3, 2)])
@pytest.mark.parametrize(
    ("dtype", "white", "slack"), [(np.uint8, 255, 0.65), (np.float32, 1, 1e-5)]
)
def test_hsv_jitter_equals_colorsys(change, dtype, white, slack):
    image = np.random.default_rng(0).integers(0, 256, (20, 50, 3))
    image[0] = image[0, :, :1]
    image = (image / 255 * white).round(6).astype(dtype)
    turn, saturation, value = change
    expected = [
        colorsys.hsv_to_rgb((h + turn) % 1, min(1, s * saturation), min(1, v * value))
        for h, s, v in (colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3) / white)
    ]
    result = ops.HSVJitter(*((each, each) for each in change))(image)
    assert np.abs(result.reshape(-1, 3) - np.array(expected) * white).max() <= slack


def test_ranks_resuming_and_a_cache_change_no_mosaic(photos):
    def batches(pipe):
        return [(batch.image.copy(), batch.boxes.copy()) for batch in pipe]

    work = (ops.Mosaic(64, scale=(0.5, 1.5)), ops.HSVJitter())
    source = stoker.yolo(photos, reduced_decoding=None).shuffle(seed=1)
    whole = batches(source.map(*work).batch(1))
    ranks = [batches(source.map(*work).batch(1).shard(rank, 2)) for rank in (0, 1)]
    np.testing.assert_equal([each for pair in zip(*ranks, strict=True) for each in pair], whole)
    np.testing.assert_equal(batches(source.cache().map(*work).batch(1)), whole)

    pipe = stoker.Pipeline.from_json(source.map(*work).batch(1).to_json())
    first, second = pipe.loader(), pipe.loader()
    iterator = iter(first)
    next(iterator)
    second.load_state_dict(first.state_dict())
    np.testing.assert_equal(batches(second), whole[1:])


def test_mosaic_joins_masks_that_are_files(tmp_path):
    for number, each in enumerate(SCENES):
        files = {f"a/{number}.png": png(each["image"]), f"b/{number}.png": png(each["mask"])}
        write(tmp_path, files)
    pipe = stoker.image_pairs(tmp_path / "a", tmp_path / "b").annotations(ignore=255)
    for image, mask in pipe.map(mosaic(scale=(0.4, 1), p=0.8)).batch(4):
        assert np.array_equal(mask, np.where(image[..., 0] == 0, image[..., 1], 255))
