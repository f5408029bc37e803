"""ImageDataGenerator's `flow` methods."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from stoker.keras._augmenter import Augmenter
from stoker.keras._dataframe import DataFrameIterator
from stoker.keras._flows import DirectoryIterator, NumpyArrayIterator
from stoker.keras._settings import AnyPath, Background


class ImageDataGenerator(Augmenter):
    """Keras's ImageDataGenerator, with its arguments and methods, on stoker's engine.

    dialect: "new" follows Keras 2.9 and later, and "old" the releases before, whose rotations,
        shifts, brightness and ZCA whitening differ.
    """

    def flow(
        self,
        x: Any,
        y: ArrayLike | None = None,
        batch_size: int = 32,
        shuffle: bool = True,
        sample_weight: ArrayLike | None = None,
        seed: int | None = None,
        save_to_dir: str | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        ignore_class_split: bool = False,
        subset: str | None = None,
    ) -> NumpyArrayIterator:
        """Batches from an array of images, or from (images, other inputs)."""
        return NumpyArrayIterator(**self._iterator_arguments(locals()))

    def flow_from_directory(
        self,
        directory: AnyPath,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: str | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
        *,
        bits: int | None = None,
        background: Background = None,
    ) -> DirectoryIterator:
        """Batches from a folder with a sub-folder for each class."""
        return DirectoryIterator(**self._iterator_arguments(locals()))

    def flow_from_dataframe(
        self,
        dataframe: Any,
        directory: AnyPath | None = None,
        x_col: Any = "filename",
        y_col: Any = "class",
        weight_col: Any = None,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: str | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        validate_filenames: bool = True,
        keep_aspect_ratio: bool = False,
        *,
        bits: int | None = None,
        background: Background = None,
        **ignored: Any,
    ) -> DataFrameIterator:
        """Batches from the files that a pandas DataFrame names."""
        arguments = self._iterator_arguments(locals())
        if ignored:
            warnings.warn(f"flow_from_dataframe ignores {', '.join(ignored)}.", stacklevel=2)
        if class_mode == "other":  # an older name for "raw"
            arguments["class_mode"] = "raw"
        return DataFrameIterator(**arguments)

    def _iterator_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the arguments for an iterator, which has the same names for them."""
        own = {"image_data_generator": self, "data_format": self.data_format, "dtype": self.dtype}
        return own | {name: arguments[name] for name in arguments.keys() - {"self", "ignored"}}
