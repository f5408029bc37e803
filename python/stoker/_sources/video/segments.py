"""Tells whether a table's columns of times are stretches of its videos.

In Kinetics and MSR-VTT they are not: they say where each file was cut from a longer video.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from stoker._errors import ArgumentError, DecodeError, NotFoundError
from stoker._io.files import STORAGE_OPTIONS
from stoker._io.tables.cells import plain_name
from stoker._io.tables.table import Table
from stoker._sources.table.samples import Request
from stoker._sources.video.columns import first_texts, path_of, position_of
from stoker._sources.video.reading import video_info

_SECONDS = r"(time |t )?({})( ?time| timestamp)?( s| secs?| seconds?)?"
_OTHER_UNITS = r"frame ({0})|({0})( time)? ?(frame|ms)"
_SLACK = 1.0  # seconds by which a cut may miss its times


def segment_columns(table: Table, video: int, files: list[str], request: Request) -> list[str]:
    """The names of the start and the end, or none if the rows are whole videos."""
    if pair := _pair(table, _SECONDS, request):
        is_used = _shares_files(table, video, pair[0]) or _is_uncut(
            table, video, pair, files, request
        )
        return [table.names[position] for position in pair] if is_used else []
    if (pair := _pair(table, _OTHER_UNITS, request)) and _shares_files(table, video, pair[0]):
        names = [table.names[position] for position in pair]
        raise ArgumentError(
            f"its rows are stretches of their videos, but {names[0]!r} is not in seconds. Add "
            f"columns of seconds called start and end, or pass columns={names} to get clips from "
            "the whole videos."
        )
    return []


def refuse_cutting_again(table: Table, video: int, times: Sequence[str]) -> None:
    """Kinetics' files have their times in their names."""
    if "time_start" in times and table.column(video).is_string:
        starts = first_texts(table, position_of(table, "time_start", "start="))
        for name, start in zip(first_texts(table, video), starts, strict=True):
            if re.search(rf"_{re.escape(start.zfill(6))}_\d{{6}}\.\w+$", name):
                raise ArgumentError(f"{name} is cut to its times already; drop start= and end=.")


def _pair(table: Table, pattern: str, request: Request) -> list[int]:
    """Columns that are asked for as fields or labels are something to predict."""
    names = [plain_name(name) for name in table.names]
    pair = [
        at
        for words in ("start|begin", "end|stop|finish")
        for at in [i for i, x in enumerate(names) if re.fullmatch(pattern.format(words), x)][:1]
    ]
    asked = set(map(table.find, (*request.columns, *request.label_names)))
    return pair if len(pair) == 2 and asked.isdisjoint(pair) else []


def _shares_files(table: Table, video: int, start: int) -> bool:
    files, starts = (table.column(at).distinct[1].tolist() for at in (video, start))
    return len(set(zip(files, starts, strict=True))) > len(set(files))


def _is_uncut(
    table: Table, video: int, pair: list[int], files: list[str], request: Request
) -> bool:
    """Whether the first videos reach their stretches' ends, and some have more than those."""
    if not table.column(video).is_string and not request.suffix:
        return False
    storage = {name: request.options[name] for name in STORAGE_OPTIONS if name in request.options}
    has_more = False
    for cell, *times in zip(*(first_texts(table, at) for at in (video, *pair)), strict=True):
        try:
            start, end = map(_seconds_in, times)
            length = video_info(path_of(cell, files, request), **storage).seconds
        except (ValueError, DecodeError, NotFoundError):
            continue  # Reading the row will report it.
        if end > length + _SLACK:
            return False
        has_more |= length > end - start + _SLACK
    return has_more


def _seconds_in(text: str) -> float:
    return functools.reduce(lambda total, part: 60 * total + float(part), text.split(":"), 0.0)
