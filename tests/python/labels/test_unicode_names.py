"""File names match in either Unicode form, as when a data set has passed through macOS."""

import unicodedata

import pytest

import stoker

FORMS = pytest.mark.parametrize(("first", "second"), [("NFC", "NFD"), ("NFD", "NFC")])


@FORMS
def test_coco_file_names(tmp_path, write_images, write_coco, first, second):
    names = ["é.png", "plain/한국/ü 1.png", "年/0.png"]
    stored = [unicodedata.normalize(first, name) for name in names]
    write_images(tmp_path, *stored)
    listed = [unicodedata.normalize(second, name) for name in (*names, str(tmp_path / "é.png"))]
    images = [{"id": number, "file_name": name} for number, name in enumerate(listed)]
    pipe = stoker.coco(*write_coco("a.json", {1: "cup"}, images=images)).select("image", "path")
    assert [sample.path for sample in pipe] == [
        str(tmp_path / name) for name in stored + stored[:1]
    ]


@FORMS
def test_images_and_masks(tmp_path, write_images, first, second):
    for folder, form in (("images", first), ("masks", second)):
        write_images(tmp_path / folder, "a.png", unicodedata.normalize(form, "é/ü.png"))
    assert len(list(stoker.image_pairs(tmp_path / "images", tmp_path / "masks"))) == 2
