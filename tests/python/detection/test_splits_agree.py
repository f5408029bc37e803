"""The splits of a YOLO or VOC data set share their labels, and share no image."""

import numpy as np
import pytest
from detection.label_files import HEIGHT, WIDTH, names, png, rows, write
from detection.test_voc_source import thing, xml

import stoker

SPLIT_FOLDERS = [
    ("train", "val"),
    ("Training", "Validation"),
    ("train2017", "val2017"),
    ("pets_train", "pets_val"),
    ("petsTrain", "petsVal"),
    ("trainset", "holdout"),
    ("train/images", "test/images"),
    ("images/train", "images/val"),
]


def voc_files(folder, *classes):
    files = {f"{folder}/{name}.jpg": None for name in classes}
    return files | {f"{folder}/{name}.xml": xml(thing(name)) for name in classes}


def yolo_files(images, labels, name):
    return {f"{images}/{name}.jpg": None, f"{labels}/{name}.txt": "0 .5 .5 .2 .2"}


@pytest.mark.parametrize(("train", "val"), SPLIT_FOLDERS)
@pytest.mark.parametrize("lists", [(), ("cat\ndog",), ("dog\nant",), ("cat\ndog", "dog\ncat")])
def test_voc_splits_have_the_same_labels(tmp_path, train, val, lists):
    write(tmp_path, voc_files(train, "cat", "dog") | voc_files(val, "dog"))
    for folder, text in zip((train, val), lists, strict=False):
        write(tmp_path / folder, {"classes.txt": text})
    trained, held_out = stoker.voc(tmp_path / train), stoker.voc(tmp_path / val)
    assert held_out.classes == trained.classes
    assert rows(held_out, "labels") == rows(trained, "labels")[1:]


@pytest.mark.parametrize(("train", "val"), SPLIT_FOLDERS)
def test_yolo_splits_have_the_same_labels(tmp_path, train, val):
    write(tmp_path, yolo_files(train, train, "t") | yolo_files(val, val, "v"))
    write(tmp_path, {f"{train}/classes.txt": "cat\ndog", f"{val}/classes.txt": "dog"})
    held_out = stoker.yolo(tmp_path / val)
    assert (held_out.classes, rows(held_out, "labels")) == (["cat", "dog"], [([1],)])


def test_voc_masks_that_number_classes_differently_need_classes(tmp_path):
    for split, text in (("train", "cat\ndog"), ("val", "dog\ncat")):
        mask = png(np.ones((HEIGHT, WIDTH), np.uint8), "P")
        files = {"JPEGImages/a.jpg": None, "SegmentationClass/a.png": mask, "classes.txt": text}
        write(tmp_path / split, files)
    with pytest.raises(stoker.ArgumentError, match="differs from the training split's"):
        stoker.voc(tmp_path, "val", masks=True)
    pipe = stoker.voc(tmp_path, "val", masks=True, classes=["background", "cat", "dog"])
    assert (next(iter(pipe)).mask == 2).all()


@pytest.mark.parametrize(
    ("train", "val", "config"),
    [
        (("images", "labels"), ("images/val", "labels/val"), "train: images\nval: images/val"),
        (("images", "labels"), ("images/few", "labels/few"), "train: images\nval: images/few"),
        (("images", "labels"), ("images/val", "labels/val"), ""),
        (("images", "labels"), ("val/images", "val/labels"), ""),
        (("images", "labels"), ("val/images", "val/labels"), "train: .\nval: val/images"),
        (("train", "train"), ("val", "val"), "train: .\nval: val"),
        ((".", "."), ("val", "val"), ""),
    ],
)
def test_yolo_trains_on_no_held_out_image(tmp_path, train, val, config):
    write(tmp_path, yolo_files(*train, "t") | yolo_files(*val, "v"))
    write(tmp_path, {"data.yaml": f"{config}\nnames: [cat]"})
    assert names(stoker.yolo(tmp_path)) == ["t.jpg"]
    assert rows(stoker.yolo(tmp_path), "labels") == [([0],)]
    assert names(stoker.yolo(tmp_path, "val")) == ["v.jpg"]


@pytest.mark.parametrize("images", [".", "images"])
def test_voc_does_not_take_a_held_out_folder_for_the_data_set(tmp_path, images):
    write(tmp_path, voc_files(images, "cat") | voc_files(f"{images}/test", "dog"))
    with pytest.raises(stoker.ArgumentError, match="its only split is test"):
        stoker.voc(tmp_path)
    assert names(stoker.voc(tmp_path, "test")) == ["dog.jpg"]
