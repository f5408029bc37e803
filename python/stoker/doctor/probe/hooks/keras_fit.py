"""Keras 3's `fit`, on any back end.

It patches `CallbackList` instead of adding a callback, because one more callback would make Keras
wait for the device at every step.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ..clocks import now
from ..devices import JaxTimer
from ..layers.compiled import describe_arrays, time_layers
from ..session import Session
from ..sources import Source, plain_attributes

_KINDS = {
    "PyDatasetAdapter": "PyDataset",
    "GeneratorDataAdapter": "generator",
    "ArrayDataAdapter": "arrays",
}
_WARM_UP_STEPS = 2  # of each call of fit


def _describe(adapter: Any) -> dict[str, Any]:
    if (dataset := getattr(adapter, "py_dataset", None)) is None:
        return {}
    settings = {"workers": dataset.workers, "use_multiprocessing": dataset.use_multiprocessing}
    settings.update({f"dataset.{k}": v for k, v in plain_attributes(dataset).items()})
    return {"workers": dataset.workers if adapter.enqueuer else 0, "settings": settings}


class _Fit:
    def __init__(self, session: Session, keras: Any) -> None:
        self._session, self._timeline, self._keras = session, session.timeline, keras
        self._backend = keras.backend.backend()
        self._callbacks: Any = None
        self._steps_in_fit = 0
        self._started = now()
        self._example: Any = None

    def source_of(self, epochs: Any) -> Source:
        kind = _KINDS.get(type(epochs.data_adapter).__name__, "iterable")
        return self._timeline.source_of(epochs.data_adapter, kind, _describe)

    def on_epoch_begin(self, original: Any, callbacks: Any, *args: Any, **kwargs: Any) -> None:
        if self._callbacks is None:
            with self._session.journal.attempt("the model"):
                self._begin_fit(callbacks)
        original(callbacks, *args, **kwargs)
        if callbacks is self._callbacks:
            self._timeline.begin_epoch()

    def on_train_batch_end(
        self, original: Any, callbacks: Any, batch: int, logs: Any = None
    ) -> None:
        timeline = self._timeline
        if callbacks is not self._callbacks:
            original(callbacks, batch, logs)
            return
        if isinstance(timeline.device, JaxTimer) and isinstance(logs, dict):
            # Before the callbacks, which may wait for the device and then take time themselves.
            timeline.device.result = logs.get("loss", next(iter(logs.values()), None))
            timeline.device.step_ended(timeline.steps)
        timeline.is_muted = True
        try:
            original(callbacks, batch, logs)
        finally:
            timeline.is_muted = False
        self._steps_in_fit += 1
        timeline.flags += "w" * (self._steps_in_fit <= _WARM_UP_STEPS)
        timeline.end_step()

    def on_train_end(self, original: Any, callbacks: Any, *args: Any, **kwargs: Any) -> None:
        if callbacks is self._callbacks:
            self._callbacks = None
            self._timeline.is_in_fit = False
        original(callbacks, *args, **kwargs)

    def _begin_fit(self, callbacks: Any) -> None:
        session, model = self._session, callbacks.model
        self._callbacks, self._steps_in_fit, self._example = callbacks, 0, None
        self._timeline.is_in_fit = True
        self._started = now()
        session.fact("keras", self._backend)
        for name in ("jit_compile", "run_eagerly", "steps_per_execution"):
            session.setting(name, getattr(model, name, None))
        session.setting("Keras back end", self._backend)
        if self._backend == "torch":
            return
        session.fact("framework", self._backend)
        session.fact("device", _device_type(self._backend))
        if self._backend == "jax" and self._timeline.device is None:
            self._timeline.device = JaxTimer(session.journal)
        if session.options.layers:
            session.experiments["the layers"] = lambda: self._time_layers(model)

    def _time_layers(self, model: Any) -> None:
        is_input_bound = self._timeline.total_fetch_seconds > 0.6 * (now() - self._started)
        if self._example is not None and not is_input_bound:
            self._session.fact("layers", time_layers(self._keras, model, self._example))

    def keep_example(self, batch: Any) -> None:
        if self._example is None and self._callbacks is not None:
            with self._session.journal.attempt("the model's inputs"):
                inputs = batch[0] if isinstance(batch, tuple | list) else batch
                self._example = describe_arrays(self._keras, inputs)

    def next_for_torch(self, original: Any, epochs: Any) -> Any:
        return self._timeline.fetch(self.source_of(epochs), "batch", original, epochs)

    def iterator_for_jax(self, original: Any, epochs: Any) -> Iterator[Any]:
        return self._timed(self.source_of(epochs), iter(original(epochs)))

    def _timed(self, source: Source, batches: Iterator[Any]) -> Iterator[Any]:
        while True:
            try:
                batch = self._timeline.fetch(source, "batch", next, batches)
            except StopIteration:
                return
            if self._session.timeline.is_open:
                self.keep_example(batch)
            yield batch

    def next_for_tensorflow(self, original: Any, epochs: Any) -> Any:
        """Makes the epoch's iterator. The batch is fetched later, where tf_data sees it."""
        step = self.next_for_torch(original, epochs)
        iterator = step[-1]
        if not isinstance(iterator, sys.modules["tensorflow"].data.Iterator):
            self._session.fact("waits_are_hidden", "tf.distribute fetches the batches")
        elif epochs.steps_per_execution > 1:
            self._session.fact("waits_are_hidden", "steps_per_execution is above 1")
        return step

    def value_for_tensorflow(self, original: Any, optional: Any, *args: Any, **kwargs: Any) -> Any:
        batch = original(optional, *args, **kwargs)
        if sys.modules["tensorflow"].executing_eagerly():
            self._timeline.note_batch(batch)
            self.keep_example(batch)
        return batch


def _device_type(backend: str) -> str:
    module = sys.modules[backend]
    if backend == "jax":
        return {"gpu": "cuda"}.get(module.default_backend(), str(module.default_backend()))
    return "cuda" if module.config.get_visible_devices("GPU") else "cpu"


def hook_keras(session: Session, keras: Any) -> None:
    fit, wrap = _Fit(session, keras), session.patches.wrap
    for name in ("on_epoch_begin", "on_train_batch_end", "on_train_end"):
        wrap(keras.callbacks.CallbackList, name, getattr(fit, name))
    backend = keras.backend.backend()
    trainer = sys.modules.get(f"keras.src.backend.{backend}.trainer")
    if trainer and backend == "torch":
        wrap(trainer.TorchEpochIterator, "__next__", fit.next_for_torch)
    elif trainer and backend == "jax":
        wrap(trainer.JAXEpochIterator, "_get_iterator", fit.iterator_for_jax)
    elif trainer and backend == "tensorflow":
        wrap(trainer.TFEpochIterator, "__next__", fit.next_for_tensorflow)
        optionals = sys.modules["tensorflow.python.data.ops.optional_ops"]
        wrap(optionals._OptionalImpl, "get_value", fit.value_for_tensorflow)
