import itertools
import json
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import stoker
from stoker import ops
from stoker._io.shards import encode_record
from stoker._loader.frameworks import keras_protocol
from stoker.similarity import (
    MultiShotFileSampler,
    MultiShotMemorySampler,
    SingleShotMemorySampler,
    TFDatasetMultiShotMemorySampler,
    select_examples,
)

LABELS = np.repeat([3, 700, 41, 9], [10, 10, 8, 2]).astype(np.int32)
# Each picture's first pixel is its number, and a flip moves that to the last.
PICTURES = np.zeros((30, 2, 4, 3), np.uint8)
PICTURES[:, 0, 0, 0] = np.arange(30) + 1


@pytest.fixture(autouse=True)
def without_keras(monkeypatch):
    """Importing it takes seconds; against_the_originals.py has it."""
    monkeypatch.setattr(keras_protocol, "dataset_bases", tuple)


def numbers(pictures):
    return np.asarray(pictures)[:, 0, 0, 0].astype(int) - 1


@pytest.mark.parametrize("given", [PICTURES, list(PICTURES), PICTURES.astype("f8")])
def test_multi_shot_batches(given):
    sampler = MultiShotMemorySampler(given, LABELS, None, 3, 4, steps_per_epoch=20)
    assert (len(sampler), sampler.num_examples, sampler.example_shape) == (20, 30, (2, 4, 3))
    batches = list(sampler)
    assert len({numbers(x).tobytes() for x, _ in batches}) == 20
    for x, y in batches:
        assert x.dtype == given[0].dtype
        np.testing.assert_array_equal(y.numpy(), LABELS[numbers(x)], strict=True)
        blocks = y.numpy().reshape(3, 4)
        assert len(set(blocks[:, 0])) == 3
        assert (blocks == blocks[:, :1]).all()
        assert len(set(numbers(x))) == (10 if 9 in blocks else 12)


def test_a_seed_repeats_a_run():
    def run(**options):
        return [
            numbers(x).tolist()
            for x, _ in MultiShotMemorySampler(PICTURES, LABELS, steps_per_epoch=9, **options)
        ]

    assert run(seed=1) == run(seed=1, threads=3) != run(seed=2)


def test_slices_reach_the_end_and_a_cap_repeats_nothing():
    sampler = MultiShotMemorySampler(
        PICTURES, LABELS, class_list=[700, 9, 3], total_examples_per_class=5, steps_per_epoch=200
    )
    x, y = sampler.get_slice()
    assert len(set(numbers(x))) == len(x) == sampler.num_examples == 12
    np.testing.assert_array_equal(y, LABELS[numbers(x)])
    np.testing.assert_array_equal(sampler.get_slice(4)[0], x[4:])
    np.testing.assert_array_equal(sampler.get_slice(10, 5)[1], y[10:])
    assert sampler.get_slice(12)[0].shape == (0, 2, 4, 3)
    assert {number for batch, _ in sampler for number in numbers(batch)} == set(numbers(x))
    x, y = select_examples(PICTURES, LABELS, [41, 9], 6, seed=0)
    assert sorted(y) == [9] * 2 + [41] * 6
    assert len(set(numbers(x))) == 8
    np.testing.assert_array_equal(y, LABELS[numbers(x)])


@pytest.mark.parametrize(("warmup", "expected"), [(-1, [0, 0, 0]), (0, [0, 0, 0]), (2, [1, 1, 0])])
def test_the_augmenter_is_told_of_the_warm_up(warmup, expected):
    calls = []

    def doubled(x, y, copies, is_warmup):
        calls.append((copies, is_warmup))
        return np.concatenate([x, x]), np.concatenate([y, y])

    sampler = MultiShotMemorySampler(PICTURES, LABELS, augmenter=doubled, warmup=warmup)
    for _ in expected:
        assert len(sampler[0][0]) == 8
        sampler.on_epoch_end()
    sampler.get_slice()
    assert calls == [(1, flag) for flag in expected]


def test_ops_begin_after_the_warm_up():
    flip = ops.HorizontalFlip(p=1)
    sampler = MultiShotMemorySampler(PICTURES, LABELS, augmenter=flip, warmup=1)
    assert numbers(sampler[0][0]).min() >= 0
    sampler.on_epoch_end()
    x, y = sampler[0]
    np.testing.assert_array_equal(y, LABELS[numbers(x[:, :, ::-1])])
    assert numbers(x).max() == -1
    with pytest.raises(stoker.ArgumentError, match="preprocess="):
        MultiShotMemorySampler(PICTURES, LABELS, augmenter=ops.Resize((8, 8)), warmup=1)


def test_single_shot():
    def copied(x, y, copies, is_warmup):
        return np.tile(x, (copies, 1, 1, 1)), np.tile(y, copies)

    sampler = SingleShotMemorySampler(PICTURES, copied, 40, 3)
    x, y = sampler[0]
    assert (len(x), y.dtype) == (120, np.int32)
    np.testing.assert_array_equal(numbers(x), y)
    assert sampler.get_slice(28)[1].tolist() == [28, 29] * 3
    sampler = SingleShotMemorySampler(PICTURES, [ops.HorizontalFlip()], 40, seed=0)
    for x, y in (sampler[0], sampler.get_slice()):
        np.testing.assert_array_equal(np.maximum(numbers(x), numbers(x[:, :, ::-1])), y)
        np.testing.assert_array_equal(y[::2], y[1::2])
        assert 5 < (numbers(x)[::2] != numbers(x)[1::2]).sum() < 35


def test_files_and_loading_functions(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(30)]
    for path, picture in zip(paths, PICTURES, strict=True):
        path.write_bytes(bytes(stoker._core.encode_png(picture)))
    x, y = MultiShotFileSampler(paths, LABELS)[0]
    chosen = numbers(np.rint(x.numpy() * 255))
    assert x.dtype == np.float32
    np.testing.assert_allclose(x, PICTURES[chosen] / 255, rtol=1e-6)
    np.testing.assert_array_equal(y, LABELS[chosen])
    resized = MultiShotFileSampler(np.array(paths, str), LABELS, preprocess=ops.Resize((5, 6)))
    assert resized.example_shape == resized[0][0].shape[1:] == (5, 6, 3)
    x, y = MultiShotFileSampler(paths, LABELS, stoker.read_image).get_slice(0, 7)
    np.testing.assert_array_equal(y, LABELS[numbers(x)])


def test_a_data_set_by_name_is_preprocessed_once(monkeypatch):
    def load(name, split, with_info):
        part = slice(0, 20) if split == "train" else slice(20, 30)
        examples = [{"image": x, "label": y} for x, y in zip(PICTURES, LABELS, strict=True)]
        return examples[part], types.SimpleNamespace(features=examples[0])

    monkeypatch.setitem(sys.modules, "tensorflow_datasets", types.SimpleNamespace(load=load))
    calls = itertools.count()
    sampler = TFDatasetMultiShotMemorySampler(
        "shapes", 4, preprocess_fn=lambda x, y: (x, y + 1 + 0 * next(calls))
    )
    x, y = sampler[0]
    np.testing.assert_array_equal(y, LABELS[numbers(x)] + 1)
    assert next(calls) == sampler.num_examples == 30
    with pytest.raises(
        ValueError, match="y_key: shapes has no feature 'kind'; it has image, label"
    ):
        TFDatasetMultiShotMemorySampler("shapes", 4, y_key="kind")


def test_a_prepared_data_set_needs_no_tensorflow(tmp_path):
    splits = {"train": range(20), "test": range(20, 30)}
    listed = [{"name": name, "shardLengths": [str(len(part))]} for name, part in splits.items()]
    features = {"photo": {"image": {}}, "label": {"classLabel": {"numClasses": "701"}}}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"name": "shapes", "splits": listed}))
    (tmp_path / "features.json").write_text(json.dumps({"featuresDict": {"features": features}}))
    for name, part in splits.items():
        files = {i: bytes(stoker._core.encode_png(PICTURES[i])) for i in part}
        records = [encode_record({"photo": files[i], "label": int(LABELS[i])}) for i in part]
        (tmp_path / f"shapes-{name}.tfrecord-00000-of-00001").write_bytes(b"".join(records))
    sampler = TFDatasetMultiShotMemorySampler(tmp_path, 4, x_key="photo")
    x, y = sampler[0]
    np.testing.assert_array_equal(y, LABELS[numbers(x)])
    assert sampler.num_examples == 30
    x, y = next(iter(stoker.tfrecords(tmp_path, image="photo").shuffle().balanced(2, 5)))
    np.testing.assert_array_equal(y, LABELS[numbers(x)])
    assert sorted(y[[0, 4, 5, 9]]) == [3, 3, 700, 700]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MultiShotMemorySampler(PICTURES, LABELS, None, 5), "5 classes, .* only 4"),
        (lambda: MultiShotMemorySampler(PICTURES, LABELS[1:]), "30 examples, but y has 29"),
        (lambda: MultiShotMemorySampler([1, 2], [0, np.nan]), "1 of the 2 labels are NaN"),
        (lambda: select_examples(PICTURES, LABELS, [3, 4]), "names 4, which none of the 30"),
        (lambda: MultiShotMemorySampler(PICTURES, LABELS).get_slice(31), "31 .* for 30 examples"),
    ],
)
def test_mistakes_are_value_errors_with_their_numbers(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_against_keras_and_tensorflow():
    """In a process of its own, since Keras fixes its back end at import."""
    checks = Path(__file__).with_name("against_the_originals.py")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", checks],
        env={**os.environ, "KERAS_BACKEND": "tensorflow"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    if run.returncode == pytest.ExitCode.NO_TESTS_COLLECTED:
        pytest.skip("TensorFlow is not installed")
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
