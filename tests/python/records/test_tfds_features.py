"""Features that TensorFlow Datasets encodes read as it reads them."""

import json

import numpy as np
import pytest
from records.shard_files import column, write

import stoker
from stoker import ops

RANDOM = np.random.default_rng(0)


def noise(shape, dtype, most=200):
    return (RANDOM.random(shape) * most).astype(dtype)


@pytest.fixture(scope="module")
def tfds():
    return pytest.importorskip("tensorflow_datasets")


def cases(f):
    """By name, a feature and what makes its value from the sample's number."""

    def image(channels, dtype, most=200, **options):
        feature = f.Image(shape=(None, None, channels), dtype=dtype, **options)
        return feature, lambda n: noise((4, 6, channels), dtype, most)

    def tensor(shape, dtype, **options):
        feature = f.Tensor(shape=shape, dtype=dtype, **options)
        return feature, lambda n: noise([n + 1 if e is None else e for e in shape], dtype)

    def sequence(feature, make):
        return f.Sequence(feature), lambda n: [make(1) for _ in range(n)]

    return {
        "image": image(3, np.uint8),
        "label": (f.ClassLabel(names=["b", "a"]), lambda n: n - 1),
        "gray": image(1, np.uint8),
        "alpha": image(4, np.uint8),
        "deep": image(1, np.uint16, 4000),
        "deep_color": image(3, np.uint16, 65535),
        "depth": image(1, np.float32),
        "colormap": image(1, np.uint8, use_colormap=True),
        "instances": image(1, np.uint16, 4000, use_colormap=True),
        "segmentation": image(1, np.uint8),
        "parts": (f.LabeledImage(labels=["x", "y"]), lambda n: noise((4, 6, 1), np.uint8, 2)),
        "film": (f.Video((None, 4, 6, 1), dtype=np.uint16), lambda n: noise((2, 4, 6, 1), "u2")),
        "depths": sequence(*image(1, np.float32)),
        "raw": tensor((2, 3), np.float64, encoding="bytes"),
        "zipped": tensor((None, 3), np.int16, encoding="zlib"),
        "open": tensor((None, 2, None), np.float32, encoding="zlib"),
        "raw_scalar": tensor((), np.uint64, encoding="bytes"),
        "steps": sequence(*tensor((2,), np.float32, encoding="bytes")),
        "open_steps": sequence(*tensor((None, None), np.uint8, encoding="bytes")),
        "half": tensor((2,), np.float16),
        "flag": (f.Scalar(np.bool_), lambda n: n == 1),
        "maybe": (f.Scalar(np.int32, optional=True), lambda n: n or None),
        "boxes": sequence(f.BBoxFeature(), lambda n: f.BBox(0.25, 0.5, 0.75, 1.0)),
        "sound": (f.Audio(dtype=np.int16), lambda n: noise((n + 1,), np.int16)),
    }


@pytest.fixture(scope="module")
def prepared(tfds, tmp_path_factory):
    """A folder, and what TFDS reads from it. No builder is made, since those look for a bucket."""
    from tensorflow_datasets.core import example_parser

    folder = tmp_path_factory.mktemp("tfds")
    made = cases(tfds.features)
    features = tfds.features.FeaturesDict({name: case[0] for name, case in made.items()})
    features.save_config(folder)
    samples = [{name: case[1](n) for name, case in made.items()} for n in range(3)]
    records = [features.serialize_example(sample) for sample in samples]
    write_folder(folder, records)
    parser = example_parser.ExampleParser(features.get_serialized_info())
    return folder, [features.decode_example(parser.parse_example(each)) for each in records]


def write_folder(folder, records):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(folder / "x-train.tfrecord-00000-of-00001")) as writer:
        for record in records:
            writer.write(record)
    info = {"name": "x", "splits": [{"name": "train", "shardLengths": [str(len(records))]}]}
    (folder / "dataset_info.json").write_text(json.dumps(info))


def assert_reads_as_tfds(folder, expected, names):
    source = stoker.tfrecords(folder, features="*")
    for sample, theirs in zip(source.select(*names), expected, strict=True):
        for name, ours in zip(names, sample, strict=True):
            wanted = theirs[name].numpy()
            assert ours.dtype == wanted.dtype, name
            assert np.array_equal(ours, wanted) or len(ours) == len(wanted) == 0, name
    return source


def test_every_feature_is_what_tfds_gives(prepared):
    folder, expected = prepared
    source = assert_reads_as_tfds(folder, expected, list(expected[0]))
    assert set(source.fields) == set(expected[0])
    assert (source.classes, source._field("parts").classes) == (["b", "a"], ["x", "y"])
    assert source.fields["boxes"] == "array"
    (batch,) = source.select("open", "steps", "depths").batch(3)
    assert [each.shape for each in batch] == [(3, 3, 2, 3), (3, 2, 2), (3, 2, 4, 6, 1)]


@pytest.mark.parametrize("name", ["colormap", "instances", "segmentation", "parts"])
def test_masks_move_with_the_image_and_are_never_blended(prepared, name):
    folder, expected = prepared
    source = stoker.tfrecords(folder, features=name).map([ops.Resize((8, 12)), ops.Invert()])
    assert source.fields[name] == "mask"
    larger = [sample[name].numpy().repeat(2, 0).repeat(2, 1).tolist() for sample in expected]
    assert column(source, name) == larger


def test_the_users_options_and_kinds_overrule_the_features(prepared):
    folder, expected = prepared
    (sample,) = stoker.tfrecords(folder, "gray", False, color="rgb").take(1)
    assert np.array_equal(sample.image, expected[0]["gray"].numpy().repeat(3, 2))
    source = stoker.tfrecords(folder, features="deep", kinds={"deep": "array"})
    assert column(source, "deep")[0] == expected[0]["deep"].numpy().tolist()


def old_node(kind, content):
    return {"type": f"tensorflow_datasets.core.features.{kind}", "content": content}


@pytest.mark.parametrize("has_protos", [False, True])
def test_features_json_of_earlier_releases(tfds, prepared, tmp_path, has_protos):
    folder, expected = prepared
    for path in folder.iterdir():
        write(tmp_path / path.name, [path.read_bytes()])

    def image(channels, dtype, **more):
        content = {"shape": [None, None, channels], "dtype": dtype, "encoding_format": None}
        return old_node("image_feature.Image", content | more)

    step = old_node("feature.Tensor", {"shape": [2], "dtype": "float32", "encoding": "bytes"})
    children = {
        "image": image(3, "uint8"),
        "label": old_node("class_label_feature.ClassLabel", {"num_classes": 2}),
        "depth": image(1, "float32"),
        "colormap": image(1, "uint8", use_colormap=True),
        "steps": old_node("sequence_feature.Sequence", {"feature": step, "length": None}),
        "half": old_node("feature.Tensor", {"shape": [2], "dtype": "float16"}),
    }
    stored = old_node("features_dict.FeaturesDict", children)
    features = tfds.features.FeatureConnector.from_json(json.loads(json.dumps(stored)))
    (tmp_path / "features.json").write_text(
        json.dumps(features.to_json() if has_protos else stored)
    )
    source = assert_reads_as_tfds(tmp_path, expected, list(children))
    assert (source.classes, source.fields["colormap"]) == (["b", "a"], "mask")
