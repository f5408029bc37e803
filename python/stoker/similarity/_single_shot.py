"""The sampler for data with one example of each class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from stoker import ArgumentError
from stoker.keras import EagerArray
from stoker.ops import Op
from stoker.similarity._sampler import (
    Augmenter,
    Sampler,
    Stream,
    open_examples,
    ops_in,
    read_examples,
    slice_of,
)
from stoker.similarity._selection import seed_or_random


class SingleShotMemorySampler(Sampler):
    """Batches in which each example is a class of its own, labelled by its number.

    augmenter: A function `(x, y, num_augmentations_per_example, is_warmup) -> (x, y)` that makes
        the copies. Or stoker ops, which begin after the warm-up: each example's copies then come
        side by side, each with its own draws.
    preprocess: Ops that every example goes through first.
    seed: By default drawn from NumPy's global generator.
    """

    def __init__(
        self,
        x: Any,
        augmenter: Augmenter,
        examples_per_batch: int,
        num_augmentations_per_example: int = 2,
        steps_per_epoch: int = 1000,
        warmup: int = -1,
        *,
        preprocess: Op | Sequence[Op] = (),
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            examples_per_batch, 1, num_augmentations_per_example, steps_per_epoch, augmenter, warmup
        )
        self._ops = ops_in(augmenter)
        self._copies = num_augmentations_per_example if self._ops else 1
        if self._copies < 1:
            raise ArgumentError(f"num_augmentations_per_example cannot be {self._copies}.")
        source = open_examples(x, "image" if self._ops or preprocess else "array")
        self._source = source.map(preprocess).seed(seed_or_random(seed))
        drawn = self._source.weighted(np.ones(len(source), bool), examples_per_batch).repeat()
        copied = drawn.copies(self._copies).select("image", "index")
        self._stream = Stream(copied.batch(examples_per_batch * self._copies), self._ops, threads)
        if self._ops and self.is_warmup:
            self._stream.check_warm_up()

    @property
    def num_examples(self) -> int:
        return len(self._source)

    @property
    def example_shape(self) -> tuple[int, ...]:
        return tuple(read_examples(self._source, np.arange(1)).shape[1:])

    def get_slice(self, begin: int = 0, size: int = -1) -> tuple[Any, Any]:
        """Returns augmented examples, in their own order."""
        indices = np.arange(self.num_examples, dtype=np.int32)
        indices = indices[slice_of(begin, size, self.num_examples)].repeat(self._copies)
        source = self._source if self.is_warmup else self._source.map(self._ops)
        return self._augmented(read_examples(source, indices), indices.view(EagerArray))

    def _get_examples(
        self, batch_id: int, num_classes: int, examples_per_class: int
    ) -> tuple[Any, Any]:
        examples, indices = self._stream.next(self.is_warmup)
        return examples, indices.astype(np.int32).view(EagerArray)
