"""Any kind of table as named columns of plain values."""

from __future__ import annotations

import array
import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stoker._arrays.delimited import decode_text, plain_name
from stoker._errors import ArgumentError, ArgumentTypeError, DecodeError

_DELIMITERS = ",\t;|"
_LINES_BEFORE_HEADER = 100
_CHARACTERS_AT_ONCE = 1 << 16

Row = tuple[int, list[str]]  # its line, and its cells


@dataclass
class Table:
    columns: list[tuple[str, Sequence[Any]]]
    place: Callable[[int], str]  # says where a row is, for errors
    is_text: bool = False  # so that numbers have yet to be parsed


def from_frame(frame: Any) -> Table:
    """pandas, Polars, Arrow, or a dict of columns."""
    if isinstance(frame, Mapping):
        named = list(frame.items())
    elif hasattr(frame, "column_names") or hasattr(frame, "columns"):
        named = [
            (name, frame[name]) for name in getattr(frame, "column_names", None) or frame.columns
        ]
    else:
        raise ArgumentTypeError(f"table takes a path or a data frame; got {frame!r:.80}.")
    columns: list[tuple[str, Sequence[Any]]] = [
        (str(name), _as_list(values)) for name, values in named
    ]
    if len({len(values) for _, values in columns}) > 1:
        lengths = ", ".join(f"{name} has {len(values):,}" for name, values in columns)
        raise ArgumentError(f"table: the columns differ in length: {lengths}.")
    return Table(columns, lambda row: f"row {row:,}")


def _as_list(values: Any) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def from_content(content: bytes, image_names: Sequence[str] | None) -> Table:
    """The format is told by content. The header is the first line that has one of `image_names`;
    with None there is no header."""
    if content.startswith(b"PAR1"):
        return _from_parquet(content)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DecodeError("this is a spreadsheet or an archive; save the table as CSV.")
    text = decode_text(content)
    if re.match(r"\s*(\[\s*)?\{|(\s*(#|//|```)[^\r\n]*[\r\n])+\s*\{", text):
        return _from_json(text)
    return _from_delimited(text, image_names)


def _from_parquet(content: bytes) -> Table:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ArgumentError("to read Parquet, run `pip install pyarrow`.") from None
    try:
        return from_frame(pyarrow.parquet.read_table(pyarrow.BufferReader(content)))
    except (ValueError, OSError) as error:
        raise DecodeError(f"the Parquet file is cut short or damaged ({error}).") from None


def _from_json(text: str) -> Table:
    is_array = text.lstrip().startswith("[")
    lines = [(1, text)] if is_array else enumerate(_lines(text), 1)
    numbers, rows = [], []
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith(("#", "//", "```")):
            continue
        try:
            rows.append(json.loads(line.rstrip("\n")))
        except (ValueError, RecursionError) as error:
            raise DecodeError(f"line {number:,} is not valid JSON: {error}.") from None
        numbers.append(number)
    rows = rows[0] if is_array else rows

    def place(row: int) -> str:
        return f"item {row:,}" if is_array else f"line {numbers[row]:,}"

    for row, entries in enumerate(rows):
        if not isinstance(entries, dict):
            raise DecodeError(f"{place(row)} is not a JSON object.")
    names = dict.fromkeys(name for entries in rows for name in entries)
    return Table([(name, [entries.get(name) for entries in rows]) for name in names], place)


def _lines(text: str) -> Iterator[str]:
    """A piece at a time, since a StringIO takes four bytes for each character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHARACTERS_AT_ONCE) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline=None)
        start = end


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            cells = [*map(str.strip, cells)]
            if any(cells) and (cells[0][:2] != "# " or any(cells[1:])):  # or it is a comment
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DecodeError(f"line {line:,}: {error}; is a quotation mark left open?") from None


def _find_header(text: str, image_names: Sequence[str] | None) -> tuple[str, Row]:
    wanted = {plain_name(name) for name in image_names or ()}
    firsts, headers = [], []
    for delimiter in _DELIMITERS + ("" if image_names else " "):
        rows = list(itertools.islice(_rows(text, delimiter), _LINES_BEFORE_HEADER))
        firsts += [(delimiter, row) for row in rows[:1]]
        named = [row for row in rows if not wanted.isdisjoint(map(plain_name, row[1]))]
        headers += [(delimiter, row) for row in named]
    if not firsts:
        raise DecodeError("the file is empty.")
    if image_names is None:
        return next((first for first in firsts if len(first[1][1]) > 1), firsts[0])
    # With no such line, the first one lets the caller say which columns there are.
    return max(headers or firsts, key=lambda found: sum(map(bool, found[1][1])))


def _from_delimited(text: str, image_names: Sequence[str] | None) -> Table:
    delimiter, (header_line, header) = _find_header(text, image_names)
    has_header = image_names is not None
    if not has_header:
        header = [str(number) for number in range(len(header))]
    width = max(number for number, name in enumerate(header, 1) if name)
    lines = array.array("q")
    all_cells: list[str] = []  # row after row: a list for each would take several times the memory
    for line, cells in _rows(text, delimiter):
        # The header comes again in files that were joined end to end.
        if line < header_line or (has_header and cells == header):
            continue
        if len(cells) != width:
            if any(cells[width:]):
                raise DecodeError(
                    f"line {line:,} has {len(cells)} cells, but the table has {width}; a value "
                    f"with {delimiter!r} in it needs quotation marks."
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        all_cells += cells
    columns = [(name, all_cells[i::width]) for i, name in enumerate(header[:width])]
    return Table(list(columns), lambda row: f"line {lines[row]:,}", is_text=True)
