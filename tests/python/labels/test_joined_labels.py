"""concat and mix keep the name of every label."""

import random

import pytest

import stoker

NAMES = ["ant", "bee", "caf\xe9", "dog", "emu"]


def mix(parts):
    return stoker.mix(parts).take(60)


@pytest.mark.parametrize("join", [stoker.concat, mix])
def test_coco_files(write_coco, join):
    rng = random.Random(0)
    for _ in range(25):
        parts, expected = [], {}
        for part in range(rng.randint(2, 3)):
            count = rng.randint(1, 4)
            names = rng.sample(NAMES, count)
            spelled = [name.replace("\xe9", "e\u0301") if part % 2 else name for name in names]
            categories = dict(zip(rng.sample(range(8), count), spelled, strict=True))
            image = {"id": 1, "file_name": "./" * part + "0.png"}
            file = write_coco(f"{part}.json", categories, images=[image])
            parts.append(stoker.coco(*file, contiguous=rng.random() < 0.5))
            expected[f"{file[1]}/{image['file_name']}"] = names
        joined = join(parts)
        assert joined.classes[: len(parts[0].classes)] == parts[0].classes
        found = {
            path: [joined.classes[label] for label in labels]
            for path, labels in joined.select("path", "labels")
        }
        composed = {p: [name.replace("e\u0301", "\xe9") for name in found[p]] for p in found}
        assert composed == expected
        real = [name[:3] for name in joined.classes if name not in ("N/A", "background")]
        assert len(real) == len(set(real))


def test_padding_stays_unlabelled(write_coco):
    first = stoker.coco(*write_coco("a.json", {1: "cat", 2: "dog"}))
    second = stoker.coco(*write_coco("b.json", {1: "dog"}))
    batch = next(iter(stoker.concat(first, second).batch(2)))
    assert batch.labels.tolist() == [[1, 2], [2, -1]]


@pytest.mark.parametrize("join", [stoker.concat, mix])
@pytest.mark.parametrize("folder_first", [True, False])
@pytest.mark.parametrize(
    ("folders", "cells"),
    [
        (["ant", "cafe\u0301", "dog"], ["dog", "caf\xe9", "bee"]),
        (["1", "2", "10"], ["10", "2", "1"]),
        (["0", "1"], ["1", "0"]),
    ],
)
def test_a_folder_and_a_table(tmp_path, write_images, join, folder_first, folders, cells):
    write_images(tmp_path / "folder", *(f"{name}/0.png" for name in folders))
    write_images(tmp_path / "listed", *(f"{name}/0.png" for name in cells))
    rows = "".join(f"listed/{name}/0.png,{name}\n" for name in cells)
    (tmp_path / "t.csv").write_text(f"image,label\n{rows}", "utf-8")
    parts = [stoker.image_folder(tmp_path / "folder"), stoker.table(tmp_path / "t.csv")]
    joined = join(parts if folder_first else parts[::-1])
    assert len(joined.classes) == len({name[:3] for name in folders + cells})
    pairs = [(path.split("/")[-2], int(label)) for path, label in joined.select("path", "label")]
    assert {name for name, _ in pairs} == {*folders, *cells}
    assert all(joined.classes[label][:3] == name[:3] for name, label in pairs)


def test_filters_see_the_joined_labels(tmp_path, write_images):
    write_images(tmp_path, "a/cat/0.png", "a/dog/0.png", "b/dog/0.png", "b/emu/0.png")
    joined = stoker.concat(stoker.image_folder(tmp_path / "a"), stoker.image_folder(tmp_path / "b"))
    dogs = [sample.path for sample in joined.filter(label="dog").select("path")]
    assert dogs == [str(tmp_path / "a/dog/0.png"), str(tmp_path / "b/dog/0.png")]
