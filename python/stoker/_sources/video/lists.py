"""Reads a table of videos, which may be a list with no header, such as "air drumming/a.mp4 3"."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from stoker._io.tables.cells import plain_name
from stoker._io.tables.layout import COMMENT_MARKS, LINES_BEFORE_HEADER, count_known
from stoker._io.tables.reading import read_table, unzipped
from stoker._io.tables.table import Table
from stoker._io.tables.text import decode_text
from stoker._io.tables.text_format import TextFormat
from stoker._sources.video.recognition import VIDEO_IN_TEXT

_NOT_TEXT = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_list_or_table(content: bytes, format: TextFormat, names: Collection[str]) -> Table:
    """As `read_table`, except that a header of None is detected."""
    content = unzipped(content)
    lines = (
        [] if content.startswith(_NOT_TEXT) else decode_text(content, format.encoding).split("\n")
    )
    skipped = format.skip_rows or 0
    top = lines[skipped : skipped + LINES_BEFORE_HEADER]
    first = next((number for number, line in enumerate(top) if _is_entry(line)), None)
    if first is None or any(re.match(r'\s*(\[\s*)?\{\s*("|$)', x) for x in top[: first + 1]):
        return read_table(content, replace(format, header=format.header is not False), names)

    is_spaced = format.delimiter in (None, " ") and _spaced_cells(top[first]) is not None
    # A delimited header settles it, since a row's last cell may be a path that has spaces.
    is_spaced &= not any(_is_delimited_header(line, top[first], names) for line in top[:first])
    has_header = format.header
    if has_header is None:
        has_header = any(
            _is_delimited_header(line, top[first], names)
            or _is_spaced_header(line, top[first], names)
            for line in top[:first]
        )
    format = replace(format, header=has_header)
    if not has_header and format.skip_rows is None:
        format = replace(format, skip_rows=first)  # titles
    # The table reader would cut a path at its spaces, unless tabs separate the cells.
    if is_spaced:
        content = "\n".join("\t".join(_spaced_cells(x) or x.split()) for x in lines).encode()
        format = replace(format, encoding=None, delimiter="\t", quoting=False)
    return read_table(content, format, names)


def _is_entry(line: str) -> bool:
    """A file's name may start with a comment's mark, but not with a space after that."""
    line = line.lstrip()
    is_comment = line.startswith(COMMENT_MARKS) and not re.match(r"[#%]\w", line)
    return not is_comment and bool(VIDEO_IN_TEXT.search(line))


def _has_known_name(cells: Sequence[str], names: Collection[str]) -> bool:
    return count_known(cells, {plain_name(name) for name in names}) > 0


def _is_delimited_header(line: str, entry: str, names: Collection[str]) -> bool:
    """It has a name that is looked for, or as many cells as the first entry."""

    def cells_of(line: str) -> list[str]:
        return [cell for each in re.split(r"[,;|\t]", line) if (cell := each.strip('" '))]

    cells, width = cells_of(line), len(cells_of(entry))
    is_full = len(cells) >= width > 1 and not line.startswith(COMMENT_MARKS)
    return is_full or (_has_known_name(cells, names) and min(len(cells), 2) == min(width, 2))


def _is_spaced_header(line: str, entry: str, names: Collection[str]) -> bool:
    words = line.lstrip("#% ").split()
    return _has_known_name(words, names) and len(words) == len(
        _spaced_cells(entry) or entry.split()
    )


def _spaced_cells(line: str) -> list[str] | None:
    """The path and the rest, if the line starts with a path and goes on after a space."""
    line = line.strip()
    found = VIDEO_IN_TEXT.search(line)
    if found is None or "\t" in line[: found.end()] or line.startswith('"'):
        return None
    path, rest = line[: found.end()], line[found.end() :]
    if query := re.match(r"\?[^\s,;|]*", rest):
        path, rest = path + query[0], rest[query.end() :]
    if rest.lstrip().startswith(tuple(",;|")) or (rest and not rest[0].isspace()):
        return None
    if not rest and re.match(r"[^/\\]*[,;|]|\d+ +\S+/", path):  # The label comes first.
        return None
    if "\t" in rest:
        return [path, *rest.strip().split("\t")]
    words = rest.split()
    return [path, *words] if not words or re.match(r"-?\d", words[0]) else [path, rest.strip()]
