"""Reads a table of numbers from text, finding out how it was saved. It never guesses silently."""

from __future__ import annotations

import array
import collections
import contextlib
import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._arrays import cells
from stoker._errors import ArgumentError, DecodeError

_DELIMITERS = ("\t", ";", "|", ",", " ")  # " " is any run of white space
_ROWS_TO_JUDGE = 40
_COMMENTS = ("#", "%", "//", "```")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_numbers(
    content: bytes,
    path: str,
    *,
    columns: Sequence[str | int] | str | int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int = 0,
    header: bool | None = None,
    missing: float | None = None,
    dtype: Any = "float32",
) -> tuple[NDArray[Any], list[str]]:
    """The values, and the columns' names if the file has them."""
    if decimal not in (None, ".", ",") or (delimiter is not None and len(delimiter) != 1):
        raise ArgumentError("windows: delimiter must be one character, and decimal '.' or ','.")
    try:
        table = _Table(decode_text(content), skip_rows, delimiter, header)
        chosen = table.choose([columns] if isinstance(columns, (str, int)) else columns)
        values = table.read(chosen, decimal, missing)
        names = [table.names[column] for column in chosen] if table.names and not columns else []
        return _converted(values, np.dtype(dtype)), [plain_name(name) for name in names]
    except (DecodeError, csv.Error) as error:
        raise DecodeError(f"{path}: {error}") from None


def decode_text(content: bytes) -> str:
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise DecodeError(f"the gzip file is cut short or damaged ({error}).") from None
    start = content[:200]
    encoding = "utf-8"
    if start.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        encoding = "utf-32"
    elif start.startswith((b"\xff\xfe", b"\xfe\xff")):
        encoding = "utf-16"
    elif start.count(0) > len(start) / 3:
        encoding = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise DecodeError("the file holds NUL bytes, so it is not text; save the data as CSV.")
    return text


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).casefold()


def _converted(values: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        result = values.astype(dtype)
    is_whole = dtype.kind in "iub"
    lost = (
        (result != values) | (abs(values) > 2**53)
        if is_whole
        else np.isinf(result) & ~np.isinf(values)
    )
    if lost.any():
        raise DecodeError(f"the value {values[lost][0]} does not fit dtype={dtype.name!r}.")
    return result


def _split(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[_Row]:
    """Rows with anything in them. A quoted cell may go on over several lines."""
    remaining = iter(lines)
    for number, line in remaining:
        if '"' in line:
            text = itertools.chain([line.strip(" ")], (f" {more}" for _, more in remaining))
            found = next(csv.reader(text, delimiter=delimiter, skipinitialspace=True))
        else:
            found = line.split(None if delimiter == " " else delimiter)
        if any(cell.strip() for cell in found):
            yield _Row(number, found)


def _cleaned(row: _Row) -> list[str]:
    found = [cells.clean(cell) for cell in row.cells]
    while found and not found[-1]:
        found.pop()
    return found


def _find_delimiter(lines: Sequence[tuple[int, str]]) -> str:
    """The first that cuts most lines; white space also parts the words inside cells."""
    bare = [re.sub(r'"[^"]*"', "0", line).strip() for _, line in lines]
    for delimiter in _DELIMITERS[:-1]:
        if sum(delimiter in line for line in bare) * 2 <= len(bare):
            continue
        words = [word for line in bare for word in line.split()]
        pieces = [cells.clean(piece) for line in bare for piece in line.split(delimiter)]
        if not (all(map(cells.is_number, words)) and any(map(cells.is_word, pieces))):
            return delimiter
    return " "


def _typical(lines: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """Some of the last lines of numbers, which show the table's form as titles do not."""
    with_digits = (line for line in reversed(lines) if re.search(r"\d", line[1]))
    last = list(itertools.islice(with_digits, _ROWS_TO_JUDGE))[::-1]
    without_words = [line for line in last if not re.search(r"[^\W\d]{2}", line[1])]
    return without_words if 2 * len(without_words) >= len(last) else last


class _Table:
    def __init__(
        self, text: str, skip_rows: int, delimiter: str | None, header: bool | None
    ) -> None:
        lines = list(enumerate(re.split(r"\r\n|\r|\n", text), 1))[skip_rows:]
        if lines and (announced := re.fullmatch(r'"?sep=(.)"?\s*', lines[0][1])):
            delimiter, lines = delimiter or announced[1], lines[1:]
        self._lines = [line for line in lines if line[1].strip() and not _is_comment(line[1])]
        typical = _typical(self._lines)
        self._delimiter = delimiter or _find_delimiter(typical)
        rows = [_cleaned(row) for row in _split(typical, self._delimiter)]
        if not any(cells.is_number(cell) for row in rows for cell in row):
            raise DecodeError("the file has no rows of numbers.")
        self._width = collections.Counter(map(len, rows)).most_common(1)[0][0]
        by_column = list(zip(*(row for row in rows if len(row) == self._width), strict=True))
        self._numeric = [
            column
            for column, values in enumerate(by_column)
            if sum(map(cells.is_number, values)) >= max(1, sum(map(cells.is_word, values)))
        ]
        self._empty = [column for column, values in enumerate(by_column) if not any(values)]
        self.names: list[str] = []
        self._skip_heading(header, has_fractions=any("." in cell for cell in rows[-1]))
        if delimiter is None:
            self._refuse_if_commas_may_be_decimal(rows)

    def _rows(self) -> Iterator[_Row]:
        return _split(self._lines, self._delimiter)

    def _skip_heading(self, header: bool | None, has_fractions: bool) -> None:
        self._title: list[str] = []
        for row in self._rows():
            found = _cleaned(row)
            is_wide = len(found) >= self._width
            if header and is_wide and not self.names:
                self.names = found
                continue
            if not self._is_heading(found, header is None and has_fractions):
                self._lines = [line for line in self._lines if line[0] >= row.line]
                self._width = max(self._width, len(self.names))
                return
            if is_wide and header is False:
                return
            if not is_wide:
                self._title = found
            elif not self.names or _count_filled(found) > _count_filled(self.names):
                self.names = found
        raise DecodeError("the file has no rows of numbers.")

    def _is_heading(self, found: list[str], may_be_numbered: bool) -> bool:
        if len(found) < self._width:
            words = [cells.is_word(cell) for cell in found if cell]
            return (
                words[0] and (found[0] == "" or 0 in self._numeric or all(words)) if words else True
            )
        # A data frame with no names of its own is saved under 0, 1, 2, ...
        named = found[1:] if found[0] == "" else found
        if (
            may_be_numbered
            and not self.names
            and len(named) > 1
            and named == [str(i) for i in range(len(named))]
        ):
            return True
        if all(map(cells.is_number, re.split(r"[,;|\s]+", " ".join(found).strip()))):
            return False
        judged = [found[column] for column in self._numeric]
        return sum(map(cells.is_word, judged)) > sum(map(cells.is_number, judged))

    def _refuse_if_commas_may_be_decimal(self, rows: list[list[str]]) -> None:
        is_doubtful = self._delimiter == "," and self._width == 2 and len(self._title) == 1
        if is_doubtful and not self.names and all(cells.is_number(",".join(row)) for row in rows):
            raise DecodeError(
                f"{','.join(rows[0])!r} may be one number or two; pass decimal=',' and "
                "delimiter=';' for one, or delimiter=',' for two."
            )

    def choose(self, columns: Sequence[str | int] | None) -> list[int]:
        if columns is not None:
            return [self._find(column) for column in columns]
        chosen = [c for c in range(self._width) if c not in self._empty or self._name(c)]
        if self.names and self._name(0) in ("", "Unnamed: 0") and self._name(1):
            chosen = [column for column in chosen if column != 0]  # a data frame's index
        if others := [column for column in chosen if column not in self._numeric]:
            numeric = [self._name(column) or column for column in chosen if column not in others]
            raise DecodeError(
                f"{self._show(others[0])} does not hold numbers. Choose from those that do, as in "
                f"columns={numeric!r:.300}."
            )
        return chosen

    def _find(self, column: str | int) -> int:
        if not isinstance(column, str):
            if not -self._width <= column < self._width:
                raise DecodeError(f"column {column} is out of range: there are {self._width}.")
            return column % self._width
        found = [i for i, name in enumerate(self.names) if name == column] or [
            i for i, name in enumerate(self.names) if plain_name(name) == plain_name(column)
        ]
        if len(found) != 1:
            known = f"they are {', '.join(self.names):.300}" if self.names else "there is no header"
            raise DecodeError(f"{len(found)} columns are called {column!r}; {known}.")
        return found[0]

    def _name(self, column: int) -> str:
        return self.names[column] if column < len(self.names) else ""

    def _show(self, column: int) -> str:
        return f"column {self._name(column)!r}" if self._name(column) else f"column {column}"

    def read(self, chosen: list[int], decimal: str | None, missing: float | None) -> NDArray[Any]:
        decimal = decimal or self._find_decimal(chosen)
        values = array.array("d")
        is_all = chosen == list(range(self._width))
        for row in self._rows():
            if decimal == "." and len(row.cells) == self._width:
                wanted = row.cells if is_all else [row.cells[column] for column in chosen]
                with contextlib.suppress(ValueError):
                    if "_" not in "".join(wanted):  # which Python takes for a group's mark
                        values.fromlist(list(map(float, wanted)))
                        continue
            values.fromlist(self._read_carefully(row, chosen, decimal, missing))
        table = np.frombuffer(values).reshape(-1, len(chosen))
        return table if missing is None else np.where(np.isnan(table), missing, table)

    def _find_decimal(self, chosen: list[int]) -> str:
        mark, doubtful = cells.decimal_mark(
            cells.clean(row.cells[column])
            for row in self._rows()
            if any("." in cell or "," in cell for cell in row.cells)
            for column in chosen
            if column < len(row.cells)
        )
        if doubtful and ("," in doubtful or self._delimiter == ";"):
            raise DecodeError(
                f"{doubtful!r} may have a decimal mark or a mark of thousands; pass decimal='.' or "
                "decimal=','."
            )
        return mark or "."

    def _read_carefully(
        self, row: _Row, chosen: list[int], decimal: str, missing: float | None
    ) -> list[float]:
        found = _cleaned(row)
        if found == self.names:  # files that were joined end to end
            return []
        if len(found) > self._width or len(row.cells) < self._width:
            count = max(len(found), min(len(row.cells), self._width))
            raise DecodeError(
                f"line {row.line:,} has {count} cells, but the table has {self._width}."
            )
        values = []
        for column in chosen:
            cell = found[column] if column < len(found) else ""
            is_missing = cell.lower() in cells.MISSING
            value = missing if is_missing else cells.parse(cell, decimal)
            if value is None:
                problem = (
                    "has no value" if is_missing else f"is not a number with decimal={decimal!r}"
                )
                advice = " Pass missing= to fill such cells." if is_missing else ""
                raise DecodeError(
                    f"line {row.line:,}, {self._show(column)}: {cell!r:.60} {problem}.{advice}"
                )
            values.append(value)
        return values


def _is_comment(line: str) -> bool:
    """A spreadsheet's #N/A or #DIV/0! is a cell, and its row must not vanish."""
    return line.lstrip().startswith(_COMMENTS) and not re.match(
        r"#(N/A|[A-Z/0]+[!?]|##+[,;\t])", line
    )


def _count_filled(found: list[str]) -> int:
    return sum(map(bool, found))
