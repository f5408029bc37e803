"""Opens tables of videos, and the lists with no header that video data sets come with."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stoker._api import Pipeline
from stoker._errors import ArgumentError, naming_errors
from stoker._io.tables import arrow
from stoker._io.tables.table import Table
from stoker._sources.table.samples import Request, open_columns, read_tables
from stoker._sources.video import roots, splits
from stoker._sources.video.columns import position_of, with_video_column
from stoker._sources.video.data_sets import as_published, by_ucf101s_classes
from stoker._sources.video.lists import read_list_or_table
from stoker._sources.video.segments import refuse_cutting_again, segment_columns

_MORE_LABEL_NAMES = ("tag", "action", "class_name")


def open_video_table(
    frame: Any, files: list[str], request: Request, times: Sequence[str] | None, split: str | None
) -> tuple[Pipeline, list[str]]:
    """The rows, and the columns of their start and end if `times` is None and it has such.

    `request.image` is what the user gave as `field`, and `times` are columns of the request.
    """
    table, lengths, chosen = _read(frame, files, request)
    with naming_errors(_title(files)):
        rows, training = splits.rows_of_split(table, chosen, split)
        whole = table
        if rows is not None:
            table = splits.with_rows(whole, rows)
            lengths = np.diff(np.searchsorted(rows, np.cumsum([0, *lengths]))).tolist()
        if own := splits.class_names(table, chosen):
            known = []
            if training is not None:
                known = splits.class_names(splits.with_rows(whole, training), chosen)
            elif files:
                known = splits.classes_beside(
                    files[0], chosen, lambda x: _read(None, [x], request)[::2]
                )
            chosen = replace(chosen, classes=splits.aligned(own, known))

        assert isinstance(chosen.image, int)
        found = segment_columns(table, chosen.image, files, chosen) if times is None else []
        kinds = {name: "text" for name in times or found if _has_clock_times(table, name)}
        refuse_cutting_again(table, chosen.image, times or ())
        roots.warn_if_missing(table, chosen.image, files, chosen)
    chosen = replace(chosen, columns=[*chosen.columns, *found], kinds={**kinds, **chosen.kinds})
    return open_columns((table, lengths), files, chosen), found


def _title(files: list[str]) -> str:
    return files[0] if len(files) == 1 else "table"


def _read(frame: Any, files: list[str], request: Request) -> tuple[Table, list[int], Request]:
    """The request that it returns has the videos' column by its position."""
    table, lengths = read_tables(frame, files, request, read_list_or_table)
    with naming_errors(_title(files)):
        table, video, request = _with_videos(table, lengths, files, request)
        request = replace(request, image=video)
        if not any(table.names):
            table, request = _without_header(table, video, files, request)
        elif request.label is None:
            more = (name for name in _MORE_LABEL_NAMES if name not in request.columns)
            found = (x for x in (*request.label_names, *more) if table.find(x) is not None)
            request = replace(request, label=next(found, None))
    return table, lengths, request


def _with_videos(
    table: Table, lengths: list[int], files: list[str], request: Request
) -> tuple[Table, int, Request]:
    """Under the first root that has the first videos, or else under the usual one."""
    first = None
    for root in roots.likely_roots(files, request):
        published, chosen = as_published(table, lengths, files, replace(request, root=root))
        published, video = with_video_column(published, chosen.image)
        if not roots.missing_video(published, video, files, chosen):
            return published, video, chosen
        first = first or (published, video, chosen)
    assert first is not None
    return first


def _has_clock_times(table: Table, name: str) -> bool:
    """Such as 1:15.5, which the engine reads, also beside plain seconds."""
    given = name if any(table.names) else _position_in(name)
    column = table.column(position_of(table, given, "start= or end="))
    return column.is_string and bool(arrow.matches(column.values, ":").any())


def _without_header(
    table: Table, video: int, files: list[str], request: Request
) -> tuple[Table, Request]:
    """Columns go by number, or by names such as "column_2"."""
    columns = [_position_in(name) for name in request.columns]
    request = replace(request, columns=columns)
    if request.label is not None:
        return table, replace(request, label=_position_in(request.label))
    taken = {video, *map(table.find, columns)}
    others = [each for each in range(len(table.names)) if each not in taken]
    if len(others) > 1:
        raise ArgumentError(
            f"the list has no header and {len(table.names)} columns, so its label is not evident. "
            f"Pass label={others[-1]} for the column with that number, or label=False for none."
        )
    named = by_ucf101s_classes(table, video, others, files, request)
    return named or (table, replace(request, label=others[0] if others else False))


def _position_in(name: Any) -> Any:
    found = isinstance(name, str) and re.fullmatch(r"column_(\d+)", name)
    return int(found[1]) if found else name
