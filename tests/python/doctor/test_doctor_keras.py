"""The Keras callbacks and `stoker models`, on whichever back end this process has."""

import json
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import stoker
from stoker._cli import build_app
from stoker._models.catalogue import APPLICATIONS
from stoker._models.data import real_data
from stoker.doctor import BenchmarkFileLogger

X, Y = np.random.default_rng(0).random((40, 4), dtype=np.float32), np.arange(40) % 2


@pytest.fixture(scope="module")
def keras():
    return pytest.importorskip("keras")


@pytest.fixture(scope="module")
def callbacks(keras):
    from stoker.keras import callbacks

    return callbacks


def classifier(keras, **options):
    keras.utils.set_random_seed(0)
    layers = [keras.Input((4,)), keras.layers.Dropout(0.2), keras.layers.Dense(2, "softmax")]
    model = keras.Sequential(layers)
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"], **options)
    return model


def metrics_in(folder):
    return [json.loads(line) for line in (folder / "metric.log").read_text().splitlines()]


def test_the_doctor_names_a_slow_callback_and_changes_nothing(keras, callbacks, tmp_path):
    class Upload(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            time.sleep(0.05)

    def outcome(*chosen):
        model = classifier(keras)
        losses = model.fit(X, Y, 4, epochs=2, verbose=0, callbacks=list(chosen)).history["loss"]
        return losses, [np.asarray(variable.numpy()).tolist() for variable in model.variables]

    doctor = callbacks.DoctorCallback(quiet=True, json=tmp_path / "run.json")
    assert outcome(doctor, Upload()) == outcome()
    record = json.loads((tmp_path / "run.json").read_text())
    names = [cost["name"] for cost in record["diagnosis"]["loop_costs"]]
    assert any(name.endswith("on_train_batch_end()") for name in names)
    assert record["run"]["problems"] == []


def test_a_fit_that_failed_does_not_block_the_next(keras, callbacks):
    failing = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: 1 / 0)
    first, second = (callbacks.DoctorCallback(quiet=True, layers=False) for _ in range(2))
    model = classifier(keras)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, Y, 4, verbose=0, callbacks=[first, failing])
    model.fit(X, Y, 4, verbose=0, callbacks=[second])
    assert first.report is not None
    assert second.report is not None


def test_the_benchmark_callbacks_count_steps_across_fits(keras, callbacks, tmp_path):
    logger = BenchmarkFileLogger(tmp_path)
    chosen = [
        callbacks.ExamplesPerSecondCallback(8, 2, logger),
        callbacks.LoggingMetricCallback(logger),
    ]
    model = classifier(keras)
    for _ in range(2):
        history = model.fit(X, Y, 8, verbose=0, callbacks=chosen, validation_data=(X, Y)).history
    logged = {}
    for metric in metrics_in(tmp_path):
        logged.setdefault(metric["name"], []).append((metric["global_step"], metric["value"]))
    steps = {name: [step for step, _ in entries] for name, entries in logged.items()}
    assert (
        steps["average_examples_per_sec"] == steps["current_examples_per_sec"] == [2, 4, 6, 8, 10]
    )
    assert steps["train_loss"] == steps["train_accuracy"] == [1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 10, 10]
    assert logged["loss"][-1] == (10, history["val_loss"][-1])
    assert logged["accuracy"][-1] == (10, history["val_accuracy"][-1])


def test_the_rates_follow_the_clock(callbacks, tmp_path, monkeypatch):
    callback = callbacks.ExamplesPerSecondCallback(10, metric_logger=BenchmarkFileLogger(tmp_path))
    clock = type("Clock", (), {"perf_counter": iter([0.0, 4.0, 5.0]).__next__})
    monkeypatch.setattr(callbacks, "time", clock)
    callback.on_train_begin()
    callback.on_train_batch_end(1)  # two steps in each execution
    callback.on_train_batch_end(3)
    assert [metric["value"] for metric in metrics_in(tmp_path)] == [5.0, 5.0, 8.0, 20.0]


def test_the_logger_writes_the_documented_files(tmp_path):
    logger = BenchmarkFileLogger(tmp_path / "new")
    logger.log_metric("rate", np.float32(2), "1/s", 3, {"rank": 0})
    logger.log_metric("text", "high")
    logger.log_metric("diverged", float("nan"))
    logger.log_run_info("vgg16", "ImageNet_Synthetic", {"d": "x", "c": 0.5, "b": 2, "a": True})
    (metric,) = metrics_in(tmp_path / "new")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", metric.pop("timestamp"))
    extras = [{"name": "rank", "value": 0}]
    assert metric == {"name": "rate", "value": 2, "unit": "1/s", "global_step": 3, "extras": extras}
    run = json.loads((tmp_path / "new" / "benchmark_run.log").read_text())
    assert (run["model_name"], run["dataset"]) == ("vgg16", {"name": "ImageNet_Synthetic"})
    assert {*run["machine_config"]} == {"cpu_info", "gpu_info", "memory_total", "memory_available"}
    assert run["run_parameters"] == [
        {"name": "a", "bool_value": "True"},
        {"name": "b", "long_value": 2},
        {"name": "c", "float_value": 0.5},
        {"name": "d", "string_value": "x"},
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "alexnet"], "no model 'alexnet'. Choose from: vgg16"),
        (["--model", "vgg16", "--backend", "caffe"], "no back end 'caffe'"),
        (["--model", "vgg16", "--input-cost"], "needs --data"),
        (["--model", "vgg16", "--data", "nowhere"], "nowhere"),
        (["--model", "vgg16", "--gpus", "999"], "--gpus is 999, but"),
    ],
)
def test_mistakes_are_explained(keras, arguments, message):
    with pytest.raises(stoker.Error, match=message):
        CliRunner().invoke(build_app(), ["models", *arguments], catch_exceptions=False)


def test_real_data_takes_its_validation_from_the_folder_beside_it(tmp_path):
    for split, shade in (("train", 255), ("val", 0)):
        (tmp_path / split / "cat").mkdir(parents=True)
        Image.new("L", (50, 40), shade).save(tmp_path / split / "cat" / "a.png")
    data = real_data(str(tmp_path), 32)
    for pipeline, value in ((data.train, 1), (data.validation, -1)):
        images, _ = next(iter(pipeline.batch(3)))
        np.testing.assert_allclose(images, np.full((3, 32, 32, 3), value), atol=1e-5)


ONE_STEP = ["--batch-size", "1", "--epochs", "1", "--train-images", "1", "--eval-images", "0"]


def test_a_small_model_trains_a_step_and_logs_it(keras, tmp_path):
    arguments = ["models", "--model", "mObIlEnEt", *ONE_STEP, "--eager", "--log-dir", str(tmp_path)]
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert "MobileNet on ImageNet_Synthetic" in result.stdout
    loss = next(metric for metric in metrics_in(tmp_path) if metric["name"] == "train_loss")
    assert loss["value"] == pytest.approx(np.log(1000), rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("name", APPLICATIONS)
def test_every_model_trains_a_step(name):
    command = [sys.executable, "-m", "stoker", "models", "--model", name, *ONE_STEP]
    output = subprocess.check_output([*command, "--backend", "torch", "--json"])
    (run,) = json.loads(output)["runs"]
    assert run["steps"] == 1
    assert 0 < run["loss"] < 20
