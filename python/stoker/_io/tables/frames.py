"""Data frames, dicts of columns and JSON objects as tables."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stoker._errors import ArgumentError, ArgumentTypeError, DecodeError
from stoker._io.tables import arrow
from stoker._io.tables.table import Table, simplified
from stoker._values import as_array, comes_from


def row_place(row: int) -> str:
    return f"row {row:,}"


def from_frame(frame: Any) -> Table:
    """pandas, Polars, Arrow, a Hugging Face data set, or a dict of columns."""
    if comes_from(frame, "datasets") and hasattr(frame, "features"):
        frame = frame.with_format("arrow")[:]
    if isinstance(frame, (pa.Table, pa.RecordBatch)):
        names = frame.schema.names
        classes = declared_classes(frame.schema)
        return Table(names, lambda i: simplified(frame.column(i)), row_place, None, classes)
    if isinstance(frame, Mapping) or comes_from(frame, "pandas"):
        named = list(frame.items())
    elif hasattr(frame, "columns"):
        named = [(name, frame[name]) for name in frame.columns]
    else:
        raise ArgumentTypeError(f"expected a path or a data frame; got {frame!r:.80}.")
    for name, values in named:
        if isinstance(values, (str, bytes, Mapping)) or not hasattr(values, "__len__"):
            raise ArgumentTypeError(f"{name!r} must have a value for each row; got {values!r:.80}.")
    if len({len(values) for _, values in named}) > 1:
        lengths = ", ".join(f"{name} has {len(values):,}" for name, values in named)
        raise ArgumentError(f"the columns differ in length: {lengths}.")
    names = [str(name) for name, _ in named]
    return _from_objects_by_column(names, lambda i: named[i][1], row_place)


def _from_objects_by_column(
    names: list[str], values_of: Callable[[int], Any], place: Callable[[int], str]
) -> Table:
    def is_mixed(position: int) -> bool:
        values = values_of(position)
        types = (
            set(map(type, values)) if str(getattr(values, "dtype", "object")) == "object" else ()
        )
        return any(issubclass(each, (int, float, np.number)) for each in types)

    return Table(names, lambda i: to_arrow(values_of(i), names[i], place), place, is_mixed=is_mixed)


def declared_classes(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each column's classes, which Hugging Face keeps in the schema's metadata."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"].items()
    except (TypeError, KeyError, ValueError, AttributeError, RecursionError):
        return {}
    classes = {}
    for name, feature in features:
        if isinstance(feature, list) and feature:
            feature = feature[0]
        if isinstance(feature, dict):
            feature = feature.get("feature", feature)
        if isinstance(feature, dict) and isinstance(feature.get("names"), list):
            classes[name] = [str(each) for each in feature["names"]]
    return classes


def from_json(text: str, skip_rows: int) -> Table:
    """JSON Lines, or one array of objects."""
    lines = {
        number: line
        for number, line in enumerate(text.split("\n"), 1)
        if number > skip_rows and line.strip() and not line.lstrip().startswith(("#", "//", "```"))
    }
    numbers = list(lines)
    is_array = lines[numbers[0]].lstrip().startswith("[")
    if is_array:
        objects = _parsed("\n".join(lines.get(n, "") for n in range(1, numbers[-1] + 1)), 1)
    else:
        objects = [_parsed(line, number) for number, line in lines.items()]

    def place(row: int) -> str:
        return f"item {row:,}" if is_array else f"line {numbers[row]:,}"

    for row, entries in enumerate(objects):
        if not isinstance(entries, dict):
            raise DecodeError(f"{place(row)} is not a JSON object.")
    names = list(dict.fromkeys(name for entries in objects for name in entries))
    return _from_objects_by_column(names, lambda i: [row.get(names[i]) for row in objects], place)


def _parsed(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        problem = getattr(error, "msg", error)
        raise DecodeError(f"line {line:,} is not valid JSON: {problem}.") from None


def to_arrow(values: Any, name: str, place: Callable[[int], str]) -> pa.Array:
    """A column of any library, or of Python objects."""
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return simplified(values)
    try:
        return simplified(pa.array(values, from_pandas=True))
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return _from_objects(list(values), name, place)


def _from_objects(values: Sequence[Any], name: str, place: Callable[[int], str]) -> pa.Array:
    """Converts what Arrow cannot: arrays, paths, huge numbers, and numbers among words."""
    values = [
        value.get("bytes") or value.get("path") if isinstance(value, Mapping) else value
        for value in values
    ]
    for row, value in enumerate(values):
        if (
            value is None
            or comes_from(value, "pandas")
            or (isinstance(value, float) and value != value)
        ):
            raise DecodeError(f"{place(row)}, column {name!r}: there is no value.")
        if _sort_of(value) != _sort_of(values[0]) or _sort_of(value) is None:
            expected = _sort_of(values[0]) or "text, a number, a list or bytes"
            raise DecodeError(f"{place(row)}, column {name!r}: {value!r:.60} is not {expected}.")
    if _sort_of(values[0]) == "bytes":
        return arrow.from_bytes(list(values))
    if _sort_of(values[0]) == "a list":
        lists: list[Any] = [
            each if isinstance(each, (list, tuple, set)) else as_array(each) for each in values
        ]
        if all(isinstance(each, np.ndarray) and each.ndim == 0 for each in lists):
            return to_arrow(np.array(lists), name, place)
        ends = np.cumsum([0, *map(len, lists)])
        is_dense = all(isinstance(each, np.ndarray) and each.ndim == 1 for each in lists)
        items = to_arrow(
            np.concatenate(lists) if is_dense else [item for each in lists for item in each],
            name,
            lambda item: place(int(np.searchsorted(ends, item, "right")) - 1),
        )
        return pa.LargeListArray.from_arrays(arrow.from_numpy(ends), items)
    return arrow.from_texts([str(value) for value in values])


def _sort_of(value: Any) -> str | None:
    if isinstance(value, bytes):
        return "bytes"
    if isinstance(value, (str, os.PathLike, int, float, np.generic)) or comes_from(value, "uuid"):
        return "text or a number"
    return (
        "a list" if isinstance(value, (list, tuple, set)) or hasattr(value, "__array__") else None
    )
