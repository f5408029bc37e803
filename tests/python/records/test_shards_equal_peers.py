"""Shards read as TensorFlow and WebDataset read them, and TensorFlow reads what stoker writes."""

import io

import numpy as np
import pytest
from PIL import Image
from records.shard_files import column, write

import stoker
from stoker._io.shards import encode_record


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def values_in(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def as_tensorflow_reads(tf, path):
    """For each record, each key's values or, in a sequence, a list of them for each step."""
    compression = "GZIP" if path.suffix == ".gz" else ""
    for records in tf.data.TFRecordDataset(str(path), compression).batch(1000):
        for record in records.numpy():
            example = tf.train.SequenceExample.FromString(record)
            lists = example.feature_lists.feature_list.items()
            yield {key: values_in(each) for key, each in example.context.feature.items()} | {
                key: [values_in(step) for step in steps.feature] for key, steps in lists
            }


def unpadded(values, lengths, is_sequence, holds_strings):
    if isinstance(values, (bytes, str)):
        return [values.encode() if isinstance(values, str) else values]
    if holds_strings:
        rows = values.reshape(lengths.size, values.shape[-1])
        strings = [row[:size].tobytes() for row, size in zip(rows, lengths.flat, strict=True)]
        values, lengths = np.array(strings, object).reshape(lengths.shape), None
    if not is_sequence:
        return values.reshape(-1).tolist()
    steps = [np.reshape(np.array(step, object), -1).tolist() for step in values]
    return steps if lengths is None else [s[:n] for s, n in zip(steps, lengths, strict=True)]


def assert_reads_as_tensorflow(tf, path, source):
    expected = list(as_tensorflow_reads(tf, path))
    names = list(source.fields)
    assert {name for name in names if not name.endswith("_lengths")} == set().union(*expected)
    with source.select(*names).loader(threads=0) as loader:
        for sample, record in zip(loader, expected, strict=True):
            ours = dict(zip(names, sample, strict=True))
            for key, theirs in record.items():
                lengths = ours.get(f"{key}_lengths")
                holds_strings = lengths is not None and ours[key].dtype == np.uint8
                is_sequence = bool(theirs) and isinstance(theirs[0], list)
                found = unpadded(ours[key], lengths, is_sequence, holds_strings)
                # These files hold no empty string, so one is padding.
                if is_sequence and holds_strings:
                    found = [[string for string in step if string] for step in found]
                assert found == theirs, key


def test_public_tfrecords(tf, data):
    paths = sorted(data.glob("tfrecord/*/*.tfrecord*"))
    assert len(paths) == 6
    for path in paths:
        assert_reads_as_tensorflow(tf, path, stoker.tfrecords(path, image=False, label=False))


def test_cifar_pixels(tf, data):
    path = data / "tfrecord/tfx/cifar10_test.tfrecord"
    (batch,) = stoker.tfrecords(path).batch(128)
    expected = list(as_tensorflow_reads(tf, path))
    assert batch.label.tolist() == [record["label"][0] for record in expected]
    assert np.array_equal(batch.image, [tf.io.decode_png(r["image"][0]) for r in expected])


def test_public_tfds_folder(tf, data):
    folder = data / "tfds/bridge_dataset"
    (path,) = folder.glob("*/*.tfrecord*")
    assert_reads_as_tensorflow(tf, path, stoker.tfrecords(path))
    source = stoker.tfrecords(folder, split="train")
    first = next(as_tensorflow_reads(tf, path))
    assert len(source) == 25
    assert column(source, "steps/action")[0] == np.reshape(first["steps/action"], (-1, 7)).tolist()
    assert column(source, "steps/is_first")[0] == first["steps/is_first"]
    assert isinstance(column(source, "steps/is_first")[0][0], bool)
    frames = [
        tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE")
        for file in first["steps/observation/image_0"]
    ]
    assert np.array_equal(column(source.take(1), "steps/observation/image_0")[0], frames)
    assert sum(len(batch[0]) for batch in source.batch(13)) == 25
    with pytest.raises(stoker.NotFoundError, match=r"bridge_dataset-val\.tfrecord-00000-of-00001"):
        stoker.tfrecords(folder, split="val")


def test_tensorflow_reads_what_stoker_writes(tf, tmp_path):
    example = {
        "b": b"\0\xff",
        "t": "é",
        "i": [-1, 2**62],
        "f": np.eye(2),
        "l": [b"", b"x"],
        "e": [],
    }
    path = write(tmp_path / "x", [encode_record(example)] * 2)
    expected = {"b": [b"\0\xff"], "t": ["é".encode()], "i": [-1, 2**62], "f": [1, 0, 0, 1]}
    assert list(as_tensorflow_reads(tf, path)) == [expected | {"l": [b"", b"x"], "e": []}] * 2


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_unpacked_numbers_and_merged_examples(tf, tmp_path, compression):
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    def example(key, feature):
        return field(1, field(1, field(1, key) + field(2, feature)))

    integers = example(b"i", field(3, b"\x08\x05\x08\x06"))
    floats = example(b"f", field(2, b"\x0d" + np.float32(1.5).tobytes()))
    record = example(b"i", field(3, b"\x08\x01")) + floats + integers
    with tf.io.TFRecordWriter(str(tmp_path / "x"), compression) as writer:
        writer.write(record)
    forms = {"i": tf.io.FixedLenFeature([2], tf.int64), "f": tf.io.FixedLenFeature([], tf.float32)}
    for key, expected in tf.io.parse_single_example(record, forms).items():
        assert column(stoker.tfrecords(tmp_path / "x"), key) == [expected.numpy().tolist()]


def test_public_tar_shards(data):
    webdataset = pytest.importorskip("webdataset")
    paths = sorted(data.glob("webdataset/*.t*"))
    assert len(paths) == 4
    for path in paths:
        expected = list(webdataset.WebDataset(str(path), shardshuffle=False))
        source = stoker.tar_shards(path, image=False, label=False)
        members = {name for name in expected[0] if not name.startswith("__")}
        assert set(source.fields) == members | {"key"}
        assert column(source, "key") == [sample["__key__"] for sample in expected]
        for name in members:
            ours = [v.encode() if isinstance(v, str) else v for v in column(source, name)]
            assert ours == [sample[name] for sample in expected]
        if "cls" in members:
            (ending,) = members & {"png", "jpg"}
            for ours, sample in zip(stoker.tar_shards(path), expected, strict=True):
                picture = Image.open(io.BytesIO(sample[ending])).convert("RGB")
                assert np.array_equal(ours.image, picture)
                assert ours.label == int(sample["cls"])
