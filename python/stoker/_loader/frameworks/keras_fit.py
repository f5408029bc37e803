"""Follows a call of Keras's `fit`, which tells a data set neither its epoch nor its progress."""

from __future__ import annotations

import sys
import threading
from dataclasses import dataclass
from typing import Any

from stoker._loader.callers import frames_from, package_of
from stoker._loader.loader import Loader
from stoker._loader.position import Cursor

KERAS_PACKAGES = ("keras", "tf_keras")


@dataclass(frozen=True)
class Fit:
    package: str
    epoch: int
    steps_per_epoch: int | None
    callbacks: Any  # Keras's CallbackList, or None while it still looks at the shapes


def find_fit(dataset: object) -> Fit | None:
    """The `fit` that is training on the data set. TensorFlow reads on threads of its own."""
    for innermost in sys._current_frames().values():
        for frame in frames_from(innermost):
            name, package = frame.f_code.co_name, package_of(frame)
            if name not in ("fit", "evaluate", "predict") or package not in KERAS_PACKAGES:
                continue
            local = frame.f_locals
            if local.get("x") is not dataset:
                continue
            if name != "fit":
                return None
            callbacks = local["callbacks"]
            callbacks = callbacks if hasattr(callbacks, "on_train_batch_end") else None
            epoch = local.get("epoch", local["initial_epoch"])
            return Fit(package, epoch, local["steps_per_epoch"], callbacks)
    return None


def move_to_initial_epoch(loader: Loader, fit: Fit) -> None:
    """An epoch or a state that the user gave the loader takes precedence."""
    position = loader._position
    if fit.epoch == 0 or (position.was_chosen and not position.has_moved):
        return
    if loader._core.size() is None:
        if not position.has_moved:
            position.load(loader._core.cursor_at(0, fit.epoch * (fit.steps_per_epoch or 0)))
    elif not (fit.steps_per_epoch and position.has_moved):
        position.load((fit.epoch, 0))


class Progress:
    """Moves a loader past the batches that `fit` has trained on, and not just read ahead."""

    def __init__(self, loader: Loader, fit: Fit) -> None:
        self.callbacks = fit.callbacks
        self._loader: Loader | None = loader
        self._lock = threading.Lock()  # Keras 3 may call from a pool of threads, in any order
        self._untrained: Cursor | None = None
        self._steps = 0  # of Keras's present epoch
        self._callback = sys.modules[fit.package].callbacks.Callback()
        self._callback.on_epoch_begin = self._begin_epoch
        self._callback.on_train_batch_end = self._end_step
        self._callback.on_train_end = self._detach
        self._callback._supports_tf_logs = True  # or Keras 2 waits for each step's logs
        # It goes first, so that a state saved by the user's callbacks includes their step.
        self.callbacks.callbacks = [self._callback, *self.callbacks.callbacks]
        if hasattr(self.callbacks, "_should_call_train_batch_hooks"):  # Keras 2
            self.callbacks._should_call_train_batch_hooks = True
            self.callbacks._check_timing = False

    def follow(self, start: Cursor) -> None:
        """The next steps train on the pass that begins at `start`."""
        with self._lock:
            self._untrained = start

    def _begin_epoch(self, epoch: int, logs: Any = None) -> None:
        self._steps = 0

    def _end_step(self, step: int, logs: Any = None) -> None:
        with self._lock:
            while self._loader and self._untrained and self._steps <= step:
                cursor, self._untrained = self._untrained, self._loader._after(self._untrained)
                self._loader._position.move(self._loader._following(cursor), cursor[0])
                self._steps += 1

    def _detach(self, logs: Any = None) -> None:
        kept = [each for each in self.callbacks.callbacks if each is not self._callback]
        self.callbacks.callbacks = kept
        self.callbacks = self._loader = None
