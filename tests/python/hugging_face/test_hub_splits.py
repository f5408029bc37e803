"""Names that could put a file in the wrong split, or a label under the wrong number."""

import shutil

import pyarrow as pa
import pytest
from hugging_face.hub_files import assert_holds, column, embedded, labelled_table, noise, save

import stoker


def save_images(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(noise(number))


@pytest.mark.parametrize(
    "names",
    [
        ["Train/a", "Test/a"],
        ["TRAIN", "TEST"],
        ["TrainSet/a", "testset/a"],
        ["petsTrain/a", "petsTest/a"],
        ["split=train/part-0", "split=test/part-0"],
        ["data/train", "data/test-00000-of-00001"],
        ["train", "test/a"],
        ["train_test_split/train/a", "train_test_split/test/a"],
        ["training/train", "training/test"],
        ["eval_set/train", "eval_set/test"],
        ["train/a", "test/a", "train_test/a"],
        ["train-00000-of-00001", "test-00000-of-00001", "train_extra-00000-of-00001"],
    ],
)
def test_no_table_is_in_two_splits(tmp_path, names):
    files = [
        save(labelled_table([n]), tmp_path / f"{name}.parquet") for n, name in enumerate(names)
    ]
    for path in tmp_path, files:
        assert_holds(stoker.huggingface(path, "train"), [0])
        assert_holds(stoker.huggingface(path, "test"), [1])


@pytest.mark.parametrize("has_metadata", [False, True])
def test_classes_that_are_named_like_splits(tmp_path, has_metadata):
    classes = ["bus", "test_tube", "train"]
    names = [f"{split}/{name}/0.png" for split in ("train", "test") for name in classes]
    save_images(tmp_path, names)
    if has_metadata:
        rows = "".join(f"./{name},{name.split('/')[1]}\n" for name in names)
        (tmp_path / "metadata.csv").write_text("file_name,label\n" + rows)
    assert_holds(stoker.huggingface(tmp_path), [0, 1, 2])
    assert_holds(stoker.huggingface(tmp_path, "test"), [3, 4, 5])
    assert_holds(stoker.huggingface(tmp_path / "train"), [0, 1, 2])


def test_a_split_of_one_class_keeps_its_label(tmp_path):
    save_images(tmp_path, ["train/bus/0.png", "train/car/0.png", "test/car/0.png"])
    assert column(stoker.huggingface(tmp_path, "test"), "label") == [1]
    assert column(stoker.huggingface(tmp_path / "test"), "label") == [1]
    assert column(stoker.open(tmp_path, split="test"), "label") == [1]


def test_shared_metadata_keeps_the_rows_of_a_lost_folder(tmp_path):
    save_images(tmp_path, ["train/a/0.png"])
    rows = "file_name\ntrain/a/0.png\ntrain/b/0.png\ntest/a/0.png\n"
    (tmp_path / "metadata.csv").write_text(rows)
    assert len(stoker.huggingface(tmp_path)) == 2


def test_a_split_with_no_metadata_file_is_not_replaced_by_another(tmp_path):
    save_images(tmp_path, ["train/a/0.png", "train/b/0.png", "test/0.png"])
    (tmp_path / "test/metadata.csv").write_text("file_name,text\n0.png,x\n")
    assert_holds(stoker.huggingface(tmp_path), [0, 1])
    assert column(stoker.huggingface(tmp_path, "test"), "text") == ["x"]


def test_splits_in_the_names_of_images(tmp_path):
    save_images(tmp_path / "stray", ["a/0.png", "b/test.png"])
    assert_holds(stoker.huggingface(tmp_path / "stray"), [0, 1])
    save_images(tmp_path / "all", ["train_0.png", "test_0.png"])
    with pytest.raises(stoker.ArgumentError, match="among those of other splits"):
        stoker.huggingface(tmp_path / "all", "test")


def test_a_repository_of_zip_files(tmp_path):
    save_images(tmp_path, ["train/a/0.png", "train/b/0.png", "test/b/0.png", "set/banner.png"])
    for split in "train", "test":
        shutil.make_archive(tmp_path / "set/data" / split, "zip", tmp_path, split)
    assert_holds(stoker.huggingface(tmp_path / "set"), [0, 1])
    assert column(stoker.huggingface(tmp_path / "set", "test"), "label") == [1]


@pytest.mark.parametrize(
    ("form", "opened"),
    [
        ("data/{}-00000-of-00001.parquet", "data/test-*"),
        ("{}.parquet", "test.parquet"),
        ("{}/0.parquet", "test"),
        ("{}/0.parquet", "test/0.parquet"),
    ],
)
def test_a_split_opened_by_itself_keeps_the_class_numbers(tmp_path, form, opened):
    for split, labels in ("train", ["ant", "dog"]), ("test", ["dog"]):
        table = pa.table({"image": embedded(noise(0) for _ in labels), "label": labels})
        save(table, tmp_path / form.format(split))
    test = stoker.huggingface(tmp_path / opened)
    assert (test.classes, column(test, "label")) == (["ant", "dog"], [1])
