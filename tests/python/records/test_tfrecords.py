import gzip
import json
import os
import pickle
import shutil
import struct
import zlib

import numpy as np
import pytest
from records.shard_files import (
    assert_numbered_images,
    column,
    image_records,
    pixels,
    png,
    validity,
    write,
)

import stoker
from stoker._io.shards import encode_record, write_manifest
from stoker._tools.check import check


def records(tmp_path, examples):
    return write(tmp_path / "data.tfrecord", map(encode_record, examples))


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        zlib.compress,
        lambda content: gzip.compress(content[:99]) + gzip.compress(content[99:]),
    ],
)
def test_compression_is_told_by_content(tmp_path, pack):
    path = write(tmp_path / "data.bin", [pack(b"".join(image_records(5)))])
    for _ in ("scanned", "cached"):
        assert_numbered_images(stoker.tfrecords(path), 5)
    assert_numbered_images(stoker.open(path), 5)


def test_a_plain_record_whose_length_starts_like_zlib(tmp_path):
    overhead = len(encode_record({"data": bytes(40000)})) - 16 - 40000
    path = records(tmp_path, [{"data": bytes(0x9C78 - overhead)}])
    assert path.read_bytes()[:2] == b"\x78\x9c"
    assert len(column(stoker.tfrecords(path), "data")[0]) == 0x9C78 - overhead


def test_ways_to_name_shards(tmp_path, monkeypatch):
    folder = tmp_path / "odd [1] {a}"
    folder.mkdir()
    paths = [write(folder / f"x-{i:05}-of-00003", image_records(2, 2 * i)) for i in range(3)]
    (folder / "labels.txt").write_text("cat\n")
    (folder / "._x-00000-of-00003").write_text("from macOS")
    assert_numbered_images(stoker.tfrecords(paths), 6)
    assert_numbered_images(stoker.tfrecords(set(paths)), 6)
    assert_numbered_images(stoker.tfrecords(folder), 6)
    assert_numbered_images(stoker.open(folder), 6)
    monkeypatch.chdir(folder)
    patterns = ["*", "x-*", "x-{00000..00002}-of-00003", "x-0000{0,1,2}-*", "x@3", "."]
    sources = [opener(text) for text in patterns for opener in (stoker.tfrecords, stoker.open)]
    monkeypatch.chdir("/")
    for source in sources:
        assert_numbered_images(source, 6)


@pytest.mark.parametrize(
    ("pattern", "error", "words"),
    [
        ("none-*", stoker.NotFoundError, "no file matches"),
        ("none.tfrecord", stoker.NotFoundError, "no such file"),
        ("{0..3}.tfrecord", stoker.NotFoundError, "1.tfrecord: .* 3 of the 4"),
        ("{0..9999}{0..9999}", stoker.ArgumentError, "more than 1,000,000"),
        ("empty", stoker.NotFoundError, "no records"),
        ("text", stoker.DecodeError, "text, record 0 at offset 0: .* CRC"),
        ("xz", stoker.DecodeError, "xz file"),
    ],
)
def test_what_cannot_be_opened(tmp_path, pattern, error, words):
    write(tmp_path / "0.tfrecord", image_records(1))
    write(tmp_path / "empty", [])
    write(tmp_path / "text", [b"not a record at all"])
    write(tmp_path / "xz", [b"\xfd7zXZ\0" + bytes(20)])
    with pytest.raises(error, match=words):
        stoker.tfrecords(tmp_path / pattern)


def test_imagenet_keys_and_labels(tmp_path):
    labels = (1, 1000, 7)
    path = records(
        tmp_path, [{"image/encoded": png(n), "image/class/label": n, "x": 0} for n in labels]
    )
    assert list(stoker.tfrecords(path).fields) == ["image", "label"]
    assert column(stoker.tfrecords(path, label_offset=1, classes=1000), "label") == [0, 999, 6]
    with pytest.raises(stoker.ShapeError, match=r"record 1 .* from 0 to 999.*label_offset=1"):
        column(stoker.tfrecords(path, classes=1000), "label", on_error="replace")
    with pytest.raises(stoker.ShapeError, match="the label is 1, but labels must be at least 2"):
        column(stoker.tfrecords(path, label_offset=2), "label")
    with pytest.raises(stoker.ArgumentError, match="pass label_offset=1"):
        stoker.tfrecords(path, label_offset=-1)
    with pytest.raises(stoker.ArgumentError, match="image/class/label, image/encoded, x"):
        stoker.tfrecords(path, image="picture")


def test_labels_of_other_forms(tmp_path):
    path = records(
        tmp_path,
        [{"name": "dog", "tags": [1, 3], "score": 0.5}, {"name": "cat", "tags": [2], "score": 2.0}],
    )
    assert column(stoker.tfrecords(path, label="name", classes=["cat", "dog"]), "label") == [1, 0]
    assert column(stoker.tfrecords(path, label="tags", label_offset=1), "label") == [[0, 2], [1]]
    assert column(stoker.tfrecords(path, label="score"), "label") == [0.5, 2.0]
    with pytest.raises(stoker.ShapeError, match="list them in classes="):
        column(stoker.tfrecords(path, label="name"), "label")


def test_features_by_name_with_defaults(tmp_path):
    path = records(
        tmp_path,
        [
            {"image": png(0), "id": "a", "weight": 0.25, "box/x": [0.5, 1.0], "words": ["x", "yz"]},
            {"image": png(1), "id": "b", "box/x": [], "words": ["\0"]},
        ],
    )
    source = stoker.tfrecords(
        path,
        features={"id": {"kind": "text"}, "weight": "weight", "xs": "box/x", "words": "words"},
        defaults={"weight": 1, "absent": np.array([4, 5])},
    )
    assert column(source, "id") == ["a", "b"]
    assert column(source, "weight") == [0.25, 1.0]
    assert column(source, "absent") == [[4, 5], [4, 5]]
    (batch,) = source.select("xs", "xs_count", "words", "words_lengths").batch(2)
    assert batch.xs.tolist() == [[0.5, 1.0], [0, 0]]
    assert batch.xs_count.tolist() == [2, 0]
    assert batch.words.tobytes() == b"x\0yz\0\0\0\0"
    assert batch.words_lengths.tolist() == [[1, 2], [1, 0]]
    assert stoker.Pipeline.from_json(source.to_json()) == source
    assert column(pickle.loads(pickle.dumps(source)), "weight") == [0.25, 1.0]
    assert set(stoker.tfrecords(path, features="*").fields) > {"image", "id", "box/x", "weight"}
    with pytest.raises(stoker.DecodeError, match=r"record 1 .* no 'weight'.*defaults="):
        column(stoker.tfrecords(path, features="weight"), "weight")
    with pytest.raises(stoker.ArgumentError, match="holds floats, but its default is 'heavy'"):
        stoker.tfrecords(path, defaults={"weight": "heavy"})


def test_raw_arrays_and_raw_records(tmp_path):
    path = records(tmp_path, [{"image_raw": pixels(n).tobytes(), "label": n} for n in range(3)])
    form = {"key": "image_raw", "dtype": "uint8", "shape": [4, 4, 3]}
    assert_numbered_images(stoker.tfrecords(path, features={"image": form}), 3)
    with pytest.raises(stoker.DecodeError, match=r"48 values, which do not fit its shape \[5, -1"):
        column(stoker.tfrecords(path, features={"x": form | {"shape": [5, -1]}}), "x")
    first = column(stoker.tfrecords(path, raw=True), "record")[0]
    assert first == encode_record({"image_raw": pixels(0).tobytes(), "label": 0})[12:-4]


@pytest.mark.parametrize("is_in_next_shard", [False, True])
@pytest.mark.parametrize(
    ("usual", "late"), [(1, [1, 2]), (0.5, [0.25] * 100), (1, np.zeros(0, int)), ([], [3, 4])]
)
def test_a_list_where_the_first_records_have_one_value(tmp_path, usual, late, is_in_next_shard):
    parts = [encode_record({"file": bytes(9000), "x": usual, "y": 1})] * 300
    last = encode_record({"file": bytes(9000), "x": late, "y": 2})
    write(tmp_path / "a", parts if is_in_next_shard else [*parts, last])
    write(tmp_path / "b", [last] if is_in_next_shard else [])
    for _ in ("scanned", "cached"):
        source = stoker.tfrecords(tmp_path)
        assert column(source, "x")[-2:] == [np.reshape(usual, -1).tolist(), list(late)]
        assert column(source, "y")[-2:] == [1, 2]


def test_features_that_only_late_records_have_or_lack(tmp_path):
    write(tmp_path / "a", [encode_record({"x": 1, "words": "one"})] * 300)
    write(tmp_path / "b", [encode_record({"words": ["two", "three"], "late": 5})])
    source = stoker.tfrecords(tmp_path)
    assert column(source, "x")[-2:] == [[1], []]
    assert column(source, "late")[-2:] == [[], [5]]
    assert column(source, "words_lengths")[-2:] == [[3], [3, 5]]


def test_label_minus_one_is_unlabelled(tmp_path):
    path = records(
        tmp_path, [{"image": png(n % 3), "label": x} for n, x in enumerate([1, -1, 2, -1])]
    )
    assert column(stoker.tfrecords(path), "label") == [1, -1, 2, -1]
    source = stoker.tfrecords(path, label_offset=1, classes=["a", "b"])
    assert column(source, "label") == [0, -1, 1, -1]
    report = check([("x", source)])
    (summary,) = report["sources"]
    assert (summary["classes"], summary["unlabelled"]) == ({"a": 1, "b": 1}, 2)
    assert (len(summary["duplicates"]), report["faults"]) == (1, 0)
    with pytest.raises(stoker.ShapeError, match="Only -1 marks"):
        column(stoker.tfrecords(records(tmp_path, [{"label": -2}])), "label")


def test_packed_shards_that_were_cut_between_records(tmp_path):
    parts = image_records(3)
    write_manifest(tmp_path, [write(tmp_path / "0.tfrecord", parts).name], "tfrecord")
    write(tmp_path / "0.tfrecord", parts[:1])
    assert validity(stoker.tfrecords(tmp_path)) == [True, False, False]


def with_length(record, length):
    """The record under another length, with a checksum that is right for it."""
    header = struct.pack("<Q", length)
    crc = 0xFFFFFFFF
    for byte in header:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return header + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32) + record[12:]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda r: r[:40] + bytes([r[40] ^ 1]) + r[41:], "data fails its CRC"),
        (lambda r: bytes([r[0] ^ 1]) + r[1:], "length .* fails its CRC"),
        (lambda r: with_length(r, 2**62), "4611686018427387904 bytes"),
        (lambda r: with_length(r, 10**6), "cut short"),
    ],
)
@pytest.mark.parametrize("bad", [0, 2])
def test_a_damaged_record_costs_only_itself(tmp_path, spoil, words, bad):
    parts = image_records(5)
    parts[bad] = spoil(parts[bad])
    source = stoker.tfrecords(write(tmp_path / "x.tfrecord", parts))
    place = f"x.tfrecord, record {bad} at offset {sum(map(len, parts[:bad]))}: "
    with pytest.raises(stoker.DecodeError, match=f"{place}.*{words}"):
        column(source, "label")
    assert validity(source) == [n != bad for n in range(5)]
    labels = column(source, "label", on_error="replace")
    assert [label == n for n, label in enumerate(labels)] == [n != bad for n in range(5)]


def test_a_shard_cut_at_every_byte(tmp_path):
    parts = [encode_record({"label": n}) for n in range(3)]
    whole = b"".join(parts)
    for size in range(len(parts[0]), len(whole)):
        source = stoker.tfrecords(write(tmp_path / f"{size}", [whole[:size]]))
        complete, rest = divmod(size, len(parts[0]))
        assert validity(source) == [True] * complete + [False] * (rest > 0)


def test_a_cut_between_records_shows_against_the_count(tmp_path):
    path = write(tmp_path / "x", image_records(3))
    with pytest.raises(stoker.DecodeError, match=r"record 3 .* ends after 3 of its 4 records"):
        column(stoker.tfrecords(path, counts=4), "label")
    with pytest.raises(stoker.ArgumentError, match="has 3 records, but its count is given as 2"):
        stoker.tfrecords(path, counts=[2])


@pytest.mark.parametrize("missing", [4, 300])
def test_a_cut_gzip_file_keeps_its_first_records(tmp_path, missing):
    path = write(tmp_path / "x.gz", [gzip.compress(b"".join(image_records(20)))[:-missing]])
    valid = validity(stoker.tfrecords(path))
    assert len(valid) > 10
    assert valid == [True] * (len(valid) - 1) + [False]
    with pytest.raises(stoker.DecodeError, match=r"x.gz, record \d+ at offset .*(cut short|ends)"):
        column(stoker.tfrecords(path), "label")


def test_a_shard_that_shrinks_or_changes(tmp_path):
    path = write(tmp_path / "x", image_records(4))
    source = stoker.tfrecords(path)
    os.truncate(path, 200)
    with pytest.raises(stoker.ReadError, match="x: the file ends before byte"):
        column(source, "label")
    assert_numbered_images(stoker.tfrecords(write(path, image_records(7))), 7)


def test_the_cache_costs_only_time(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("STOKER_CACHE_DIR", str(cache))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    path = write(tmp_path / "x.gz", [gzip.compress(b"".join(image_records(4)))])
    assert stoker.tfrecords(path)._core.column("label").tolist() == [0, 1, 2, 3]
    (copy,) = cache.rglob("*.inflated")
    inode = copy.stat().st_ino
    assert_numbered_images(stoker.tfrecords(path), 4)
    assert copy.stat().st_ino == inode
    entries = list(cache.glob("*/*"))
    assert len(entries) == 3
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-20] + b"\1" * 20)
        assert_numbered_images(source := stoker.tfrecords(path), 4)
        assert source._core.column("label").tolist() == [0, 1, 2, 3]
    shutil.rmtree(cache)
    cache.write_text("a file, so that nothing can be written below it")
    assert_numbered_images(source := stoker.tfrecords(path), 4)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["cache", "x.gz"]


def test_packed_shards_open_with_their_classes_and_no_scan(tmp_path, monkeypatch):
    folder = tmp_path / "packed"
    folder.mkdir()
    names = [write(folder / f"{i}.tfrecord", image_records(2, 2 * i)).name for i in range(2)]
    write_manifest(folder, names, "tfrecord", ["a", "b", "c", "é"])
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    for source in (stoker.open(folder), stoker.tfrecords(folder / "*")):
        assert source.classes == ["a", "b", "c", "é"]
        assert_numbered_images(source, 4)
    assert not list(tmp_path.glob("cache/*/*"))
    (folder / "stoker-shards.index").write_bytes(b"damaged")
    assert_numbered_images(stoker.tfrecords(folder), 4)
    (folder / names[1]).unlink()
    with pytest.raises(stoker.NotFoundError, match=names[1]):
        stoker.tfrecords(folder)
    (folder / "stoker-shards.json").write_text('{"format": "stoker-shards", "version": 3}')
    with pytest.raises(stoker.StateError, match=r"stoker-shards.json: .* version 3"):
        stoker.tfrecords(folder)


def test_a_tfds_folder_opens_by_split(tmp_path):
    for version, count in (("3.9.0", 1), ("3.10.0", 3)):
        folder = tmp_path / version
        folder.mkdir()
        splits = [{"name": "train", "shardLengths": ["2", str(count)]}]
        splits.append({"name": "test", "shardLengths": ["1"]})
        (folder / "dataset_info.json").write_text(json.dumps({"name": "pets", "splits": splits}))
        features = {"image": {"image": {}}, "label": {"classLabel": {"numClasses": "5"}}}
        described = {"featuresDict": {"features": features}}
        (folder / "features.json").write_text(json.dumps(described))
        (folder / "label.labels.txt").write_bytes(b"a\r\nb\r\nc\r\nd\r\ne\r\n")
        write(folder / "pets-train.tfrecord-00000-of-00002", image_records(2))
        write(folder / "pets-train.tfrecord-00001-of-00002", image_records(count, 2))
        write(folder / "pets-test.tfrecord-00000-of-00001", image_records(1))
    assert_numbered_images(stoker.open(tmp_path), 5)
    assert_numbered_images(stoker.tfrecords(tmp_path / "3.9.0", split="test"), 1)
    assert stoker.tfrecords(tmp_path).classes == list("abcde")
    with pytest.raises(stoker.ArgumentError, match="choose split= from train, test"):
        stoker.tfrecords(tmp_path, split="validation")


@pytest.mark.parametrize("taken", [0, 700])
def test_many_shards_under_a_low_limit_of_open_files(tmp_path, taken):
    resource = pytest.importorskip("resource")
    for shard in range(400):
        write(tmp_path / f"{shard:03}", [encode_record({"label": 2 * shard + n}) for n in (0, 1)])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + taken + 128, limits[1])
    )
    others = [os.open(os.devnull, os.O_RDONLY) for _ in range(taken)]
    try:
        batches = list(stoker.tfrecords(tmp_path).shuffle().batch(100))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for descriptor in others:
            os.close(descriptor)
    assert sorted(np.concatenate([batch.label for batch in batches])) == list(range(800))
