"""TensorFlow outside Keras's `fit`: `tf.GradientTape`, run eagerly or inside a `tf.function`."""

from __future__ import annotations

import functools
import sys
from threading import get_ident
from typing import Any

from ..clocks import now
from ..frames import users_call_site
from ..origins import GENERATED, USER, origin
from ..session import Session
from ..sources import shapes_of
from ..timeline import NO_GRADIENTS, TRAINING
from .programs import Programs, batch_size
from .tf_data import GraphFetches


def device_type(tf: Any) -> str:
    return "cuda" if tf.config.get_visible_devices("GPU") else "cpu"


class _Loop:
    def __init__(self, session: Session, tf: Any) -> None:
        self._session, self._timeline, self._tf = session, session.timeline, tf
        self._programs = Programs(is_late=not session.options.stops_script)
        self._is_in_function = self._has_gradients = self._is_described = False
        self._has_traced = False
        self._tapes = 0
        self._graph_fetches: GraphFetches | None = None
        self._trained_with = session.journal.guarded("the batches", self._note_arguments)

    def _is_training_thread(self) -> bool:
        timeline = self._timeline
        is_elsewhere = timeline.has_seen_backward and get_ident() != timeline.thread
        return timeline.is_open and not (is_elsewhere or timeline.is_fetching)

    def call_function(self, original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        timeline = self._timeline
        if timeline.is_in_fit or not self._is_training_thread():
            return original(function, *args, **kwargs)
        site = users_call_site()
        if self._is_in_function or self._tapes or not self._tf.executing_eagerly():
            self._has_gradients |= self._programs.is_known_to_train(function)
            return original(function, *args, **kwargs)
        if self._tf.config.functions_run_eagerly():
            return original(function, *args, **kwargs)
        trains, state = self._programs.trains(function, site), timeline.state
        timeline.state = TRAINING if trains else NO_GRADIENTS
        self._is_in_function, self._has_gradients, self._has_traced = True, False, False
        start = now()
        try:
            result = original(function, *args, **kwargs)
        finally:
            self._is_in_function, timeline.state = False, state
        if self._has_traced:
            self._programs.traced(function, site, trains := self._has_gradients)
        if trains:
            if self._has_traced or not self._is_described:
                self._describe()
                self._trained_with((*args, *kwargs.values()))
            if self._graph_fetches:
                for item in (*args, *kwargs.values()):
                    if isinstance(item, self._tf.data.Iterator):
                        self._graph_fetches.after_call(item)
            self._session.trained(now() - start, site)
        return result

    def trace(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        self._has_traced = True
        return original(*args, **kwargs)

    def enter_tape(self, original: Any, tape: Any) -> Any:
        if self._is_training_thread() and not self._is_in_function:
            self._tapes += 1
            self._timeline.state = TRAINING
        return original(tape)

    def exit_tape(self, original: Any, tape: Any, *error: Any) -> Any:
        if self._tapes and self._is_training_thread() and not self._is_in_function:
            self._tapes -= 1
            self._timeline.state = TRAINING if self._tapes else ""
        return original(tape, *error)

    def gradient(self, original: Any, tape: Any, *args: Any, **kwargs: Any) -> Any:
        start = now()
        gradients = original(tape, *args, **kwargs)
        if not self._is_training_thread():
            return gradients
        flat = self._tf.nest.flatten(gradients)
        if all(getattr(item, "dtype", None) == "float64" for item in flat if item is not None):
            self._session.switch("float64", lasts=True)
        if not self._tf.executing_eagerly():
            self._has_gradients = True
        elif not self._tapes:  # an inner tape, as for a gradient penalty, is part of the loss
            self._describe()
            self._session.switch("tf_not_compiled")
            self._session.trained(now() - start, users_call_site())
        return gradients

    def _describe(self) -> None:
        if not self._is_described:
            self._is_described = self._timeline.needs_shapes = True
            self._session.fact("framework", "tensorflow")
            self._session.fact("device", device_type(self._tf))

    def _note_arguments(self, arguments: tuple[Any, ...]) -> None:
        data, distributed = self._tf.data, self._tf.distribute
        feeds = data.Dataset, data.Iterator, distributed.DistributedIterator
        if any(isinstance(item, (*feeds, distributed.DistributedDataset)) for item in arguments):
            self._session.fact("waits_are_hidden", "a tf.function fetches the batches")
            self._graph_fetches = self._graph_fetches or GraphFetches(self._session)
        elif not self._timeline.is_fed:
            self._session.fact("batch_size", batch_size(shapes_of(arguments)))
            self._timeline.note_batch(arguments)


def _note_source_lines(session: Session, original: Any, *args: Any, **kwargs: Any) -> Any:
    """A function inside a converted one, as for `tf.numpy_function`, runs as generated code."""
    converted = original(*args, **kwargs)
    with session.journal.attempt("the lines of converted functions"):
        for place, source in converted.ag_source_map.items():
            if origin(source.loc.filename)[0] == USER:
                name = source.function_name or "<lambda>"
                GENERATED[tuple(place)] = source.loc.filename, name, source.loc.lineno
    return converted


def hook_tf_loop(session: Session, tf: Any) -> None:
    loop, wrap = _Loop(session, tf), session.patches.wrap
    package = "tensorflow.python.eager.polymorphic_function"
    wrap(sys.modules[f"{package}.polymorphic_function"].Function, "__call__", loop.call_function)
    wrap(sys.modules[f"{package}.tracing_compilation"], "_create_concrete_function", loop.trace)
    wrap(tf.GradientTape, "__enter__", loop.enter_tape)
    wrap(tf.GradientTape, "__exit__", loop.exit_tape)
    wrap(tf.GradientTape, "gradient", loop.gradient)
    autograph = sys.modules["tensorflow.python.autograph.impl.api"]
    wrap(autograph, "_convert_actual", functools.partial(_note_source_lines, session))
