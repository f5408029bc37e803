"""Parquet and Arrow, as each writer encodes them."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hugging_face.hub_files import (
    CLASSES,
    assert_holds,
    column,
    embedded,
    labelled_table,
    noise,
    save,
    save_shards,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import stoker

LARGE = 100  # A file of this side has 31 KB, so some of them span two Snappy blocks.

WRITERS = {
    "plain": {},
    "listed pages": {"write_page_index": True, "data_page_size": 1, "write_batch_size": 3},
    "older datasets": {"compression": "snappy", "use_dictionary": True, "row_group_size": 10},
    "full dictionary": {
        **{"compression": "snappy", "use_dictionary": True, "write_page_index": True},
        **{"dictionary_pagesize_limit": 1, "write_batch_size": 4},
    },
    "version 2": {"compression": "snappy", "data_page_version": "2.0", "write_batch_size": 5},
    **{codec: {"compression": codec} for codec in ("zstd", "gzip", "brotli", "lz4")},
    "delta": {"column_encoding": {"image.bytes": "DELTA_LENGTH_BYTE_ARRAY"}, "row_group_size": 7},
}


@pytest.mark.parametrize("side", [12, LARGE])
@pytest.mark.parametrize("writer", WRITERS)
def test_every_encoding_gives_the_same_samples(tmp_path, writer, side):
    numbers = [*range(20), 3, 3, 7]
    path = save(labelled_table(numbers, side), tmp_path / "a.parquet", **WRITERS[writer])
    for _ in "with an empty cache", "with the stored index":
        pipe = stoker.huggingface(path)
        assert pipe.classes == CLASSES
        assert_holds(pipe, numbers, side)
    assert sorted(map(int, column(pipe.shuffle(1), "index"))) == list(range(23))


@pytest.mark.parametrize("side", [12, LARGE])
@pytest.mark.parametrize("writer", ["pandas", "polars", "polars ipc", "feather", "ipc file"])
def test_other_libraries_defaults(tmp_path, writer, side):
    table = labelled_table(range(9), side).replace_schema_metadata()
    table = table.append_column("group", pa.array(list("aabbccaab")).dictionary_encode())
    path = tmp_path / ("a.parquet" if writer in ("pandas", "polars") else "a.arrow")
    if writer == "pandas":
        pytest.importorskip("pandas")
        table.to_pandas().to_parquet(path)
    elif writer.startswith("polars"):
        frame = pytest.importorskip("polars").from_arrow(table)
        frame.write_parquet(path) if writer == "polars" else frame.write_ipc_stream(path)
    else:
        compression = "lz4" if writer == "feather" else "uncompressed"
        table = table if writer == "feather" else table.drop_columns("group")
        pyarrow.feather.write_feather(table, path, compression, chunksize=4)
    pipe = stoker.huggingface(path)
    assert_holds(pipe, range(9), side)
    assert writer == "ipc file" or column(pipe, "group") == list("aabbccaab")


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    compression=st.sampled_from(["none", "snappy", "zstd"]),
    version=st.sampled_from(["1.0", "2.0"]),
    flags=st.tuples(st.booleans(), st.booleans()),
    batch=st.integers(1, 9),
)
def test_any_bytes_come_back(tmp_path_factory, seed, compression, version, flags, batch):
    """Values that repeat themselves make Snappy use every kind of copy."""
    rng = random.Random(seed)

    def value():
        runs = (rng.randbytes(rng.choice([1, 7, 300])) * rng.choice([1, 2, 90]) for _ in range(9))
        return b"".join(runs) + rng.randbytes(rng.choice([0, 70_000]))

    values = [rng.choice([None, b"", value(), value(), value()]) for _ in range(rng.randint(1, 20))]
    path = save(
        pa.table({"blob": pa.array(values, pa.binary())}),
        tmp_path_factory.mktemp("bytes") / "a.parquet",
        **{"compression": compression, "data_page_version": version, "use_dictionary": flags[0]},
        **{"write_page_index": flags[1], "write_batch_size": batch, "data_page_size": 1},
    )
    present = [row for row, each in enumerate(values) if each is not None]
    rng.shuffle(present)
    pipe = stoker.huggingface(path)
    if present:
        assert column(pipe.listed(present), "blob") == [values[row] for row in present]
    if None in values:
        with pytest.raises(stoker.DecodeError, match=f"row {values.index(None)}, .*no value"):
            list(pipe)


@pytest.mark.parametrize(
    ("compression", "is_in_blocks"), [("none", False), ("snappy", False), ("zstd", True)]
)
def test_only_whole_pages_need_the_block_shuffle(tmp_path, compression, is_in_blocks):
    path = save(labelled_table(range(8), LARGE), tmp_path / "a.parquet", compression=compression)
    pipe = stoker.huggingface(path)
    assert ("block=" in repr(pipe.shuffle())) == is_in_blocks
    others = stoker.arrays(image=[noise(0)], label=[0], classes=CLASSES)
    assert ("block=" in repr(stoker.concat([pipe, others]).shuffle())) == is_in_blocks


def test_the_offset_index_is_kept_until_the_file_changes(tmp_path, cache):
    path = save(labelled_table(range(6)), tmp_path / "a.parquet", row_group_size=3)
    assert_holds(stoker.huggingface(path), range(6))
    entries = list(cache.glob("shard-index*/**/*.index"))
    assert len(entries) == 2
    entries[0].write_bytes(entries[0].read_bytes()[:-9])
    assert_holds(stoker.huggingface(path), range(6))
    save(labelled_table(range(6), 13), path, row_group_size=3)
    assert_holds(stoker.huggingface(path), range(6), 13)


def test_cache_notices_an_edit_to_the_one_image_that_is_stored_by_path(tmp_path, cache):
    apart = tmp_path / "apart.png"
    rows = [*embedded([noise(0)]).to_pylist(), {"bytes": None, "path": str(apart)}]
    path = save(pa.table({"image": rows}), tmp_path / "a.parquet")
    for level in (10, 20):
        Image.new("RGB", (4, 4), (level,) * 3).save(apart)
        assert list(stoker.huggingface(path).cache())[1].image.max() == level


def test_files_may_differ_in_their_columns_order_and_types(tmp_path):
    first = pa.table({"image": embedded([noise(0)]), "score": [1], "note": pa.nulls(1)})
    second = pa.table({"note": ["b"], "score": [2.5], "image": embedded([noise(1)])})
    pipe = stoker.huggingface(
        [save(first, tmp_path / "a.parquet"), save(second, tmp_path / "b.arrow")]
    )
    assert [(sample.score, sample.note) for sample in pipe] == [(1, ""), (2.5, "b")]


def test_files_must_agree_on_their_classes(tmp_path):
    save(labelled_table([0]), tmp_path / "a.parquet")
    save(labelled_table([0], classes=CLASSES[::-1]), tmp_path / "b.parquet")
    with pytest.raises(stoker.DecodeError, match=r"b\.parquet declares other classes"):
        stoker.huggingface(tmp_path)


def bad_rows(pipe):
    batch = next(iter(pipe.select("image", "label").batch(len(pipe)).loader(on_error="mask")))
    return np.flatnonzero(~batch.valid).tolist()


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
@pytest.mark.parametrize("content", ["cut", b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_damaged_file_is_one_bad_sample(tmp_path, ending, content, caplog):
    save_shards(tmp_path, "train", range(6), 3, ending)
    damaged = tmp_path / f"train-00001-of-00003.{ending}"
    damaged.write_bytes(damaged.read_bytes()[:-200] if content == "cut" else content)
    pipe = stoker.huggingface(tmp_path)
    assert damaged.name in caplog.text
    assert bad_rows(pipe) == [2]
    with pytest.raises(stoker.DecodeError, match=damaged.name + ".*(cut short|neither|git lfs)"):
        list(pipe)
    with pytest.raises(stoker.DecodeError, match=damaged.name):
        stoker.huggingface(damaged).batch(1).loader().__iter__().__next__()


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
@pytest.mark.parametrize(("number", "name"), [(0, "image"), (2, "label")])
def test_a_damaged_page_loses_only_its_rows(tmp_path, compression, number, name):
    options = {"compression": compression, "row_group_size": 2}
    path = save(labelled_table(range(6), LARGE), tmp_path / "a.parquet", **options)
    start = pq.read_metadata(path).row_group(1).column(number).data_page_offset
    content = bytearray(path.read_bytes())
    content[start : start + 8] = b"\xff" * 8
    path.write_bytes(content)
    pipe = stoker.huggingface(path)
    assert bad_rows(pipe) == [2, 3]
    with pytest.raises(stoker.DecodeError, match=rf"a\.parquet, row 2, column '{name}'.*damaged"):
        list(pipe)


def test_a_bad_image_or_label_names_its_row(tmp_path):
    table = labelled_table(range(4)).set_column(1, "label", [[0, 7, -1, None]])
    table = table.set_column(0, "image", embedded([b"junk", *map(noise, range(3))]))
    pipe = stoker.huggingface(save(table, tmp_path / "a.parquet"))
    assert bad_rows(pipe) == [0, 1]
    assert column(pipe.listed([2, 3]), "label") == [-1, -1]
    with pytest.raises(stoker.DecodeError, match=r"a\.parquet, row 0"):
        list(pipe)
    with pytest.raises(stoker.DecodeError, match="row 1, column 'label': the label 7 is not among"):
        column(pipe, "label")


@pytest.mark.parametrize("name", ["plain.parquet", "older datasets.parquet", "plain.arrow"])
def test_changed_bytes_give_errors_and_no_crash(tmp_path, name):
    table = labelled_table(range(4), 2, text=list("abcd"), lists=[[1], [], [2, 3], [4]])
    path = save(table, tmp_path / name, **WRITERS[name.partition(".")[0]])
    clean, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(100):
        content = bytearray(clean)
        for _ in range(3):
            content[rng.randrange(len(content))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(content)
        try:
            pipe = stoker.huggingface(path)
            list(pipe.select(*pipe.fields).take(9).loader(threads=0))
        except stoker.Error:
            refused += 1
    assert 0 < refused < 100


def test_a_large_row_group_is_read_in_slices(tmp_path):
    rows = 10_000
    table = pa.table({"text": [str(n) for n in range(rows)], "label": np.arange(rows) % 7})
    pipe = stoker.huggingface(save(table, tmp_path / "a.parquet")).shuffle(0)
    index, text, label = next(iter(pipe.select("index", "text", "label").batch(rows)))
    assert text == list(map(str, index))
    np.testing.assert_array_equal(label, index % 7)


def test_columns_are_read_with_no_room_for_a_temporary_file(tmp_path, monkeypatch):
    path = save(labelled_table(range(6)), tmp_path / "a.parquet", row_group_size=2)
    for name in "STOKER_CACHE_DIR", "TMPDIR":
        monkeypatch.setenv(name, str(path / "below a file"))
    assert_holds(stoker.huggingface(path), range(6))


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_pages_too_large_for_the_block_shuffle_get_the_full_one(tmp_path, use_dictionary):
    padded = embedded(noise(number) + bytes(1 << 20) for number in range(60))
    table = labelled_table(range(60)).set_column(0, "image", padded)
    options = {"compression": "zstd", "use_dictionary": use_dictionary, "row_group_size": 30}
    path = save(table, tmp_path / "a.parquet", **options)
    for _ in "with an empty cache", "with the stored index":
        pipe = stoker.huggingface(path).shuffle(0)
        assert "block=" not in repr(pipe)
        assert_holds(pipe, list(map(int, column(pipe, "index"))))
