"""Chooses a table's columns, and opens the engine's source over them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._api import Pipeline
from stoker._core import is_url
from stoker._errors import ArgumentError, DecodeError, naming_errors
from stoker._io.files import STORAGE_OPTIONS, read_file, without_query
from stoker._io.tables import numbers
from stoker._io.tables.cells import is_image_name
from stoker._io.tables.frames import from_frame
from stoker._io.tables.reading import concatenate, read_table
from stoker._io.tables.table import Column, Table
from stoker._io.tables.text_format import TextFormat
from stoker._sources.arrays.lending import Lender
from stoker._sources.table.labels import Labels, read_label_vectors, read_labels
from stoker._sources.table.parquet import open_in_place, tables_with_images
from stoker._sources.table.values import Values, compact_files_in, field_values, files_in

IMAGE_NAMES = ("image", "image_path", "path", "filename", "file_name", "file_path", "file", "img")
VIDEO_NAMES = ("video", "video_path", "video_file", "video_url", "clip", "clip_path", "mp4")
_LABEL_NAMES = ("label", "labels", "class", "target", "category")
# Lists have a JSON form, which arrays lack, but they take several times the memory.
_MOST_NUMBERS_IN_LISTS = 10_000_000


@dataclass(frozen=True)
class Request:
    """The arguments of `table`."""

    image: str | int | None
    label: Any
    root: str | None
    columns: Sequence[str | int]
    classes: list[str] | None
    kinds: Mapping[str, str]
    separator: str | None
    suffix: str
    format: TextFormat
    options: Mapping[str, Any]

    @property
    def image_names(self) -> Sequence[str | int]:
        if self.image is not None:
            return [self.image]
        return (*IMAGE_NAMES, *VIDEO_NAMES) if self.format.header is not False else [0]

    @property
    def label_names(self) -> Sequence[str | int]:
        if self.label is None:
            return _LABEL_NAMES if self.format.header is not False else [1]
        if self.label is False:
            return []
        return self.label if isinstance(self.label, (list, tuple)) else [self.label]


def open_table(frame: Any, files: list[str], request: Request) -> Pipeline:
    """Reads the `files` or, if there are none, the data frame."""
    in_place = tables_with_images(files, request.image_names, request.options) if files else None
    if in_place:
        return open_columns(_joined_tables(in_place[0], files), files, request, in_place[1])
    return open_columns(read_tables(frame, files, request), files, request)


def open_columns(
    read: tuple[Table, list[int]], files: list[str], request: Request, in_place: str = ""
) -> Pipeline:
    """`read` is what `read_tables` gives. `in_place` is a column that stays in Parquet files."""
    table, lengths = read
    del read
    with naming_errors(files[0] if len(files) == 1 else "table"):
        column = _require(table, request.image_names, "image")
        if not len(column.values):
            raise DecodeError("the table has no rows.")
        _refuse_notes(column)
        folders = [os.path.dirname(without_query(file)) for file in files or [""]]
        roots = folders if request.root is None else [request.root]
        has_one_root = len(set(roots)) == 1
        images = (compact_files_in if has_one_root else files_in)(column, request.suffix)
        labels = labels_of(table, request)
        fields = {} if labels is None else {"label": labels.values}
        for name in request.columns:
            column = _require(table, [name], "columns")
            field = name if isinstance(name, str) else column.name or f"column_{column.position}"
            if field in ("image", *fields):
                raise ArgumentError(f"columns= would make a second field called {field!r}.")
            fields[field] = field_values(column, request.kinds.get(field), request.format.decimal)
    del table, column  # the engine makes copies of its own
    labels = labels or Labels([], [])
    if isinstance(images[0], bytes):
        cells = _lent(fields, labels, request, len(images))
        if in_place:
            return open_in_place(files, in_place, cells, request.options)
        cells["fields"] = {"image": Lender(images, "table: 'image'"), **cells["fields"]}
        return Pipeline._open("arrays", **cells)

    if not has_one_root:
        images = list(map(_joined, np.repeat(roots, lengths).tolist(), images))
    described = {name: _described(name, values) for name, values in fields.items()}
    return Pipeline._open(
        "image_files",
        root=roots[0] if has_one_root else "",
        paths=images,
        columns={name: values for name, (values, _) in described.items()},
        dtypes={name: dtype for name, (_, dtype) in described.items() if dtype} or None,
        classes=labels.classes,
        multi_hot=labels.is_multi_hot,
        kinds=request.kinds or None,
        **request.options,
    )


def read_tables(
    frame: Any,
    files: list[str],
    request: Request,
    read: Callable[[bytes, TextFormat, Collection[str]], Table] = read_table,
) -> tuple[Table, list[int]]:
    """The table, and if it has several files the number of rows in each."""
    if not files:
        with naming_errors("table"):
            return from_frame(frame), []
    wanted = (*request.image_names, *request.label_names, *request.columns)
    names = [name for name in wanted if isinstance(name, str)]
    tables = []
    for file in files:
        content = read_file(file, request.options)
        with naming_errors(file):
            tables.append(read(content, request.format, names))
    return _joined_tables(tables, files)


def _joined_tables(tables: list[Table], files: list[str]) -> tuple[Table, list[int]]:
    return (tables[0], []) if len(tables) == 1 else concatenate(tables, files)


def _refuse_notes(column: Column) -> None:
    """A line of explanations above or below the files would add a sample and a class."""
    if column.table.delimiter is None or len(column.values) < 3:
        return
    for row, step in (0, 1), (len(column.values) - 1, -1):
        text, *neighbours = (column.values[row + i * step].as_py() for i in range(3))
        if re.fullmatch(r"[-:=]+|[^./\\]* [^./\\]*\.?", text) and all(
            map(is_image_name, neighbours)
        ):
            column.refuse(row, f"{text!r:.60} is a note, not a file. Delete its line")


def _joined(folder: str, path: str) -> str:
    return path if is_url(path) else os.path.join(folder, path)


def _require(table: Table, names: Sequence[str | int], argument: str) -> Column:
    for name in names:
        if (position := table.find(name)) is not None:
            return table.column(position)
    wanted = f"column {names[0]!r}" if len(names) == 1 else f"usual column for the {argument}"
    advice = (
        " If the header was mistaken, pass skip_rows= or delimiter=." if table.delimiter else ""
    )
    if argument == "image" and len(names) > 1:
        advice += " For videos, use stoker.videos(table, frames=8)."
    raise ArgumentError(
        f"there is no {wanted}; {table.show_names()}. Name one with {argument}=.{advice}"
    )


def labels_of(table: Table, request: Request) -> Labels | None:
    names, decimal = request.label_names, request.format.decimal
    if not names or (request.label is None and all(table.find(name) is None for name in names)):
        return None
    if isinstance(request.label, (list, tuple)):
        columns = [_require(table, [name], "label") for name in names]
        titles = [column.name or str(column.position) for column in columns]
        return Labels(read_label_vectors(columns, decimal), titles)
    column = _require(table, names, "label")
    kind = request.kinds.get("label")
    return read_labels(column, request.classes, request.separator, decimal, kind)


def _delivered_type(name: str, values: Values) -> np.dtype[Any] | None:
    """A label is float32 unless that spoils it. Another real number keeps every written digit."""
    if isinstance(values, list):
        return values[0].dtype if isinstance(values[0], np.ndarray) else None
    if values.ndim > 1 or values.dtype != np.float64:
        return values.dtype
    is_wide = (
        numbers.needs_float64(values) if name == "label" else numbers.float32_changes(values).any()
    )
    return np.dtype(np.float64 if is_wide else np.float32)


def _described(name: str, values: Values) -> tuple[list[Any], str | None]:
    """A column and its entry in `dtypes`, as src/source/table_column.h takes them."""
    dtype = _delivered_type(name, values)
    if dtype is None:
        return list(values), None
    size = values.size if isinstance(values, np.ndarray) else sum(each.size for each in values)
    if size > _MOST_NUMBERS_IN_LISTS and np.ndim(values[0]) > 0:
        return list(values), dtype.name
    if isinstance(values, np.ndarray):
        return values.tolist(), dtype.name
    return [each.tolist() for each in values], dtype.name


def _lent(fields: dict[str, Values], labels: Labels, request: Request, rows: int) -> dict[str, Any]:
    """The arguments of the source `arrays`."""
    if labels.is_multi_hot:
        marks = np.zeros((rows, len(labels.classes)), np.float32)
        for row, classes in enumerate(labels.values):
            marks[row, classes] = 1
        fields["label"] = marks
    lent = {}
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            values = values.astype(_delivered_type(name, values))
        lent[name] = Lender(values, f"table: {name!r}")
    decode = {name: value for name, value in request.options.items() if name not in STORAGE_OPTIONS}
    return {
        "fields": lent,
        "kinds": request.kinds or None,
        "classes": labels.classes or None,
        **decode,
    }
