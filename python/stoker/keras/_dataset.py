"""A pipeline that behaves like a tf.data.Dataset, for the Keras functions that return one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from stoker import KerasDataset, Pipeline, UsageError
from stoker.keras._settings import seed_or_random

# The members of tf.data.Dataset that are passed on to `as_dataset()`.
_TF_DATA_MEMBERS = {
    *("_variant_tensor", "apply", "batch", "concatenate", "element_spec", "enumerate", "filter"),
    *("flat_map", "ignore_errors", "interleave", "map", "padded_batch", "ragged_batch", "rebatch"),
    *("reduce", "repeat", "shard", "unbatch", "with_options"),
}


class EagerArray(np.ndarray[Any, Any]):
    """A NumPy array with a `numpy()` method, for code that was written for TensorFlow's tensors."""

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
        self._has_iterated = False

    def take(self, count: int) -> Self:
        """The samples of the first batches. No epoch shares one of them with `skip(count)`."""
        return self if count < 0 else self._sliced(slice(self._samples_in(count)))

    def skip(self, count: int) -> Self:
        return self._sliced(slice(self._samples_in(len(self) if count < 0 else count), None))

    def shuffle(
        self,
        buffer_size: Any = None,
        seed: int | None = None,
        reshuffle_each_iteration: bool = True,
    ) -> Self:
        """Shuffles all the samples, whatever the buffer's size."""
        return self._shuffled(seed_or_random(seed), reshuffle_each_iteration)

    def prefetch(self, buffer_size: Any = None) -> Self:
        """Does nothing, because batches are prefetched already."""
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

        signature = tf.nest.map_structure(describe, self._finish(self._loader.batch_at(0, 0)))
        dataset = tf.data.Dataset.from_generator(self._epoch, output_signature=signature)
        return dataset.apply(tf.data.experimental.assert_cardinality(len(self)))

    def on_epoch_end(self) -> None:
        self.keras_epoch_end(self._loader)

    def __len__(self) -> int:
        return len(self.pipeline)

    def __iter__(self) -> Iterator[Any]:
        return map(as_eager, self._epoch())

    def __getitem__(self, index: int) -> Any:
        if self.keras_call().is_keras and self.pipeline.batch_size is None:
            raise UsageError("Keras takes batches; make the dataset with a batch_size.")
        return self._finish(self.keras_batch(self._loader, index))

    def __getattr__(self, name: str) -> Any:
        if name not in _TF_DATA_MEMBERS:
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
            yield self._finish(loader.batch_at(number, epoch))

    def _sliced(self, part: slice) -> Self:
        raise NotImplementedError

    def _shuffled(self, seed: int, each_epoch: bool) -> Self:
        raise NotImplementedError

    def _finish(self, batch: Any) -> Any:
        """Converts the pipeline's batch to what Keras's data set would give."""
        raise NotImplementedError


@dataclass(frozen=True)
class NumpyIterator:
    """An iterator that also has the method `next`, as tf.data's does."""

    batches: Iterator[Any]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self.batches)

    next = __next__


def as_eager(batch: Any) -> Any:
    return tuple(map(as_eager, batch)) if isinstance(batch, tuple) else batch.view(EagerArray)
