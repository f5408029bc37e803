"""Trains one of the models and times it."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import importlib.util
import math
import os
import sys
import time
from typing import Any

from stoker._errors import ArgumentError, DeviceError
from stoker._models.catalogue import Application
from stoker._models.data import Data
from stoker.doctor import BaseBenchmarkLogger

BACKENDS = ("tensorflow", "jax", "torch")


@dataclasses.dataclass(frozen=True)
class Plan:
    application: Application
    batch_size: int
    epochs: int
    train_images: int
    eval_images: int
    gpus: int | None
    eager: bool


@dataclasses.dataclass(frozen=True)
class Result:
    model: str
    data: str
    backend: str
    gpus: int
    batch_size: int
    steps: int
    first_step_seconds: float
    examples_per_second: float | None  # of the steps after each epoch's first
    loss: float | None


def load_keras(backend: str | None, gpus: int | None) -> Any:
    """Imports Keras after setting its back end and devices, which it reads only on import."""
    if backend is not None:
        backend = backend.lower()
        if backend not in BACKENDS:
            raise ArgumentError(f"there is no back end {backend!r}. Choose {', '.join(BACKENDS)}.")
    elif "KERAS_BACKEND" not in os.environ and not importlib.util.find_spec("tensorflow"):
        backend = next(filter(importlib.util.find_spec, BACKENDS), None)
    if backend:
        os.environ["KERAS_BACKEND"] = backend
    if gpus == 0:
        os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu")
    try:
        return importlib.import_module("keras")
    except ModuleNotFoundError as error:
        missing = (error.name or "keras").partition(".")[0]
        raise ArgumentError(f"the benchmark needs `pip install {missing}`.") from error


def _gpus(backend: str) -> list[Any]:
    module = sys.modules[backend]
    if backend == "torch":
        return list(range(module.cuda.device_count()))
    if backend == "jax":
        return [device for device in module.devices() if device.platform == "gpu"]
    return [device.name for device in module.config.list_logical_devices("GPU")]


def _placement(keras: Any, plan: Plan) -> tuple[int, contextlib.AbstractContextManager[Any]]:
    """Returns the number of GPUs to use, and the scope that spreads a model over them."""
    backend = keras.backend.backend()
    present = _gpus(backend)
    count = min(1, len(present)) if plan.gpus is None else plan.gpus
    if count > len(present):
        raise DeviceError(f"--gpus is {count}, but {backend} sees {len(present)}.")
    if count <= 1:
        return count, contextlib.nullcontext()
    if plan.batch_size % count:
        raise ArgumentError(f"a batch of {plan.batch_size} cannot be split among {count} GPUs.")
    if backend == "jax":
        return count, keras.distribution.DataParallel(devices=present[:count]).scope()
    if backend == "tensorflow":
        return count, sys.modules[backend].distribute.MirroredStrategy(present[:count]).scope()
    raise ArgumentError("more than one GPU needs --backend jax or --backend tensorflow.")


def train(keras: Any, plan: Plan, data: Data, logger: BaseBenchmarkLogger | None) -> Result:
    from stoker.keras.callbacks import ExamplesPerSecondCallback, LoggingMetricCallback

    backend, size = keras.backend.backend(), plan.batch_size
    gpus, scope = _placement(keras, plan)
    epochs: list[list[float]] = []  # for each, when it began and when each of its steps ended
    callbacks = [
        keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda _, logs: epochs.append([time.perf_counter()]),
            on_train_batch_end=lambda _, logs: epochs[-1].append(time.perf_counter()),
        )
    ]
    if logger:
        callbacks += [ExamplesPerSecondCallback(size, 1, logger), LoggingMetricCallback(logger)]
        parameters = {
            "batch_size": size,
            "synthetic_data": data.name == "ImageNet_Synthetic",
            "train_epochs": plan.epochs,
            "num_train_images": plan.train_images,
            "num_eval_images": plan.eval_images,
            "num_gpus": gpus,
            "eager": plan.eager,
            "backend": backend,
            "keras_version": keras.__version__,
        }
        logger.log_run_info(plan.application.name.lower(), data.name, parameters)
    with (
        scope,
        data.train.batch(size).loader(framework="keras") as batches,
        data.validation.batch(size).loader(framework="keras") as held_out,
    ):
        model = getattr(keras.applications, plan.application.name)(
            weights=None, classes=data.classes
        )
        model.compile(
            "sgd",
            "sparse_categorical_crossentropy",
            metrics=["accuracy"],
            **({"run_eagerly": True, "jit_compile": False} if plan.eager else {}),
        )
        history = model.fit(
            batches,
            epochs=plan.epochs,
            steps_per_epoch=math.ceil(plan.train_images / size),
            validation_data=held_out if plan.eval_images else None,
            validation_steps=math.ceil(plan.eval_images / size) or None,
            callbacks=callbacks,
            shuffle=False,  # the pipeline has done that
            verbose=1 if sys.stdout.isatty() else 2,
        )
    steady_steps = sum(len(moments) - 2 for moments in epochs)
    steady_seconds = sum(moments[-1] - moments[1] for moments in epochs)
    loss = history.history["loss"][-1]
    return Result(
        model=plan.application.name,
        data=data.name,
        backend=backend,
        gpus=gpus,
        batch_size=size,
        steps=steady_steps + len(epochs),
        first_step_seconds=epochs[0][1] - epochs[0][0],
        examples_per_second=steady_steps * size / steady_seconds if steady_steps else None,
        loss=loss if math.isfinite(loss) else None,
    )
