import json
import shutil

import numpy as np
import pytest

import stoker
from stoker import ops

PICTURES = np.arange(5 * 8 * 8 * 3, dtype=np.uint8).reshape(5, 8, 8, 3)
LABELS = np.array([1, 0, 1, 2, 0])


def first_batch_size(command, *arguments):
    report = command("bench", *arguments, "--seconds", 1e-9, "--json")
    return json.loads(report)["first_epoch"]["images"]


def write_coco(path, encoding="utf-8"):
    content = {
        "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [5, 5, 90, 60]}],
        "categories": [{"id": 1, "name": "cat"}],
        "images": [{"id": 7, "file_name": "0.jpg"}, {"id": 8, "file_name": "1.jpg"}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content), encoding)
    return path


@pytest.mark.parametrize(
    ("name", "folder", "encoding"),
    [
        ("train/_annotations.coco.json", "train", "utf-8"),
        ("labels.JSON", "images", "utf-16"),
        ("annotations/instances_val2017.json", "val2017", "utf-8-sig"),
        ("annotations/instances_default.json", "images/default", "utf-8"),
    ],
)
def test_a_coco_file_finds_its_images(command, pets, tmp_path, name, folder, encoding):
    shutil.copytree(pets / "cat", tmp_path / folder)
    file = write_coco(tmp_path / name, encoding)
    assert stoker.open(file) == stoker.coco(file, tmp_path / folder)
    assert first_batch_size(command, file) == 2


def test_a_coco_file_with_no_images_near_it_says_what_to_do(command, tmp_path):
    with pytest.raises(SystemExit, match=r"x\.json: its images, such as 0\.jpg, .*to_json"):
        command("check", write_coco(tmp_path / "a" / "x.json"))


@pytest.mark.parametrize(
    "members",
    [
        {"image": PICTURES, "label": LABELS},
        {"x_test": PICTURES[:2], "y_test": LABELS[:2], "x_train": PICTURES, "y_train": LABELS},
        {"y": LABELS, "X": PICTURES},
    ],
    ids=",".join,
)
def test_an_npz_file_gives_its_pictures_and_labels(tmp_path, members):
    np.savez(tmp_path / "set.npz", **members)
    image, label = next(iter(stoker.open(tmp_path / "set.npz").batch(9)))
    assert np.array_equal(image, PICTURES)
    assert np.array_equal(label, LABELS)


def test_an_npy_file_is_pictures_even_if_grey_and_other_names_are_listed(command, tmp_path):
    np.save(tmp_path / "set.npy", PICTURES[..., 0])
    assert first_batch_size(command, tmp_path / "set.npy") == 5
    np.savez(tmp_path / "set.npz", depth=PICTURES, pose=LABELS)
    with pytest.raises(SystemExit, match=r"set\.npz: none of its arrays \(depth, pose\)"):
        command("bench", tmp_path / "set.npz")


def test_one_picture_or_a_pattern_of_them(command, pets):
    assert first_batch_size(command, pets / "cat" / "0.jpg") == 1
    assert first_batch_size(command, pets / "*" / "[01].jpg") == 6
    with pytest.raises(SystemExit, match="this is no image, table, shard, array, video"):
        command("bench", __file__)


def test_a_saved_pipeline_gets_a_recipe_only_if_it_has_no_work(command, pets, tmp_path):
    source = stoker.image_folder(pets)
    (saved := tmp_path / "job.json").write_text(source.to_json())
    assert first_batch_size(command, saved, "--batch-size", 7) == 7
    saved.write_text(source.map(ops.CenterCrop(8)).batch(3).to_json())
    assert first_batch_size(command, saved) == 3
    with pytest.raises(SystemExit, match=r"job\.json holds the whole job"):
        command("bench", saved, "--batch-size", 7)


def test_a_source_cannot_replace_several_or_one_in_no_file(command, pets, tmp_path):
    saved = tmp_path / "job.json"
    with pytest.raises(SystemExit, match=r"job\.json: cannot read the file"):
        command("bench", pets, "--pipeline", saved)
    saved.write_text(stoker.concat([stoker.image_folder(pets)] * 2).to_json())
    with pytest.raises(SystemExit, match="joins several sources"):
        command("bench", pets, "--pipeline", saved)
