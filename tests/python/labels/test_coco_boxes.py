"""COCO objects whose boxes are not finite, or were drawn in another frame than the listed one."""

import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import stoker
from stoker._cli import build_app

NAN = float("nan")


def thing(bbox, image_id=1, **more):
    return {"image_id": image_id, "category_id": 1, "bbox": bbox, **more}


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(
    "number", ["Infinity", "-Infinity", "NaN", "null", '"inf"', "1e999", "1e300"]
)
def test_a_box_that_is_not_finite_drops_its_object(write_coco, number, place):
    box = [1, 1, 2, 2]
    box[place] = "?"
    bad = thing(box, area="?", segmentation=[[0, 0, NAN, 0, 3, 3]], keypoints=["?", 1, 2])
    good = thing([1, 2, 3, 4], area=NAN, keypoints=[NAN, NAN, 2])
    path, root = write_coco("a.json", {1: "cup"}, annotations=[bad, good])
    path.write_text(path.read_text().replace('"?"', number))
    sample = next(iter(stoker.coco(path, root).select("boxes", "area", "masks", "keypoints")))
    assert (sample.boxes.tolist(), sample.area.tolist()) == ([[1, 2, 4, 6]], [12])
    assert (len(sample.masks), sample.keypoints.tolist()) == (1, [[[0, 0, 0]]])


def test_an_image_whose_objects_are_all_dropped_is_empty(write_coco):
    images = [{"id": i, "file_name": "0.png", "width": 8, "height": 6} for i in range(5)]
    boxes = [[1, 1, NAN, 2], [1, 1, 0, 2], [], [20, 20, 2, 2], [1, 1, 2, 2]]
    things = [thing(box, i) for i, box in enumerate(boxes)]
    file = write_coco("a.json", {1: "cup"}, images=images, annotations=things)
    assert [len(sample.boxes) for sample in stoker.coco(*file)] == [0, 0, 0, 0, 1]
    assert len(stoker.coco(*file, keep_empty=False)) == 1
    as_listed = stoker.coco(*file, keep_empty=False, as_listed=True)
    assert [len(sample.boxes) for sample in as_listed] == [0, 0, 0, 0, 1]


def test_check_counts_dropped_objects(write_coco):
    things = [thing(box) for box in ([1, 1, NAN, 2], [1, 1, 0, 2], [1, 1, 2, 2])]
    path, _ = write_coco("a.json", {1: "cup"}, annotations=things)
    assert "2 object(s) dropped" in CliRunner().invoke(build_app(), ["check", str(path)]).stdout
    report = json.loads(CliRunner().invoke(build_app(), ["check", str(path), "--json"]).stdout)
    assert (report["sources"][0]["dropped_objects"], report["faults"]) == (2, 0)


# What stores an upright image under each EXIF orientation.
STORING = {
    1: lambda pixels: pixels,
    5: np.transpose,
    6: np.rot90,
    7: lambda pixels: pixels[::-1, ::-1].T,
    8: lambda pixels: np.rot90(pixels, -1),
}
EITHER_WAY, ONLY_TALL, ONLY_WIDE = [5, 10, 20, 15], [30, 64, 20, 14], [64, 30, 14, 20]


@pytest.fixture
def photos(tmp_path, write_coco):
    """Opens photos that are stored and listed as 80x60, each with one white object."""

    def opened(*specs, **options):
        images, things = [], []
        for number, (orientation, drawn, box) in enumerate(specs):
            pixels = np.zeros((80, 60) if drawn == "upright" else (60, 80), np.uint8)
            pixels[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = 255
            tags = Image.Exif()
            tags[0x112] = orientation
            stored = STORING[orientation](pixels) if drawn == "upright" else pixels
            Image.fromarray(stored).save(tmp_path / f"{number}.png", exif=tags)
            images.append({"id": number, "file_name": f"{number}.png", "width": 80, "height": 60})
            x, y, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
            outline = [x, y, right, y, right, bottom, x, bottom]
            things.append(thing(box, number, segmentation=[outline]))
        file = write_coco("a.json", {1: "cup"}, images=images, annotations=things)
        return stoker.coco(*file, masks=True, **options)

    return opened


def assert_objects_are_marked(pipe):
    for sample in pipe:
        rows, columns = np.nonzero(sample.image[..., 0])
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert sample.boxes.tolist() == [box]
        assert np.array_equal(sample.masks[0] * 255, sample.image[..., 0])


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize("turn", [5, 6, 7, 8])
def test_one_photo_shows_that_all_were_drawn_upright(photos, turn, exif):
    specs = [(turn, "upright", EITHER_WAY), (turn, "upright", ONLY_TALL), (1, "stored", ONLY_WIDE)]
    assert_objects_are_marked(photos(*specs, (1, "stored", EITHER_WAY), exif=exif))


@pytest.mark.parametrize(
    "others",
    [
        [],
        [(6, "stored", ONLY_WIDE), (6, "upright", ONLY_TALL)],
        [(6, "stored", [5, 40, 20, 21])],
        [(1, "stored", [5, 40, 20, 35])],
    ],
    ids=["no sign", "both signs", "a pixel over the edge", "boxes that are not clipped"],
)
def test_otherwise_the_listed_size_decides(photos, others):
    assert_objects_are_marked(photos((6, "stored", EITHER_WAY), *others))


def test_a_run_length_mask_shows_the_frame(photos, tmp_path):
    photos((6, "upright", EITHER_WAY))
    content = json.loads((tmp_path / "a.json").read_text())
    runs = [5 * 80 + 10, *[15, 65] * 19, 15, 35 * 80 + 55]
    content["annotations"][0]["segmentation"] = {"size": [80, 60], "counts": runs}
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert_objects_are_marked(stoker.coco(tmp_path / "a.json", tmp_path, masks=True))
