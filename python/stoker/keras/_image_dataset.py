"""Keras's image_dataset_from_directory."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import ArgumentError, ops
from stoker.keras import _files, _settings
from stoker.keras._dataset import TfLikeDataset
from stoker.keras._resizing import TF_FILTERS, TfResize
from stoker.keras._settings import AnyPath, Background, path_text

_ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png")
_ENGINE_FILTERS = ("bilinear", "nearest", "bicubic", "area", "lanczos3")


@dataclass(frozen=True)
class _Plan:
    paths: list[str]
    labels: NDArray[np.int32] | None
    class_names: list[str] | None
    label_mode: str | None
    color_mode: str
    decode: dict[str, Any]
    work: list[Any]
    batch_size: int | None
    seed: int | None  # None keeps the order

    def cut(self, part: slice) -> _Plan:
        labels = None if self.labels is None else self.labels[part]
        return replace(self, paths=self.paths[part], labels=labels)

    def shuffled(self, seed: int) -> _Plan:
        """Applies the permutation that Keras makes from this seed."""
        order = np.random.RandomState(seed).permutation(len(self.paths))
        labels = None if self.labels is None else self.labels[order]
        return replace(self, paths=[self.paths[index] for index in order], labels=labels, seed=seed)


class ImageDataset(TfLikeDataset):
    """The result of `image_dataset_from_directory`: batches of NumPy arrays, which `fit` takes.

    Methods of tf.data.Dataset that are not here, such as `map`, act on `as_dataset()`.
    """

    def __init__(self, plan: _Plan) -> None:
        self.class_names = plan.class_names
        self.file_paths = plan.paths
        self._plan = plan
        pipeline = _files.open_files("", plan.paths, plan.color_mode, **plan.decode)
        if plan.seed is not None:
            pipeline = pipeline.shuffle(plan.seed)
        pipeline = pipeline.map(plan.work).select("image", "index")
        super().__init__(pipeline, plan.batch_size)

    def as_dataset(self) -> Any:
        dataset = super().as_dataset()
        dataset.class_names, dataset.file_paths = self.class_names, self.file_paths
        return dataset

    def _sliced(self, part: slice) -> ImageDataset:
        return ImageDataset(self._plan.cut(part))

    def _shuffled(self, seed: int, each_epoch: bool) -> ImageDataset:
        plan = self._plan.shuffled(seed)
        return ImageDataset(plan if each_epoch else replace(plan, seed=None))

    def _finish(self, batch: Any) -> Any:
        images, indices = batch
        plan = self._plan
        if plan.labels is None:
            return images
        labels = np.asarray(plan.labels[indices])
        if plan.label_mode == "int":
            return images, labels
        column = labels[..., np.newaxis]
        if plan.label_mode == "categorical":
            column = column == np.arange(len(plan.class_names or ()))
        return images, column.astype(np.float32)


def image_dataset_from_directory(
    directory: AnyPath,
    labels: str | Sequence[int] | None = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    color_mode: str = "rgb",
    batch_size: int | None = 32,
    image_size: int | Sequence[int] = (256, 256),
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    interpolation: str = "bilinear",
    follow_links: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    data_format: str | None = None,
    format: str = "tf",
    verbose: bool = True,
    *,
    bits: int | None = None,
    background: Background = None,
) -> Any:
    """Keras's function of this name, on stoker's engine.

    Gives an ImageDataset or, with subset="both", a list of two. `format` makes no difference.
    `bits` and `background` are those of `stoker.read_image`.
    """
    _settings.one_of("label_mode", label_mode, ("int", "categorical", "binary", None))
    _settings.one_of("format", format, ("tf", "grain"))
    _check_split(validation_split, subset, shuffle and seed is None)
    work = _resizing(image_size, interpolation.lower(), crop_to_aspect_ratio, pad_to_aspect_ratio)
    if _settings.data_format_or_default(data_format) == "channels_first":
        work.append(ops.ChannelsFirst())
    root = path_text(directory)
    paths, numbers, names = _list(root, labels if label_mode else None, class_names, follow_links)
    say = _settings.log if verbose else lambda message: None
    classes = "" if names is None else f" belonging to {len(names)} classes"
    say(f"Found {len(paths)} files{classes}.")
    if label_mode == "binary" and names is not None and len(names) != 2:
        raise ArgumentError(f"label_mode='binary' needs 2 classes; there are {len(names)}.")

    decode = {"bits": bits, "background": background}
    plan = _Plan(paths, numbers, names, label_mode, color_mode, decode, work, batch_size, seed=None)
    if shuffle:
        plan = plan.shuffled(_settings.seed_or_random(seed))
    boundary = len(paths) - int((validation_split or 0) * len(paths))
    datasets = []
    for name in ("training", "validation") if subset == "both" else (subset,):
        part = plan.cut(slice(boundary, None) if name == "validation" else slice(boundary))
        if name:
            say(f"Using {len(part.paths)} files for {name}.")
        if not part.paths:
            raise ArgumentError(
                f"{root}: no {name + ' ' if name else ''}images; looked for names ending in "
                f"{', '.join(_ENDINGS)}{' in its sub-folders' if labels == 'inferred' else ''}."
            )
        keeps_order = subset == "both" and name == "validation"
        datasets.append(ImageDataset(replace(part, seed=None) if keeps_order else part))
    return datasets if subset == "both" else datasets[0]


def _check_split(share: float | None, subset: str | None, is_unseeded: bool) -> None:
    _settings.check_validation_split(share)
    _settings.one_of("subset", subset, ("training", "validation", "both", None))
    if bool(share) != bool(subset):
        raise ArgumentError("give both validation_split and subset, or neither.")
    if share and is_unseeded:
        raise ArgumentError("a shuffled validation_split needs a seed, or its parts would overlap.")


def _resizing(size: Any, interpolation: str, crops: bool, pads: bool) -> list[Any]:
    if crops and pads:
        raise ArgumentError("give crop_to_aspect_ratio or pad_to_aspect_ratio, not both.")
    _settings.one_of("interpolation", interpolation, [*_ENGINE_FILTERS, *TF_FILTERS])
    op: Any = ops.SmartResize if crops else ops.ResizeWithPad if pads else ops.Resize
    size = (size, size) if np.ndim(size) == 0 else size
    if interpolation in TF_FILTERS:
        height, width = op(size).size  # the op checks it
        fit: Any = "crop" if crops else "pad" if pads else "stretch"
        return [TfResize((height, width), interpolation, fit)]
    resize = op(size, interpolation.removesuffix("3"), antialias=False)
    # As in TensorFlow, nearest keeps the bytes, and the other filters' results are not rounded.
    return [resize] if interpolation == "nearest" else [ops.Cast("float32"), resize]


def _list(
    root: str, labels: Any, class_names: Sequence[str] | None, follow_links: bool
) -> tuple[list[str], NDArray[np.int32] | None, list[str] | None]:
    """Returns the paths, their labels and the classes."""
    folders = [name for name in _files.subfolders(root) if not name.startswith(".")]
    is_inferred = isinstance(labels, str)
    if is_inferred:
        _settings.one_of("labels", labels, ["inferred"])
    if class_names is not None:
        if not is_inferred:
            raise ArgumentError("class_names needs labels='inferred' and a label_mode.")
        if unknown := [name for name in class_names if name not in folders]:
            raise ArgumentError(
                f"{root}: class_names has {unknown}, but the folders are {folders}."
            )
        folders = list(class_names)
    listed = _files.files_below(root, folders if is_inferred else [""], _ENDINGS, follow_links)
    paths = [os.path.join(root, name) for files in listed for name in files]
    if is_inferred:
        counts = np.array([len(files) for files in listed], np.int64)
        return paths, np.arange(len(folders), dtype=np.int32).repeat(counts), folders
    if labels is None:
        return paths, None, None
    if len(labels) != len(paths):
        raise ArgumentError(f"{root}: there are {len(paths)} images, but {len(labels)} labels.")
    given = np.asarray(labels)
    narrow = {"i": np.int32, "f": np.float32}.get(given.dtype.kind, given.dtype)
    return paths, given.astype(narrow), [str(label) for label in np.unique(given)]
