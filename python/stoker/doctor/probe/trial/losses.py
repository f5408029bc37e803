"""Records each step's loss, so that a run with a remedy can be compared with one without."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
from collections import defaultdict
from typing import Any

from .wrapping import wrap

# Where a script has several of these, as Keras on PyTorch does, the first is the nearest to a loss.
_SOURCES = ("keras", "backward", "tape", "result")
_MAX_LOSSES = 10_000


class Losses:
    """Keeps tensors and reads them at exit, since reading one would make a GPU wait."""

    def __init__(self, folder: str, rank: int) -> None:
        self._folder, self._rank = folder, rank
        self._values: defaultdict[str, list[Any]] = defaultdict(list)
        self._depth = 0  # of calls to compiled functions

    def install(self) -> None:
        wrap("keras:callbacks.CallbackList.on_train_batch_end", self._keras_batch_end)
        wrap("torch:autograd.backward", self._backward)
        wrap("tensorflow:GradientTape.gradient", self._gradient)
        wrap("tensorflow.python.eager.def_function:Function.__call__", self._compiled)
        os.register_at_fork(after_in_child=self._values.clear)

    def _add(self, source: str, value: Any) -> None:
        if not self._values:  # registered late, so that it runs before the framework shuts down
            atexit.register(self._write)
            if util := sys.modules.get("multiprocessing.util"):
                util.Finalize(None, self._write, exitpriority=100)
        if len(self._values[source]) < _MAX_LOSSES:
            self._values[source].append(value)

    def _keras_batch_end(self, original: Any, callbacks: Any, batch: int, logs: Any = None) -> Any:
        if logs and "loss" in logs:
            self._add("keras", logs["loss"])
        return original(callbacks, batch, logs)

    def _backward(self, original: Any, tensors: Any, *args: Any, **kwargs: Any) -> Any:
        loss = tensors[0] if isinstance(tensors, list | tuple) and tensors else tensors
        if hasattr(loss, "detach") and loss.numel() == 1:
            self._add("backward", loss.detach().clone())
        return original(tensors, *args, **kwargs)

    def _gradient(self, original: Any, tape: Any, target: Any, *args: Any, **kwargs: Any) -> Any:
        # A compiled function hides its tape, so one that runs eagerly is treated alike.
        if not self._depth:
            self._add_scalar("tape", target)
        return original(tape, target, *args, **kwargs)

    def _compiled(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._depth += 1
        try:
            result = original(*args, **kwargs)
        finally:
            self._depth -= 1
        if not self._depth:
            self._add_scalar("result", result)
        return result

    def add_result(self, result: Any) -> None:
        self._add_scalar("result", result)

    def _add_scalar(self, source: str, value: Any) -> None:
        if (scalar := _first_scalar(value)) is not None:
            self._add(source, scalar)

    def _write(self) -> None:
        source = next((name for name in _SOURCES if self._values.get(name)), None)
        if source is None:
            return
        path = os.path.join(self._folder, f"losses-{self._rank:06}-{os.getpid():010}.json")
        with contextlib.suppress(Exception):  # the report then says that no loss was seen
            text = json.dumps([float(value) for value in self._values[source]])
            with open(path, "w") as file:
                file.write(text)


def _first_scalar(value: Any) -> Any:
    """Finds the loss among a function's results: the entry named so, or the first lone float."""
    if isinstance(value, dict):
        value = [value["loss"]] if "loss" in value else list(value.values())
    if isinstance(value, list | tuple):
        return next((found for item in value if (found := _first_scalar(item)) is not None), None)
    kind = type(value).__name__
    is_concrete = kind in ("EagerTensor", "ArrayImpl")
    return value if is_concrete and value.shape == () and "float" in str(value.dtype) else None


def read_losses(folder: str) -> list[float]:
    """Returns the losses of the first rank that recorded any."""
    for name in sorted(os.listdir(folder)):
        if name.startswith("losses-"):
            with open(os.path.join(folder, name)) as file, contextlib.suppress(ValueError):
                return list(json.load(file))
    return []
