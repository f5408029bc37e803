"""Splits delimited text into cells with pyarrow.csv. It keeps every row, whatever its length."""

from __future__ import annotations

import collections
import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from stoker._errors import DecodeError
from stoker._io.tables import arrow, quotes

MOST_CELLS_IN_ROW = 100_000
_USUAL_BLOCK = 1 << 20
_LARGEST_BLOCK = 1 << 30


class Grid:
    """Rows of trimmed cells. Each of these arrays has an entry for each row:

    lines: The line that it starts on, from 1.
    counts: Its cells. A blank line has none.
    extents: Its cells up to the last that is not empty.
    """

    def __init__(self, text: str, delimiter: str, quoting: bool | None, usual_count: int) -> None:
        """The text ends with a line end. `usual_count` is a guess that only affects the speed."""
        if delimiter == " ":
            text = _with_single_spaces(text)
        self._text = text
        self.delimiter = delimiter
        is_quoted = quoting is not False and '"' in text
        if is_quoted and quoting is None and quotes.are_plain_characters(text, delimiter):
            is_quoted = False
        self._split(quotes.checked(text, delimiter) if is_quoted else text, is_quoted, usual_count)
        self.lines = np.arange(1, len(self.counts) + 1)
        if is_quoted and text.count("\n") > len(self.counts):
            self._follow_line_breaks(refuse_rows_in_cells=quoting is None)
        spaces = " \t".replace(delimiter, "")
        if is_quoted or not text.isascii() or any(space in text for space in spaces):
            self._cells: pa.Array = pc.utf8_trim_whitespace(self._cells)
        is_filled = arrow.is_filled(self._cells)
        self.extents = self.counts.copy()
        for rows, filled in self._by_group(is_filled):
            short = np.flatnonzero(~filled[-1])
            last = len(filled) - filled[::-1, short].argmax(axis=0)
            self.extents[rows[short]] = np.where(filled[:, short].any(axis=0), last, 0)
        for row in np.flatnonzero(self.extents == 0).tolist():
            if not self.line_text(row).replace(delimiter, ",").strip():
                self.counts[row] = 0

    def row(self, row: int) -> list[str]:
        """Its cells up to the last that is not empty."""
        places = self._firsts[row] + np.arange(self.extents[row]) * self._steps[row]
        return list(arrow.take(self._cells, places).to_pylist())

    def line_text(self, row: int) -> str:
        return self._line_texts[int(self.lines[row]) - 1]

    def column(self, column: int, rows: NDArray[Any]) -> pa.Array:
        """A row that is too short for the column has an empty cell there."""
        places = self._firsts[rows] + column * self._steps[rows]
        places[self.counts[rows] <= column] = 0
        if len(places) and (np.diff(places) == 1).all():
            return self._cells[places[0] : places[-1] + 1]
        return arrow.take(self._cells, places)

    @functools.cached_property
    def first_bytes(self) -> NDArray[np.uint8]:
        """The first byte of each row's first cell, or 0 if that is empty."""
        _, offsets, content = self._cells.buffers()
        starts = np.frombuffer(offsets, np.int64, len(self._cells) + 1)
        begins = starts[self._firsts]
        is_filled = starts[self._firsts + 1] > begins
        found = np.zeros(len(begins), np.uint8)
        found[is_filled] = np.frombuffer(content or b"", np.uint8)[begins[is_filled]]
        return found

    def _split(self, text: str, is_quoted: bool, usual_count: int) -> None:
        """pyarrow reads rows of one length at a time, so the rows are grouped by their length."""
        others: dict[int, dict[int, str]] = collections.defaultdict(dict)

        def set_aside(row: Any) -> str:
            others[row.actual_columns][row.number - 1] = row.text
            return "skip"

        def read(text: str, count: int) -> pa.Table:
            return _read_csv(text, self.delimiter, is_quoted, count, set_aside)

        usual = read(text, min(usual_count, MOST_CELLS_IN_ROW))
        is_usual = np.ones(len(usual) + sum(map(len, others.values())), bool)
        tables = []
        for count, texts in others.items():
            if count > MOST_CELLS_IN_ROW:
                raise DecodeError(f"a row has {count:,} cells; the limit is {MOST_CELLS_IN_ROW:,}.")
            is_usual[list(texts)] = False
            tables.append((np.array(list(texts)), read("\n".join([*texts.values(), ""]), count)))
        tables.append((np.flatnonzero(is_usual), usual))

        # After one empty cell, each group's cells lie column after column.
        chunks = [arrow.from_texts([""])]
        self.counts, self._firsts, self._steps = np.zeros((3, len(is_usual)), np.int64)
        self._groups = [(rows, table.num_columns) for rows, table in tables]
        first = 1
        for rows, table in tables:
            self.counts[rows], self._steps[rows] = table.num_columns, len(rows)
            self._firsts[rows] = np.arange(first, first + len(rows))
            first += table.num_columns * len(rows)
            chunks += [chunk for column in table.columns for chunk in column.chunks]
        self._cells = pa.concat_arrays(chunks)

    def _by_group(self, values: NDArray[Any]) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """From a value for each cell, each group's rows and its values as (columns, rows)."""
        return [
            (rows, values[self._firsts[rows[0]] :][: count * len(rows)].reshape(count, -1))
            for rows, count in self._groups
            if len(rows)
        ]

    def _follow_line_breaks(self, refuse_rows_in_cells: bool) -> None:
        breaks = np.zeros_like(self.counts)
        for rows, found in self._by_group(arrow.to_numpy(pc.count_substring(self._cells, "\n"))):
            breaks[rows] = found.sum(axis=0)
        self.lines += np.cumsum(breaks) - breaks
        for row in np.flatnonzero(breaks) if refuse_rows_in_cells else ():
            line = int(self.lines[row])
            texts = self._line_texts[line - 1 : line + breaks[row]]
            quotes.refuse_rows_in_a_cell(texts, line, self.delimiter, int(self.counts[row]))

    @functools.cached_property
    def _line_texts(self) -> list[str]:
        return self._text.split("\n")


def _read_csv(text: str, delimiter: str, is_quoted: bool, count: int, on_other: Any) -> pa.Table:
    content = text.encode()
    names = [str(column) for column in range(count)]
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        quote_char='"' if is_quoted else False,
        newlines_in_values=is_quoted,
        ignore_empty_lines=False,
        invalid_row_handler=on_other,
    )
    types = dict.fromkeys(names, pa.large_string())
    conversion = pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False)

    def read(block: int) -> pa.Table:
        # With threads, pyarrow does not tell which row has another length.
        reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block)
        return pyarrow.csv.read_csv(pa.BufferReader(content), reading, parsing, conversion)

    try:
        return read(_USUAL_BLOCK)
    except pa.ArrowInvalid:  # a row is longer than a block
        return read(min(len(content) + 1, _LARGEST_BLOCK))


def _with_single_spaces(text: str) -> str:
    """One space between cells, and none at either end of a line."""

    def collapse(part: str) -> str:
        part = part.replace("\t", " ")
        while "  " in part:
            part = part.replace("  ", " ")
        return part.replace("\n ", "\n").replace(" \n", "\n")

    parts = re.split(r'("[^"\n]*")', text) if '"' in text else [text]
    parts[::2] = map(collapse, parts[::2])
    return "".join(parts).lstrip(" ")
