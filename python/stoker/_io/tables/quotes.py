"""Checks quotation marks before pyarrow reads them, since it lets an open one swallow rows."""

from __future__ import annotations

import re

from stoker._errors import DecodeError
from stoker._io.tables import arrow

_ADVICE = "If the file's quotation marks are ordinary characters, pass quoting=False."


def checked(text: str, delimiter: str) -> str:
    """The text without spaces around quoted cells. Raises if a quoted cell does not end."""
    end = rf"\x{ord(delimiter):02x}\n"
    cell = rf'"([^"]|"")*"| *([^ "{end}][^{end}]*)?'
    if arrow.matches(arrow.from_bytes([text.encode()]), rf"\A(({cell})[{end}])*\z")[0]:
        return text

    def unpadded(found: re.Match[str]) -> str:
        if found[1] is None:
            line = text.count("\n", 0, found.start()) + 1
            raise DecodeError(
                f"line {line:,}: a cell starts with a quotation mark and does not end with one. "
                f"Inside a quoted cell, a mark is written twice. {_ADVICE}"
            )
        return f'"{found[1]}"'

    pad = "" if delimiter == " " else " *"
    return re.sub(rf'(?<![^{end}]){pad}"(?:([^"]*(?:""[^"]*)*)"{pad}(?=[{end}]))?', unpadded, text)


def are_plain_characters(text: str, delimiter: str) -> bool:
    """Whether this is tab-separated text that was written without quoting, as captions often are.

    It is if some cell opens a quotation that it does not close, while every line is a whole row and
    no cell is quoted in the way that only a CSV writer does it.
    """
    if delimiter != "\t":
        return False
    cell = r'(?<![^\t\n])"'
    if not re.search(rf'{cell}(?!(?:[^"\t\n]|"")*" *[\t\n])', text):
        return False
    lines = [line for line in text.split("\n") if line]
    tabs = {line.count("\t") for line in lines}
    has_doubled_marks = re.search(rf'{cell}[^"\t\n]*(""[^"\t\n]*)+"[\t\n]', text)
    is_first_quoted = re.search(rf'{cell}[^"\t]*"(\t|$)', lines[0])
    return len(tabs) == 1 and tabs != {0} and not has_doubled_marks and not is_first_quoted


def refuse_rows_in_a_cell(lines: list[str], line: int, delimiter: str, count: int) -> None:
    """`lines` were read as one row of `count` cells, as they are between two stray marks."""
    first, second = (text.split(delimiter) for text in lines[:2])
    if count == 1 or min(len(first), len(second)) < count:
        return
    if any(_form(first[i]) and _form(first[i]) == _form(second[i]) for i in (0, -1)):
        raise DecodeError(
            f"line {line:,}: a quoted cell runs on to line {line + len(lines) - 1:,}, over what "
            f"look like rows. {_ADVICE} If it is one cell, pass quoting=True."
        )


def _form(cell: str) -> str:
    """What a column of files, numbers or dates has in every row. It is empty for prose."""
    if ending := re.search(r"\.[a-zA-Z]{3,4}$", cell):
        return ending[0]
    return re.sub(r"[-\d.]+", "0", cell) if re.fullmatch(r'[^"]*\d', cell) else ""
