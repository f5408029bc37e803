"""Columns as fields: images, masks, labels, boxes, text and numbers."""

import datetime
import json

import numpy as np
import pyarrow as pa
import pytest
from hugging_face.hub_files import (
    FILE,
    assert_reads_like,
    column,
    embedded,
    labelled_table,
    noise,
    pixels_of,
    save,
)

import stoker
from stoker import ops

SIDE, WIDTH = 60, 64
CORNERS = [[[2, 3, 50, 20], [40, 30, 62, 58]], [], [[0, 0, 10, 8]]]
CATEGORIES = [[1, 0], [], [2]]


def opened(tmp_path, columns, /, **options):
    return stoker.huggingface(save(pa.table(columns), tmp_path / "a.parquet"), **options)


@pytest.mark.parametrize("form", ["parquet", "arrow", "memory"])
def test_each_feature_reads_as_in_datasets(tmp_path, datasets, form):
    value = datasets.Value
    columns = {
        "edited": (datasets.Image(), [noise(3), noise(4)]),
        "annotation": (datasets.Image(), [noise(n, mode="L", high=5) for n in (1, 2)]),
        "image": (datasets.Image(), [noise(1), noise(2)]),
        "fine": (datasets.ClassLabel(names=["b", "a"]), [1, -1]),
        "text": (value("string"), ["größe", ""]),
        "id": (value("int64"), [2**62 + 1, -5]),
        "score": (value("float64"), [0.1, 1e300]),
        "half": (value("float16"), np.array([0.5, 2], np.float16)),
        "flag": (value("bool"), [True, False]),
        "tokens": (datasets.List(value("int32")), [[1, 2, 3], []]),
        "pair": (datasets.List(value("float32"), length=2), [[1, 2], [3, 4]]),
        "grid": (datasets.Array2D((2, 3), "int16"), np.arange(12).reshape(2, 2, 3)),
        "rows": (datasets.Array2D((None, 2), "float32"), [[[1, 2]], [[3, 4], [5, 6]]]),
    }
    dataset = datasets.Dataset.from_dict(
        {name: values for name, (_, values) in columns.items()},
        datasets.Features({name: feature for name, (feature, _) in columns.items()}),
    )
    if form == "parquet":
        dataset.to_parquet(tmp_path / "a.parquet")
    elif form == "arrow":
        dataset.save_to_disk(tmp_path)
    pipe = stoker.huggingface(dataset if form == "memory" else tmp_path)
    assert_reads_like(pipe, dataset, label="fine", **{name: name for name in columns})
    assert pipe.classes == ["b", "a"]
    plain, flipped = next(iter(pipe)), next(iter(pipe.map(ops.HorizontalFlip(p=1))))
    assert plain._fields == ("image", "edited", "annotation", "label")
    assert [pipe.fields[name] for name in plain._fields] == ["image", "image", "mask", "label"]
    for name in "image", "edited", "annotation":
        np.testing.assert_array_equal(flipped[name], plain[name][:, ::-1])


def test_the_default_batch(tmp_path):
    images = {"jpg": [noise(0)], "caption": ["a cat"], "meta": [{"width": 16, "url": "x"}]}
    assert next(iter(opened(tmp_path, images)))._fields[:2] == ("image", "caption")
    labelled = images | {"labels": [4]}
    assert next(iter(opened(tmp_path, labelled)))._fields == ("image", "label")
    batch = next(iter(opened(tmp_path, labelled, columns=["meta.width", "caption"]).batch(1)))
    assert (batch[2], batch[3]) == ([16], ["a cat"])
    with pytest.raises(stoker.ArgumentError, match=r"no column 'text'.*jpg, caption"):
        opened(tmp_path, images, columns=["text"])


def test_nulls_dates_and_lists_of_text(tmp_path):
    columns = {
        "text": ["a", None],
        "captions": [["é", 'say "b"'], None],
        "day": [datetime.date(2020, 1, 2), None],
        "real": [1.5, None],
        "lists": [[1], None],
        "whole": [1, None],
        "uneven": [[[1], [2]], [[1], [2, 3]]],
    }
    pipe = opened(tmp_path, columns)
    assert column(pipe, "text") == ["a", ""]
    assert list(map(json.loads, column(pipe, "captions"))) == [["é", 'say "b"'], []]
    assert column(pipe, "day") == ["2020-01-02", ""]
    np.testing.assert_array_equal(column(pipe, "real"), [1.5, np.nan])
    assert [each.tolist() for each in column(pipe, "lists")] == [[1], []]
    for name, cause in ("whole", "no value"), ("uneven", "one length"):
        with pytest.raises(stoker.DecodeError, match=f"row 1, column '{name}'.*{cause}"):
            column(pipe, name)


def test_labels_by_name_and_in_lists(tmp_path):
    images = embedded(map(noise, range(3)))
    pipe = opened(tmp_path, {"image": images, "label": ["b", "a", None]})
    assert (pipe.classes, column(pipe, "label")) == (["a", "b"], [1, 0, -1])
    pipe = opened(tmp_path, {"image": images, "labels": [["b", "a"], [], ["b"]]})
    assert np.array(column(pipe, "label")).tolist() == [[1, 1], [0, 0], [0, 1]]
    path = save(labelled_table(range(3)), tmp_path / "b.parquet")
    assert column(stoker.huggingface(path, classes=["ant", "no", "zebra"]), "label") == [2, 0, 1]
    assert column(stoker.huggingface(path, classes=["x", "y", "z"]), "label") == [0, 1, 2]


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_images_by_path_and_null_images(tmp_path, ending):
    (tmp_path / "1.png").write_bytes(noise(1))
    cells = [(noise(0), "lost.png"), (None, "1.png"), (None, str(tmp_path / "1.png")), None]
    table = pa.table({"image": pa.array([*cells, (None, None)], FILE)})
    pipe = stoker.huggingface(save(table, tmp_path / f"data/train.{ending}").parent.parent)
    expected = [pixels_of(noise(number)) for number in (0, 1, 1)]
    np.testing.assert_array_equal(column(pipe.take(3), "image"), expected)
    assert next(iter(pipe.batch(5).loader(on_error="mask"))).valid.tolist() == [1, 1, 1, 0, 0]


def test_colours_that_may_be_a_mask_are_refused(tmp_path):
    columns = {"label": embedded([noise(1)]), "pixel_values": embedded([noise(0)])}
    with pytest.raises(stoker.ArgumentError, match=r"kinds=\{'label'"):
        opened(tmp_path, columns)
    assert opened(tmp_path, columns, image="pixel_values").fields == {"image": "image"}
    columns["label"] = embedded([noise(1, mode="L", high=4)])
    assert opened(tmp_path, columns).fields == {"image": "image", "label": "mask"}


def stored_as(box_format, corners):
    left, top, right, bottom = corners
    box = {
        "xyxy": corners,
        "xywh": [left, top, right - left, bottom - top],
        "cxcywh": [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top],
    }[box_format.removeprefix("rel_")]
    return (np.array(box) / ([WIDTH, SIDE] * 2 if "rel" in box_format else 1)).tolist()


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh", "rel_xywh", "rel_cxcywh"])
@pytest.mark.parametrize("nesting", ["struct of lists", "list of structs"])
def test_boxes_move_with_the_image(tmp_path, datasets, box_format, nesting):
    members = {
        "bbox": datasets.List(datasets.Value("float32"), length=4),
        "category": datasets.ClassLabel(names=["a", "b", "c"]),
        "id": datasets.Value("int64"),
    }
    objects = [
        [{"bbox": stored_as(box_format, b), "category": c, "id": 10 + c} for b, c in zip(*own)]  # noqa: B905
        for own in zip(CORNERS, CATEGORIES, strict=True)
    ]
    feature = datasets.List(members)
    if nesting == "struct of lists":
        objects = [{name: [each[name] for each in own] for name in members} for own in objects]
        feature = {name: datasets.List(member) for name, member in members.items()}
    datasets.Dataset.from_dict(
        {"image": [noise(n, SIDE) for n in range(3)], "objects": objects},
        datasets.Features({"image": datasets.Image(), "objects": feature}),
    ).to_parquet(tmp_path / "a.parquet")
    pipe = stoker.open(tmp_path)
    assert pipe.classes == ["a", "b", "c"]
    for sample, corners, categories in zip(pipe, CORNERS, CATEGORIES, strict=True):
        np.testing.assert_allclose(sample.boxes, np.reshape(corners, (-1, 4)), atol=1e-4)
        assert sample.labels.tolist() == categories
    cropped = pipe.map(ops.FixedCrop(top=25, left=30, height=35, width=34))
    boxes, labels, ids = next(iter(cropped.select("boxes", "labels", "objects.id")))
    np.testing.assert_allclose(boxes, [[10, 5, 32, 33]], atol=1e-4)
    assert (labels.tolist(), ids.tolist()) == ([0], [10])
    assert next(iter(pipe.batch(3))).labels.tolist() == [[1, 0], [-1, -1], [2, -1]]


def test_an_ambiguous_box_format_is_an_error(tmp_path):
    columns = {"image": embedded([noise(0, SIDE)]), "objects": [{"bbox": [[2, 3, 20, 30]]}]}
    with pytest.raises(stoker.ArgumentError, match=r"'objects\.bbox'.*'xyxy', 'xywh'.*box_format="):
        opened(tmp_path, columns)
    assert column(opened(tmp_path, columns, box_format="xywh"), "boxes")[0].tolist() == [
        [2, 3, 22, 33]
    ]
    assert "boxes" not in opened(tmp_path, columns, boxes=False).fields
    for area, right in (600, 22), (18 * 27, 20):
        columns["objects"][0]["area"] = [area]
        assert column(opened(tmp_path, columns), "boxes")[0][0, 2] == right
    columns["objects"] = [{"bbox": [[0.1, 0.2, 0.95, 0.9]]}]
    with pytest.raises(stoker.ArgumentError, match="'rel_xyxy', 'rel_yxyx'"):
        opened(tmp_path, columns)


def test_boxes_that_outnumber_their_labels_are_a_bad_sample(tmp_path):
    objects = [{"bbox": [[0, 0, 2, 2], [1, 1, 3, 3]], "category": own} for own in ([4], [5, 6])]
    columns = {"image": embedded([noise(0), noise(1)]), "objects": objects}
    pipe = opened(tmp_path, columns, box_format="xyxy")
    with pytest.raises(stoker.DecodeError, match=r"row 0.*2 box.*'objects\.category' has 1"):
        list(pipe.batch(2))
    with pipe.loader(on_error="replace") as loader:
        assert [sample.labels.tolist() for sample in loader] == [[5, 6], [5, 6]]


def test_objects_in_a_metadata_file(tmp_path):
    (tmp_path / "a.png").write_bytes(noise(0, SIDE))
    objects = {"bbox": [[40, 3, 20, 10]], "categories": ["cat"], "keypoints": [[41, 4, 2, 0, 0, 0]]}
    rows = [{"file_name": "a.png", "objects": each} for each in (objects, {"bbox": []})]
    (tmp_path / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pipe = stoker.huggingface(tmp_path, box_format="xywh", columns=["keypoints"])
    first, second = pipe.map(ops.HorizontalFlip(p=1))
    assert (pipe.classes, first.boxes.tolist()) == (["cat"], [[4, 3, 24, 13]])
    assert first.keypoints.tolist() == [[[23, 4, 2], [0, 0, 0]]]
    assert second.boxes.shape == (0, 4)


def test_without_images_a_batch_has_every_column(tmp_path):
    pipe = opened(tmp_path, {"labels": [3], "text": ["a"], "pixels": [[[1, 2], [3, 4]]]})
    assert next(iter(pipe))._fields[:2] == ("text", "pixels")
    assert next(iter(pipe))._fields[-1] == "label"


def test_the_label_0_is_not_taken_for_background(tmp_path):
    objects = [{"bbox": [[2, 3, 20, 30]], "category": ["cat"]}]
    columns = {"image": embedded([noise(0, SIDE)]), "objects": objects}
    with pytest.raises(stoker.ArgumentError, match='Start classes= with "background"'):
        opened(tmp_path, columns, box_format="xywh").batch(1).loader(as_lists=True)
    pipe = opened(tmp_path, columns, box_format="xywh", classes=["background", "cat"])
    assert next(iter(pipe.batch(1).loader(as_lists=True)))[1][0]["labels"].tolist() == [1]
