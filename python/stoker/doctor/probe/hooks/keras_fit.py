"""Keras 3's `fit`, on any back end.

It patches `CallbackList` instead of adding a callback, because one more callback would make Keras
wait for the device at every step.
"""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ..clocks import now
from ..layers.compiled import describe_arrays, time_layers
from ..session import Session
from ..sources import Source, plain_attributes
from ..timeline import NO_GRADIENTS
from .tf_data import GraphFetches
from .tf_loop import device_type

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
        self._graph_fetches = GraphFetches(session)
        self._graphs_iterator: Callable[[], Any] | None = None  # a weak reference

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
        self._session.look()
        timeline.is_muted = True
        try:
            original(callbacks, batch, logs)
        finally:
            timeline.is_muted = False
        if self._graphs_iterator and (iterator := self._graphs_iterator()) is not None:
            self._graph_fetches.after_call(iterator)
        self._steps_in_fit += 1
        timeline.flags += "w" * (self._steps_in_fit <= _WARM_UP_STEPS)
        timeline.end_step()

    def on_train_end(self, original: Any, callbacks: Any, *args: Any, **kwargs: Any) -> None:
        if callbacks is self._callbacks:
            self._callbacks = None
            self._timeline.is_in_fit = False
        original(callbacks, *args, **kwargs)

    def begin_inference(self, original: Any, *args: Any, **kwargs: Any) -> None:
        self._timeline.state = NO_GRADIENTS
        original(*args, **kwargs)

    def end_inference(self, original: Any, *args: Any, **kwargs: Any) -> None:
        self._timeline.state = ""
        original(*args, **kwargs)

    def _begin_fit(self, callbacks: Any) -> None:
        session, model = self._session, callbacks.model
        self._callbacks, self._steps_in_fit = callbacks, 0
        self._example = self._graphs_iterator = None
        self._timeline.is_in_fit = True
        self._timeline.needs_shapes = self._timeline.has_seen_backward = True
        self._timeline.thread = threading.get_ident()
        self._started = now()
        session.fact("keras", self._backend)
        for name in ("jit_compile", "run_eagerly", "steps_per_execution"):
            session.setting(name, getattr(model, name, None))
        session.setting("Keras back end", self._backend)
        if self._backend == "torch":
            return
        if model.run_eagerly or (self._backend == "jax" and not model.jit_compile):
            session.switch("keras_run_eagerly", lasts=True)
        if any(variable.dtype == "float64" for variable in model.trainable_variables[:1]):
            session.switch("float64", lasts=True)
        session.setting("dtype policy", model.dtype_policy.name)
        session.fact("framework", self._backend)
        if self._backend == "tensorflow":
            session.fact("device", device_type(sys.modules["tensorflow"]))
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
            if self._example is None and self._timeline.is_open:
                self.keep_example(batch)
            yield batch

    def next_for_tensorflow(self, original: Any, epochs: Any) -> Any:
        """Makes the epoch's iterator. The batch is fetched later, where tf_data sees it."""
        if self._timeline.is_in_fit and not self._timeline.flags and not self._timeline.state:
            return original(epochs)  # after an epoch's first step, it only counts
        step = self.next_for_torch(original, epochs)
        iterator = step[-1]
        if not isinstance(iterator, sys.modules["tensorflow"].data.Iterator):
            self._session.fact("waits_are_hidden", "tf.distribute fetches the batches")
        elif epochs.steps_per_execution > 1:
            self._session.fact("waits_are_hidden", "steps_per_execution is above 1")
            if self._timeline.is_in_fit and not self._timeline.state:
                self._graphs_iterator = weakref.ref(iterator)
        return step

    def value_for_tensorflow(self, original: Any, optional: Any, *args: Any, **kwargs: Any) -> Any:
        batch = original(optional, *args, **kwargs)
        is_eager = hasattr(optional._variant_tensor, "_numpy")
        if is_eager and not self._graphs_iterator:  # or else it holds the step's results
            self._timeline.note_batch(batch)
            if self._example is None:
                self.keep_example(batch)
        return batch


def hook_keras(session: Session, keras: Any) -> None:
    fit, wrap = _Fit(session, keras), session.patches.wrap
    for name in ("on_epoch_begin", "on_train_batch_end", "on_train_end"):
        wrap(keras.callbacks.CallbackList, name, getattr(fit, name))
    for phase in ("test", "predict"):
        wrap(keras.callbacks.CallbackList, f"on_{phase}_begin", fit.begin_inference)
        wrap(keras.callbacks.CallbackList, f"on_{phase}_end", fit.end_inference)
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
