"""`stoker.open` gives the pipeline that the right source gives."""

import json
import shutil

import numpy as np
import pytest
from records.file_server import FileServer

import stoker
from stoker._tools.pack import Packer

IMAGES = np.arange(5 * 8 * 8 * 3, dtype=np.uint8).reshape(5, 8, 8, 3)


@pytest.fixture(scope="module")
def data(pets, tmp_path_factory):
    root = tmp_path_factory.mktemp("data [1]")
    shutil.copytree(pets, root / "pets")
    for format in ("tar", "tfrecord"):
        Packer(stoker.image_folder(pets), format, 20_000).pack(root / format, 1, overwrite=False)
        manifest = shutil.ignore_patterns("stoker-shards.*")
        shutil.copytree(root / format, root / f"bare-{format}", ignore=manifest)
    (root / "parts").mkdir()
    for number in range(2):
        (root / f"parts/part-{number}.csv").write_text(f"file,label\n../pets/cat/{number}.jpg,a\n")
    (root / "rows.json").write_text(json.dumps([{"image": "pets/cat/0.jpg", "label": "a"}]))
    coco = {"images": [{"id": 1, "file_name": "cat/0.jpg"}], "annotations": [], "categories": []}
    (root / "instances_pets.json").write_text(json.dumps(coco))
    (root / "job.json").write_text(stoker.synthetic(7).batch(2).to_json())
    return root


@pytest.fixture(params=["local", "http"])
def top(request, data, monkeypatch):
    """Where the same files are: in the working directory, or behind a web server."""
    monkeypatch.chdir(data)
    if request.param == "local":
        yield "."
        return
    pytest.importorskip("aiohttp")
    server = FileServer(data)
    yield server.url
    server.close()


@pytest.mark.parametrize(
    ("name", "source", "options"),
    [
        ("pets", stoker.image_folder, {"classes": ["cat"], "color": "gray"}),
        ("tar", stoker.tar_shards, {"label": False}),
        ("tfrecord/", stoker.tfrecords, {"timeout": 5}),
        ("bare-tar/", stoker.tar_shards, {}),
        ("bare-tfrecord/", stoker.tfrecords, {}),
        ("tar/*", stoker.tar_shards, {}),
        ("tfrecord/shard-{00000,00001}-*", stoker.tfrecords, {}),
        ("parts/part-0.csv", stoker.table, {"label": False}),
        ("parts/part-{0..1}.csv", stoker.table, {}),
        ("parts/*", stoker.table, {}),
        ("parts/", stoker.table, {}),
        ("rows.json", stoker.table, {}),
    ],
)
def test_it_calls_the_source_with_the_options(top, name, source, options):
    opened = stoker.open(f"{top}/{name}", **options)
    assert opened == source(f"{top}/{name}", **options)
    assert next(iter(opened)).image.shape[:2] == (120, 160)


def test_a_folder_needs_no_slash(top):
    assert len(stoker.open(f"{top}/bare-tar")) == 12
    assert len(stoker.open(f"{top}/parts")) == 2


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("pets/cat/0.jpg", 1), ("pets/*/{0,1}.jpg", 6), ("**/0.jpg", 3), ("pets/**/cat/**", 4)],
)
def test_image_files(top, pattern, count):
    assert [image.shape for (image,) in stoker.open(f"{top}/{pattern}")] == [(120, 160, 3)] * count


def test_a_coco_file_finds_its_images_unless_root_is_given(top):
    file = f"{top}/instances_pets.json"
    assert next(iter(stoker.open(file))).image.shape == (120, 160, 3)
    with pytest.raises(stoker.NotFoundError, match=r"elsewhere/cat/0\.jpg"):
        stoker.open(file, root="elsewhere")


def test_a_saved_pipeline(top):
    saved = stoker.open(f"{top}/job.json", allow_changed_data=True)
    assert saved == stoker.synthetic(7).batch(2)


def test_a_folder_whose_name_has_a_wildcard_is_no_pattern(data):
    assert stoker.open(data / "pets") == stoker.image_folder(data / "pets")
    assert len(stoker.open(data / "bare-tar")) == len(stoker.open(data / "pets"))
    assert len(stoker.open(data / "parts/part-1.csv")) == 1


def test_two_stars_find_shards_and_sequences_at_any_depth(data, tmp_path):
    for folder in ("", "a", "a/b/c"):
        shutil.copytree(data / "bare-tar", tmp_path / folder, dirs_exist_ok=True)
        np.save(tmp_path / folder / "walk.npy", np.zeros((4, 2)))
    assert len(stoker.tar_shards(tmp_path / "**/*.tar")) == 3 * 12
    assert len(stoker.windows(tmp_path / "**/*.npy", 4)) == 3


def test_arrays_are_chosen_by_name(tmp_path):
    np.savez(tmp_path / "set.npz", x_train=IMAGES, x_test=IMAGES[:2], y_test=[1, 0])
    test = stoker.open(tmp_path / "set.npz", image="x_test", label="y_test", classes=["a", "b"])
    assert (len(test), test.classes) == (2, ["a", "b"])
    assert len(stoker.open(tmp_path / "set.npz")) == 5
    np.save(tmp_path / "features.npy", np.ones((5, 3), np.float32))
    (batch,) = stoker.open(tmp_path / "features.npy", label=np.arange(5)).batch(5)
    assert [each.shape for each in batch] == [(5, 3), (5,)]


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("notes.txt", stoker.ArgumentError, r"stoker\.table or stoker\.windows"),
        ("walks", stoker.ArgumentError, r"stoker\.arrays .* stoker\.windows"),
        ("walks/*.npy", stoker.ArgumentError, r"stoker\.arrays .* stoker\.windows"),
        ("nowhere", stoker.NotFoundError, "nowhere"),
        ("*.jpg", stoker.NotFoundError, "no file matches"),
        ("broken.json", stoker.Error, r"broken\.json: "),
    ],
)
def test_what_it_cannot_open_is_explained(tmp_path, name, error, message):
    (tmp_path / "walks").mkdir()
    np.save(tmp_path / "walks/0.npy", np.zeros((4, 2)))
    (tmp_path / "notes.txt").write_text("1 2 3\n")
    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(error, match=message):
        stoker.open(tmp_path / name)


def test_a_star_import_leaves_the_built_in_alone():
    names = {}
    exec("from stoker import *", names)
    assert "open" not in names
