"""Opens tables of videos, and the lists with no header that video data sets come with."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, naming_errors
from stoker._io.files import Files, read_file, without_query
from stoker._io.tables import arrow
from stoker._io.tables.table import Table
from stoker._io.tables.text import decode_text
from stoker._sources.table.samples import (
    IMAGE_NAMES,
    VIDEO_NAMES,
    Request,
    open_columns,
    read_tables,
)
from stoker._sources.video.lists import read_list_or_table

_CLASS_LIST = "classInd.txt"  # UCF101's
_ROWS_JUDGED = 8


def open_video_table(
    frame: Any, files: list[str], request: Request, times: Sequence[str]
) -> Pipeline:
    """`request.image` is the column of videos, if the user named it. `times` are columns too."""
    table, lengths = read_tables(frame, files, request, read_list_or_table)
    with naming_errors(files[0] if len(files) == 1 else "table"):
        request = replace(request, image=_video_column(table, request.image))
        if not any(table.names):
            table, request = _without_header(table, files, request)
        kinds = {name: "text" for name in times if _has_clock_times(table, name)}
    request = replace(request, kinds={**kinds, **request.kinds})
    return open_columns((table, lengths), files, request)


def _has_clock_times(table: Table, name: str) -> bool:
    """Such as 1:15.5, which the engine reads, also beside plain seconds."""
    position = table.find(name if any(table.names) else _position_in(name))
    if position is None:
        raise ArgumentError(
            f"there is no column {name!r} for start= or end=; {table.show_names()}."
        )
    column = table.column(position)
    return column.is_string and bool(arrow.matches(column.values, ":").any())


def _names_videos(table: Table, position: int) -> bool:
    column = table.column(position)
    if not column.is_string:
        return False
    texts = column.with_values(column.values[:_ROWS_JUDGED]).texts()
    return any("." in text and _core.names_video(text) for text in texts)


def _video_column(table: Table, asked: str | int | None) -> str | int:
    if asked is not None:
        if table.find(asked) is None:
            raise ArgumentError(f"there is no column {asked!r} for field=; {table.show_names()}.")
        return asked
    usual = [each for each in map(table.find, (*VIDEO_NAMES, *IMAGE_NAMES)) if each is not None]
    if (first := next((each for each in usual if _names_videos(table, each)), None)) is not None:
        return first
    found = [each for each in range(len(table.names)) if _names_videos(table, each)]
    if len(found) > 1 and any(table.names):
        titles = ", ".join(table.names[each] for each in found)
        raise ArgumentError(f"several columns name videos; choose one with field=, of {titles}.")
    if found or usual or not any(table.names):
        return (found or usual or [0])[0]
    raise ArgumentError(f"no column names video files; {table.show_names()}. Name one with field=.")


def _without_header(table: Table, files: list[str], request: Request) -> tuple[Table, Request]:
    """Columns go by number, or by names such as "column_2"."""
    columns = [_position_in(name) for name in request.columns]
    request = replace(request, columns=columns)
    if request.label is not None:
        return table, replace(request, label=_position_in(request.label))
    assert request.image is not None
    video = table.find(request.image)
    assert video is not None
    taken = {video, *map(table.find, columns)}
    others = [each for each in range(len(table.names)) if each not in taken]
    if len(others) > 1:
        raise ArgumentError(
            f"the list has no header and {len(table.names)} columns, so its label is not evident. "
            f"Pass label={others[-1]} for the column with that number, or label=False for none."
        )
    if request.classes is None and (named := _by_class_list(table, video, others, files, request)):
        return named
    return table, replace(request, label=others[0] if others else False)


def _position_in(name: Any) -> Any:
    found = isinstance(name, str) and re.fullmatch(r"column_(\d+)", name)
    return int(found[1]) if found else name


def _by_class_list(
    table: Table, video: int, labels: Sequence[int], files: list[str], request: Request
) -> tuple[Table, Request] | None:
    """UCF101 numbers its classes from 1, and its test lists have only the class folders."""
    path = posixpath.join(posixpath.dirname(without_query(files[0])), _CLASS_LIST) if files else ""
    if not path or not Files(path, request.options).is_file(path):
        return None
    with naming_errors(path):
        text = decode_text(read_file(path, request.options), request.format.encoding)
    numbers = {name: number for number, name in re.findall(r"^ *(\d+)\s+(.*\S)", text, re.M)}
    paths = (each.replace("\\", "/") for each in table.column(video).texts())
    folders = [posixpath.basename(posixpath.dirname(each)) for each in paths]
    listed = [numbers.get(folder) for folder in folders]
    if None in listed or any(table.column(each).texts() != listed for each in labels):
        return None
    added, load = len(table.names), table.load
    table = replace(
        table,
        names=[*table.names, ""],
        load=lambda position: arrow.from_texts(folders) if position == added else load(position),
    )
    return table, replace(request, image=video, label=added, classes=list(numbers))
