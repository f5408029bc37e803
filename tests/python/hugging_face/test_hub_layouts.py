"""Finding a split's files, against what `datasets` finds."""

import pickle
import shutil

import pyarrow as pa
import pytest
from hugging_face.hub_files import (
    CLASSES,
    assert_holds,
    assert_reads_like,
    column,
    labelled_table,
    noise,
    save,
    save_shards,
)
from storage.mock_services import run_command

import stoker
from stoker import ops

CARD = """---
configs:
- config_name: small
  data_files: small/*.parquet
- config_name: full
  default: true
  data_files:
  - split: train
    path: [extra/b.parquet, full/a-*]
  - split: held_out
    path: "**/c.parquet"
dataset_info:
- config_name: small
  features:
  - {name: image, dtype: image}
  - name: label
    dtype: {class_label: {names: {'0': 'on', '1': 'off', '2': '007'}}}
---
# Text
"""


@pytest.fixture
def labelled(datasets):
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=CLASSES)}
    rows = {"image": [noise(n) for n in range(12)], "label": [n % 3 for n in range(12)]}
    return datasets.Dataset.from_dict(rows, datasets.Features(features))


@pytest.mark.parametrize("opener", [stoker.huggingface, stoker.open])
def test_a_snapshot(tmp_path, labelled, opener):
    (tmp_path / "data").mkdir()
    for shard in range(2):
        labelled.shard(2, shard).to_parquet(tmp_path / f"data/train-0000{shard}-of-00002.parquet")
    labelled.select([4]).to_parquet(tmp_path / "data/validation-00000-of-00001-0a1b.parquet")
    (tmp_path / "README.md").write_text("# No YAML")
    (tmp_path / "banner.png").write_bytes(noise(0))
    assert opener(tmp_path).classes == CLASSES
    assert opener(tmp_path).records_per_file == [6, 6]
    assert_holds(opener(tmp_path), range(12))
    assert_holds(opener(tmp_path, split="val"), [4])
    assert_holds(opener(tmp_path / "data"), range(12))
    assert_holds(opener(tmp_path / "data/*.parquet", split="validation"), [4])
    with pytest.raises(stoker.ArgumentError, match=r"no split 'test'.*train, validation"):
        opener(tmp_path, split="test")


def test_subsets_in_the_card(tmp_path, datasets):
    names = ["small/a", "full/a-1", "full/a-0", "extra/b", "extra/deep/c"]
    for number, name in enumerate(names):
        table = labelled_table([number])
        save(table if number else table.replace_schema_metadata(), tmp_path / f"{name}.parquet")
    (tmp_path / "README.md").write_text(CARD)
    for config, split in (None, "train"), ("full", "held_out"), ("small", "train"):
        reference = datasets.load_dataset(str(tmp_path), config, split=split)
        pipe = stoker.huggingface(tmp_path, split, config=config)
        assert_reads_like(pipe, reference, image="image", label="label")
        assert pipe.classes == reference.features["label"].names
    with pytest.raises(stoker.ArgumentError, match=r"no subset 'big'.*config=.*small, full"):
        stoker.huggingface(tmp_path, config="big")
    (tmp_path / "README.md").write_bytes(CARD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert_holds(stoker.open(tmp_path), [3, 2, 1])
    (tmp_path / "README.md").write_text(CARD.replace("default: true", "default: [true"))
    with pytest.raises(stoker.DecodeError, match=r"README\.md: line 7 is not valid YAML"):
        stoker.huggingface(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ("train.parquet", "test.parquet"),
        ("sets/my_training.parquet", "sets/eval-1.parquet"),
        ("train/part-00000-of-00001.parquet", "test/part-00000-of-00001.parquet"),
        ("default/train/0000.parquet", "default/test/0000.parquet"),
        ("plain_text/partial-train/0000.parquet", "plain_text/partial-test/0000.parquet"),
    ],
)
def test_names_show_the_splits(tmp_path, names):
    for number, name in enumerate(names):
        save(labelled_table([number]), tmp_path / name)
    assert_holds(stoker.open(tmp_path), [0])
    assert_holds(stoker.open(tmp_path, split="test"), [1])


def test_converted_subsets_are_never_merged(tmp_path):
    save(labelled_table([0]), tmp_path / "en/train/0000.parquet")
    save(labelled_table([1]), tmp_path / "fr/train/0000.parquet")
    with pytest.raises(stoker.ArgumentError, match=r"several subsets.*config=.*en, fr"):
        stoker.huggingface(tmp_path)
    assert_holds(stoker.huggingface(tmp_path, config="fr"), [1])


def test_the_hubs_cache(tmp_path):
    blob = save(labelled_table([5]), tmp_path / "blobs/0a1b")
    (tmp_path / "snapshots/old").mkdir(parents=True)
    (tmp_path / "snapshots/new/data").mkdir(parents=True)
    (tmp_path / "snapshots/new/data/train-00000-of-00001.parquet").symlink_to(blob)
    (tmp_path / "refs").mkdir()
    (tmp_path / "refs/main").write_text("new")
    assert_holds(stoker.open(tmp_path), [5])


def test_an_unfinished_download_is_refused(tmp_path):
    save_shards(tmp_path / "data", "train", range(6), 3)
    (tmp_path / "data/train-00001-of-00003.parquet").unlink()
    with pytest.raises(stoker.NotFoundError, match=r"00001-of-00003 is missing.*data/train-\*"):
        stoker.huggingface(tmp_path)
    assert_holds(stoker.huggingface(tmp_path / "data/train-*"), [0, 1, 4, 5])


def test_a_name_on_the_hub_needs_its_protocol():
    with pytest.raises(stoker.NotFoundError, match="hf://datasets/me/set"):
        stoker.huggingface("me/set")


def test_save_to_disk(tmp_path, labelled):
    parts = labelled.train_test_split(4, seed=0)
    parts.save_to_disk(tmp_path / "both", num_shards={"train": 3, "test": 1})
    parts["test"].save_to_disk(tmp_path / "one")
    for path, split, reference in [
        *(("both", None, "train"), ("both", "test", "test")),
        *(("both/test", None, "test"), ("both/test", "test", "test"), ("one", None, "test")),
    ]:
        pipe = stoker.open(tmp_path / path, split=split)
        assert pipe.classes == CLASSES
        assert_reads_like(pipe, parts[reference], image="image", label="label")


def test_the_cache_of_load_dataset(tmp_path, datasets):
    save_shards(tmp_path / "set/data", "train", range(6))
    save_shards(tmp_path / "set/data", "test", [7, 8])
    loaded = datasets.load_dataset(str(tmp_path / "set"), cache_dir=str(tmp_path / "cache"))
    loaded["train"].map(lambda row: {"label": 0})  # This leaves another Arrow file there.
    assert_holds(stoker.open(tmp_path / "cache/set"), range(6))
    assert_holds(stoker.huggingface(tmp_path / "cache", "test"), [7, 8])
    assert_holds(stoker.open(loaded["test"].cache_files[0]["filename"]), [7, 8])
    assert_holds(stoker.huggingface(loaded, "test"), [7, 8])
    with pytest.raises(stoker.ArgumentError, match="no split 'test'"):
        stoker.huggingface(loaded["train"], "test")


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_dataset_after_its_own_steps(tmp_path, datasets, labelled, is_mapped):
    if is_mapped:
        labelled.save_to_disk(tmp_path, num_shards=2)
        labelled = datasets.load_from_disk(tmp_path)
    for dataset in [
        labelled,
        labelled.select(range(3, 10)),
        labelled.shuffle(1).select([5, 5, 0]),
        labelled.filter(lambda label: label != 1, input_columns="label"),
        labelled.train_test_split(5, seed=0)["test"],
        labelled.map(lambda label: {"label": 2 - label}, input_columns="label"),
        datasets.concatenate_datasets([labelled.select([3, 1]), labelled]),
    ]:
        pipe = stoker.huggingface(dataset)
        assert_reads_like(pipe, dataset, image="image", label="label")
        assert len(pipe.filter(label="no")) == list(dataset["label"]).count(2)
    assert_reads_like(pickle.loads(pickle.dumps(pipe)), dataset, image="image", label="label")
    renamed = stoker.huggingface(labelled.rename_columns({"image": "img", "label": "kind"}))
    assert_holds(renamed, range(12))


def test_a_dataset_that_cannot_be_read_as_it_is(datasets, labelled):
    with pytest.raises(stoker.ArgumentError, match="has a transform"):
        stoker.huggingface(labelled.with_transform(lambda rows: rows))
    with pytest.raises(stoker.ArgumentTypeError, match="hf://"):
        stoker.huggingface(object.__new__(datasets.IterableDataset))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_folder_with_metadata(tmp_path, datasets, ending):
    pandas = pytest.importorskip("pandas")
    for split, numbers in ("train", [2, 0, 1]), ("test", [3]):
        (tmp_path / split / "sub").mkdir(parents=True)
        for number in numbers:
            (tmp_path / f"{split}/sub/{number}.png").write_bytes(noise(number))
            (tmp_path / f"{split}/m{number}.png").write_bytes(noise(number, mode="L", high=3))
        frame = pandas.DataFrame(
            {
                "file_name": f"sub/{n}.png",
                "mask_file_name": f"m{n}.png",
                "text": f'"é", {n}',
                "n": n,
            }
            for n in numbers
        )
        path = tmp_path / split / f"metadata.{ending}"
        if ending == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{ending}")(path, index=False)
    for split in "train", "test":
        reference = datasets.load_dataset("imagefolder", data_dir=str(tmp_path), split=split)
        pipe = stoker.open(tmp_path, split=split)
        assert pipe.fields == {"image": "image", "mask": "mask", "text": "text", "n": "array"}
        assert_reads_like(pipe, reference, image="image", mask="mask", text="text", n="n")
    assert column(pipe, "path") == [str(tmp_path / "test/sub/3.png")]
    (tmp_path / "test/sub/3.png").unlink()
    with pytest.raises(stoker.NotFoundError, match=rf"metadata\.{ending}, row 0.*3\.png"):
        list(pipe)


def test_class_names_in_metadata_keep_the_training_splits_numbers(tmp_path):
    for split, labels in ("train", ["cat", "ant", "dog"]), ("test", ["dog", "", "bee"]):
        (tmp_path / split).mkdir()
        (tmp_path / split / "a.png").write_bytes(noise(0))
        rows = "".join(f"a.png,{label}\n" for label in labels)
        (tmp_path / split / "metadata.csv").write_text("file_name,label\n" + rows)
    test = stoker.huggingface(tmp_path, "test")
    assert (test.classes, column(test, "label")) == (["ant", "cat", "dog", "bee"], [2, -1, 3])


def test_a_repository_of_class_folders(tmp_path):
    for number, name in enumerate(["train/a", "train/b", "test/b"]):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "0.png").write_bytes(noise(number))
    assert_holds(stoker.huggingface(tmp_path), [0, 1])
    assert column(stoker.huggingface(tmp_path, "test"), "label") == [1]
    (tmp_path / "train/metadata.csv").write_text("file_name,text\na/0.png,x\n")
    assert stoker.open(tmp_path / "train").classes == ["a", "b"]


def test_steps_states_and_saved_pipelines(tmp_path):
    save_shards(tmp_path / "set/data", "train", range(24), 3, row_group_size=3)
    source = stoker.huggingface(tmp_path / "set")
    assert_holds(source.filter(label="ant"), range(1, 24, 3))
    assert sorted(next(iter(source.balanced(3, 2))).label) == [0, 0, 1, 1, 2, 2]
    pipe = source.shuffle(3).select("index")
    order = column(pipe, "index")
    assert sorted(order) == list(range(24)) != order
    assert sorted(i for rank in (0, 1) for i in column(pipe.shard(rank, 2), "index")) == sorted(
        order
    )
    assert column(stoker.Pipeline.from_json(pipe.to_json()), "index") == order
    assert column(pickle.loads(pickle.dumps(pipe)), "index") == order

    loader = pipe.batch(4).loader()
    batches = iter(loader)
    next(batches), next(batches)
    shutil.copytree(tmp_path / "set", tmp_path / "moved")
    resumed = stoker.huggingface(tmp_path / "moved").shuffle(3).select("index").batch(4).loader()
    resumed.load_state_dict(loader.state_dict())
    assert [index for batch in resumed for index in batch[0]] == order[8:]

    saved = pipe.to_json()
    save_shards(tmp_path / "set/data", "train", range(24), 3, side=13)
    with pytest.raises(stoker.StateError, match="data has changed"):
        stoker.Pipeline.from_json(saved)


def test_the_commands(tmp_path, data, cache, capsys):
    photos = sorted((data / "large-photos").glob("kodim*.jpg"))[:4]
    images = pa.array([{"bytes": each.read_bytes(), "path": each.name} for each in photos])
    table = labelled_table(range(4)).set_column(0, "image", images)
    save(table, tmp_path / "set/data/train-00000-of-00001.parquet")
    folder = tmp_path / "set"
    assert "4 samples" in run_command(capsys, "check", folder)
    run_command(capsys, "index", folder)
    assert list(cache.glob("seek-index*/**/*.seek"))
    run_command(capsys, "preview", folder, "-o", tmp_path / "sheet.png")
    assert (tmp_path / "sheet.png").exists()
    run_command(capsys, "pack", folder, tmp_path / "packed")
    crop = ops.RandomResizedCrop(32)
    batches = [
        next(iter(stoker.open(path).map(crop).batch(4))) for path in (folder, tmp_path / "packed")
    ]
    assert sorted(batches[0].label) == sorted(batches[1].label) == [0, 0, 1, 2]
    from_files = next(iter(stoker.image_files(photos).map(crop).batch(4)))
    assert (batches[0].image == from_files.image).all()


def test_table_leaves_the_images_in_their_files(tmp_path):
    save_shards(tmp_path, "train", range(6), side=100)
    pipe = stoker.table(tmp_path / "train-*.parquet", classes=["ant", "no", "zebra"])
    assert column(pipe, "label") == [2, 0, 1] * 2
    pipe = stoker.table(tmp_path)
    assert pipe.classes == CLASSES
    saved = pickle.dumps(pipe)
    assert len(saved) < 2 * len(noise(0, 100))
    assert_holds(pickle.loads(saved), range(6), 100)

    # A state of the same rows in memory fits, so the order has not changed.
    held = stoker.table(labelled_table(range(6), 100)).shuffle(1).batch(2).loader()
    batches = iter(held)
    next(batches), next(batches)
    loader = pipe.shuffle(1).batch(2).loader()
    loader.load_state_dict(held.state_dict())
    assert (next(iter(loader)).image == next(batches).image).all()


def test_one_metadata_file_above_the_splits_is_divided(tmp_path):
    for split in "train", "val":
        (tmp_path / split).mkdir()
        (tmp_path / split / "a.png").write_bytes(noise(0))
    (tmp_path / "metadata.csv").write_text("file_name,text\ntrain/a.png,t\nval/a.png,v\n")
    assert column(stoker.open(tmp_path), "text") == ["t"]
    assert column(stoker.open(tmp_path, split="val"), "text") == ["v"]


def test_a_zipped_repository_with_a_damaged_first_file(tmp_path, capsys):
    save_shards(tmp_path / "set/data", "train", range(6))
    (tmp_path / "set/data/train-00000-of-00002.parquet").write_bytes(b"PAR1")
    save(labelled_table([9]), tmp_path / "set/.cache/data/train-00000-of-00001.parquet")
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    for path in tmp_path / "set", archive:
        assert_holds(stoker.open(path).listed([1, 2, 3]), [3, 4, 5])
        assert "train-00000-of-00002.parquet, row 0" in run_command(capsys, "check", path)


def test_metadata_as_people_save_it(tmp_path, caplog):
    (tmp_path / "\xe9.png").write_bytes(noise(0))
    text = "File Name;label\r\ne\u0301.png;cat\r\n;Cat\r\n"
    (tmp_path / "metadata.csv").write_bytes(text.encode("utf-16"))
    pipe = stoker.open(tmp_path)
    assert "'Cat' and 'cat' count as two classes" in caplog.text
    assert next(iter(pipe.batch(2).loader(on_error="mask"))).valid.tolist() == [True, False]
