"""Flows over files and over arrays."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stoker import ArgumentError, ShapeError, arrays, ops
from stoker.keras import _files, _settings
from stoker.keras._iterator import Iterator
from stoker.keras._resizing import AlphaWeighted
from stoker.keras._settings import AnyPath, Background, path_text
from stoker.keras._work import Images

_FILTERS = ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")
_ENDINGS_OF_8_BITS = ("jpg", "jpeg", "bmp")


def subset_of(count: int, subset: str | None, generator: Any) -> slice:
    """Returns the samples of a subset. As in Keras, validation takes the first ones."""
    if _settings.one_of("subset", subset, ("training", "validation", None)) is None:
        return slice(None)
    boundary = int(count * generator._validation_split)
    return slice(boundary) if subset == "validation" else slice(boundary, None)


class FileIterator(Iterator):
    """The base class of the flows over a folder and over a data frame."""

    classes: Any
    class_indices: dict[Any, int]
    class_mode: str | None
    sample_weight: NDArray[Any] | None = None

    def _set_format(
        self, target_size: Sequence[int], color_mode: str, interpolation: str, keeps_ratio: bool
    ) -> None:
        if np.shape(target_size) != (2,):
            raise ArgumentError(f"target_size must be (height, width); got {target_size!r}.")
        self.target_size = tuple(target_size)
        self.color_mode = _settings.one_of("color_mode", color_mode, _files.CHANNELS)
        self.interpolation = _settings.one_of("interpolation", interpolation, _FILTERS)
        self.keep_aspect_ratio = keeps_ratio
        channels = _files.CHANNELS[color_mode]
        is_planar = self.data_format == "channels_first"
        self.image_shape = (channels, *target_size) if is_planar else (*target_size, channels)

    def _open_files(
        self, root: str, filenames: list[str], bits: int | None, background: Background
    ) -> None:
        self.directory, self.filenames, self.samples = root, filenames, len(filenames)
        keeps_depth = self.color_mode == "grayscale" and bits is None  # as Keras's load_img does
        decode = {"depth": 0 if keeps_depth else 8, "bits": bits, "background": background}
        files = _files.open_files(root, filenames, self.color_mode, **decode)
        op: Any = ops.SmartResize if self.keep_aspect_ratio else ops.Resize
        resize = op(self.target_size, "area" if self.interpolation == "box" else self.interpolation)
        if self.color_mode == "rgba" and self.interpolation != "nearest":
            resize = AlphaWeighted(resize, self.target_size)
        holds_bytes = not keeps_depth or all(
            name.lower().endswith(_ENDINGS_OF_8_BITS) for name in filenames
        )
        self._source = Images(files.map(resize), _files.CHANNELS[self.color_mode], holds_bytes)
        self._get_loader()

    @functools.cached_property
    def filepaths(self) -> list[str]:
        return [os.path.join(self.directory, name) for name in self.filenames]

    @property
    def labels(self) -> Any:
        return self.classes

    def _with_targets(self, images: NDArray[Any], indices: NDArray[Any]) -> Any:
        if self.class_mode is None:
            return images
        targets = images.copy() if self.class_mode == "input" else self._targets_at(indices)
        if self.sample_weight is None:
            return images, targets
        return images, targets, self.sample_weight[indices]

    def _targets_at(self, indices: NDArray[Any]) -> Any:
        if self.class_mode != "categorical":
            return np.array([self.classes[index] for index in indices], self.dtype)
        hot = np.zeros((len(indices), len(self.class_indices)), self.dtype)
        for row, index in zip(hot, indices, strict=True):
            row[self.classes[index]] = 1
        return hot


class DirectoryIterator(FileIterator):
    """The result of `flow_from_directory`."""

    def __init__(
        self,
        directory: AnyPath,
        image_data_generator: Any,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: str | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
        dtype: Any = None,
        *,
        bits: int | None = None,
        background: Background = None,
    ) -> None:
        modes = ("categorical", "binary", "sparse", "input", None)
        self.class_mode = _settings.one_of("class_mode", class_mode, modes)
        root = path_text(directory)
        found = _files.subfolders(root)
        names = list(() if classes is None else classes) or found
        if len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
            raise ArgumentError(f"classes must name different folders; got {names!r:.200}.")
        if hidden := [name for name in names if name.startswith(".") and names is found]:
            warnings.warn(
                f"{root}: the hidden folder {hidden[0]} counts as a class, as it does in Keras. "
                "Remove it, or name the classes with classes=.",
                stacklevel=3,
            )
        if not names:
            warnings.warn(
                f"{root} has no sub-folders, so no classes. To read its own images, give the "
                "folder above it, classes=[its name] and class_mode=None.",
                stacklevel=3,
            )
        self.num_classes = len(names)
        self.class_indices = {name: label for label, name in enumerate(names)}
        listed = _files.files_below(root, names, self.white_list_formats, follow_links)
        listed = [files[subset_of(len(files), subset, image_data_generator)] for files in listed]
        labels = np.array([self.class_indices[name] for name in names], np.int32)
        self.classes = labels.repeat([len(files) for files in listed]) if names else labels
        filenames = [name for files in listed for name in files]
        saving = (save_to_dir, save_prefix, save_format)
        count = len(filenames)
        super().__init__(
            count, batch_size, shuffle, seed, image_data_generator, data_format, dtype, saving
        )
        self.subset = subset
        self._set_format(target_size, color_mode, interpolation, keep_aspect_ratio)
        self._open_files(root, filenames, bits, background)
        _settings.log(f"Found {self.samples} images belonging to {self.num_classes} classes.")


class NumpyArrayIterator(Iterator):
    """The result of `flow`."""

    def __init__(
        self,
        x: Any,
        y: ArrayLike | None,
        image_data_generator: Any,
        batch_size: int = 32,
        shuffle: bool = False,
        sample_weight: ArrayLike | None = None,
        seed: int | None = None,
        data_format: str | None = None,
        save_to_dir: str | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        ignore_class_split: bool = False,
        dtype: Any = None,
    ) -> None:
        extras = []
        if isinstance(x, (tuple, list)) and len(x) == 2 and np.ndim(x[0]) == 4:
            x, extras = x[0], x[1] if isinstance(x[1], list) else [x[1]]
        images = np.asarray(x)
        image_data_generator._check_images("flow", images)
        part = subset_of(len(images), subset, image_data_generator)

        def cut(name: str, values: Any) -> Any:
            if values is not None and len(values) != len(images):
                raise ShapeError(f"flow: x has {len(images)} images, but {name} has {len(values)}.")
            return None if values is None else np.asarray(values)[part]

        self.x_misc = [cut("an extra input", extra) for extra in extras]
        self.y = cut("y", y)
        self.sample_weight = cut("sample_weight", sample_weight)
        if subset and y is not None and not ignore_class_split:
            _check_both_parts_have_all_classes(np.asarray(y), part)
        self._given = images[part]
        saving = (save_to_dir, save_prefix, save_format)
        count = len(self._given)
        super().__init__(
            count, batch_size, shuffle, seed, image_data_generator, data_format, dtype, saving
        )
        self._source = self._as_source()
        self._get_loader()

    @functools.cached_property
    def x(self) -> NDArray[Any]:
        return np.asarray(self._given, self.dtype)

    def _as_source(self) -> Images:
        if self.n == 0:
            return Images(_files.open_files("", [], "rgb"), 3, holds_bytes=True)
        holds_bytes = self._given.dtype == np.uint8
        images = self._given if holds_bytes else np.asarray(self.x, np.float32)
        if self.data_format == "channels_first":
            images = np.moveaxis(images, 1, -1)
        source = arrays(image=images, kinds={"image": "image"})
        # This resize does nothing. An op's draws depend on its place in the pipeline, which must
        # be the same as in a flow of files for the two to stay aligned.
        return Images(source.map(ops.Resize(images.shape[1:3])), images.shape[3], holds_bytes)

    def _with_targets(self, images: NDArray[Any], indices: NDArray[Any]) -> Any:
        inputs = [images, *(extra[indices] for extra in self.x_misc)] if self.x_misc else images
        if self.y is None:
            return inputs
        if self.sample_weight is None:
            return inputs, self.y[indices]
        return inputs, self.y[indices], self.sample_weight[indices]


def _check_both_parts_have_all_classes(y: NDArray[Any], part: slice) -> None:
    if not np.array_equal(np.unique(y[part]), np.unique(np.delete(y, part, axis=0))):
        raise ArgumentError(
            "flow: the training and validation subsets have different classes. Shuffle x and y "
            "first if they are sorted by label, or pass ignore_class_split=True."
        )
