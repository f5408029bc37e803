"""Finds a table's columns, and turns their cells into labels and numbers."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from stoker._arrays import cells
from stoker._arrays.delimited import plain_name
from stoker._errors import ArgumentError, DecodeError
from stoker._progress import log_warning
from stoker._table.reading import Table


@dataclass
class Column:
    table: Table
    name: str
    values: Sequence[Any]

    def refuse(self, row: int, problem: str) -> NoReturn:
        raise DecodeError(f"{self.table.place(row)}, column {self.name!r}: {problem}.")

    def require_values(self) -> None:
        for row, value in enumerate(self.values):
            if not value.strip() if isinstance(value, str) else _is_null(value):
                self.refuse(row, "there is no value")

    def numbers(self, decimal: str | None) -> list[Any] | None:
        """All whole or all real; None if the column holds words."""
        self.require_values()
        if self.table.is_text:
            values = self._parsed(decimal)
        else:
            values = [value.item() if hasattr(value, "item") else value for value in self.values]
        if values is None or not all(isinstance(value, (int, float)) for value in values):
            return None
        for row, value in enumerate(values):
            if not math.isfinite(value):
                self.refuse(row, f"{value} is not a finite number")
        are_whole = all(float(value).is_integer() and abs(value) < 2**63 for value in values)
        return [int(value) if are_whole else float(value) for value in values]

    def stray_word(self) -> int | None:
        """The row of the first word in a text column that is mostly numbers."""
        if not self.table.is_text or not self._words:
            return None
        count = sum(value in self._words for value in self.values)
        first = next(row for row, value in enumerate(self.values) if value in self._words)
        return first if 2 * count < len(self.values) else None

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Each distinct cell, cleaned. Labels repeat, and judging a cell is slow."""
        return {value: cells.clean(value) for value in dict.fromkeys(self.values)}

    @cached_property
    def _words(self) -> set[str]:
        return {value for value, text in self._texts.items() if cells.is_word(text)}

    def _parsed(self, decimal: str | None) -> list[Any] | None:
        texts = self._texts
        if self._words or not any(map(cells.is_number, texts.values())):
            return None
        mark, doubtful = cells.decimal_mark(texts.values())
        if decimal is None and doubtful and "," in doubtful:
            self.refuse(
                [texts[value] for value in self.values].index(doubtful),
                f"{doubtful!r} may have a decimal mark or a mark of thousands; pass decimal=",
            )
        numbers = {}
        for value, text in texts.items():
            is_whole = re.fullmatch(r"-?[0-9]{1,18}", text)  # and so loses no digit to a float
            numbers[value] = int(text) if is_whole else cells.parse(text, decimal or mark or ".")
            if numbers[value] is None:
                problem = f"{text!r:.60} is not a number, as the others are"
                self.refuse(self.values.index(value), problem)
        return [numbers[value] for value in self.values]

    def class_numbers(
        self, names: list[str], classes: Sequence[str] | None, row_of: Callable[[int], int] = int
    ) -> tuple[list[int], list[str]]:
        """Each name's number, and the classes. `row_of` gives the row of the n-th name."""
        composed = {name: _composed(name) for name in dict.fromkeys(names)}
        found = sorted(set(composed.values()))
        known = found if classes is None else [str(name) for name in classes]
        number = {_composed(name): i for i, name in enumerate(known)}
        if classes is None:
            self._warn_of_look_alikes(found)
        for name, spelling in composed.items():
            if spelling not in number:
                problem = f"{spelling!r:.60} is not among the {len(known)} classes"
                self.refuse(row_of(names.index(name)), problem)
        return [number[composed[name]] for name in names], known

    def _warn_of_look_alikes(self, names: list[str]) -> None:
        spellings: dict[str, str] = {}
        for name in names:
            plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if (other := spellings.setdefault(plain, name)) != name:
                log_warning(f"column {self.name!r}: {other!r} and {name!r} count as two classes.")
                return


def _composed(name: str) -> str:
    """macOS writes an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def _is_null(value: Any) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"


def find(table: Table, name: str | int) -> Column | None:
    """By position, by its exact name, or else whatever its case and spacing."""
    if isinstance(name, int):
        matches = table.columns[name : name + 1 or None]
    else:
        matches = [column for column in table.columns if column[0] == name] or [
            column for column in table.columns if plain_name(column[0]) == plain_name(name)
        ]
    if len(matches) > 1:
        raise DecodeError(f"{len(matches)} columns are called {name!r}.")
    return Column(table, *matches[0]) if matches else None


def require(table: Table, names: Sequence[str | int], argument: str) -> Column:
    for name in names:
        if column := find(table, name):
            return column
    wanted = f"column {names[0]!r}" if len(names) == 1 else f"usual column for the {argument}"
    known = ", ".join(name for name, _ in table.columns)
    raise ArgumentError(f"there is no {wanted}; pass {argument}= one of {known:.300}.")
