"""Finds the delimiter and the header of delimited text.

A table of samples is recognised by its columns' names and its file names. A table of numbers need
have no header, so it is recognised by its last rows, which show its form as titles do not.
"""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from stoker._errors import DecodeError
from stoker._io.tables import cells
from stoker._io.tables.grid import Grid
from stoker._io.tables.text_format import TextFormat

COMMENT_MARKS = ("#", "%", "//", "```")
LINES_BEFORE_HEADER = 100
ROWS_TO_JUDGE = 20

_MOST_ROWS_WITHOUT_NUMBERS = 100_000  # at the end of a table of numbers
_DELIMITERS = "\t;|,"
_STARTS_AS_VALUE = re.compile(r"\W{0,2}\d(?!/[^\W\d])")  # a date, "<0.1" or "5 kg", but not "1/s"
_FAILED_READING = re.compile(
    r"err(or)?|fail\w*|missing|invalid|bad|no ?data|offline|true|false", re.I
)


class Layout(NamedTuple):
    header: int | None  # a row of the grid
    start: int  # the first row of data
    width: int
    has_row_names: bool = False  # in a first column for which the header has no cell, as R writes


def count_known(row: Iterable[str], known: Collection[str]) -> int:
    return len({cells.plain_name(cell.lstrip("#% ")) for cell in row} & {*known})


def most_common(values: Iterable[Any]) -> int:
    """Returns the most frequent value, or the largest of several."""
    counts = collections.Counter(map(int, values))
    return max(counts, key=lambda value: (counts[value], value))


def without_quoted_cells(line: str) -> str:
    return re.sub(r'"[^"]*"', "0", line)


def delimiter_of_samples(lines: Sequence[str], known: Collection[str], has_header: bool) -> str:
    """Chooses the delimiter that separates the most known column names, or else file names."""

    def merit(delimiter: str) -> tuple[int, bool, int]:
        split = [line for line in lines if delimiter in without_quoted_cells(line).strip(" ")]
        rows = [[cell.strip('" ') for cell in line.split(delimiter)] for line in split]
        names = max((count_known(row, known) for row in rows), default=0) if has_header else 0
        has_files = 2 * sum(any(map(cells.is_image_name, row)) for row in rows) > len(rows)
        return names, has_files, len(rows)

    best = max(_DELIMITERS, key=merit)
    names, _, count = merit(best)
    if names or 2 * count > len(lines):
        return best
    names, _, count_with_spaces = merit(" ")
    is_list_of_files = all(map(cells.is_image_name, lines)) and not any(
        re.match(r"\d+\s", line) for line in lines
    )
    if 2 * count_with_spaces > len(lines) and (names > 1 or not (has_header or is_list_of_files)):
        return " "
    return best if count and not is_list_of_files else "\t"


def delimiter_of_numbers(lines: Sequence[str], decimal: str | None) -> str:
    """Of the delimiters that most lines contain, chooses the one that gives most numbers."""
    lines = [line for line in lines if re.search(r"\d", line)][-ROWS_TO_JUDGE:]
    without_words = [line for line in lines if not re.search(r"[^\W\d]{2}", line)]
    lines = without_words if 2 * len(without_words) >= len(lines) else lines
    bare = [without_quoted_cells(line) for line in lines]
    spaced = [line.replace("\t", " ").strip().split(" ") for line in bare]
    is_spaced = all(cells.is_number(word) for words in spaced for word in words[:50] if word)
    shares = {}
    for delimiter in _DELIMITERS:
        if 2 * sum(delimiter in line for line in bare) <= len(bare):
            continue
        pieces = [cells.clean(piece) for line in bare for piece in line.split(delimiter)[:50]]
        words = sum(map(cells.is_word, pieces))
        if not (is_spaced and (words or (delimiter == decimal and bare == lines))):
            shares[delimiter] = words / len(pieces)
    if shares:
        return min(shares, key=shares.__getitem__)
    return " " if any(len(words) > 1 for words in spaced) else "\t"


def layout_of_samples(
    grid: Grid, rows: NDArray[Any], format: TextFormat, known: Collection[str]
) -> Layout:
    """The header is the row with the most known names, above the first row with a file's name."""
    rows = rows[grid.extents[rows] > 0]
    if format.header is False:
        return Layout(None, rows[0], int(grid.extents[rows[:LINES_BEFORE_HEADER]].max()))
    first = {row: grid.row(row) for row in rows[:LINES_BEFORE_HEADER]}
    width = most_common(map(len, first.values()))

    def is_heading(row: int) -> bool:
        return len(first[row]) < min(width, 2) or not any(map(cells.is_image_name, first[row]))

    def merit(row: int) -> tuple[bool, int, int]:
        names = count_known(first[row], known)
        # One name right below a full row is a class, unless file names follow it.
        is_class = (
            names == 1
            and len(first.get(row - 1, ())) == len(first[row])
            and all(first[row - 1])
            and not any(map(cells.is_image_name, first.get(row + 1, ())))
        )
        if not names or is_class:
            return len(first[row]) >= width, 0, 0
        return len(first[row]) >= min(width, 2), names, sum(map(cells.is_word, first[row]))

    heading = list(itertools.takewhile(is_heading, first))
    if not heading:
        raise DecodeError(
            f"line {grid.lines[rows[0]]:,} names an image, so it is not a header. Pass "
            "header=False, or skip_rows= if it is a title."
        )
    header = heading[0] if format.skip_rows is not None else max(heading, key=merit)
    return Layout(header, header + 1, len(first[header]))


def layout_of_numbers(
    grid: Grid, rows: NDArray[Any], format: TextFormat, known: Collection[str]
) -> Layout:
    """The header is the fullest row of words above the first row of numbers."""
    form = _FormOfNumbers(grid, rows)
    if known and format.header is not False and not format.is_version_1:
        for row in rows[: 1 if format.skip_rows is not None else LINES_BEFORE_HEADER]:
            if count_known(grid.row(row), known) == len(known) and form.is_wide(row, grid.row(row)):
                return form.layout_below(row, rows)
    heading: dict[int, list[str]] = {}
    is_first = True  # no row so far is wide enough to be the header
    for row in rows[grid.counts[rows] > 0]:
        found = [cells.clean(cell) for cell in grid.row(row)]
        if is_first and format.header and form.is_wide(row, found):
            return form.layout_below(row, rows)
        may_be_names = is_first and format.header is None
        if may_be_names and form.is_names_of_digits(row, found, format.is_version_1):
            return form.layout_below(row, rows)
        if form.is_data(found):
            break
        heading[row] = found
        is_first = is_first and not form.is_wide(row, found)
    else:
        raise DecodeError("the file has no rows of numbers.")

    wide = [above for above, names in heading.items() if form.is_wide(above, names)]
    wordy = [above for above in wide if form.has_words(heading[above])]
    if wordy and format.header is False:
        return Layout(None, wordy[0], form.width)
    if wordy:
        gaps_above = (grid.extents[:row] == 0).cumsum()  # an empty row ends a title

        def merit(row: int) -> tuple[int, int, int]:
            return count_known(heading[row], known), sum(map(bool, heading[row])), gaps_above[row]

        header = wordy[0] if format.skip_rows is not None else max(wordy, key=merit)
        return form.layout_below(header, rows)
    is_from_r = len(heading.get(row - 1, ())) == form.width - 1 > 0 and all(
        grid.line_text(each).startswith('"') for each in (row - 1, row)
    )
    if is_from_r and format.header is not False and not format.is_version_1:
        return Layout(row - 1, row, form.width, has_row_names=True)
    if heading and all(form.is_gap(above, names) for above, names in heading.items()):
        row = min(heading)
    elif format.delimiter is None and not format.is_version_1:
        form.refuse_if_cells_were_cut(
            next(filter(form.has_words, reversed(heading.values())), []), row
        )
    usual = rows[(rows >= row) & (grid.counts[rows] <= form.count)]
    return Layout(None, row, int(grid.extents[usual].max(initial=form.width)))


class _FormOfNumbers:
    """What the last rows say about a table of numbers."""

    def __init__(self, grid: Grid, rows: NDArray[Any]) -> None:
        self._grid = grid
        backwards = rows[grid.extents[rows] > 0][::-1][:_MOST_ROWS_WITHOUT_NUMBERS]
        cleaned = ((row, [cells.clean(cell) for cell in grid.row(row)]) for row in backwards)
        with_numbers = (each for each in cleaned if any(map(cells.is_number, each[1])))
        found = dict(reversed(list(itertools.islice(with_numbers, ROWS_TO_JUDGE))))
        if not found:
            raise DecodeError("the file has no rows of numbers.")
        without_words = {
            row: each for row, each in found.items() if not any(map(cells.is_word, each))
        }
        found = without_words if 2 * len(without_words) >= len(found) else found
        self.width = most_common(map(len, found.values()))
        self.count = most_common(grid.counts[list(found)])
        self._rows = [each for each in found.values() if len(each) == self.width]
        self._columns = list(zip(*self._rows, strict=True))
        self._numeric = [
            column
            for column, values in enumerate(self._columns)
            if all(map(cells.is_number, values))
            or sum(map(cells.is_number, values)) >= max(1, sum(map(cells.is_word, values)))
        ]

    def _in_numeric_columns(self, found: list[str]) -> list[str]:
        return [found[column] for column in self._numeric if column < len(found)]

    def has_words(self, found: list[str]) -> bool:
        judged = self._in_numeric_columns(found)
        return any(cells.is_word(cell) and not cells.is_spreadsheet_error(cell) for cell in judged)

    def is_wide(self, row: int, found: list[str]) -> bool:
        has_unnamed_end = self._grid.counts[row] >= self.width and sum(map(bool, found)) > 1
        return len(found) >= self.width or bool(has_unnamed_end)

    def is_data(self, found: list[str]) -> bool:
        filled = [cell for cell in found if cell]
        if filled and all(map(cells.is_number, re.split(r"[,;|\s]+", " ".join(filled)))):
            return True
        if len(found) < self.width and filled and 0 in self._numeric and cells.is_word(filled[0]):
            return False
        judged = self._in_numeric_columns(found)
        return sum(map(cells.is_number, judged)) >= max(1, sum(map(cells.is_word, judged)))

    def is_gap(self, row: int, found: list[str]) -> bool:
        """Whether it is a step whose numbers are all missing."""
        return bool(self._grid.counts[row] >= self.width) and not self.has_words(found)

    def is_names_of_digits(self, row: int, found: list[str], is_version_1: bool) -> bool:
        """Whether it is a header although it has numbers, such as years."""
        if len(found) < self.width or not self.is_data(found):
            return False
        is_over_dates = any(
            cells.is_word(cell)
            and not re.search(r"\d", cell)
            and len(values) > 1
            and all(_STARTS_AS_VALUE.match(each) and cells.is_word(each) for each in values[1:])
            for cell, values in zip(found, self._columns, strict=False)
        )
        if not is_version_1 and is_over_dates:
            return True
        # pandas saves a frame with no names of its own under 0, 1, 2, ...
        names = found if found[0] else found[1:]
        if names != [str(i) for i in range(len(names))]:
            return False
        has_index = not found[0] and all(value.isdigit() for value in self._columns[0][1:])
        if has_index and not is_version_1:
            return True
        if len(names) < 2 or not any("." in cell for cell in self._rows[-1]):
            return False
        if len(found) == 2 and not is_version_1:
            raise DecodeError(
                f"line {self._grid.lines[row]:,} may be the numbers 0 and 1, or the names that "
                "pandas gives to columns; pass header=False or header=True."
            )
        return True

    def layout_below(self, header: int, rows: NDArray[Any]) -> Layout:
        """Skips rows of units below the header, but no row that could be data."""
        start = header + 1
        for row in rows[rows > header]:
            found = [cells.clean(cell) for cell in self._grid.row(row)]
            if not self._grid.counts[row]:
                continue
            digits = r"\d[.,]\d" if len(self._numeric) > 1 else r"(?<![\w^-])\d(?!/)"
            has_values = any(
                _STARTS_AS_VALUE.match(cell)
                or re.search(digits, cell)
                or _FAILED_READING.fullmatch(cell)
                for cell in found
            )
            if self.is_gap(row, found) or self.is_data(found) or has_values:
                break
            start = row + 1
        return Layout(header, start, max(self.width, int(self._grid.extents[header])))

    def refuse_if_cells_were_cut(self, title: list[str], row: int) -> None:
        """Decimal commas look like delimiters. `title` is the last one above the first `row`."""
        if self._grid.delimiter != ",":
            return
        is_short_header = len(title) < self.width <= 2 * len(title)
        is_whole = all(re.fullmatch(r"[+-]?\d+", cell) for each in self._rows for cell in each)
        has_fractions = self.width == 2 and any(re.match(r"0\d", each[1]) for each in self._rows)
        if is_whole and (is_short_header or has_fractions):
            raise DecodeError(
                f"line {self._grid.lines[row]:,}: {','.join(self._grid.row(row)[:2])!r} may be one "
                "number or two; pass decimal=',' for one, or delimiter=',' for two."
            )
