import json

import numpy as np
import pytest
from detection.label_files import jpeg, rows, write

import stoker

TRIANGLE = "1 0.1 0.1 0.9 0.1 0.5 0.9\n"


@pytest.fixture
def export(tmp_path):
    files = {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [cat, dog]"}
    for number, split in enumerate(("train", "train", "valid")):
        files[f"{split}/images/{number}.jpg"] = jpeg((40 + number, 20))
        files[f"{split}/labels/{number}.txt"] = TRIANGLE * (number + 1)
    return write(tmp_path / "export", files)


def test_check_counts_objects_and_compares_splits(command, export, capsys):
    write(export, {"valid/labels/2.txt": "1 0.5"})
    assert "3 objects of 2 classes, from 0 (cat) to 3 (dog)" in command("check", export)
    with pytest.raises(SystemExit):
        command("check", export, "--split", "train", "--split", "val", "--json")
    train, val = json.loads(capsys.readouterr().out)["sources"]
    assert (train["objects"], train["bad"]) == ({"cat": 0, "dog": 3}, [])
    assert "valid/labels/2.txt: line 1" in val["bad"][0]["error"]


def test_pack_keeps_every_field(command, export, tmp_path):
    command("pack", export, tmp_path / "shards", "--split", "val")
    packed, source = stoker.open(tmp_path / "shards"), stoker.yolo(export, "val")
    fields = ("image", "boxes", "labels", "masks", "area")
    assert (packed.classes, rows(packed, *fields)) == (source.classes, rows(source, *fields))


def test_the_copy_paste_recipe_pastes(export):
    from stoker._tools.recipes import apply_recipe

    pipe = apply_recipe(stoker.yolo(export).repeat(8), "detection-copy-paste")
    assert np.max(next(iter(pipe.select("image", "boxes_count"))).boxes_count) > 2


def test_a_source_with_no_splits_refuses_one(command, pets):
    with pytest.raises(SystemExit, match="split"):
        command("check", pets, "--split", "val")
