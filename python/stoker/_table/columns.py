"""Finds a table's columns, and turns their cells into labels and numbers."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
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
            is_nan = isinstance(value, float) and math.isnan(value)
            if value is None or is_nan or type(value).__name__ == "NAType" or _is_blank(value):
                self.refuse(row, "there is no value")

    def numbers(self, decimal: str | None) -> list[Any] | None:
        """All whole or all real; None if the column holds words."""
        self.require_values()
        values = [value.item() if hasattr(value, "item") else value for value in self.values]
        if self.table.is_text:
            values = self._parsed(decimal)
        if not all(isinstance(value, (int, float)) for value in values):
            return None
        for row, value in enumerate(values):
            if not math.isfinite(value):
                self.refuse(row, f"{value} is not a finite number")
        are_whole = all(float(value).is_integer() and abs(value) < 2**63 for value in values)
        return [int(value) if are_whole else float(value) for value in values]

    def stray_word(self) -> int | None:
        """The row of the first word in a text column that is mostly numbers."""
        texts = map(cells.clean, self.values) if self.table.is_text else ()
        words = [row for row, text in enumerate(texts) if cells.is_word(text)]
        return words[0] if 0 < 2 * len(words) < len(self.values) else None

    def _parsed(self, decimal: str | None) -> list[Any]:
        texts = [cells.clean(value) for value in self.values]
        are_numbers = [cells.is_number(text) for text in texts]
        if any(cells.is_word(text) for text in texts) or not any(are_numbers):
            return texts
        mark, doubtful = cells.decimal_mark(texts)
        if decimal is None and doubtful and "," in doubtful:
            self.refuse(
                texts.index(doubtful),
                f"{doubtful!r} may have a decimal mark or a mark of thousands; pass decimal=",
            )
        numbers = []
        for row, text in enumerate(texts):
            is_whole = re.fullmatch(r"-?[0-9]{1,18}", text)  # and so loses no digit to a float
            numbers.append(int(text) if is_whole else cells.parse(text, decimal or mark or "."))
            if numbers[-1] is None:
                self.refuse(row, f"{text!r:.60} is not a number, as the others are")
        return numbers

    def class_numbers(
        self, names_by_row: list[list[str]], classes: Sequence[str] | None
    ) -> tuple[list[list[int]], list[str]]:
        names_by_row = [[*map(_composed, names)] for names in names_by_row]
        found = sorted({name for names in names_by_row for name in names})
        known = found if classes is None else [str(name) for name in classes]
        number = {_composed(name): i for i, name in enumerate(known)}
        if classes is None:
            self._warn_of_look_alikes(found)
        for row, names in enumerate(names_by_row):
            for name in names:
                if name not in number:
                    self.refuse(row, f"{name!r:.60} is not among the {len(known)} classes")
        return [[number[name] for name in names] for names in names_by_row], known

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


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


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
