"""A column's cells as numbers, and the type that holds them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stoker._io.tables import arrow, cells
from stoker._io.tables.table import Column

LARGEST_EXACT = 2**53  # float64 holds every whole number below it

_CELLS_TO_JUDGE = 1000
_MISSING = f"(?i)^({'|'.join(map(re.escape, sorted(cells.MISSING)))})$"
_MAY_BE_NUMBER = r"(?i)^[^a-z]*(\d[^a-z]*([de][^a-z]*)?|(nan|inf|infinity)[^a-z]*)$"
_EITHER_MARK = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"


class Numbers(NamedTuple):
    """Each array has an entry for each cell. A cell with no flag has the wrong decimal mark."""

    values: NDArray[np.float64]
    is_number: NDArray[np.bool_]
    is_missing: NDArray[np.bool_]
    is_word: NDArray[np.bool_]


def parse_numbers(column: Column, decimal: str) -> Numbers:
    values = column.values
    none = np.zeros(len(values), bool)
    if arrow.is_number(values.type) or pa.types.is_decimal(values.type):
        is_null = arrow.to_numpy(values.is_null())
        return Numbers(np.where(is_null, np.nan, _as_reals(values)), ~is_null, is_null, none)
    if not column.is_unparsed:
        is_null = arrow.to_numpy(values.is_null())
        return Numbers(np.full(len(values), np.nan), none, is_null, ~is_null)
    if decimal == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            _as_reals(values[:_CELLS_TO_JUDGE])  # a cast of many words is slow to fail
            return Numbers(_as_reals(values), ~none, none, none)
    return _parse_text(values, decimal)


def _as_reals(values: pa.Array) -> NDArray[np.float64]:
    return arrow.to_numpy(values.cast(pa.float64(), safe=False))


def _parse_text(texts: pa.Array, decimal: str) -> Numbers:
    values = np.full(len(texts), np.nan)
    is_number = arrow.matches(texts, rf"^-?\d+([{decimal}]\d+)?([eE][+-]?\d+)?$").copy()
    plain = arrow.take(texts, np.flatnonzero(is_number))
    values[is_number] = _as_reals(pc.replace_substring(plain, ",", "."))
    is_missing, is_word = np.zeros((2, len(texts)), bool)
    rest = np.flatnonzero(~is_number)
    is_missing[rest] = arrow.matches(arrow.take(texts, rest), _MISSING)
    is_word[rest] = ~is_missing[rest]
    # Few cells are left that could be numbers, such as those with marks of thousands.
    rest = rest[arrow.matches(arrow.take(texts, rest), _MAY_BE_NUMBER)]
    for row, text in zip(rest, map(cells.clean, arrow.take(texts, rest).to_pylist()), strict=True):
        value = cells.parse(text, decimal)
        if value is not None:
            values[row], is_number[row] = value, True
        is_word[row] = value is None and cells.is_word(text)
    return Numbers(values, is_number, is_missing, is_word)


def find_decimal_mark(columns: Sequence[Column]) -> str:
    """Detects the columns' decimal mark. Raises if the numbers could be read either way."""
    columns = [column for column in columns if column.is_unparsed]
    if not columns:
        return "."
    if mark := _shown_mark(column.values for column in columns):
        return mark
    table = columns[0].table
    for column in columns:
        is_doubtful = arrow.matches(column.values, _EITHER_MARK)
        if not is_doubtful.any():
            continue
        has_comma = is_doubtful & arrow.matches(column.values, ",")
        if table.delimiter in (",", " ") and not has_comma.any():
            continue
        others = range(len(table.names)) if table.delimiter else ()
        mark = _shown_mark(table.load(i)[:_CELLS_TO_JUDGE] for i in others)
        # Semicolons are the delimiter where the comma is the decimal mark.
        if mark is None and table.delimiter != ";":
            is_doubtful = has_comma
        if mark is None or (mark == "," and not has_comma.any()):
            column.refuse_any(
                is_doubtful,
                "may have a decimal mark or a mark of thousands; pass decimal='.' or decimal=','",
            )
        elif has_comma.any():
            return mark
    return "."


def _shown_mark(columns: Iterable[pa.Array]) -> str | None:
    for column in columns:
        for texts in column[:_CELLS_TO_JUDGE], column[_CELLS_TO_JUDGE:]:
            texts = arrow.take(texts, np.flatnonzero(arrow.matches(texts, r"[.,]\d")))
            may_tell = arrow.matches(texts, _MAY_BE_NUMBER) & ~arrow.matches(texts, _EITHER_MARK)
            for row in np.flatnonzero(may_tell)[:_CELLS_TO_JUDGE]:
                text = cells.clean(texts[row].as_py())
                marks = [mark for mark in ".," if cells.parse(text, mark) is not None]
                if len(marks) == 1:
                    return marks[0]
    return None


def exact_integers(column: Column, values: NDArray[np.float64]) -> NDArray[np.int64] | None:
    """The column's `values` with all their digits, if they are whole and fit int64."""
    if not (np.isfinite(values) & (values == np.round(values))).all():
        return None
    large = np.flatnonzero(abs(values) >= LARGEST_EXACT)
    integers = np.where(abs(values) < LARGEST_EXACT, values, 0).astype(np.int64)
    if len(large):
        if pa.types.is_floating(column.values.type):
            return None
        try:
            integers[large] = arrow.to_numpy(arrow.take(column.values, large).cast(pa.int64()))
        except pa.ArrowInvalid:
            return None
    return integers


def is_rounded_integer(column: Column, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which cells are written as whole numbers with more digits than float64 holds."""
    is_rounded = abs(values) >= LARGEST_EXACT
    if not is_rounded.any():
        return is_rounded
    large = np.flatnonzero(is_rounded)
    for row, text in zip(
        large, column.with_values(arrow.take(column.values, large)).texts(), strict=True
    ):
        text = cells.clean(text)
        is_rounded[row] = (
            bool(re.fullmatch(r"[+-]?\d+", text)) and text.lstrip("+") != f"{values[row]:.0f}"
        )
    return is_rounded


def float32_changes(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which values would print differently as float32. 0.1 does not, and 1700000000.5 does."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    changes: NDArray[np.bool_] = (narrow != values) & np.isfinite(values)
    if not changes.any():
        return changes
    printed = _as_reals(arrow.from_numpy(narrow[changes]).cast(pa.string()))
    changes[changes] = printed != values[changes]
    return changes


def needs_float64(values: NDArray[Any]) -> bool:
    """Whether float32 would spoil a column, as it does times and coordinates on the globe.

    A measurement with many digits loses only its noise. What counts is a change of more than a
    hundredth of the usual step between rows, or one to a number too large to have fractions.
    """
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        errors = abs(values.astype(np.float32) - values)
        steps = abs(np.diff(values))
    steps = steps[steps > 0]
    if not errors.any() or (abs(values).max() < 2**23 and (steps > 100 * errors.max()).all()):
        return False
    tolerance = np.median(steps) / 100 if len(steps) else np.inf
    return bool(float32_changes(values[(errors > tolerance) | (abs(values) >= 2**23)]).any())
