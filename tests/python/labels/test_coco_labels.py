"""How COCO categories become labels: within a file, and between splits."""

import pickle

import pytest

import stoker

ROBOFLOW = {0: ("things", "none"), 1: ("cup", "things"), 2: ("pen", "things")}


def labels(pipe):
    return next(iter(pipe.select("labels"))).labels.tolist()


def targets(pipe, **options):
    return next(iter(pipe.batch(1).loader(as_lists=True, **options))).targets[0]["labels"].tolist()


@pytest.mark.parametrize(
    "categories",
    [
        ROBOFLOW,
        {0: ("cup", "none"), 1: ("cup", "cup"), 2: ("pen", "cup")},
        {0: "pen", 1: "cup", 2: "pen"},
        {0: ("things", "none"), 1: "cup", 2: "pen"},
        {0: "_background_", 1: "cup", 2: "pen"},
    ],
)
def test_a_dummy_category_is_the_background(write_coco, categories, caplog):
    file = write_coco("a.json", categories, used=[1, 2])
    listed = [name if isinstance(name, str) else name[0] for name in categories.values()]
    expected = ["background", "cup", "pen"]
    for options in [
        {},
        {"contiguous": True},
        *({"classes": c} for c in (expected, listed, [0, 1, 2])),
    ]:
        pipe = stoker.coco(*file, **options)
        assert (pipe.classes, targets(pipe)) == (expected, [1, 2])
    assert labels(stoker.coco(*file, classes=["pen", "cup"])) == [1, 0]
    assert labels(stoker.coco(*file, contiguous=True, as_listed=True)) == [2, 3]
    assert not caplog.text


@pytest.mark.parametrize(
    "categories", [{0: "cup", 1: "pen"}, {0: ("cup", "none"), 1: ("pen", "none")}]
)
def test_a_real_class_with_no_objects_keeps_its_place(write_coco, categories):
    file = write_coco("a.json", categories, used=[1])
    assert (stoker.coco(*file).classes, targets(stoker.coco(*file))) == (["cup", "pen"], [1])
    assert labels(stoker.coco(*file, contiguous=True)) == [2]


def test_two_real_categories_of_one_name(write_coco):
    file = write_coco("a.json", {1: "crane", 2: "pen", 3: "crane"})
    assert labels(stoker.coco(*file, classes=stoker.coco(*file).classes)) == [1, 2, 3]
    assert labels(stoker.coco(*file, classes=["pen", "crane"])) == [1, 0, 1]


def test_lists_refuse_a_real_class_with_label_zero(write_coco):
    file = write_coco("a.json", {0: "cup", 1: "pen"})
    pipe = stoker.coco(*file)
    for refused in (
        pipe,
        stoker.coco(*write_coco("b.json", {1: "cup", 2: "pen"}), classes=["cup", "pen"]),
        stoker.concat(pipe, pipe),
        pipe.map(lambda image: image),
    ):
        with pytest.raises(stoker.ArgumentError, match=r"'cup' has the label 0.*contiguous=True"):
            targets(refused)
    assert labels(pipe) == targets(pipe, zero_is_background=False) == [0, 1]
    assert targets(stoker.coco(*file, classes={"cup": 0, "pen": 1})) == [0, 1]
    assert targets(stoker.coco(*file, contiguous=True)) == [1, 2]
    assert targets(pipe.map(lambda labels: {"labels": labels + 1})) == [1, 2]


def test_a_preview_shows_label_zero(write_coco, tmp_path):
    stoker.coco(*write_coco("a.json", {0: "cup"})).batch(1).preview().save(tmp_path / "preview.png")
    assert (tmp_path / "preview.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("contiguous", [False, True])
@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("annotations/instances_train2017.json", "annotations/instances_val2017.json"),
        ("train/_annotations.coco.json", "valid/_annotations.coco.json"),
        ("train/annotations/all.json", "test/annotations/all.json"),
    ],
)
def test_a_held_out_file_takes_the_training_labels(write_coco, train, val, contiguous):
    write_coco("annotations/person_keypoints_train2017.json", {1: "dog"})
    trained = stoker.coco(
        *write_coco(train, {2: "ant", 4: "caf\xe9", 6: "dog"}), contiguous=contiguous
    )
    file = write_coco(val, {1: "dog", 2: "cafe\u0301", 4: "emu", 9: "fox"})
    pipe = stoker.coco(*file, contiguous=contiguous)
    assert pipe.classes[: len(trained.classes)] == trained.classes
    assert [pipe.classes[label] for label in labels(pipe)] == ["dog", "caf\xe9", "emu", "fox"]
    assert labels(pipe) == ([3, 2, 4, 5] if contiguous else [6, 4, 7, 9])
    assert labels(pickle.loads(pickle.dumps(pipe))) == labels(pipe)
    assert labels(stoker.coco(*file, as_listed=True)) == [1, 2, 4, 9]
    assert labels(stoker.coco(*file, classes=trained.classes)) == labels(pipe)[:2]


def test_held_out_files_with_other_categories_or_none(write_coco, tmp_path):
    write_coco("train.json", {3: "ant", 5: "bee"})
    assert labels(stoker.coco(*write_coco("val.json", {3: "cup", 4: "pen"}))) == [3, 4]
    unnamed = write_coco("test.json", {}, used=[5])
    assert labels(stoker.coco(*unnamed, contiguous=True)) == [2]
    (tmp_path / "train.json").write_text("{")
    assert labels(stoker.coco(*unnamed, contiguous=True)) == [1]


def test_only_the_end_of_a_large_training_file_is_read(write_coco, server, tmp_path):
    def write(categories):
        path, _ = write_coco("served/train.json", categories)
        path.write_text(path.read_text().replace("{", "{" + " " * 6_000_000, 1))

    write({1: "ant", 2: "bee"})
    write_coco("served/val.json", {1: "ant", 2: "bee"})
    assert labels(stoker.coco(f"{server.url}/val.json", tmp_path)) == [1, 2]
    assert 0 < sum(size for name, size in server.sent if name == "train.json") < 2_000_000
    write({1: "bee", 2: "ant"})
    assert labels(stoker.coco(f"{server.url}/val.json", tmp_path)) == [2, 1]
