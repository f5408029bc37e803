"""Delimited text as a table of strings, without its titles, comments and repeated headers."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from stoker._errors import DecodeError
from stoker._io.tables import arrow, cells, layout
from stoker._io.tables.grid import Grid
from stoker._io.tables.layout import COMMENT_MARKS, LINES_BEFORE_HEADER, ROWS_TO_JUDGE
from stoker._io.tables.table import Table
from stoker._io.tables.text_format import TextFormat

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|summe|gesamt\w*|totale|合計|合计|总计|итого) ?:?", re.I
)


def read_delimited(text: str, format: TextFormat, names: Collection[str], is_series: bool) -> Table:
    """`names` are those that the header may have. A series is mostly numbers, and its rows are
    steps in time, so one whose cells are all empty is kept."""
    known = {cells.plain_name(name) for name in names}
    grid = _split(text, format, known, is_series)
    rows = np.flatnonzero(~_are_comments(grid, known))
    rows = rows[np.argmax(grid.counts[rows] > 0) :] if len(rows) else rows
    if not grid.extents[rows].any():
        raise DecodeError("the file has no rows of numbers." if is_series else "the file is empty.")
    find_layout = layout.layout_of_numbers if is_series else layout.layout_of_samples
    header, start, width, has_row_names = find_layout(grid, rows, format, known)
    titles = [] if header is None else _without_comment_mark(grid.row(header))

    rows = rows[rows >= start]
    if not is_series or format.is_version_1:
        rows = rows[grid.extents[rows] > 0]
    elif width > 1:
        rows = rows[grid.counts[rows] > 0]
    else:  # a blank line is how a single column's empty cell is saved
        rows = rows[: np.flatnonzero(grid.counts[rows]).max(initial=-1) + 1]
    if titles and len(rows):
        rows = _without_repeated_headers(grid, rows, titles)
        if is_series:
            titles = [cells.clean(title) for title in titles]
    _check_lengths(grid, rows, width, may_be_short=not is_series)
    if len(rows) > 1 and not format.is_version_1:
        _refuse_totals(grid, rows)
    return Table(
        ["", *titles] if has_row_names else titles + [""] * (width - len(titles)),
        lambda column: grid.column(column, rows),
        lambda row: f"line {grid.lines[rows[row]]:,}",
        grid.delimiter,
    )


def _split(text: str, format: TextFormat, known: Collection[str], is_series: bool) -> Grid:
    skipped = min(format.skip_rows, text.count("\n") + 1) if format.skip_rows else 0
    text = "".join(text.split("\n", skipped)[skipped:])
    delimiter = format.delimiter
    if announced := re.match(r'"?sep=([ -~\t])"?[ \t,;]*\n', text, re.I):  # a line for Excel
        delimiter, text, skipped = delimiter or announced[1], text[announced.end() :], skipped + 1
    telling = re.compile(r"\d" if is_series else ".")
    last = _sample(filter(telling.search, _lines_backwards(text)), ROWS_TO_JUDGE)[::-1]
    if delimiter is None and is_series:
        delimiter = layout.delimiter_of_numbers(last, format.decimal)
    elif delimiter is None:
        first = _sample((line[0] for line in re.finditer(".+", text)), LINES_BEFORE_HEADER)
        delimiter = layout.delimiter_of_samples(first, known, format.header is not False)
    bare = map(layout.without_quoted_cells, last or [""])
    counts = (len(line.split(None if delimiter == " " else delimiter)) or 1 for line in bare)
    # Blank lines in the place of the skipped ones keep the numbers of the others.
    text = "\n" * skipped + text + ("" if text.endswith("\n") else "\n")
    return Grid(text, delimiter, format.quoting, layout.most_common(counts))


def _lines_backwards(text: str) -> Iterator[str]:
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end) + 1
        yield text[start:end]
        end = start - 1


def _sample(lines: Iterable[str], count: int) -> list[str]:
    """Lines with something in them, without comments unless there is little else."""
    found = list(itertools.islice((line for line in lines if line.strip(",;\t ")), 4 * count))
    plain = [line for line in found if not line.lstrip().startswith(COMMENT_MARKS)]
    return (plain or found)[:count]


def _without_comment_mark(titles: list[str]) -> list[str]:
    """numpy.savetxt writes the header as a comment."""
    return [re.sub(r"^[#%] +|^#(?=\w)", "", titles[0]), *titles[1:]]


def _are_comments(grid: Grid, known: Collection[str]) -> NDArray[np.bool_]:
    """A row that starts with a comment's mark may also be data, as "#1.png,cat" is."""
    is_comment = np.isin(grid.first_bytes, [ord(mark[0]) for mark in COMMENT_MARKS])
    starts = grid.column(0, np.flatnonzero(is_comment))
    is_comment[is_comment] = arrow.matches(starts, f"^({'|'.join(COMMENT_MARKS)})")
    if not is_comment.any():
        return is_comment
    starts = grid.column(0, np.arange(len(is_comment)))
    unmarked = np.flatnonzero(~is_comment & (grid.extents > 0))
    last = (unmarked if len(unmarked) > 1 else np.flatnonzero(grid.extents))[-ROWS_TO_JUDGE:]
    count = layout.most_common(grid.counts[last])
    usual = arrow.take(starts, last).to_pylist()
    starts_with_number = 2 * sum(cells.is_number(cells.clean(cell)) for cell in usual) >= len(usual)
    starts_with_prose = 2 * sum(bool(re.search(r"\d|\.\w", cell)) for cell in usual) < len(usual)
    top = unmarked[0] if len(unmarked) else 0
    has_header = layout.count_known(grid.row(top), known) > 0
    for row in np.flatnonzero(is_comment).tolist():
        start = starts[row].as_py()
        is_whole = grid.counts[row] == count and grid.extents[row] >= min(count, 2)
        is_sentence = re.match(r"(#+|%+|//)( |$)|```", start) and not (
            starts_with_prose and row > top
        )
        if cells.is_spreadsheet_error(start):
            # #### is a rule, or a number that was too wide for its column.
            is_comment[row] = set(start) == {"#"} and (row < top or not is_whole)
        elif (
            is_whole and row < top and not has_header and layout.count_known(grid.row(row), known)
        ) or (is_whole and start == "#" and grid.delimiter != " "):
            is_comment[row] = False
        elif not is_sentence:
            is_comment[row] = not cells.is_image_name(start) and (
                starts_with_number or not is_whole
            )
    return is_comment


def _without_repeated_headers(grid: Grid, rows: NDArray[Any], titles: list[str]) -> NDArray[Any]:
    """Files that were joined end to end have their header again."""
    names = arrow.from_texts(titles)
    suspects = rows[grid.extents[rows] == len(titles)]
    first_bytes = [*b"#%", *((title.encode() or b"\0")[0] for title in titles)]
    suspects = suspects[np.isin(grid.first_bytes[suspects], first_bytes)]
    for column in range(len(titles))[:-3:-1]:  # most rows show in their last cell that they differ
        texts = pc.utf8_ltrim(grid.column(column, suspects), "#% ")
        suspects = suspects[arrow.to_numpy(pc.is_in(texts, pc.utf8_ltrim(names, "#% ")))]
    found = {row: _without_comment_mark(grid.row(row)) for row in suspects}
    repeated = [row for row, each in found.items() if sorted(each) == sorted(titles)]
    for row in repeated:
        if found[row] != titles:
            raise DecodeError(
                f"line {grid.lines[row]:,} is the header again, with its columns in another order. "
                "Pass the files that were joined as a list."
            )
    return np.setdiff1d(rows, repeated, assume_unique=True) if repeated else rows


def _check_lengths(grid: Grid, rows: NDArray[Any], width: int, may_be_short: bool) -> None:
    counts, extents = grid.counts[rows], grid.extents[rows]
    is_wrong = extents > width
    if not may_be_short:
        is_wrong |= (counts < width) & (extents > 0)
    if is_wrong.any():
        row = is_wrong.argmax()
        is_long = extents[row] > width
        advice = f" A value with {grid.delimiter!r} in it needs quotation marks." if is_long else ""
        raise DecodeError(
            f"line {grid.lines[rows[row]]:,} has {extents[row] if is_long else counts[row]} cells, "
            f"but the table has {width}.{advice} If the table's form was mistaken, pass delimiter= "
            "or skip_rows=."
        )


def _refuse_totals(grid: Grid, rows: NDArray[Any]) -> None:
    """A spreadsheet's row of totals would pass for data where its name is in an unread column."""
    rows = rows[grid.extents[rows] > 0]
    last = [cell for cell in grid.row(rows[-1]) if cell] if len(rows) > 1 else []
    if len(last) < 2 or not _TOTAL.fullmatch(last[0]):
        return
    column = grid.row(rows[-1]).index(last[0])
    is_unique = grid.column(column, rows).to_pylist().count(last[0]) == 1
    if is_unique and all(cells.is_number(cells.clean(cell)) for cell in last[1:]):
        raise DecodeError(
            f"line {grid.lines[rows[-1]]:,} starts with {last[0]!r}, so it sums up the table and "
            "is not one of its rows. Delete it, or put '# ' before it."
        )
