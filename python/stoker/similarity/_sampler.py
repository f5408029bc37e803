"""The samplers' base class, and their access to the engine."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stoker import ArgumentError, ArgumentTypeError, KerasDataset, Loader, Pipeline, arrays
from stoker.keras import EagerArray
from stoker.ops import Op

Augmenter: TypeAlias = Callable[[Any, Any, int, bool], Any] | Op | Sequence[Op] | None


def ops_in(augmenter: Augmenter) -> list[Op]:
    """Returns the augmenter's ops, or [] if it is a function as in TensorFlow Similarity."""
    if isinstance(augmenter, (Op, list, tuple)):
        return [augmenter] if isinstance(augmenter, Op) else list(augmenter)
    if augmenter is not None and (not callable(augmenter) or isinstance(augmenter, type)):
        raise ArgumentTypeError(
            f"augmenter must be a function or stoker ops; got {augmenter!r:.80}."
        )
    return []


class Sampler(KerasDataset):
    """Random batches without end, which Keras sees as epochs of `steps_per_epoch`.

    As in TensorFlow Similarity, a batch's number is ignored: every request gets a new one.
    """

    def __init__(
        self,
        classes_per_batch: int,
        examples_per_class_per_batch: int = 2,
        num_augmentations_per_example: int = 1,
        steps_per_epoch: int = 1000,
        augmenter: Augmenter = None,
        warmup: int = 0,
    ) -> None:
        if steps_per_epoch < 1:
            raise ArgumentError(f"steps_per_epoch must be 1 or more; got {steps_per_epoch}.")
        self.epoch = 0
        self.classes_per_batch = classes_per_batch
        self.examples_per_class_per_batch = examples_per_class_per_batch
        self.num_augmentations_per_example = num_augmentations_per_example
        self.batch_size = classes_per_batch * examples_per_class_per_batch
        self.steps_per_epoch = steps_per_epoch
        self.augmenter = augmenter
        self.warmup = warmup
        self.is_warmup = warmup > 0
        self._has_served = False
        self._lock = threading.Lock()  # TensorFlow reads from threads of its own

    def generate_batch(self, batch_id: int = 0) -> tuple[Any, Any]:
        with self._lock:
            x, y = self._get_examples(
                batch_id, self.classes_per_batch, self.examples_per_class_per_batch
            )
        return self._augmented(x, y)

    def on_epoch_end(self) -> None:
        # Keras also calls this before the first epoch, which must not use up the warm-up.
        if self._has_served or not self.keras_call().is_keras:
            self.epoch += 1
            self.is_warmup = self.is_warmup and self.epoch < self.warmup
        self._has_served = False

    def __len__(self) -> int:
        return self.steps_per_epoch

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return (self[batch_id] for batch_id in range(len(self)))

    def __getitem__(self, batch_id: int) -> tuple[Any, Any]:
        call = self.keras_call()
        if not call.is_keras:
            return self.generate_batch(batch_id)
        self._has_served = self._has_served or not call.is_probe
        x, y = self.generate_batch(batch_id)
        return _as_plain(x), _as_plain(y)

    def _get_examples(
        self, batch_id: int, num_classes: int, examples_per_class: int
    ) -> tuple[Any, Any]:
        """Subclasses return a batch here, before the augmenter is applied."""
        raise NotImplementedError

    def _augmented(self, x: Any, y: Any) -> tuple[Any, Any]:
        if callable(self.augmenter) and not isinstance(self.augmenter, Op):
            x, y = self.augmenter(x, y, self.num_augmentations_per_example, self.is_warmup)
        return x, y


class Stream:
    """Batches of an endless pipeline, without the augmenting ops during the warm-up."""

    def __init__(self, plain: Pipeline, augmenting: list[Op], threads: int | None) -> None:
        self._pipelines = {True: plain, False: plain.map(augmenting)}
        self._has_ops = bool(augmenting)
        self._threads = threads
        self._loader: Loader | None = None
        self._delivered = 0

    def check_warm_up(self) -> None:
        """Raises an error if leaving out the ops would change the examples' type or shape."""
        plain, augmented = (self._first_example(self._pipelines[key]) for key in (True, False))
        if plain != augmented:
            raise ArgumentError(
                f"the augmenter's ops are left out during the warm-up, but they turn {plain} into "
                f"{augmented}. Pass those that every batch needs as preprocess=."
            )

    def next(self, is_warmup: bool) -> tuple[Any, NDArray[np.int64]]:
        """Returns the next examples and their indices."""
        pipeline = self._pipelines[is_warmup and self._has_ops]
        if self._loader is None or self._loader.pipeline is not pipeline:
            if self._loader:
                self._loader.close()
            self._loader = pipeline.loader(threads=self._threads)
        self._delivered += 1  # a batch that fails is skipped
        examples, indices = self._loader.batch_at(self._delivered - 1)
        return np.asarray(examples).view(EagerArray), indices

    @staticmethod
    def _first_example(pipeline: Pipeline) -> str:
        examples = next(iter(pipeline))[0]
        return f"{examples.dtype} {examples.shape[1:]}"


def open_examples(x: Any, kind: str) -> Pipeline:
    first = next(iter(x), None)
    if kind == "array" and isinstance(first, (str, bytes)):
        kind = "text" if isinstance(first, str) else "bytes"
    return arrays(image=x, kinds={"image": kind})


def slice_of(begin: int, size: int, count: int) -> slice:
    if not 0 <= begin <= count:
        raise ArgumentError(f"get_slice: begin={begin:,} is out of range for {count:,} examples.")
    return slice(begin, count if size < 0 else min(begin + size, count))


def read_examples(source: Pipeline, indices: NDArray[Any]) -> Any:
    """Returns the examples at these indices, in this order, as one array."""
    if len(indices) == 0:
        return read_examples(source, np.zeros(1, np.int64))[:0]
    (examples,) = next(iter(source.listed(indices).select("image").batch(len(indices))))
    return np.asarray(examples).view(EagerArray)


def _as_plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, np.ndarray) else value
