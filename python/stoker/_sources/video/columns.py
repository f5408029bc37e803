"""Finds or makes the column of a table that names its videos."""

from __future__ import annotations

import itertools
import os
import string
from collections.abc import Iterable
from dataclasses import replace

from stoker import _core
from stoker._errors import ArgumentError
from stoker._io.files import without_query
from stoker._io.tables import arrow
from stoker._io.tables.table import Table
from stoker._sources.table.samples import IMAGE_NAMES, VIDEO_NAMES, Request

ROWS_JUDGED = 8


def with_column(table: Table, texts: list[str]) -> tuple[Table, int]:
    """The table with one more column, which has no name, and that column's position."""
    added, values, is_mixed = len(table.names), arrow.from_texts(texts), table.is_mixed
    wider = replace(
        table,
        names=[*table.names, ""],
        load=lambda at: values if at == added else table.load(at),
        is_mixed=is_mixed and (lambda at: at != added and is_mixed(at)),
    )
    return wider, added


def filled_in(template: str, table: Table) -> list[str]:
    """Each row's text for a template such as "{folder}/{number:06d}.mp4"."""
    parts: list[Iterable[str]] = []
    try:
        for literal, name, form, _ in string.Formatter().parse(template):
            parts.append(itertools.repeat(literal))
            if name is not None:
                column = table.column(position_of(table, name, "field="))
                column.require_values()
                kind = {"d": _whole_number, "f": float}.get((form or "")[-1:], str)
                parts.append([format(kind(text), form or "") for text in column.texts()])
    except ArgumentError:
        raise
    except ValueError as error:
        raise ArgumentError(f"field={template!r} cannot be filled in: {error}.") from None
    return list(map("".join, zip(*parts, strict=False)))


def _whole_number(text: str) -> int:
    return int(text.removesuffix(".0"))


def position_of(table: Table, name: str | int, argument: str) -> int:
    position = table.find(name)
    if position is None:
        raise ArgumentError(f"there is no column {name!r} for {argument}; {table.show_names()}.")
    return position


def first_texts(table: Table, position: int) -> list[str]:
    column = table.column(position)
    return column.with_values(column.values[:ROWS_JUDGED]).texts()


def path_of(cell: str, files: list[str], request: Request) -> str:
    """Where the video is that a cell of the first file names."""
    beside = os.path.dirname(without_query(files[0])) if files else ""
    path = cell.replace("\\", "/") + request.suffix
    root = beside if request.root is None else request.root
    return path if _core.is_url(path) else os.path.join(root, path)


def _names_videos(table: Table, position: int) -> bool:
    return table.column(position).is_string and any(
        "." in text and _core.names_video(text) for text in first_texts(table, position)
    )


def with_video_column(table: Table, asked: str | int | None) -> tuple[Table, int]:
    """`asked` is a column, a template, or None to look for one."""
    if isinstance(asked, str) and table.find(asked) is None and "{" in asked.replace("{{", ""):
        return with_column(table, filled_in(asked, table))
    if asked is not None:
        return table, position_of(table, asked, "field=")
    usual = [each for each in map(table.find, (*VIDEO_NAMES, *IMAGE_NAMES)) if each is not None]
    if (first := next((each for each in usual if _names_videos(table, each)), None)) is not None:
        return table, first
    found = [each for each in range(len(table.names)) if _names_videos(table, each)]
    if len(found) > 1 and any(table.names):
        titles = ", ".join(table.names[each] for each in found)
        raise ArgumentError(f"several columns name videos; choose one with field=, of {titles}.")
    if found or usual or not any(table.names):
        return table, (found or usual or [0])[0]
    values = table.column(len(table.names) - 1).values
    if len(values) == 1 and arrow.is_list(values.type):
        raise ArgumentError(
            f"this is one object with the keys {', '.join(table.names):.300}. Pass the list that "
            f"has the rows, as in videos(json.load(file)[{table.names[-1]!r}], frames=8)."
        )
    example = next((name for name in table.names if name.lower().endswith("id")), table.names[0])
    raise ArgumentError(
        f"no column names video files; {table.show_names()}. Name one with field=, or say how a "
        f'path is made of them, as in field="{{{example}}}.mp4".'
    )
