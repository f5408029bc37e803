"""What `stoker pack` writes reads back with the same fields, kinds, shapes and types."""

import json

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import _core, ops
from stoker._sources import open_source
from stoker._tools.pack import Packer

FORMATS = pytest.mark.parametrize("format", ["tfrecord", "tar"])


def packed(pipe, folder, format):
    Packer(pipe, format, 20_000, quality=100).pack(folder / "out", 1, False)
    return open_source(str(folder / "out"))


def contents(pipe, *fields):
    samples = pipe.select(*fields) if fields else pipe
    return sorted(
        [(name, *describe(value)) for name, value in sample._asdict().items()] for sample in samples
    )


def describe(value):
    array = np.asarray(value)
    return array.dtype.name, array.shape, array.tobytes()


def picture(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)).save(path)


@pytest.fixture
def people(tmp_path):
    images, things = [], []
    for number in range(5):
        picture(tmp_path / f"{number}.jpg", number)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 40, "height": 30})
        things += [
            {
                "image_id": number,
                "category_id": 1,
                "bbox": [9 * i, 5, 4, 8 + number],
                "segmentation": [[1, 1, 9, 1, 9, 9]],
                "keypoints": [9 * i + 1, 6, 2, 9 * i + 3, 9, 1],
            }
            for i in range(number)
        ]
    categories = [{"id": 1, "name": "person", "keypoints": ["left_eye", "right_eye"]}]
    content = {"images": images, "annotations": things, "categories": categories}
    (tmp_path / "a.json").write_text(json.dumps(content))
    return lambda **options: stoker.coco(tmp_path / "a.json", tmp_path, **options)


@FORMATS
def test_boxes_and_keypoints_still_move_with_the_image(people, tmp_path, format):
    source = people()
    shards = packed(source, tmp_path, format)
    assert shards.classes == source.classes
    assert contents(shards) == contents(source)
    work = [ops.HorizontalFlip(1.0), ops.CenterCrop(20)]
    fields = ("image", "boxes", "labels", "keypoints", "area", "image_id")
    assert contents(shards.map(work), *fields) == contents(source.map(work), *fields)
    assert next(iter(shards.batch(5))).labels.min() == -1


def test_a_mask_for_each_object_is_refused(people, tmp_path):
    with pytest.raises(stoker.ArgumentError, match="'masks', which has a mask for each object"):
        packed(people(masks=True), tmp_path, "tar")


@FORMATS
@pytest.mark.parametrize("work", [[], [ops.Resize(12)]])
def test_clips(tmp_path, format, work):
    for number in range(24):
        picture(tmp_path / f"videos/{'ab'[number // 12]}/take/{number}.png", number)
    source = stoker.clips(tmp_path / "videos", 3)
    source = source.map(work) if work else source
    shards = packed(source, tmp_path, format)
    assert (shards.fields["clip"], shards.classes) == ("clip", ["a", "b"])
    assert contents(shards) == contents(source)


@FORMATS
def test_arrays_keep_their_shapes_and_types(tmp_path, format):
    random = np.random.default_rng(0)
    source = stoker.arrays(
        image=random.integers(0, 256, (70, 6, 5, 3), np.uint8),
        mask=random.integers(0, 9, (70, 6, 5), np.uint8),
        label=random.random((70, 3), np.float32),
        Grid=random.integers(-9, 9, (70, 2, 3), np.int16),
        steps=[random.random((n % 4, 2), np.float32) for n in range(70)],
        name=[f"näme {n}" for n in range(70)],
    )
    assert contents(packed(source, tmp_path, format)) == contents(source)


def test_an_array_that_varies_in_two_axes_is_refused(tmp_path):
    with pytest.raises(stoker.ShapeError, match=r"'x' is float64 \(2, 3\).*only one axis"):
        packed(stoker.arrays(x=[np.ones((2, 3)), np.ones((3, 4))]), tmp_path, "tfrecord")


def test_each_sample_is_read_once(tmp_path, monkeypatch):
    positions, read = [], _core.read_as_stored

    def counted(core, position, names):
        positions.append(position)
        return read(core, position, names)

    monkeypatch.setattr(_core, "read_as_stored", counted)
    packed(stoker.arrays(x=np.arange(100)), tmp_path, "tfrecord")
    assert sorted(positions) == list(range(100))


def test_a_pipeline_that_repeats_says_what_to_give(tmp_path):
    with pytest.raises(stoker.ArgumentError, match=r"Give it as it was before repeat\(\)"):
        packed(stoker.synthetic(4).repeat(), tmp_path, "tar")
