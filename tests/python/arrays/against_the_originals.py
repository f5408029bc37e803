"""Run by test_similarity.py, on Keras's TensorFlow back end."""

import numpy as np
import pytest

from stoker.keras import timeseries_dataset_from_array
from stoker.similarity import MultiShotMemorySampler, TFRecordDatasetSampler
from stoker.similarity._records import interleave

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

SERIES = np.random.default_rng(0).normal(size=(60, 3))
TARGETS = np.arange(60)


@pytest.mark.parametrize(
    ("data", "targets", "options"),
    [
        (SERIES, None, {}),
        (SERIES, TARGETS, {"sequence_stride": 3, "sampling_rate": 2, "batch_size": 5}),
        (SERIES, SERIES[9:], {"sampling_rate": 4, "start_index": 7, "end_index": 50}),
        (SERIES[:, 0], TARGETS[:20], {"sequence_stride": 3, "batch_size": None}),
        (SERIES.tolist(), list(range(60)), {"end_index": 59, "batch_size": 7}),
    ],
)
def test_windows_equal_kerass(data, targets, options):
    ours = timeseries_dataset_from_array(data, targets, 6, **options)
    theirs = keras.utils.timeseries_dataset_from_array(data, targets, 6, **options)
    assert len(ours) == len(theirs) > 0
    for own, other in zip(ours.as_numpy_iterator(), theirs.as_numpy_iterator(), strict=True):
        tf.nest.map_structure(
            lambda a, b: np.testing.assert_array_equal(a, b, strict=True), own, other
        )


@pytest.mark.parametrize(
    "options",
    [
        {"start_index": -1},
        {"start_index": 60},
        {"end_index": 60},
        {"start_index": 9, "end_index": 9},
        {"sampling_rate": 0},
        {"sequence_stride": 60},
    ],
)
def test_what_keras_refuses_is_refused(options):
    for make in (keras.utils.timeseries_dataset_from_array, timeseries_dataset_from_array):
        with pytest.raises(ValueError, match=list(options)[-1]):
            make(SERIES, None, 6, **options)


def test_shuffled_windows_keep_their_targets_and_the_methods_of_tf_data():
    dataset = timeseries_dataset_from_array(TARGETS, TARGETS, 6, batch_size=8, shuffle=True, seed=1)
    first, second = (np.concatenate([y for _, y in dataset]).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(55))
    assert first != second
    assert not np.concatenate(list(dataset.map(lambda x, y: x[:, 0] - y))).any()
    parts = [np.concatenate([y for _, y in part]) for part in (dataset.take(2), dataset.skip(2))]
    assert sorted(np.concatenate(parts)) == list(range(55))


def test_fit_takes_the_drop_ins_and_counts_the_warm_up_by_its_epochs():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    flags = []
    sampler = MultiShotMemorySampler(
        SERIES, TARGETS % 4, steps_per_epoch=3, augmenter=lambda x, y, *_: (x, y), warmup=2
    )
    note = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda *_, **__: flags.append(sampler.is_warmup)
    )
    model.fit(sampler, epochs=3, verbose=0, callbacks=[note])
    assert flags == [True] * 6 + [False] * 3
    model = keras.Sequential([keras.Input((2, 3)), keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    windows = timeseries_dataset_from_array(SERIES, SERIES[1:, 0], 2, batch_size=8, shuffle=True)
    assert model.fit(windows, epochs=6, verbose=0).history["loss"][-1] < 0.05


@pytest.mark.parametrize(("cycle", "block"), [(1, 2), (2, 2), (3, 4), (9, 3)])
def test_the_interleave_is_tf_datas(cycle, block):
    ends = [(0, 4), (4, 11), (11, 11), (11, 12), (12, 24), (24, 30)]
    theirs = tf.data.Dataset.from_tensor_slices(np.array(ends)).interleave(
        lambda pair: tf.data.Dataset.range(pair[0], pair[1]), cycle, block
    )
    ours = interleave([range(*pair) for pair in ends], cycle, block)
    assert ours.tolist() == list(theirs.as_numpy_iterator())


def test_records_come_in_runs_of_their_class(tmp_path):
    for shard in range(3):
        with tf.io.TFRecordWriter(str(tmp_path / f"{shard}.tfrec"), "GZIP") as writer:
            for number in range(8 * shard, 8 * shard + 8):
                writer.write(str(number).encode())
    as_tensor = lambda record: {"n": tf.strings.to_number(record, tf.int64)}  # noqa: E731
    for parse in (as_tensor, lambda record: {"n": int(record)}):
        batches = TFRecordDatasetSampler(tmp_path, parse, 2, 10, compression="GZIP", num_repeat=2)
        assert isinstance(batches, tf.data.Dataset) == (parse is as_tensor)
        found = [batch["n"].numpy() for batch in batches]
        assert list(map(len, found)) == [10, 10, 10, 10, 8]
        runs = np.concatenate(found).reshape(8, 3, 2)
        assert sorted(runs[:4].ravel()) == sorted(runs[4:].ravel()) == list(range(24))
        assert (runs[..., 0] // 2 == runs[..., 1] // 2).all()
        assert (np.sort(runs[..., 0] // 8) == [0, 1, 2]).all()
