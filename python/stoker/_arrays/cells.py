"""Numbers as people and spreadsheets write them in cells."""

from __future__ import annotations

import re
from collections.abc import Iterable

MISSING = frozenset(["", "na", "n/a", "#n/a", "null", "none", "-", "?"])

# Spaces and apostrophes only ever group thousands.
_GROUPED = re.compile(r"[+-]?\d{1,3}([ '\u2019\u00a0\u202f]\d{3})+([.,]\d*)?", re.ASCII)
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.ASCII | re.I)
_WITH_THOUSANDS = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?", re.ASCII),
}
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[+-]\d+$)")


def clean(cell: str) -> str:
    """Without padding, or the marks that make a spreadsheet keep a number as text."""
    cell = cell.strip().strip("\u200b\u200e\u200f\ufeff").replace("\u2212", "-")
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    return cell.strip("'")


def parse(cell: str, decimal: str) -> float | None:
    """None if the clean cell is no number with that decimal mark."""
    if _GROUPED.fullmatch(cell):
        cell = re.sub(r"[^\d.,+-]", "", cell)
    other = "," if decimal == "." else "."
    if other in cell:
        if not _WITH_THOUSANDS[decimal].fullmatch(cell):
            return None
        cell = cell.replace(other, "")
    cell = _FORTRAN_EXPONENT.sub("e", cell.replace(",", "."))
    return float(cell) if _PLAIN.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """The mark that the first telling cell shows; or else a cell that could be read both ways."""
    doubtful = None
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        with_point, with_comma = parse(cell, "."), parse(cell, ",")
        if (with_point is None) != (with_comma is None):
            return ("," if with_point is None else "."), None
        if with_point is not None and (doubtful is None or "," in cell):
            doubtful = cell
    return None, doubtful
