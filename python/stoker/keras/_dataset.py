"""A pipeline in the likeness of a tf.data.Dataset, for the drop-ins whose originals give one."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker._api import Pipeline
from stoker._errors import UsageError
from stoker._loader.frameworks.keras_protocol import KerasDataset, Passes, is_keras

if TYPE_CHECKING:
    from typing_extensions import Self

_OF_TF_DATA = frozenset(
    [
        "_variant_tensor",
        "apply",
        "batch",
        "concatenate",
        "element_spec",
        "enumerate",
        "filter",
        "flat_map",
        "ignore_errors",
        "interleave",
        "map",
        "padded_batch",
        "ragged_batch",
        "rebatch",
        "reduce",
        "repeat",
        "shard",
        "unbatch",
        "with_options",
    ]
)


class EagerArray(np.ndarray[Any, Any]):
    """An array that has a TensorFlow tensor's `numpy()`, as loops over a dataset call that."""

    def numpy(self) -> Any:
        return np.asarray(self)[()]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(super().__getitem__(key)).view(EagerArray)

    def __array_wrap__(self, array: Any, *details: Any) -> Any:
        return np.asarray(array)[()]


class TfLikeDataset(KerasDataset):
    def __init__(self, samples: Pipeline, batch_size: int | None) -> None:
        self.pipeline = samples if batch_size is None else samples.batch(batch_size)
        self._loader = self.pipeline.loader()
        self._passes = Passes()
        self._has_iterated = False

    def prefetch(self, buffer_size: Any = None) -> Self:
        """Does nothing, as batches are made ahead already."""
        return self

    def cache(self, filename: Any = "") -> Self:
        """Does nothing: each epoch reads the samples, in a new order if they are shuffled."""
        return self

    def cardinality(self) -> EagerArray:
        return np.array(len(self)).view(EagerArray)

    def as_numpy_iterator(self) -> NumpyIterator:
        return NumpyIterator(self._epoch())

    def as_dataset(self) -> Any:
        """The same batches as a tf.data.Dataset."""
        try:
            import tensorflow as tf
        except ImportError as error:
            raise UsageError("tf.data's methods need `pip install tensorflow`.") from error

        def describe(array: NDArray[Any]) -> Any:
            is_batched = self.pipeline.batch_size is not None
            return tf.TensorSpec(
                (None, *array.shape[1:]) if is_batched else array.shape, array.dtype
            )

        look = self._finish(self._loader._next_batch((0, 0), moves=False))
        signature = tf.nest.map_structure(describe, look)
        dataset = tf.data.Dataset.from_generator(self._epoch, output_signature=signature)
        return dataset.apply(tf.data.experimental.assert_cardinality(len(self)))

    def on_epoch_end(self) -> None:
        self._passes.end_epoch(self._loader, sys._getframe(1))

    def __len__(self) -> int:
        return len(self.pipeline)

    def __iter__(self) -> Iterator[Any]:
        return map(as_eager, self._epoch())

    def __getitem__(self, index: int) -> Any:
        caller = sys._getframe(1)
        if is_keras(caller) and self.pipeline.batch_size is None:
            raise UsageError("Keras takes batches; make the dataset with a batch_size.")
        return self._finish(self._passes.batch(self._loader, index, caller))

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_TF_DATA:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.as_dataset(), name)

    def _samples_in(self, batches: int) -> int:
        return int(batches) * (self.pipeline.batch_size or 1)

    def _epoch(self) -> Iterator[Any]:
        """As in tf.data, each iteration has its own shuffle, even if the last was abandoned."""
        loader = self._loader
        if self._has_iterated:
            loader.set_epoch(loader.epoch + 1)
        self._has_iterated = True
        epoch = loader.epoch
        for number in range(len(self)):
            cursor = loader._core.cursor_at(epoch, number)
            yield self._finish(loader._next_batch(cursor, moves=False))

    def _finish(self, batch: Any) -> Any:
        """What the original gives, from the pipeline's batch."""
        raise NotImplementedError


@dataclass(frozen=True)
class NumpyIterator:
    """tf.data's has a method `next`."""

    batches: Iterator[Any]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self.batches)

    next = __next__


def as_eager(batch: Any) -> Any:
    return tuple(map(as_eager, batch)) if isinstance(batch, tuple) else batch.view(EagerArray)
