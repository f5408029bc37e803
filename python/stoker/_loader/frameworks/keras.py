from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from stoker._errors import ArgumentError
from stoker._loader.callers import is_look
from stoker._loader.frameworks.keras_protocol import KerasDataset, dataset_bases, is_keras
from stoker._loader.loader import Loader
from stoker._pipeline import Steps


def _converter(device: Any, options: dict[str, Any]) -> tuple[Callable[[Any], Any], dict[str, Any]]:
    """Returns a function that makes the back end's tensors, and the engine's options.

    Every back end shares NumPy's memory, so only another device needs its own tensors.
    """
    if str(device) == "cpu":
        return lambda column: column, options
    keras = sys.modules.get("keras")
    backend = keras.backend.backend() if keras else "tensorflow"
    name = backend if backend in ("torch", "jax") else "tensorflow"
    module = importlib.import_module(f"{__package__}.{name}")
    place = module.find_place(device)
    return lambda column: module.as_tensor(column, place), module.engine_options(place, options)


class KerasLoader(Loader, KerasDataset):
    """A loader that `fit`, `evaluate` and `predict` take, as it is also a PyDataset."""

    _sequence = tuple

    def __init__(self, pipeline: Steps, device: Any, options: dict[str, Any]) -> None:
        self._as_tensor, options = _converter(device, options)
        super().__init__(pipeline, options)
        self._check_selection()
        self._stream: Iterator[Any] = iter(())

    @classmethod
    def _bases(cls, pipeline: Steps, *others: Any) -> tuple[type, ...]:
        bases = dataset_bases()
        if not bases:
            raise ArgumentError(
                "loader: framework='keras' needs `pip install keras`, and the back end that "
                "KERAS_BACKEND names."
            )
        # Keras 2's Sequence has to end, but it takes any other object that has __next__.
        is_finite = pipeline.num_samples is not None
        return tuple(base for base in bases if is_finite or hasattr(base, "num_batches"))

    @property
    def num_batches(self) -> int | None:
        return self._passes.count(self, sys._getframe(1))

    def on_epoch_begin(self) -> None:
        pass

    def on_epoch_end(self) -> None:
        self.keras_epoch_end(self)

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._stream = iter(())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._stream = iter(())

    def __len__(self) -> int:
        return self._passes.count(self, sys._getframe(1)) or super().__len__()

    def __getitem__(self, index: int) -> Any:
        """A batch of the present epoch. Looking at one does not move the loader."""
        return self.keras_batch(self, index)

    def __iter__(self) -> Iterator[Any]:
        caller = sys._getframe(1)
        # Keras 2 takes one batch of an endless loader with next(), and the rest through iter().
        if self.pipeline.num_samples is None and is_keras(caller):
            return self
        return self._iterate(is_look(caller))

    def __next__(self) -> Any:
        """Returns the next batch, going on from one epoch to the next without end."""
        caller = sys._getframe(1)
        if self.pipeline.num_samples is None and is_keras(caller):
            return self._passes.stream(self, caller)
        batch = next(self._stream, None)
        if batch is None:
            self._stream = self._iterate(is_look=False)
            return next(self._stream)
        return batch

    def _check_selection(self) -> None:
        if not self._is_batched:
            raise ArgumentError("loader: Keras takes batches; add .batch(size) to the pipeline.")
        if self._collation:  # The function decides what Keras gets.
            return
        fields = self.pipeline.fields
        for name in self._names:
            if fields.get(name, "text" if name == "path" else "") in ("text", "bytes"):
                raise ArgumentError(
                    f"loader: Keras cannot take the text in {name!r}; select() it out."
                )
        entries = list(self._nested or self._names)
        if not self.pipeline._info.nesting and entries[2:] not in ([], ["valid"]):
            raise ArgumentError(
                "loader: Keras reads a batch as (inputs, targets, sample weights), and this one is "
                f"({', '.join(entries)}). Select two fields, or say which is which with "
                "select(inputs=, targets=, weights=)."
            )

    def _convert(self, columns: list[Any], images: list[int]) -> list[Any]:
        tensors = [self._as_tensor(column) for column in columns]
        if "valid" in self._names:
            number = self._names.index("valid")
            valid = tensors[number]  # Keras wants weights in floating point
            if isinstance(columns[number], np.ndarray):
                tensors[number] = self._as_tensor(columns[number].astype(np.float32))
            else:
                tensors[number] = valid * 1.0
        return tensors


open_loader = KerasLoader
