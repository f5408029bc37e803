"""A table of numbers as an array with a row for each step."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import ArgumentError, DecodeError, naming_errors
from stoker._io.tables import arrow, numbers
from stoker._io.tables.cells import plain_name
from stoker._io.tables.reading import read_table
from stoker._io.tables.table import Column, Table
from stoker._io.tables.text import EncodingError
from stoker._io.tables.text_format import TextFormat

_INDEX_NAMES = ("Unnamed: 0", "__index_level_0__")  # as pandas names a frame's index


def read_series(
    content: bytes,
    path: str,
    *,
    columns: Sequence[str | int] | str | int | None = None,
    missing: float | None = None,
    dtype: Any = None,
    **text: Any,
) -> tuple[NDArray[Any], list[str]]:
    """The values, and the columns' names if the file has them and `columns` does not choose."""
    wanted = [columns] if isinstance(columns, (str, int)) else columns
    with naming_errors(path):
        if wanted is not None and not len(wanted):
            raise ArgumentError("columns is empty; leave it out to read every column.")
        names = [name for name in wanted or () if isinstance(name, str)]
        table = _read(content, TextFormat(**text), names)
        chosen = _all_columns(table) if wanted is None else [_find(table, each) for each in wanted]
        decimal = text.get("decimal") or numbers.find_decimal_mark(chosen)
        parsed = [numbers.parse_numbers(column, decimal) for column in chosen]
        if wanted is None:
            _refuse_words(chosen, parsed)
        # Spreadsheets leave rows of empty cells below the data, which shift nothing.
        steps = len(chosen[0].values) if missing is not None else _steps_before_empty_rows(table)
        if not steps:
            raise DecodeError("the file has no rows of numbers.")
        reals = [
            _filled(column, found, steps, missing, decimal)
            for column, found in zip(chosen, parsed, strict=True)
        ]
        values = _stacked(chosen, reals, None if dtype is None else np.dtype(dtype))
    is_named = wanted is None and any(table.names)
    return values, [plain_name(column.name) for column in chosen] if is_named else []


def _read(content: bytes, format: TextFormat, names: list[str]) -> Table:
    if format.is_version_1:
        # A pipeline that version 0.1.0 saved names no encoding. These give the numbers it gave.
        for encoding in "utf-8", "windows-1252", "iso8859_1":
            with contextlib.suppress(EncodingError):
                return read_table(content, replace(format, encoding=encoding), names, True)
    return read_table(content, format, names, is_series=True)


def _find(table: Table, name: str | int) -> Column:
    position = table.find(name)
    if position is None:
        raise DecodeError(f"there is no column {name!r}; {table.show_names()}.")
    return table.column(position)


def _all_columns(table: Table) -> list[Column]:
    """All but a data frame's index, and those with neither a name nor a value."""
    columns = [table.column(position) for position in range(len(table.names))]
    if len(columns) > 1 and not columns[0].name and columns[1].name:
        del columns[0]
    return [
        column
        for column in columns
        if column.name not in _INDEX_NAMES
        and (column.name or not column.is_string or arrow.is_filled(column.values).any())
    ] or columns


def _refuse_words(columns: list[Column], parsed: list[numbers.Numbers]) -> None:
    is_wordy = [found.is_word.sum() > found.is_number.sum() for found in parsed]
    if any(is_wordy):
        others = [
            c.name or c.position for c, wordy in zip(columns, is_wordy, strict=True) if not wordy
        ]
        raise DecodeError(
            f"{columns[is_wordy.index(True)].title} does not hold numbers. Choose from those that "
            f"do, as in columns={others!r:.300}."
        )


def _steps_before_empty_rows(table: Table) -> int:
    steps = 0
    for position in range(len(table.names)):
        values = table.load(position)
        if table.delimiter is None or not len(values) or values[-1].as_py():
            return len(values)
        steps = max(steps, np.flatnonzero(arrow.is_filled(values)).max(initial=-1) + 1)
    return steps


def _filled(
    column: Column, found: numbers.Numbers, steps: int, missing: float | None, decimal: str
) -> NDArray[np.float64]:
    is_wrong = ~(found.is_number | found.is_missing)[:steps]
    advice = ". If this line is a header or a title, pass header=True or skip_rows="
    advice = advice if is_wrong[0] and not column.name else ""
    column.refuse_any(is_wrong, f"is not a number with decimal={decimal!r}{advice}")
    if missing is None:
        column.refuse_any(
            found.is_missing[:steps], "has no value. Pass missing= to fill such cells"
        )
        return found.values[:steps]
    return np.where(np.isnan(found.values), missing, found.values)


def _stacked(
    columns: list[Column], reals: list[NDArray[np.float64]], dtype: np.dtype[Any] | None
) -> NDArray[Any]:
    if dtype is None:
        for column, values in zip(columns, reals, strict=True):
            column.refuse_any(
                numbers.is_rounded_integer(column, values),
                "has more digits than float64 holds. Pass dtype='int64' to keep them, "
                "dtype='float64' to round them, or columns= without this one",
            )
        dtype = np.dtype(np.float64 if any(map(numbers.needs_float64, reals)) else np.float32)
    stacked = np.empty((len(reals[0]), len(reals)), dtype)
    for i, (column, values) in enumerate(zip(columns, reals, strict=True)):
        integers = numbers.exact_integers(column, values) if dtype.kind in "iub" else None
        with np.errstate(all="ignore"):
            stacked[:, i] = values if integers is None else integers
        if integers is not None:
            is_lost = stacked[:, i] != integers
        elif dtype.kind in "iub":
            is_lost = (stacked[:, i] != values) | (abs(values) >= numbers.LARGEST_EXACT)
        else:
            is_lost = np.isinf(stacked[:, i]) & ~np.isinf(values)
        column.refuse_any(is_lost, f"does not fit dtype={dtype.name!r}")
    return stacked
