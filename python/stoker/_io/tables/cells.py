"""What one cell of text holds, as people and spreadsheets write numbers and names."""

from __future__ import annotations

import re

from stoker import _core
from stoker._values import composed

MISSING = frozenset(["", "na", "n/a", "#n/a", "null", "none", "-", "?"])

# Spaces and apostrophes only ever group thousands.
_GROUPED = re.compile(r"[+-]?\d{1,3}([ '\u2019\u00a0\u202f]\d{3})+([.,]\d*)?", re.ASCII)
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.ASCII | re.I)
_WITH_THOUSANDS = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?", re.ASCII),
}
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[+-]\d+$)")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|##+)")
# A column may be called "event.ts".
_FILE_ENDINGS = sorted({*_core.image_extensions(), *_core.video_extensions()} - {"ts"})
_IMAGE_NAME = re.compile(rf"\w\)?\.({'|'.join(_FILE_ENDINGS)})(\?\S*)?$", re.I)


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
    if _PLAIN.fullmatch(cell):
        return True
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_word(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in MISSING


def is_spreadsheet_error(cell: str) -> bool:
    """Such as #DIV/0!, which stands where a value should and must not pass for a comment."""
    return _SPREADSHEET_ERROR.fullmatch(cell) is not None


def is_image_name(cell: str) -> bool:
    """A video's name counts too."""
    return _IMAGE_NAME.search(cell) is not None


def plain_name(name: str) -> str:
    """A column's name without the differences of case and spacing that people overlook."""
    return re.sub(r"[\s_]+", " ", composed(name)).strip().casefold()
