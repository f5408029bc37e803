from __future__ import annotations

import bisect
import itertools
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from stoker._arrays.source import arrays
from stoker._errors import ArgumentError, DecodeError, Error, unreadable
from stoker._images import AnyPath, SourceOptions, path_text
from stoker._pipeline import Pipeline
from stoker._progress import log_warning
from stoker._storage import DEFAULT_TIMEOUT, Client, is_url
from stoker._table import reading
from stoker._table.columns import Column, find, require

if TYPE_CHECKING:
    from typing_extensions import Unpack

_IMAGE_NAMES = ("image", "image_path", "path", "filename", "file_name", "file_path", "file", "img")
_LABEL_NAMES = ("label", "labels", "class", "target", "category")


def table(
    csv_or_frame: Any,
    image: str | int | None = None,
    label: str | int | Sequence[str] | Literal[False] | None = None,
    root: AnyPath | None = None,
    *,
    columns: Sequence[str] = (),
    classes: Sequence[str] | None = None,
    separator: str | None = None,
    suffix: str = "",
    header: bool = True,
    decimal: Literal[".", ","] | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """The rows of a CSV, TSV, JSON Lines or Parquet file, or of a data frame.

    image: The column of paths, or of image files' bytes. None looks for the usual names.
    label: A column of class names, of numbers, or of lists of class names, which become multi-hot;
        or several columns of numbers. None looks for the usual names, and False reads none.
    root: Where relative paths start; by default the table's own folder.
    columns: More columns to read, as fields of the same names.
    classes: The class names in the labels' order; by default those found, sorted.
    separator: Parts the class names within a cell, as " " does in "cloudy road".
    suffix: Is added to each path, as ".jpg" is to a bare id.
    header: False for a file with none, whose columns go by number: by default 0 and 1.
    decimal: The numbers' decimal mark, where the file leaves it in doubt.
    options: As for `image_folder`.
    """
    path = path_text(csv_or_frame) if isinstance(csv_or_frame, (str, os.PathLike)) else None
    image_names: Sequence[Any] = [image or 0] if image is not None or not header else _IMAGE_NAMES
    content = _read(path, options) if path is not None else b""
    try:
        if path is None:
            rows = reading.from_frame(csv_or_frame)
        else:
            rows = reading.from_content(content, [*map(str, image_names)] if header else None)
        pictures = require(rows, image_names, "image")
        if not pictures.values:
            raise DecodeError("the table has no rows.")
        pictures.require_values()
        labels = _labels(
            rows, label, [*_LABEL_NAMES] if header else [1], classes, separator, decimal
        )
        fields = {} if labels is None else {"label": labels[0]}
        for name in [columns] if isinstance(columns, str) else columns:
            column = require(rows, [name], "columns")
            if (stray := column.stray_word()) is not None:
                log_warning(f"column {name!r} is read as text, for {rows.place(stray)} has a word.")
            fields[name] = column.numbers(decimal) or [str(value) for value in column.values]
        files = [_file(pictures, row, suffix) for row in range(len(pictures.values))]
    except Error as error:
        raise type(error)(f"{path or 'table'}: {error}") from None
    del content, rows, pictures  # the engine makes copies of its own
    _, names, is_multi_hot = labels or ([], [], False)
    if any(isinstance(file, bytes) for file in files):
        return _in_memory(files, fields, names, is_multi_hot, options)
    return Pipeline._open(
        "image_files",
        root=os.path.dirname(path or "") if root is None else path_text(root),
        paths=files,
        columns=fields,
        classes=names,
        multi_hot=is_multi_hot,
        **options,
    )


def _read(path: str, options: Mapping[str, Any]) -> bytes:
    if is_url(path):
        timeout = options.get("timeout", DEFAULT_TIMEOUT)
        return Client(path, options.get("storage_options"), timeout).read(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise unreadable(path, error) from None


def _file(column: Column, row: int, suffix: str) -> str | bytes:
    value = column.values[row]
    if type(value) is not str and isinstance(value, Mapping):  # as Hugging Face stores an image
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes):
        return value
    if not isinstance(value, (str, int, os.PathLike)):
        column.refuse(row, f"{value!r:.60} is neither a path nor an image's bytes")
    return str(value).replace("\\", "/") + suffix


def _labels(
    rows: reading.Table,
    label: Any,
    usual: Sequence[str | int],
    classes: Sequence[str] | None,
    separator: str | None,
    decimal: str | None,
) -> tuple[list[Any], list[str], bool] | None:
    """The labels, the classes, and whether each label lists several of them."""
    if label is False or (label is None and not any(find(rows, name) for name in usual)):
        return None
    if isinstance(label, (list, tuple)):
        by_column = [_reals(require(rows, [name], "label"), decimal) for name in label]
        return [list(row) for row in zip(*by_column, strict=True)], [*map(str, label)], False
    column = require(rows, usual if label is None else [label], "label")
    if separator is not None or isinstance(column.values[0], (list, tuple, np.ndarray)):
        return _listed_labels(column, classes, separator)
    if classes is None and (stray := column.stray_word()) is not None:
        column.refuse(
            stray,
            f"{column.values[stray]!r:.60} is not a number, as most are. If they are all class "
            "names, pass classes=",
        )
    numbers = column.numbers(decimal)
    names = [str(value).strip() for value in column.values]
    if numbers is None or (classes is not None and set(names) <= {*map(str, classes)}):
        return *column.class_numbers(names, classes), False
    for row, number in enumerate(numbers):
        if classes is not None and not (isinstance(number, int) and 0 <= number < len(classes)):
            column.refuse(row, f"{number} is not among the {len(classes)} classes")
    return numbers, [*map(str, classes or ())], False


def _reals(column: Column, decimal: str | None) -> list[float]:
    numbers = column.numbers(decimal)
    if numbers is None:
        raise ArgumentError(f"several label columns must hold numbers; {column.name!r} does not.")
    return [float(number) for number in numbers]


def _listed_labels(
    column: Column, classes: Sequence[str] | None, separator: str | None
) -> tuple[list[Any], list[str], bool]:
    lists = []
    for row, cell in enumerate(column.values):
        if isinstance(cell, str) and separator is not None:
            cell = [name.strip() for name in cell.split(separator) if name.strip()]
        if not isinstance(cell, (list, tuple, np.ndarray)):
            column.refuse(row, f"{cell!r:.60} is not a list, as the others are")
        lists.append(np.asarray(cell).tolist())
    items = [item for items in lists for item in items]
    if any(isinstance(item, float) for item in items):  # a vector to regress on
        return [[float(item) for item in items] for items in lists], [], False
    if classes is None and items and all(isinstance(item, int) for item in items):
        classes = [str(number) for number in sorted(set(items))]
    ends = [*itertools.accumulate(map(len, lists))]
    numbers, known = column.class_numbers([*map(str, items)], classes, partial(bisect.bisect, ends))
    return [numbers[start:end] for start, end in itertools.pairwise([0, *ends])], known, True


def _in_memory(
    files: list[Any],
    fields: dict[str, Any],
    classes: list[str],
    is_multi_hot: bool,
    options: Mapping[str, Any],
) -> Pipeline:
    if not all(isinstance(file, bytes) for file in files):
        raise ArgumentError("table: some images are paths and some are bytes.")
    if unused := options.keys() - {"storage_options", "timeout"}:
        raise ArgumentError(f"table: {min(unused)}= does not apply to images inside the table.")
    if is_multi_hot:
        marks = np.zeros((len(files), len(classes)), np.float32)
        for row, numbers in enumerate(fields["label"]):
            marks[row, numbers] = 1
        fields["label"] = marks
    elif "label" in fields:
        labels = np.asarray(fields["label"])
        fields["label"] = labels.astype(np.float32) if labels.dtype.kind == "f" else labels
    return arrays(classes=classes or None, image=files, **fields)
