"""Labels from the names of folders, in image_folder and clips."""

import pickle
import random
import unicodedata

import pytest

import stoker

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture(params=["image_folder", "clips"])
def tree(request, tmp_path, write_images):
    """Makes class folders with one sample each, and returns the function that opens them."""
    is_video = request.param == "clips"

    def make(*folders, root=tmp_path):
        write_images(root, *(f"{name}{'/video' * is_video}/0.png" for name in folders))
        if is_video:
            return lambda path, **options: stoker.clips(path, 1, **options)
        return stoker.image_folder

    return make


def labels(pipe):
    return [int(sample.label) for sample in pipe.select("label")]


@pytest.mark.parametrize(
    ("train", "held_out"),
    [
        ("train", "val"),
        ("Training", "Testing"),
        ("train2017", "val2017"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "valid/images"),
        ("training_set", "validation"),
    ],
)
def test_a_held_out_split_takes_the_training_numbering(tree, tmp_path, train, held_out):
    source = tree(*(f"{train}/{name}" for name in "abcd"), f"{held_out}/b", f"{held_out}/d")
    pipe = source(tmp_path / held_out)
    assert (pipe.classes, labels(pipe)) == (list("abcd"), [1, 3])
    assert labels(pickle.loads(pickle.dumps(pipe))) == [1, 3]
    assert sorted(labels(source(tmp_path / held_out, classes=["d", "c", "b"]))) == [0, 2]
    assert labels(source(tmp_path / held_out, as_listed=True)) == [0, 1]


def test_shared_classes_have_one_label_and_no_image_is_lost(tree, tmp_path):
    rng = random.Random(0)
    for trial in range(30):
        root = tmp_path / str(trial)
        trained, held_out = (sorted(rng.sample("abcdefg", rng.randint(2, 4))) for _ in range(2))
        paths = [f"train/{name}" for name in trained] + [f"val/{name}" for name in held_out]
        source = tree(*paths, root=root)
        train, val = source(root / "train"), source(root / "val")
        assert train.classes == trained
        assert [val.classes[label] for label in labels(val)] == held_out
        if set(trained) & set(held_out):
            assert val.classes[: len(trained)] == trained
        else:
            assert val.classes == held_out


def test_the_training_split_is_found_from_any_path(tree, tmp_path, monkeypatch):
    source = tree("train/a", "train/b", "train/.ipynb_checkpoints", "train_old/b", "val/b")
    monkeypatch.chdir(tmp_path / "val")
    for path in (".", "../val/", "b/.."):
        assert labels(source(path)) == [1]


def test_remote_splits(tree, server):
    source = tree("train/a", "train/b c", "train/d", "val/b c", "val/d", root=server.folder)
    assert labels(source(f"{server.url}/val")) == [1, 2]
    with pytest.raises(stoker.ArgumentError, match="splits"):
        source(server.url)
    server.fault = lambda name: 403 if name == server.folder.name else None
    assert labels(source(f"{server.url}/val/")) == [1, 2]


def test_splits_in_a_bucket(tree, tmp_path):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    source = tree("train/a", "train/b", "test/b")
    memory.put(f"{tmp_path}/", "/class-folders/", recursive=True)
    try:
        assert labels(source("memory://class-folders/test")) == [1]
    finally:
        memory.rm("/class-folders", recursive=True)


def test_two_training_splits_that_differ_are_an_error(tree, tmp_path):
    source = tree("train1/a", "train1/b", "train2/b", "train2/c", "val/b", "val2/c")
    with pytest.raises(stoker.ArgumentError, match=r"train1.* or .*train2.*classes="):
        source(tmp_path / "val")
    assert source(tmp_path / "val2").classes == ["b", "c"]


def test_names_match_across_unicode_forms_and_letter_case(tree, tmp_path):
    source = tree("train/a", f"train/{COMPOSED}", "train/dog", f"val/{DECOMPOSED}", "val/Dog")
    assert labels(source(tmp_path / "val")) == [2, 1]
    assert labels(source(tmp_path / "val", classes=["a", COMPOSED])) == [1]
    tree(f"train/{DECOMPOSED}")
    assert labels(source(tmp_path / "train")) == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("folders", "advice"),
    [
        (["train/cat", "train/dog", "test/cat"], r"splits. Open one of them, as in .*/train\"\)"),
        (["Training", "Validation", "extra"], "splits"),
        (["trainA", "trainB", "testA", "testB"], "splits"),
        (["train/cat", "train/dog"], "splits"),
        (["obj_train_data"], "splits"),
        (["images", "labels"], r"image_pairs\(.*/images\", .*/labels\"\)"),
        (["JPEGImages", "SegmentationClass", "SegmentationObject"], "image_pairs"),
        (["train", "train_masks"], "image_pairs"),
        (["images"], r"table\(\), coco\(\), yolo\(\) or voc\(\)"),
        (["images/train", "images/val"], r"splits lie one level down.*/images/train\"\)"),
        (["PetImages/Cat", "PetImages/Dog"], r"one level down \(Cat, Dog\)"),
    ],
)
def test_folders_that_are_not_classes_are_an_error(tree, tmp_path, folders, advice):
    source = tree(*folders)
    with pytest.raises(stoker.ArgumentError, match=f"{advice}.*classes="):
        source(tmp_path)
    names = sorted({name.split("/")[0] for name in folders})
    assert source(tmp_path, classes=names).classes == names
    assert source(tmp_path, as_listed=True).classes == names


@pytest.mark.parametrize(
    "names",
    [
        ["bus", "car", "train"],
        ["freight_train", "test_tube"],
        ["invalid", "valid"],
        ["mask", "no_mask"],
        ["cat_images", "dog_images"],
        ["drawings", "photos"],
        ["apple", "book", "cat", "dog", "test", "train"],
        ["cat"],
    ],
)
def test_classes_with_such_names_are_classes(tree, tmp_path, names):
    assert tree(*names)(tmp_path).classes == names


def test_tiny_imagenet(tmp_path, write_images):
    write_images(tmp_path, "train/n1/images/0.png", "train/n2/images/0.png", "val/images/0.png")
    assert stoker.image_folder(tmp_path / "train").classes == ["n1", "n2"]
    with pytest.raises(stoker.ArgumentError, match=r"\(images\) .*table\(\).*labels=False"):
        stoker.image_folder(tmp_path / "val")
    assert len(stoker.image_folder(tmp_path / "val", labels=False)) == 1


def test_a_flat_folder_with_one_sub_folder_is_an_error(tmp_path, write_images):
    write_images(tmp_path, "0.png", "1.png", "2.png", "rejected/3.png")
    with pytest.raises(stoker.ArgumentError, match=r"another 3 lie beside them.*labels=False"):
        stoker.image_folder(tmp_path)
