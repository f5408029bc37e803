"""The flow over a pandas DataFrame of file names."""

from __future__ import annotations

import functools
import os
import unicodedata
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import IMAGE_EXTENSIONS, ArgumentError, ArgumentTypeError, list_zip
from stoker.keras import _files, _settings
from stoker.keras._flows import FileIterator, subset_of
from stoker.keras._settings import AnyPath, Background, path_text

_MODES_WITH_CLASSES = ("binary", "categorical", "sparse")
_nfc = functools.partial(unicodedata.normalize, "NFC")


class DataFrameIterator(FileIterator):
    """The result of `flow_from_dataframe`."""

    def __init__(
        self,
        dataframe: Any,
        directory: AnyPath | None = None,
        image_data_generator: Any = None,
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
        data_format: str | None = "channels_last",
        save_to_dir: str | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
        dtype: Any = "float32",
        validate_filenames: bool = True,
        *,
        bits: int | None = None,
        background: Background = None,
    ) -> None:
        modes = (*_MODES_WITH_CLASSES, "input", "multi_output", "raw", None)
        self.class_mode = _settings.one_of("class_mode", class_mode, modes)
        root = path_text(directory) if directory else ""
        names = _column(dataframe, "x_col", x_col, (str, os.PathLike), "file names")
        names = [os.fspath(name) for name in names]
        rows: Sequence[int] = range(len(names))
        if validate_filenames:
            rows = self._rows_with_files(root, names)
        given = list(dict.fromkeys(() if classes is None else classes))
        if class_mode in _MODES_WITH_CLASSES:
            is_sorted = getattr(image_data_generator, "dialect", None) == "old"
            given = sorted(given) if is_sorted else given
            labels = self._find_classes(dataframe, y_col, rows, given)
            rows = list(labels)
        elif given:
            warnings.warn(f"`classes` is ignored with class_mode={class_mode!r}.", stacklevel=3)
        rows = list(rows[subset_of(len(rows), subset, image_data_generator)])

        self._targets: Any = None
        if class_mode in _MODES_WITH_CLASSES:
            self.classes = [labels[row] for row in rows]
        elif class_mode == "raw":
            self._targets = np.asarray(_select(dataframe, "y_col", y_col))[rows]
        elif class_mode == "multi_output":
            if not isinstance(y_col, list):
                raise ArgumentTypeError(
                    f"class_mode='multi_output' needs a list for y_col; got {y_col!r}."
                )
            columns = [list(_select(dataframe, "y_col", name)) for name in y_col]
            self._targets = [np.array([column[row] for row in rows]) for column in columns]
        if weight_col:
            self.sample_weight = np.asarray(_select(dataframe, "weight_col", weight_col))[rows]
            if self.sample_weight.dtype.kind not in "iuf":
                raise ArgumentTypeError(f"the column weight_col={weight_col!r} must hold numbers.")

        saving = (save_to_dir, save_prefix, save_format)
        super().__init__(
            len(rows), batch_size, shuffle, seed, image_data_generator, data_format, dtype, saving
        )
        self.subset = subset
        self._set_format(target_size, color_mode, interpolation, keep_aspect_ratio)
        self._open_files(root, [names[row] for row in rows], bits, background)
        found = f"Found {self.n} {'' if validate_filenames else 'non-'}validated image filenames"
        if class_mode in _MODES_WITH_CLASSES:
            found += f" belonging to {self.num_classes} classes"
        _settings.log(f"{found}.")

    @property
    def labels(self) -> Any:
        return self.classes if self._targets is None else self._targets

    def _targets_at(self, indices: NDArray[Any]) -> Any:
        if self.class_mode == "multi_output":
            return [output[indices] for output in self._targets]
        return self._targets[indices] if self.class_mode == "raw" else super()._targets_at(indices)

    def _rows_with_files(self, root: str, names: list[str]) -> list[int]:
        # This also keeps the formats that Keras does not list, such as WebP.
        endings = (*self.white_list_formats, *IMAGE_EXTENSIONS)
        zipped = functools.cache(lambda folder: frozenset(list_zip(folder) or ()))
        in_root = zipped(root)  # Each further listing would read the zip file's directory again.

        def is_file(given: str) -> bool:
            path = os.path.join(root, given)
            folder, name = os.path.split(path)
            return given in in_root or os.path.isfile(path) or name in zipped(folder)

        def check(rows: range) -> list[int]:
            images = (row for row in rows if names[row].lower().endswith(endings))
            return [row for row in images if is_file(names[row])]

        every = range(len(names))
        with ThreadPoolExecutor(_files.LISTING_THREADS) as pool:
            parts = pool.map(check, [every[start : start + 1024] for start in every[::1024]])
            rows = [row for part in parts for row in part]
        if missing := set(every).difference(rows):
            warnings.warn(
                f"Found {len(missing)} invalid image filename(s), which are left out, such as "
                f"{os.path.join(root, names[min(missing)])}.",
                stacklevel=4,
            )
        return rows

    def _find_classes(
        self, dataframe: Any, y_col: Any, rows: Sequence[int], given: list[str]
    ) -> dict[int, Any]:
        """Numbers the classes, and returns the label or labels of each row that has any."""
        kinds = (str, list, tuple) if self.class_mode == "categorical" else (str,)
        values = _column(dataframe, "y_col", y_col, kinds, "strings; try .astype(str)")
        if self.class_mode == "binary" and (count := len(given or set(values))) != 2:
            raise ArgumentError(f"class_mode='binary' needs 2 classes; there are {count}.")
        listed = {
            row: [values[row]] if isinstance(values[row], str) else values[row] for row in rows
        }
        names = given or sorted({name for each in listed.values() for name in each})
        self.class_indices = {name: label for label, name in enumerate(names)}
        self.num_classes = len(names)
        # Unlike Keras, this matches a name whose accents are in another Unicode form.
        by_nfc = {_nfc(name): label for label, name in enumerate(given) if isinstance(name, str)}

        def label_of(name: Any) -> int | None:
            exact = self.class_indices.get(name)
            return by_nfc.get(_nfc(str(name))) if exact is None else exact

        labels = {}
        for row, each in listed.items():
            known = [label for name in each if (label := label_of(name)) is not None]
            if known or not given:
                labels[row] = known[0] if isinstance(values[row], str) else known
        return labels


class NoSuchColumnError(ArgumentError, KeyError):
    """A KeyError as in pandas, but without the quotes that KeyError puts around its message."""

    __str__ = ArgumentError.__str__


def _select(dataframe: Any, argument: str, name: Any) -> Any:
    try:
        return dataframe[name]
    except KeyError:
        columns = ", ".join(map(repr, dataframe))
        raise NoSuchColumnError(
            f"{argument}={name!r} is not among the columns: {columns}."
        ) from None


def _column(dataframe: Any, argument: str, name: Any, kinds: Any, needed: str) -> list[Any]:
    if isinstance(name, list):
        raise ArgumentTypeError(
            f"{argument} must name one column with this class_mode; got {name}."
        )
    values = list(_select(dataframe, argument, name))
    for row, value in enumerate(values):
        if not isinstance(value, kinds):
            raise ArgumentTypeError(
                f"row {row} of the column {argument}={name!r} is {value!r:.80}, but it must hold "
                f"{needed}."
            )
    return values
