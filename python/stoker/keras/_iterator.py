"""The base class of the three kinds of flow.

A Keras iterator is mutable: scripts change its settings, call `fit` on its generator or assign its
`index_array` after it is made. A pipeline is immutable, so `_get_loader` rebuilds it whenever a
setting has changed. The pipeline gives images and their indices, and the flow looks up the targets.

An assigned `index_array`, or a subclass that makes its own batches, cannot be prefetched. Those
batches are made one image at a time, in `_get_batches_of_transformed_samples`.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Generator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from stoker import (
    ArgumentError,
    ArgumentTypeError,
    KerasDataset,
    Loader,
    Pipeline,
    UsageError,
    synthetic,
)
from stoker.keras import _settings, _work
from stoker.keras._transforms import stretch_to_bytes


class Iterator(KerasDataset):
    """Batches without end through `next`, and one epoch's by index, as `fit` reads them.

    A subclass may make its own batches, in `_get_batches_of_transformed_samples(index_array)`.
    """

    white_list_formats = ("png", "jpg", "jpeg", "bmp", "ppm", "tif", "tiff")

    def __init__(
        self,
        n: int,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
        generator: Any = None,
        data_format: str | None = None,
        dtype: Any = None,
        saving: tuple[str | None, str, str] = (None, "", "png"),
    ) -> None:
        if not hasattr(batch_size, "__index__"):
            raise ArgumentTypeError(f"batch_size must be a whole number; got {batch_size!r:.80}.")
        if not 1 <= batch_size <= 2**28:
            raise ArgumentError(f"batch_size must be from 1 to {2**28}; got {batch_size}.")
        self.n = n
        self.batch_size = int(batch_size)
        self.shuffle = shuffle
        self.seed = seed
        self.image_data_generator = generator
        self.data_format = _settings.data_format_or_default(data_format)
        self.dtype = _settings.dtype_or_default(dtype)
        self.save_to_dir, self.save_prefix, self.save_format = saving
        if self.save_to_dir:
            from PIL import Image

            known = Image.registered_extensions().items()
            formats = sorted(ending[1:] for ending, name in known if name in Image.SAVE)
            _settings.one_of("save_format", str(self.save_format).lower(), formats)
        self.batch_index = 0
        self.total_batches_seen = 0
        self.lock = threading.RLock()

        self._default_seed = _settings.seed_or_random(seed)
        self._loader: Loader | None = None
        self._loader_key: Any = None
        self._process = os.getpid()
        self._epoch = 0  # for a forked worker, which cannot ask the loader
        self._was_streamed_to_keras = False
        self._streamed_epoch: int | None = None
        self._indexed: set[tuple[int, int]] = set()
        self._repeats = 0
        self._order: tuple[Any, NDArray[np.int64]] | None = None
        self._given_order: tuple[int, NDArray[Any]] | None = None

    @property
    def pipeline(self) -> Pipeline:
        """The pipeline behind this flow, to preview or time."""
        return cast(Pipeline, self._get_loader().pipeline)

    @property
    def index_array(self) -> NDArray[Any]:
        """The samples in the order of this epoch. One that is assigned lasts until the next."""
        with self.lock:
            loader = self._get_loader()
            if self._given_order and self._given_order[0] == loader.epoch:
                return self._given_order[1]
            key = (loader.epoch, self.shuffle, self._seed())
            if self._order is None or self._order[0] != key:
                self._order = key, self._find_order(loader.epoch)
            return self._order[1]

    @index_array.setter
    def index_array(self, order: Any) -> None:
        self._given_order = None if order is None else (self._get_loader().epoch, np.asarray(order))

    @property
    def index_generator(self) -> Generator[NDArray[Any], None, None]:
        """The samples of each batch that `next` would give, for subclasses that make their own."""
        while True:
            yield self._indices_of(self._advance())

    def reset(self) -> None:
        """The next batch from `next` is the first of an epoch."""
        self.batch_index = 0

    def on_epoch_end(self) -> None:
        with self.lock:
            loader = self._get_loader()
            if self._was_streamed_to_keras:
                self.keras_epoch_end(loader)
            else:
                loader.set_epoch(loader.epoch + 1)
            self._was_streamed_to_keras = False
            self._epoch = loader.epoch

    def next(self) -> Any:
        return self.__next__()

    def __len__(self) -> int:
        return -(-self.n // self.batch_size)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self.lock:
            number = self._advance()
            if self._needs_index_array():
                return self._batch_by_index_array(number)
            return self._finish(*self._get_loader().batch_at(number))

    def __getitem__(self, index: int) -> Any:
        call = self.keras_call()
        with self.lock:
            if self._needs_index_array() and 0 <= index < len(self):
                batch = self._batch_by_index_array(index)
            elif self.shuffle and call.is_pass:  # unshuffled, `fit` needs its own permutation
                self._was_streamed_to_keras |= not call.is_probe
                batch = self._finish(*self.keras_batch(self._get_loader(), index))
            else:
                if not call.is_probe:
                    self._reseed_if_repeated(index)
                batch = self._finish(*self._get_loader().batch_at(index))
        return _with_tuples(batch) if call.is_keras else batch

    def _get_batches_of_transformed_samples(self, index_array: Any) -> Any:
        """Makes a batch of any samples. Wrappers and subclasses know this name from Keras."""
        generator = self.image_data_generator
        images = []
        with self._source.pipeline.loader(threads=0) as loader:
            for index in index_array:
                image = loader.batch_at(index)[0].astype(np.float32)
                image = np.moveaxis(image, -1, 0 if self.data_format == "channels_first" else -1)
                images.append(
                    generator.standardize(generator.random_transform(image)) if generator else image
                )
        return self._finish(np.stack(images), np.asarray(index_array))

    def _advance(self) -> int:
        """Returns the number of the batch that `next` gives, and moves past it."""
        if self.n == 0:
            raise UsageError("this flow found no images, so it has no batches.")
        loader = self._get_loader()
        if self.batch_index == 0 and self._streamed_epoch == loader.epoch:
            loader.set_epoch(loader.epoch + 1)
        self._streamed_epoch = loader.epoch
        number = self.batch_index % len(self)
        self.batch_index = (number + 1) % len(self)
        return number

    @functools.cached_property
    def _source(self) -> _work.Images:
        """Flows assign this. A subclass that makes its own batches needs only the order."""
        return _work.Images(synthetic(self.n, size=1), 3, holds_bytes=True)

    def _with_targets(self, images: NDArray[Any], indices: NDArray[Any]) -> Any:
        raise NotImplementedError

    def _seed(self) -> int:
        return self._default_seed if self.seed is None else int(self.seed)

    def _in_order(self, pipeline: Pipeline) -> Pipeline:
        return pipeline.shuffle(self._seed()) if self.shuffle else pipeline

    def _find_order(self, epoch: int) -> NDArray[np.int64]:
        if not self.shuffle or self.n == 0:
            return np.arange(self.n)
        indices = self._in_order(synthetic(self.n, size=1)).select("index").batch(4096)
        with indices.loader(threads=0) as loader:
            loader.set_epoch(epoch)
            return np.concatenate([batch.index for batch in loader])

    def _get_loader(self) -> Loader:
        """Returns the loader, after rebuilding it if a setting or the process has changed."""
        generator = self.image_data_generator
        own = (self.batch_size, self.shuffle, self._seed(), self._repeats, os.getpid())
        wanted = own, id(generator), getattr(generator, "_revision", None)
        if self._loader is not None and wanted == self._loader_key:
            return self._loader
        draws = hash((self._seed(), self._repeats)) % 2**62
        pipeline = self._in_order(self._source.pipeline).seed(draws)
        pipeline = _work.add_work(pipeline, self._source, generator, self.data_format)
        # One of several worker processes gets scattered batches, so it cannot prefetch.
        is_forked = os.getpid() != self._process
        loader = pipeline.batch(self.batch_size).loader(threads=0 if is_forked else None)
        if is_forked:
            loader.set_epoch(self._epoch)
        elif self._loader is not None:
            state = self._loader.state_dict()  # an epoch that was partly trained on is used up
            loader.set_epoch(state["epoch"] + (state["position"] > 0))
            self._loader.close()
        self._loader, self._loader_key = loader, wanted
        return loader

    def _reseed_if_repeated(self, index: int) -> None:
        """In Keras the same index gives the same samples, augmented anew."""
        epoch = self._get_loader().epoch
        if (epoch, index) in self._indexed:
            self._repeats += 1
        if (epoch, index) in self._indexed or len(self._indexed) >= len(self):
            self._indexed.clear()
        self._indexed.add((epoch, index))

    def _needs_index_array(self) -> bool:
        method = "_get_batches_of_transformed_samples"
        if getattr(type(self), method) is not getattr(Iterator, method):
            return True
        return self._given_order is not None and self._given_order[0] == self._get_loader().epoch

    def _batch_by_index_array(self, number: int) -> Any:
        return self._get_batches_of_transformed_samples(self._indices_of(number))

    def _indices_of(self, number: int) -> NDArray[Any]:
        return self.index_array[number * self.batch_size :][: self.batch_size]

    def _finish(self, images: NDArray[Any], indices: NDArray[Any]) -> Any:
        self.total_batches_seen += 1
        images = images.astype(self.dtype, copy=False)
        if self.save_to_dir:
            self._save(self.save_to_dir, images, indices)
        return self._with_targets(images, indices)

    def _save(self, folder: str, images: NDArray[Any], indices: NDArray[Any]) -> None:
        os.makedirs(folder, exist_ok=True)
        from PIL import Image

        if self.data_format == "channels_first":
            images = np.moveaxis(images, 1, -1)
        for image, index in zip(images, indices, strict=True):
            name = f"{self.save_prefix}_{index}_{np.random.randint(10**7)}.{self.save_format}"
            pixels = stretch_to_bytes(image)
            if name.lower().endswith((".jpg", ".jpeg")):
                pixels = pixels[..., :3]  # JPEG has no alpha channel
            pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
            Image.fromarray(pixels).save(os.path.join(folder, name))


def _with_tuples(batch: Any) -> Any:
    """On TensorFlow, Keras 3 fails on the lists that its own flows give."""
    if isinstance(batch, list):  # several inputs and no targets
        return (tuple(batch),)
    if isinstance(batch, tuple):
        return tuple(tuple(part) if isinstance(part, list) else part for part in batch)
    return batch
