"""What the three kinds of flow share: the order, the loader behind it, and Keras's protocol."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import UsageError
from stoker._loader import Loader
from stoker._loader.frameworks.keras_protocol import (
    KerasDataset,
    Passes,
    is_keras,
    is_pass,
    is_probe,
)
from stoker._sources.images import synthetic
from stoker._values import whole_number
from stoker.keras import _settings, _work
from stoker.keras._transforms import stretch_to_bytes

if TYPE_CHECKING:
    from typing_extensions import Self

    from stoker._api import Pipeline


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
        self.n = n
        self.batch_size = whole_number(batch_size, "batch_size", 1, 2**28)
        self.shuffle = shuffle
        self.seed = seed
        self.image_data_generator = generator
        self.data_format = _settings.data_format_or_default(data_format)
        self.dtype = _settings.dtype_or_default(dtype)
        self.save_to_dir, self.save_prefix, self.save_format = saving
        if self.save_to_dir:
            self._encoder()
        self.batch_index = 0
        self.total_batches_seen = 0
        self.lock = threading.RLock()

        self._default_seed = _settings.seed_or_random(seed)
        self._passes = Passes()
        self._loader: Loader | None = None
        self._made_for: Any = None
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
        """What the engine runs for this flow, to preview or time."""
        return self._open().pipeline

    @property
    def index_array(self) -> NDArray[Any]:
        """The samples in the order of this epoch. One that is assigned lasts until the next."""
        with self.lock:
            loader = self._open()
            if self._given_order and self._given_order[0] == loader.epoch:
                return self._given_order[1]
            key = (loader.epoch, self.shuffle, self._seed())
            if self._order is None or self._order[0] != key:
                self._order = key, self._find_order(loader.epoch)
            return self._order[1]

    @index_array.setter
    def index_array(self, order: Any) -> None:
        self._given_order = None if order is None else (self._open().epoch, np.asarray(order))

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
            loader = self._open()
            if self._was_streamed_to_keras:
                self._passes.end_epoch(loader, sys._getframe(1))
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
            return self._finish(*self._open().batch_at(number))

    def __getitem__(self, index: int) -> Any:
        caller = sys._getframe(1)
        with self.lock:
            if self._needs_index_array() and 0 <= index < len(self):
                batch = self._batch_by_index_array(index)
            elif self.shuffle and is_pass(caller):  # otherwise `fit` does need its permutation
                self._was_streamed_to_keras |= not is_probe(caller)
                batch = self._finish(*self._passes.batch(self._open(), index, caller))
            else:
                if not is_probe(caller):
                    self._draw_afresh_if_repeated(index)
                batch = self._finish(*self._open().batch_at(index))
        return _with_tuples(batch) if is_keras(caller) else batch

    def _get_batches_of_transformed_samples(self, index_array: Any) -> Any:
        """Any samples, one at a time. Wrappers and subclasses know it by this name from Keras."""
        generator = self.image_data_generator
        source = self._images().pipeline
        images = []
        with source.loader(threads=0) as loader:
            for index in index_array:
                groups = loader.batch_at(index)
                image = np.concatenate(groups, axis=-1).astype(np.float32)
                image = np.moveaxis(image, -1, 0 if self.data_format == "channels_first" else -1)
                images.append(
                    generator.standardize(generator.random_transform(image)) if generator else image
                )
        return self._finish(np.stack(images), np.asarray(index_array))

    def _advance(self) -> int:
        """The number of the stream's next batch."""
        if self.n == 0:
            raise UsageError("this flow found no images, so it has no batches.")
        loader = self._open()
        if self.batch_index == 0 and self._streamed_epoch == loader.epoch:
            loader.set_epoch(loader.epoch + 1)
        self._streamed_epoch = loader.epoch
        number = self.batch_index % len(self)
        self.batch_index = (number + 1) % len(self)
        return number

    def _images(self) -> _work.Images:
        """A subclass that makes its own batches needs only an order, and so any n samples."""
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
        numbers = self._in_order(synthetic(self.n, size=1)).select("index").batch(4096)
        with numbers.loader(threads=0) as loader:
            loader.set_epoch(epoch)
            return np.concatenate([batch.index for batch in loader])

    def _open(self) -> Loader:
        """Scripts change settings and call fit() on the generator after the flow is made."""
        generator = self.image_data_generator
        own = (
            self.batch_size,
            self.shuffle,
            self._seed(),
            self._repeats,
            id(generator),
            os.getpid(),
        )
        wanted = own, getattr(generator, "_revision", None)
        if self._loader is not None and wanted == self._made_for:
            return self._loader
        images = self._images()
        draws = hash((self._seed(), self._repeats)) % 2**62
        pipeline = self._in_order(images.pipeline).seed(draws)
        pipeline = _work.add_work(pipeline, images, generator, self.data_format)
        # One of several worker processes gets scattered batches, so it cannot work ahead.
        is_forked = os.getpid() != self._process
        loader = pipeline.batch(self.batch_size).loader(threads=0 if is_forked else None)
        if is_forked:
            loader.set_epoch(self._epoch)
        elif self._loader is not None:
            loader.set_epoch(self._loader._position.start[0])
            self._loader.close()
        self._loader, self._made_for = loader, wanted
        return loader

    def _draw_afresh_if_repeated(self, index: int) -> None:
        """In Keras the same index gives the same samples, augmented anew."""
        epoch = self._open().epoch
        if (epoch, index) in self._indexed:
            self._repeats += 1
        if (epoch, index) in self._indexed or len(self._indexed) >= len(self):
            self._indexed.clear()
        self._indexed.add((epoch, index))

    def _needs_index_array(self) -> bool:
        method = "_get_batches_of_transformed_samples"
        if getattr(type(self), method) is not getattr(Iterator, method):
            return True
        return self._given_order is not None and self._given_order[0] == self._open().epoch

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
        if self.data_format == "channels_first":
            images = np.moveaxis(images, 1, -1)
        for image, index in zip(images, indices, strict=True):
            name = f"{self.save_prefix}_{index}_{np.random.randint(10**7)}.{self.save_format}"
            with open(os.path.join(folder, name), "wb") as file:
                file.write(self._encoder()(stretch_to_bytes(image)))

    def _encoder(self) -> Any:
        return _ENCODERS[_settings.one_of("save_format", str(self.save_format).lower(), _ENCODERS)]


def _as_jpeg(image: NDArray[np.uint8]) -> bytes:
    return _core.encode_jpeg(image[..., :3], 75)


_ENCODERS = {"png": _core.encode_png, "jpg": _as_jpeg, "jpeg": _as_jpeg}


def _with_tuples(batch: Any) -> Any:
    """On TensorFlow, Keras 3 fails on the lists that its own flows give."""
    if isinstance(batch, list):  # several inputs and no targets
        return (tuple(batch),)
    if isinstance(batch, tuple):
        return tuple(tuple(part) if isinstance(part, list) else part for part in batch)
    return batch
