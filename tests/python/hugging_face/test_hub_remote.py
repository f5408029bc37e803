"""Data sets on a mock of the Hub, and in other remote storage."""

import os
import re

import pyarrow as pa
import pytest
from hugging_face.hub_files import (
    CLASSES,
    FILE,
    assert_holds,
    column,
    labelled_table,
    noise,
    pixels_of,
    save,
    save_shards,
)

import stoker


def upload(web, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    web.files |= {str(path.relative_to(folder)): path.read_bytes() for path in files}


def bytes_asked(web):
    spans = (re.findall(r"\d+", headers.get("Range", "")) for _, _, headers in web.requests)
    return sum(int(span[1]) - int(span[0]) + 1 for span in spans if span)


@pytest.mark.parametrize(
    ("protocol", "options"),
    [
        ("hf", {"write_page_index": True, "data_page_size": 1, "write_batch_size": 2}),
        ("hf", {"compression": "snappy", "use_dictionary": True, "row_group_size": 4}),
        ("http", {"ending": "arrow", "row_group_size": 4}),
        ("s3", {"compression": "zstd"}),
    ],
)
def test_a_remote_repository(tmp_path, web, protocol, options):
    save_shards(tmp_path / "set/data", "train", range(16), **options)
    save_shards(tmp_path / "set/data", "test", [20, 21], **options)
    card = "---\nconfigs:\n- config_name: default\n  data_files:\n"
    card += "".join(f"  - {{split: {s}, path: data/{s}-*}}\n" for s in ("train", "test")) + "---\n"
    (tmp_path / "set/README.md").write_text(card)
    upload(web, tmp_path / "set")
    root, storage = web.play(protocol)
    pipe = stoker.open(root, storage_options=storage)
    assert pipe.classes == CLASSES
    assert_holds(pipe, range(16))
    assert_holds(pipe.filter(label="ant"), range(1, 16, 3))
    order = list(map(int, column(pipe.shuffle(1), "index")))
    assert sorted(order) == list(range(16)) != order
    assert_holds(stoker.Pipeline.from_json(pipe.shuffle(1).to_json()), order)
    assert_holds(stoker.huggingface(root, "test", storage_options=storage), [20, 21])
    assert_holds(stoker.huggingface(f"{root}/data/test-*", storage_options=storage), [20, 21])


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_only_the_needed_columns_are_fetched_and_only_once(tmp_path, web, ending):
    table = labelled_table(range(64), 100, unused=[os.urandom(50_000) for _ in range(64)])
    options = {"write_page_index": True, "row_group_size": 32, "write_batch_size": 4}
    upload(web, save(table, tmp_path / f"set/a.{ending}", data_page_size=1, **options).parent)
    pipe = stoker.huggingface(f"{web.url}/a.{ending}")
    assert len(column(pipe, "label")) == 64
    assert bytes_asked(web) < 150_000
    web.requests.clear()
    assert len(column(pipe, "image", threads=0)) == 64  # Threads would read the next epochs too.
    assert 1 <= bytes_asked(web) / (64 * len(noise(0, 100))) < 1.1


def test_remote_images_by_address_and_by_metadata(tmp_path, web):
    web.files = {"train/a.png": noise(0), "train/metadata.csv": b"file_name,text\na.png,hello\n"}
    table = pa.table({"image": pa.array([(None, f"{web.url}/train/a.png")], FILE)})
    by_address = stoker.huggingface(save(table, tmp_path / "a.parquet"))
    assert (column(by_address, "image")[0] == pixels_of(noise(0))).all()
    root, storage = web.play("hf")
    image, text = next(iter(stoker.open(root, storage_options=storage)))
    assert ((image == pixels_of(noise(0))).all(), text) == (True, "hello")


def test_a_failed_request_is_not_remembered_as_damage(tmp_path, web):
    upload(web, save(labelled_table(range(3)), tmp_path / "set/a.parquet").parent)
    pipe = stoker.huggingface(f"{web.url}/a.parquet?signature=secret")
    web.override = lambda request: (403, {}, b"")
    with pytest.raises(stoker.ReadError, match=r"a\.parquet") as raised:
        column(pipe, "label")
    web.override = lambda request: None
    assert_holds(pipe, range(3))
    assert "secret" not in f"{raised.value} {column(pipe, 'path')} {pipe}"


def test_the_hubs_converted_branch(tmp_path, web):
    save(labelled_table([0, 1]), tmp_path / "set/default/train/0000.parquet")
    save(labelled_table([2]), tmp_path / "set/default/test/0000.parquet")
    upload(web, tmp_path / "set")
    _, storage = web.play("hf")
    web.service = lambda path, query: web.as_hub(path.replace("refs/convert/parquet", "v2"), query)
    root = "hf://datasets/me/set@refs/convert/parquet"
    assert_holds(stoker.open(root, storage_options=storage), [0, 1])
    assert_holds(stoker.huggingface(root, "test", storage_options=storage), [2])
