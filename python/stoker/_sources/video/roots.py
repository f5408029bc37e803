"""Looks for a local table's videos in the folders where data sets keep them."""

from __future__ import annotations

import os
from collections.abc import Iterator

from stoker import _core
from stoker._io.files import Files
from stoker._io.tables.table import Table
from stoker._progress import log_warning
from stoker._sources.table.samples import Request
from stoker._sources.video.columns import first_texts, path_of

_USUAL_FOLDERS = ("videos", "video", "UCF-101", "hmdb51_org", "20bn-something-something-v2")


def likely_roots(files: list[str], request: Request) -> Iterator[str | None]:
    """The request's own comes first. The others lie beside the table, or beside its folder."""
    yield request.root
    if request.root is not None or len(set(map(os.path.dirname, files))) != 1:
        return
    if not _core.is_url(files[0]):
        beside, name = os.path.split(files[0])
        for above in beside, os.path.normpath(os.path.join(beside, "..")):
            folders = (os.path.join(above, x) for x in (name.partition(".")[0], *_USUAL_FOLDERS))
            yield from filter(Files(files[0]).is_folder, folders)


def missing_video(table: Table, video: int, files: list[str], request: Request) -> str | None:
    """The first one's path, if the first few are local and none of them is there."""
    if not table.column(video).is_string:
        return None
    paths = [path_of(cell, files, request) for cell in first_texts(table, video)]
    if not paths or any(_core.is_url(path) or Files(path).is_file(path) for path in paths):
        return None
    return paths[0]


def warn_if_missing(table: Table, video: int, files: list[str], request: Request) -> None:
    if path := missing_video(table, video, files, request):
        advice = "Pass root= for the folder that their paths start from."
        if first_texts(table, video)[0].startswith("/") and table.names[video]:
            advice = f'If the paths start at root=, pass field=".{{{table.names[video]}}}".'
        log_warning(f"videos: the table's first videos are missing, such as {path}. {advice}")
