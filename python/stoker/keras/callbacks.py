"""Keras callbacks: the doctor, and the loggers of the Keras applications benchmark."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping
from typing import Any

import keras

from stoker import ArgumentError
from stoker.doctor import BaseBenchmarkLogger, BenchmarkFileLogger, Recorder, Report
from stoker.keras._settings import AnyPath

__all__ = [
    "BaseBenchmarkLogger",
    "BenchmarkFileLogger",
    "DoctorCallback",
    "ExamplesPerSecondCallback",
    "LoggingMetricCallback",
]

Logs = Mapping[str, Any] | None
_ACCURACIES = (
    *("accuracy", "acc"),
    *("sparse_categorical_accuracy", "categorical_accuracy", "binary_accuracy"),
)


class DoctorCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Says why `fit` was slow when it ends. The arguments are those of `stoker.watch`."""

    def __init__(
        self,
        *,
        steps: int | None = None,
        json: AnyPath | None = None,
        html: AnyPath | None = None,
        trace: AnyPath | None = None,
        quiet: bool = False,
        layers: bool = True,
        tensorboard: AnyPath | None = None,
        wandb: bool = False,
    ) -> None:
        super().__init__()
        self._recorder = Recorder(steps, json, html, trace, quiet, layers, tensorboard, wandb)

    @property
    def report(self) -> Report | None:
        return self._recorder.report

    def on_train_begin(self, logs: Logs = None) -> None:
        # Keras calls nothing when fit raises, so the recorder is told which call it belongs to.
        self._recorder.start(scope=sys._getframe(1).f_back)

    def on_train_end(self, logs: Logs = None) -> None:
        self._recorder.stop()


class _CountingCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Steps count from 1, across calls of `fit`. One call of a hook may cover several steps."""

    def __init__(self, metric_logger: BaseBenchmarkLogger | None) -> None:
        super().__init__()
        self._logger = metric_logger or BaseBenchmarkLogger()
        self._global_step = 0
        self._steps_before_epoch = 0

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._steps_before_epoch = self._global_step

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        steps = min(batch + 1, (self.params or {}).get("steps") or batch + 1)
        self._global_step = self._steps_before_epoch + steps

    def _log(self, name: str, value: Any) -> None:
        self._logger.log_metric(name, value, global_step=self._global_step)


class ExamplesPerSecondCallback(_CountingCallback):
    """Logs `average_examples_per_sec`, since `fit` began, and `current_examples_per_sec`, since
    the last entry. Both go by the wall clock, so they include compiling and validation."""

    def __init__(
        self,
        batch_size: int,
        every_n_steps: int = 1,
        metric_logger: BaseBenchmarkLogger | None = None,
    ) -> None:
        super().__init__(metric_logger)
        for name, value in (("batch_size", batch_size), ("every_n_steps", every_n_steps)):
            if not value >= 1:
                raise ArgumentError(f"{name} must be at least 1, not {value!r}.")
        self._batch_size, self._every_n_steps = batch_size, every_n_steps

    def on_train_begin(self, logs: Logs = None) -> None:
        self._begun = self._logged = (self._global_step, time.perf_counter())

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        if self._global_step // self._every_n_steps == self._logged[0] // self._every_n_steps:
            return
        now = time.perf_counter()
        for kind, (step, moment) in (("average", self._begun), ("current", self._logged)):
            examples = (self._global_step - step) * self._batch_size
            self._log(f"{kind}_examples_per_sec", examples / (now - moment))
        self._logged = (self._global_step, now)


class LoggingMetricCallback(_CountingCallback):
    """Logs `train_loss` and `train_accuracy` after each batch and each epoch, and after each epoch
    also the validation's, as `loss` and `accuracy`."""

    def __init__(self, metric_logger: BaseBenchmarkLogger | None = None) -> None:
        super().__init__(metric_logger)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        self._log_metrics(logs or {}, "", "train_")

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._log_metrics(logs or {}, "", "train_")
        self._log_metrics(logs or {}, "val_", "")

    def _log_metrics(self, logs: Mapping[str, Any], their_prefix: str, prefix: str) -> None:
        for name, keys in (("loss", ("loss",)), ("accuracy", _ACCURACIES)):
            found = [logs[their_prefix + key] for key in keys if their_prefix + key in logs]
            if found:
                self._log(prefix + name, found[0])
