"""A table's columns as the values of fields: paths, numbers, text and arrays."""

from __future__ import annotations

import ast
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stoker._io.tables import arrow, frames, numbers
from stoker._io.tables.table import Column

# An array with a row for each sample, or a list of text, of bytes or of arrays.
Values = NDArray[Any] | list[Any]

_MOST_SEPARATE_PATHS = 10_000
_FILE_KINDS = ("image", "mask")
_SECTION_NUMBER = r"^(-1|[1-9]\d*(\.[1-9]\d*)?)$"


def files_in(column: Column, suffix: str = "") -> list[Any]:
    """Paths, or the bytes of image files."""
    column.require_values()
    type = column.values.type
    if pa.types.is_large_binary(type):
        return list(column.values.to_pylist())
    if not (column.is_string or pa.types.is_integer(type)):
        column.refuse_any(np.ones(1, bool), "is neither a path nor an image's bytes")
    return [path.replace("\\", "/") + suffix for path in column.texts()]


def compact_files_in(column: Column, suffix: str) -> list[Any]:
    """Like `files_in`, but joins most of a long list into one {"lines": text}, which is faster.

    Addresses and paths with a query stay apart, because their secrets are hidden one by one.
    """
    if not column.is_string or len(column.values) <= _MOST_SEPARATE_PATHS:
        return files_in(column, suffix)
    column.require_values()
    bounds = np.array([_MOST_SEPARATE_PATHS, len(column.values)])
    rest = pa.LargeListArray.from_arrays(arrow.from_numpy(bounds), column.values)
    joined = pc.binary_join(rest, arrow.from_texts([suffix + "\n"])[0])
    content = joined[0].as_buffer()
    text = str(content, errors="surrogateescape") + suffix
    breaks = np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    if breaks >= bounds[1] - bounds[0] or "?" in text or (":" in text and "://" in text):
        return files_in(column, suffix)
    first = column.with_values(column.values[:_MOST_SEPARATE_PATHS])
    return [*files_in(first, suffix), {"lines": text.replace("\\", "/")}]


def field_values(column: Column, kind: str | None, decimal: str | None) -> Values:
    """`kind` is the field's, if the user gave it."""
    if pa.types.is_large_binary(column.values.type):
        return files_in(column)
    if kind == "text":
        return column.texts()
    if column.is_string and kind is not None:
        column = parsed_lists(column)
    if column.is_string and kind in _FILE_KINDS:
        return files_in(column)
    if arrow.is_list(column.values.type):
        found = arrays_in(column)
        return column.texts() if found is None else found
    remedy = f"To read the column as text, pass kinds={{{column.name!r}: 'text'}}"
    found = numbers_in(column, decimal, remedy, is_label=False, is_stated=kind is not None)
    if found is None:
        return [
            re.sub(r'^="(\d+)"$', r"\1", text) if text[:1] == "=" else text
            for text in column.texts()
        ]
    return found


def numbers_in(
    column: Column, decimal: str | None, remedy: str, is_label: bool, is_stated: bool = False
) -> NDArray[Any] | None:
    """int64 if all are whole, and otherwise float64. None if the column holds names.

    Digits are names where numbers would lose something, unless `is_stated` says they are numbers.
    """
    if not column.is_unparsed:
        type = column.values.type
        if not (arrow.is_number(type) or pa.types.is_decimal(type)):
            return None
        column.require_values()
        values = numbers.parse_numbers(column, ".").values
        column.refuse_any(~np.isfinite(values), "is not a finite number")
        return _whole_or_real(column, values)

    column, codes = column.distinct
    found = numbers.parse_numbers(column, decimal or ".")
    is_numeric = ~found.is_word & ~found.is_missing & (np.isfinite(found.values) | ~found.is_number)
    counts = np.bincount(codes)
    # Unlabelled rows say nothing about what the labels are.
    is_judged = found.values != -1 if is_label else np.ones(len(counts), bool)
    numeric, others = counts[is_numeric & is_judged].sum(), counts[~is_numeric].sum()
    if others and not is_stated and (not numeric or (found.is_word.any() and others >= numeric)):
        return None
    column.require_values()
    share = "most" if numeric > others else "some"
    column.refuse_any(~is_numeric, f"is not a number, as {share} are. {remedy}")
    if decimal is None and numbers.find_decimal_mark([column]) == ",":
        found = numbers.parse_numbers(column, ",")
    column.refuse_any(~found.is_number, "has another decimal mark than the column's other numbers")
    if not is_stated and _are_codes(column, found.values, is_label, has_mark=decimal is not None):
        return None
    by_code = _whole_or_real(column, found.values)
    return None if by_code is None else np.take(by_code, codes)


def _whole_or_real(column: Column, values: NDArray[np.float64]) -> NDArray[Any] | None:
    integers = numbers.exact_integers(column, values)
    if integers is not None:
        return integers
    if pa.types.is_floating(column.values.type) or abs(values).max() < numbers.LARGEST_EXACT:
        return values
    is_identifier = arrow.matches(column.values.cast(pa.large_string()), r"^\D*\d{16,}\D?$")
    return None if (is_identifier & (abs(values) >= numbers.LARGEST_EXACT)).any() else values


def _are_codes(column: Column, values: NDArray[np.float64], is_label: bool, has_mark: bool) -> bool:
    """Whether the spelling matters, as in 007, or in 1.1 beside 1.10. The cells are distinct."""
    is_padded = arrow.matches(column.values, r"""^(="|')?0\d+"?$""").any()
    if is_padded and not is_label and (values == np.round(values)).all():
        return True
    if len(np.unique(values)) == len(values) or has_mark:
        return False
    plain = values[arrow.matches(column.values, r"^\d+$")]
    return (
        len(np.unique(plain)) < len(plain)
        or arrow.matches(column.values, _SECTION_NUMBER).all().item()
    )


def as_reals(values: NDArray[Any]) -> NDArray[Any]:
    """float32, unless that would spoil them."""
    values = values.astype(np.float64)
    by_column = values.reshape(len(values), -1).T if values.size else ()
    return values if any(map(numbers.needs_float64, by_column)) else values.astype(np.float32)


def parsed_lists(column: Column) -> Column:
    """A column of lists, if each cell is one as pandas saves it: [1, 2], ['a', 'b'] or [1 2]."""
    if not column.is_string or column.values.null_count:
        return column
    if not arrow.matches(column.values[:1], r"^[\[(]").all():
        return column
    distinct, codes = column.distinct
    lists = [_parsed_list(text) for text in distinct.texts()]
    is_other = np.array([each is None for each in lists])
    if 2 * is_other.sum() > len(lists):
        return column
    distinct.refuse_any(is_other, "is not a list, as most are")
    values = arrow.take(frames.to_arrow(lists, column.name, distinct.place), codes)
    return column.with_values(values)


def _parsed_list(text: str) -> list[Any] | None:
    if "," not in text:  # NumPy separates items with spaces
        text = re.sub(r"""('[^']*'|"[^"]*")\s*|(?<=[\w.\]])\s+""", r"\1,", text)
    try:
        value = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return list(value) if isinstance(value, (list, tuple)) else None


def arrays_in(column: Column) -> Values | None:
    """A column of lists of numbers, nested to any depth. None if they hold something else."""
    items, levels = column, []
    while arrow.is_list(items.values.type):
        items, lengths = items.items()
        levels.append(lengths)
    if pa.types.is_null(items.values.type) and not len(items.values):
        flat = np.empty(0, np.float32)
    elif arrow.is_number(items.values.type):
        items.require_values()
        flat = arrow.to_numpy(items.values)
        items.refuse_any(~np.isfinite(flat), "is not a finite number")
        flat = as_reals(flat) if flat.dtype in (np.float16, np.float64) else flat
    else:
        return None
    if all(len(lengths) and (lengths == lengths[0]).all() for lengths in levels):
        return flat.reshape(len(column.values), *(lengths[0] for lengths in levels))

    shapes = [levels[0]]
    counts = levels[0].astype(np.int64)  # for each row, its lists at the next depth or its numbers
    for lengths in levels[1:]:
        row_of = np.repeat(np.arange(len(counts)), counts)
        extents = np.full(len(counts), lengths[0] if len(lengths) else 0)
        extents[row_of] = lengths
        if (is_uneven := extents[row_of] != lengths).any():
            column.refuse(row_of[is_uneven.argmax()], "its lists differ in length")
        shapes.append(extents)
        counts = counts * extents
    parts = np.split(flat, np.cumsum(counts)[:-1])
    return [part.reshape(shape) for part, *shape in zip(parts, *shapes, strict=True)]
