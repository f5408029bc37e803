"""Samplers for data with several examples of each class."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker import Pipeline, from_dataset, image_files, ops, to_numpy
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
from stoker.similarity._selection import choose, labels_for, seed_or_random
from stoker.similarity._tfds import read_dataset


class MultiShotMemorySampler(Sampler):
    """Batches of distinct classes, each with its examples side by side. `x` is not copied.

    load_example_fn: Makes an example from an item of `x`, each time that it is drawn.
    augmenter: A function `(x, y, 1, is_warmup) -> (x, y)`; or stoker ops, which begin after the
        warm-up.
    warmup: Epochs for which `is_warmup` holds.
    preprocess: Ops that every example goes through first, in slices too.
    seed: By default drawn from NumPy's global generator.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        load_example_fn: Callable[[Any], Any] | None = None,
        classes_per_batch: int = 2,
        examples_per_class_per_batch: int = 2,
        steps_per_epoch: int = 1000,
        class_list: Collection[Any] | None = None,
        total_examples_per_class: int | None = None,
        augmenter: Augmenter = None,
        warmup: int = -1,
        *,
        preprocess: Op | Sequence[Op] = (),
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            classes_per_batch, examples_per_class_per_batch, 1, steps_per_epoch, augmenter, warmup
        )
        seed = seed_or_random(seed)
        self.load_example_fn = load_example_fn or (lambda example: example)
        self._y = labels_for(x, y)
        self._chosen = choose(self._y, class_list, total_examples_per_class, seed)
        self.class_list = np.unique(self._y[self._chosen]).tolist()
        augmenting = ops_in(augmenter)
        kind = "image" if augmenting or preprocess else "array"
        if load_example_fn is None:
            self._source = self._open(x, kind).map(preprocess)
        else:
            loaded = _Loaded(x, load_example_fn)
            self._source = from_dataset(loaded, {"image": kind}).map(preprocess)
        everything = len(self._chosen) == len(self._y)
        chosen = self._source if everything else self._source.filter(self._chosen)
        balanced = chosen.select("image", "index").balanced(
            classes_per_batch, examples_per_class_per_batch, 1, seed, by=self._y.ravel()
        )
        self._stream = Stream(balanced.repeat(), augmenting, threads)
        if augmenting and self.is_warmup:
            self._stream.check_warm_up()

    @property
    def num_examples(self) -> int:
        return len(self._chosen)

    @property
    def example_shape(self) -> tuple[int, ...]:
        return tuple(self.get_slice(0, 1)[0].shape[1:])

    def get_slice(self, begin: int = 0, size: int = -1) -> tuple[Any, Any]:
        """Returns examples without augmentation, in an order that was shuffled once."""
        indices = self._chosen[slice_of(begin, size, self.num_examples)]
        return read_examples(self._source, indices), self._y[indices].view(EagerArray)

    def _open(self, x: Any, kind: str) -> Pipeline:
        return open_examples(x, kind)

    def _get_examples(
        self, batch_id: int, num_classes: int, examples_per_class: int
    ) -> tuple[Any, Any]:
        examples, indices = self._stream.next(self.is_warmup)
        return examples, self._y[indices].view(EagerArray)


class MultiShotFileSampler(MultiShotMemorySampler):
    """A sampler over the paths of image files. Images are RGB from 0 to 1, at their own size."""

    def _open(self, x: Any, kind: str) -> Pipeline:
        paths = x if isinstance(x, (list, tuple)) else to_numpy(x).tolist()
        files = image_files(list(map(_path_text, paths)), exif=False, reduced_decoding=None)
        return files.map(ops.Rescale(1 / 255))


class TFDatasetMultiShotMemorySampler(MultiShotMemorySampler):
    """A sampler over a TensorFlow Datasets data set, read into memory.

    dataset_name: The folder of a prepared one, or a name for `tensorflow_datasets` to load.
    preprocess_fn: `(x, y) -> (x, y)`, run once on each example.
    """

    def __init__(
        self,
        dataset_name: str | os.PathLike[str],
        classes_per_batch: int,
        x_key: str = "image",
        y_key: str = "label",
        splits: str | Sequence[str] = ("train", "test"),
        examples_per_class_per_batch: int = 2,
        steps_per_epoch: int = 1000,
        class_list: Collection[Any] | None = None,
        total_examples_per_class: int | None = None,
        preprocess_fn: Callable[[Any, Any], tuple[Any, Any]] | None = None,
        augmenter: Augmenter = None,
        warmup: int = -1,
        **options: Any,
    ) -> None:
        x, y = [], []
        for split in [splits] if isinstance(splits, str) else splits:
            for example, label in read_dataset(_path_text(dataset_name), split, x_key, y_key):
                if preprocess_fn:
                    example, label = preprocess_fn(example, label)
                x.append(to_numpy(example))
                y.append(to_numpy(label))
        super().__init__(
            x,
            np.asarray(y),
            None,
            classes_per_batch,
            examples_per_class_per_batch,
            steps_per_epoch,
            class_list,
            total_examples_per_class,
            augmenter,
            warmup,
            **options,
        )


def _path_text(path: Any) -> str:
    return os.path.expanduser(os.fsdecode(path))


@dataclass(frozen=True)
class _Loaded:
    items: Any
    load: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> list[Any]:
        return [self.load(getattr(self.items, "iloc", self.items)[index])]
