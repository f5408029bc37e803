import os

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops


def listing(pipe):
    return [(sample.path, int(sample.label)) for sample in pipe.select("path", "label")]


def test_lists_as_torchvision_does(tmp_path, write_picture):
    from torchvision.datasets import ImageFolder

    names = ["b/2.jpg", "b/10.JPG", "b/x-1/a.png", "b/x/y/a.JpEg", "b/x/0.jpg", "b-c/a.jpg"]
    for name in [*names, "Zèbre/猫 1.jpg", "a/z.jpg"]:
        write_picture(tmp_path / name)
    pipe, theirs = stoker.image_folder(tmp_path), ImageFolder(tmp_path)
    assert pipe.classes == theirs.classes
    assert listing(pipe) == theirs.samples
    assert len(pipe) == 8


def test_samples_are_the_files_pixels(folder):
    for image, path in stoker.image_folder(folder).select("image", "path"):
        np.testing.assert_array_equal(image, Image.open(path))


def test_ignores_clutter(folder, write_picture):
    before = listing(stoker.image_folder(folder))
    for name in [".ipynb_checkpoints/a.jpg", "__MACOSX/cat/a.jpg", "cat/._00.jpg"]:
        write_picture(folder / name)
    write_picture(folder / "cat/.ipynb_checkpoints/00-checkpoint.jpg")
    for name in ["cat/Thumbs.db", "cat/notes.txt", ".DS_Store"]:
        (folder / name).write_text("x")
    os.mkfifo(folder / "cat/pipe.jpg")
    pipe = stoker.image_folder(folder)
    assert (listing(pipe), pipe.classes) == (before, ["ant", "bee", "cat"])


def test_follows_links_without_looping(folder, tmp_path, write_picture):
    write_picture(tmp_path / "elsewhere/dog.jpg")
    (folder / "dog").symlink_to(tmp_path / "elsewhere")
    (folder / "dog/again").symlink_to(folder / "dog")
    (folder / "cat/root").symlink_to(folder)
    (folder / "cat/above").symlink_to(tmp_path)
    (folder / "cat/linked.jpg").symlink_to(folder / "ant/00.jpg")
    pipe = stoker.image_folder(folder)
    assert (len(pipe), pipe.classes) == (23, ["ant", "bee", "cat", "dog"])


def test_reads_a_name_that_is_not_utf8(tmp_path, write_picture):
    path = tmp_path / os.fsdecode(b"caf\xe9/\xff.jpg")
    write_picture(path)
    pipe = stoker.image_folder(tmp_path)
    assert listing(pipe) == [(str(path), 0)]
    assert next(iter(stoker.image_folder(tmp_path, pipe.classes))).image.shape == (40, 48, 3)


def test_given_classes_keep_labels_aligned(folder, tmp_path, write_picture, caplog):
    write_picture(tmp_path / "val/cat/a.jpg")
    write_picture(tmp_path / "val/emu/a.jpg")
    classes = stoker.image_folder(folder).classes
    val = stoker.image_folder(tmp_path / "val", classes=classes)
    assert ([label for _, label in listing(val)], val.classes) == ([2], classes)
    assert "emu" in caplog.text
    with pytest.raises(stoker.ArgumentError, match="none of the classes"):
        stoker.image_folder(folder, classes=["emu"])


def test_flat_folder_has_no_labels(folder):
    pipe = stoker.image_folder(folder / "ant")
    assert (len(pipe), pipe.classes, next(iter(pipe))._fields) == (7, [], ("image",))
    assert stoker.image_folder(folder, labels=False).fields == {"image": "image"}
    with pytest.raises(stoker.ArgumentError, match="no field 'label'"):
        pipe.map(ops.OneHot(3))


def test_loose_images_are_reported(folder, write_picture, caplog):
    write_picture(folder / "loose.jpg")
    assert len(stoker.image_folder(folder)) == 21
    assert "loose.jpg" in caplog.text


def test_survives_a_change_of_directory(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    pipe = stoker.image_folder("train/")
    monkeypatch.chdir(folder)
    assert next(iter(pipe.select("image", "path"))).path == "train/ant/00.jpg"


def test_bad_folders_are_named(tmp_path, folder):
    with pytest.raises(FileNotFoundError, match="absent: cannot list"):
        stoker.image_folder(tmp_path / "absent")
    (tmp_path / "empty").mkdir()
    with pytest.raises(stoker.NotFoundError, match="empty: no images"):
        stoker.image_folder(tmp_path / "empty")
    with pytest.raises(stoker.ReadError, match="not a directory"):
        stoker.image_folder(folder / "ant/00.jpg")
