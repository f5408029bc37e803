"""The COCO reader, against pycocotools."""

import json
import pickle

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

coco_mask = pytest.importorskip("pycocotools.mask")
pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")

WIDTH, HEIGHT = 40, 30
CATEGORIES = [{"id": 3, "name": "cat"}, {"id": 7, "name": "dog"}, {"id": 9, "name": "fox"}]


def listed(number, **more):
    return {"id": number, "file_name": "a.jpg", "width": WIDTH, "height": HEIGHT, **more}


def thing(**more):
    return {"image_id": 1, "category_id": 3, "bbox": [4, 5, 10, 8], **more}


@pytest.fixture
def read(tmp_path):
    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "a.jpg")

    def opened(things=(), images=None, categories=CATEGORIES, text=None, **options):
        content = {"annotations": things, "images": images or [listed(1)], "categories": categories}
        (tmp_path / "a.json").write_bytes(json.dumps(content).encode() if text is None else text)
        return stoker.coco(tmp_path / "a.json", tmp_path, **options)

    return opened


def first(pipe, *fields):
    return next(iter(pipe.select(*fields) if fields else pipe))


def drawn_by_pycocotools(polygons):
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, HEIGHT, WIDTH)))


def test_polygons_equal_pycocotools(read):
    rng = np.random.default_rng(0)
    shapes = [
        [
            rng.uniform(-9, 49, 2 * rng.integers(3, 9)).round(n % 3).tolist()
            for _ in range(n % 4 + 1)
        ]
        for n in range(600)
    ]
    masks = first(read([thing(segmentation=shape) for shape in shapes]), "masks").masks
    assert np.array_equal(masks, [drawn_by_pycocotools(shape) for shape in shapes])
    nudged = [[[number + 0.2 for number in polygon] for polygon in shape] for shape in shapes]
    assert not np.array_equal(masks, [drawn_by_pycocotools(shape) for shape in nudged])


def test_polygons_that_reach_far_beyond_the_image(read):
    rng = np.random.default_rng(2)
    shapes = [
        [(rng.uniform(0, 30, 8) + rng.choice([0, 0, -3000, 3000], 8)).tolist()] for _ in range(200)
    ]
    masks = first(read([thing(segmentation=shape) for shape in shapes]), "masks").masks
    assert np.array_equal(masks, [drawn_by_pycocotools(shape) for shape in shapes])

    # Following each of these edges from end to end would take many minutes.
    far = 1_000_000
    square = [-far, -far, far, -far, far, far, -far, far]
    assert first(read([thing(segmentation=[square * 20_001])]), "masks").masks.all()


def test_runs_equal_pycocotools_and_give_a_missing_box(read):
    rng = np.random.default_rng(1)
    masks = [rng.random((HEIGHT, WIDTH)) < share for share in (0.005, 0.05, 0.5, 0.99, 1)]
    things, boxes = [], []
    for mask in masks:
        runs = coco_mask.encode(np.asfortranarray(mask.astype(np.uint8)))
        boxes += [coco_mask.toBbox(runs)] * 2
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
        plain = np.diff(changes, prepend=0, append=mask.size).tolist()
        for counts in (runs["counts"].decode(), plain):
            things.append(thing(bbox=None, segmentation={"counts": counts, "size": runs["size"]}))
    things.append(thing(bbox=None, segmentation={"counts": [1200], "size": [HEIGHT, WIDTH]}))
    sample = first(read(things).map(ops.ConvertBoxes("xywh")), "masks", "boxes")
    assert np.array_equal(sample.masks, np.repeat(masks, 2, 0))
    assert np.array_equal(sample.boxes, boxes)


def test_public_annotations_equal_pycocotools(data):
    from pycocotools.coco import COCO

    folder = data / "segmentation"
    theirs = COCO(folder / "instances.json")
    pipe = stoker.coco(folder / "instances.json", folder / "images")
    assert len(pipe) == len(theirs.imgs)
    for sample in pipe.select("image_id", "labels", "masks", "original_size"):
        things = theirs.imgToAnns[sample.image_id.item()]
        assert sample.labels.tolist() == [each["category_id"] for each in things]
        assert np.array_equal(sample.masks, [theirs.annToMask(each) for each in things])
        assert tuple(sample.original_size) == sample.masks.shape[1:]


def test_categories_become_labels(read, caplog):
    things = [thing(category_id=number) for number in (9, 3, 7)]
    for options, labels, classes in [
        ({}, [9, 3, 7], ["background", "N/A", "N/A", "cat", *["N/A"] * 3, "dog", "N/A", "fox"]),
        ({"contiguous": True}, [3, 1, 2], ["background", "cat", "dog", "fox"]),
        ({"classes": ["fox", 3]}, [0, 1], ["fox", "cat"]),
        ({"classes": {"dog": 1, "fox": 1}}, [1, 1], ["background", "dog"]),
    ]:
        pipe = read(things, **options)
        assert (first(pipe).labels.tolist(), pipe.classes) == (labels, classes)
        assert stoker.Pipeline.from_json(pipe.to_json()) == pipe == pickle.loads(pickle.dumps(pipe))
    assert first(read(things, classes=read(things).classes)).labels.tolist() == [9, 3, 7]
    read(things, classes=["cat", "dgo"])
    assert "no category dgo" in caplog.text


def test_crowds_empty_images_and_boxes_with_no_area(read):
    things = [
        thing(iscrowd=1, segmentation=[[0, 0, 9, 0, 9, 9]]),
        thing(bbox=[5, 5, 0, 3]),
        thing(bbox=[30, 20, 50, 50], area=6),
    ]
    images = [listed(2**60 + 1), listed(1)]
    fields = ("image_id", "boxes", "labels", "labels_count", "iscrowd", "area", "masks")
    batch = first(read(things, images).map(ops.Resize((15, 20))).batch(2), *fields)
    assert batch.image_id.tolist() == [2**60 + 1, 1]
    assert (batch.labels.tolist(), batch.labels_count.tolist()) == ([[-1, -1], [3, 3]], [0, 2])
    assert batch.boxes[1].tolist() == [[2, 2.5, 7, 6.5], [15, 10, 20, 15]]
    assert (batch.iscrowd[1].tolist(), batch.area[1].tolist()) == ([1, 0], [80, 6])
    assert batch.masks.shape == (2, 2, 15, 20)
    assert first(read(things, images), "masks").masks.shape == (0, HEIGHT, WIDTH)
    pipe = read(things, images, keep_crowds=False, keep_empty=False)
    assert (len(pipe), len(first(pipe).boxes)) == (1, 1)


def test_named_keypoints_swap_in_a_mirror(read):
    person = {"id": 3, "name": "person", "keypoints": ["nose", "left_eye", "right_eye"]}
    pipe = read([thing(keypoints=[5, 5, 2, 6, 4, 2, 3, 4, 1]), thing()], categories=[person])
    points = first(pipe.map(ops.HorizontalFlip(p=1))).keypoints
    assert points.tolist() == [[[35, 5, 2], [37, 4, 1], [34, 4, 2]], [[0, 0, 0]] * 3]


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize("annotated", ["upright", "as stored", "larger"])
def test_annotations_fit_turned_and_resized_images(read, tmp_path, annotated, exif):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    pixels[5:13, 4:14] = 255
    stored = np.rot90(pixels) if annotated == "upright" else pixels
    tags = Image.Exif()
    tags[0x112] = 6
    Image.fromarray(stored).save(tmp_path / "b.png", exif=tags)
    scale = 3 if annotated == "larger" else 1
    outline = [scale * number for number in (4, 5, 14, 5, 14, 13, 4, 13)]
    image = listed(1, file_name="b.png", width=WIDTH * scale, height=HEIGHT * scale)
    sample = first(read([thing(bbox=[], segmentation=[outline])], [image], masks=True, exif=exif))
    rows, columns = np.nonzero(sample.image[..., 0])
    box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert sample.boxes.tolist() == [box]
    assert np.array_equal(sample.masks[0] * 255, sample.image[..., 0])


def test_files_as_converters_write_them(read, caplog):
    image = {"id": "photo 1", "file_name": ".\\a.jpg", "width": "40", "height": 30.0}
    things = [thing(image_id="photo 1", category_id="3", iscrowd=False, score=float("nan"))]
    text = json.dumps({"images": [image], "annotations": things, "info": "猫"}, ensure_ascii=False)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        sample = first(read(text=text.encode(encoding)), "image_id", "boxes", "labels")
        assert (sample.image_id, sample.boxes.tolist()) == ("photo 1", [[4, 5, 14, 13]])
    read([thing(image_id=2)])
    assert "1 annotation" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": b""}, "line 1, column 1: expected an object, but the file ends"),
        ({"text": b"[]"}, "a list, as results are"),
        ({"text": b'{"images": [\n{"id": 1, "file_na'}, "line 2, .* but the file ends"),
        ({"text": b'{"info": ' + b"[" * 100_000}, "nested more than 200 deep"),
        ({"text": b"{}"}, "no 'images'"),
        ({"images": [listed(1), listed(1)]}, "two images have the id 1"),
        ({"things": [thing(bbox=[1, 2, 3])]}, "'bbox' must be"),
        ({"things": [thing(bbox=[1, 2, 3, "wide"])]}, "a number; got 'wide"),
        ({"things": [thing(category_id=float("nan"))]}, "a finite number; got 'NaN"),
        ({"things": [thing(bbox=None)]}, "no annotation has a 'bbox'"),
        ({"things": [{"image_id": 1, "caption": "a cat"}]}, "has no 'category_id'"),
        ({"things": [thing(segmentation=[[1, 2, 3]])]}, "odd number"),
        ({"things": [thing(segmentation={"size": [2, 2], "counts": [1, 9]})]}, "do not fit"),
        ({"things": [thing(segmentation={"size": [2, 2], "counts": "o" * 30})]}, "damaged"),
    ],
)
def test_bad_files_are_refused(read, arguments, cause):
    with pytest.raises(stoker.DecodeError, match=rf"a\.json: .*{cause}"):
        read(**arguments)


def test_images_that_do_not_fit_are_named(read):
    with pytest.raises(stoker.NotFoundError, match=r"such as .*b\.jpg"):
        read(images=[listed(1, file_name="b.jpg")])
    with pytest.raises(stoker.DecodeError, match=r"a\.jpg: the image is 40x30 .* says 90x30"):
        first(read(images=[listed(1, width=90)]))


def test_batches_are_grouped_by_aspect_ratio(read, tmp_path):
    Image.new("RGB", (HEIGHT, WIDTH)).save(tmp_path / "tall.jpg")
    tall = {"file_name": "tall.jpg", "width": HEIGHT, "height": WIDTH}
    pipe = read(images=[listed(number, **(tall if number % 2 else {})) for number in range(16)])
    batches = pipe.bucketed(4, by="aspect_ratio", boundaries=[1])
    assert sorted(batch.image.shape[1] for batch in batches) == [HEIGHT] * 2 + [WIDTH] * 2
