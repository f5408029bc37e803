"""A table's label column as class numbers, multi-hot lists or numbers to predict."""

from __future__ import annotations

import collections
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stoker._errors import ArgumentError
from stoker._io.tables import arrow, cells
from stoker._io.tables.table import Column
from stoker._progress import log_warning
from stoker._sources.table.values import Values, as_reals, field_values, numbers_in, parsed_lists
from stoker._values import composed

UNLABELLED = -1
MOST_UNNAMED_CLASSES = 1_000_000

_AMOUNT = r"^[-+(]?(\p{Sc} ?[-+]?\d[\d.,' ]*|\d[\d.,' \x{a0}]*[%\p{Sc}])\)?$"
_IF_NAMES = "If the labels are class names, pass classes="


class Labels(NamedTuple):
    values: Values
    classes: list[str]
    is_multi_hot: bool = False  # each value lists the numbers of a sample's classes


def read_labels(
    column: Column,
    classes: list[str] | None,
    separator: str | None,
    decimal: str | None,
    kind: str | None,
) -> Labels:
    if kind not in (None, "label") or pa.types.is_large_binary(column.values.type):
        return Labels(field_values(column, kind, decimal), classes or [])
    column = parsed_lists(column)
    if separator is not None and not arrow.is_list(column.values.type):
        return _listed_labels(column, *_separated(column, separator), classes)
    if arrow.is_list(column.values.type):
        return _listed_labels(column, *column.items(), classes)
    column.require_values()
    if classes is None and column.name not in column.table.class_names:
        if column.is_unparsed:
            _refuse_doubtful_numbers(column.distinct[0], decimal)
        found = numbers_in(column, decimal, _IF_NAMES, is_label=True)
        if found is not None:
            return Labels(found, [])
    return Labels(*_class_numbers(column, classes, decimal))


def read_label_vectors(columns: Sequence[Column], decimal: str | None) -> NDArray[Any]:
    by_column = []
    for column in columns:
        remedy = "Several label columns must all hold numbers"
        found = numbers_in(column, decimal, remedy, is_label=False, is_stated=True)
        if found is None:
            raise ArgumentError(
                f"several label columns must hold numbers; {column.title} does not."
            )
        by_column.append(found)
    return as_reals(np.stack(by_column, axis=1))


def _refuse_doubtful_numbers(distinct: Column, decimal: str | None) -> None:
    is_amount = arrow.matches(distinct.values, _AMOUNT)
    if 2 * is_amount.sum() > len(is_amount):
        distinct.refuse_any(is_amount, f"has a unit. Save plain numbers. {_IF_NAMES}")
    may_be_lists = distinct.table.delimiter == "," and decimal is None
    if may_be_lists and arrow.matches(distinct.values, r"^\d+(,(0|[1-9]\d?))?$").all():
        distinct.refuse_any(
            arrow.matches(distinct.values, ","),
            "may be one number or two classes; pass decimal=',' or separator=','",
        )


def _separated(column: Column, separator: str) -> tuple[Column, NDArray[Any]]:
    if not isinstance(separator, str) or not separator:
        raise ArgumentError(f"separator must be some text, such as ' '; got {separator!r:.60}.")
    texts = column.values.cast(pa.large_string()).fill_null(arrow.from_texts([""])[0])
    items, lengths = column.with_values(pc.split_pattern(texts, separator)).items()
    names = pc.utf8_trim_whitespace(items.values)
    kept = np.flatnonzero(arrow.is_filled(names))
    row_of = np.repeat(np.arange(len(lengths)), lengths)[kept]
    items = replace(column, values=arrow.take(names, kept), place=lambda i: column.place(row_of[i]))
    if arrow.matches(items.values, r"^(-1|0|[1-9]\d{0,17})$").all():
        items = items.with_values(items.values.cast(pa.int64()))
    elif arrow.matches(items.values, r"^[01](\.\d+)?$").all() and len(set(lengths)) == 1:
        items = items.with_values(items.values.cast(pa.float64()))
    return items, np.bincount(row_of, minlength=len(lengths))


def _listed_labels(
    column: Column, items: Column, lengths: NDArray[Any], classes: list[str] | None
) -> Labels:
    type = items.values.type
    if arrow.is_list(type):  # such as a mask
        return Labels(field_values(column, None, None), classes or [])
    items.require_values()
    known = classes or column.table.class_names.get(column.name)
    is_numbered = pa.types.is_integer(type)
    if arrow.is_number(type):
        values = arrow.to_numpy(items.values)
        is_declared = column.name in column.table.class_names
        if not is_numbered or (not is_declared and _are_vectors(items, values, lengths, known)):
            return _vectors(column, items, lengths, known)
    if is_numbered and not known:
        items.refuse_any(
            (values < UNLABELLED) | (values >= MOST_UNNAMED_CLASSES),
            f"is not a class's position, from 0 to {MOST_UNNAMED_CLASSES - 1:,}. {_IF_NAMES}; if "
            "they are vectors, pass kinds={'label': 'array'}",
        )
        numbers, names = values, [str(number) for number in range(int(values.max(initial=-1)) + 1)]
    else:
        numbers, names = _class_numbers(items, classes, None)
    if not names:
        raise ArgumentError(f"every list in {column.title} is empty; pass classes= or label=False.")
    is_class = numbers != UNLABELLED
    ends = np.concatenate([[0], np.cumsum(is_class)])[np.cumsum([0, *lengths.tolist()])]
    lists = pa.LargeListArray.from_arrays(
        arrow.from_numpy(ends), arrow.from_numpy(numbers[is_class])
    )
    return Labels(lists.to_pylist(), names, is_multi_hot=True)


def _are_vectors(
    items: Column, values: NDArray[Any], lengths: NDArray[Any], classes: list[str] | None
) -> bool:
    """Whether lists of whole numbers have a mark for each class, rather than classes' numbers."""
    width = int(lengths[0])
    if width < 2 or (lengths != width).any():
        return False
    rows = np.sort(values.reshape(-1, width), axis=1)
    repeats = ((rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] != UNLABELLED)).any(axis=1)
    if rows.min() >= UNLABELLED and rows.max() <= 1:  # -1 marks a finding as uncertain
        fits = rows.min() >= 0 and (classes is None or len(classes) == width)
        return bool(fits or repeats.any())
    if classes is None and repeats.any():
        items.refuse(
            repeats.argmax() * width,
            "a number comes twice, so the lists may be vectors or classes' numbers; pass "
            "kinds={'label': 'array'} or classes=",
        )
    return False


def _vectors(
    column: Column, items: Column, lengths: NDArray[Any], classes: list[str] | None
) -> Labels:
    width = len(classes) if classes else int(lengths[0])
    if (is_other := lengths != width).any():
        expected = f"there are {width} classes" if classes else f"the first has {width}"
        column.refuse(
            is_other.argmax(), f"the vector has {lengths[is_other][0]} values, but {expected}"
        )
    values = arrow.to_numpy(items.values)
    items.refuse_any(~np.isfinite(values), "is not a finite number")
    return Labels(as_reals(values.reshape(len(lengths), width)), classes or [])


def _class_numbers(
    column: Column, classes: list[str] | None, decimal: str | None
) -> tuple[NDArray[np.int64], list[str]]:
    """Each cell's class, and the classes' names."""
    distinct, codes = column.distinct
    names = [composed(text.strip()) for text in distinct.texts()]
    distinct.refuse_any(np.array([not name for name in names]), "is not a class's name")
    declared = column.table.class_names.get(column.name)
    if declared and pa.types.is_integer(column.values.type):
        positions = arrow.to_numpy(distinct.values).astype(np.int64)
        is_outside = (positions < UNLABELLED) | (positions >= len(declared))
        distinct.refuse_any(is_outside, f"is not among the file's {len(declared)} classes")
        is_renamed = len(classes or ()) == len(declared) and set(declared).isdisjoint(classes or ())
        if classes is None or is_renamed:
            return positions[codes], classes or declared
        names = [composed(declared[i]) if i >= 0 else str(UNLABELLED) for i in positions]
    if classes is None:
        classes = sorted({name for name in names if name not in ("-1", "-1.0")})
        warn_of_look_alikes(column.title, classes)
    return np.array(_look_up(distinct, names, classes, decimal), np.int64)[codes], classes


def _look_up(
    distinct: Column, names: list[str], classes: list[str], decimal: str | None
) -> list[int]:
    """Finds each name in `classes` by spelling, or else by value, so that 1.0 finds "1".

    Whole numbers that match no class are positions in `classes`, unless another cell conflicts.
    """
    by_name = {composed(name): number for number, name in reversed(list(enumerate(classes)))}
    found = [by_name.get(name) for name in names]
    if None not in found:
        return [by_name[name] for name in names]

    def value_of(name: str) -> float | None:
        return cells.parse(cells.clean(name), decimal or ".")

    values = [value_of(name) for name in names]
    spellings = collections.Counter(values)
    by_value = collections.defaultdict(list)
    for number, name in enumerate(classes):
        by_value[value_of(name)].append(number)
    for i, value in enumerate(values):
        if found[i] is not None or value is None or not abs(value) < 2**53:
            continue
        if len(by_value[value]) == 1 and (value.is_integer() or spellings[value] == 1):
            found[i] = by_value[value][0]
        elif value == UNLABELLED:
            found[i] = UNLABELLED
    are_positions = all(
        value is not None and value.is_integer() and number in (None, value)
        for value, number in zip(values, found, strict=True)
    )
    numbers = []
    for i, (label, value) in enumerate(zip(found, values, strict=True)):
        if label is None and are_positions and value is not None and 0 <= value < len(classes):
            label = int(value)
        if label is None:
            distinct.refuse(i, f"{names[i]!r:.60} is not among the {len(classes)} classes")
        numbers.append(label)
    return numbers


def warn_of_look_alikes(title: str, names: list[str]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            log_warning(f"{title}: {other!r} and {name!r} count as two classes.")
            return
