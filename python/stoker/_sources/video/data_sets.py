"""The annotation files of well-known data sets, whose columns do not mean what they seem to."""

from __future__ import annotations

import json
import posixpath
import re
from dataclasses import replace

import numpy as np

from stoker._errors import ArgumentError, DecodeError, naming_errors
from stoker._io.files import Files, read_file, without_query
from stoker._io.tables.frames import from_frame
from stoker._io.tables.table import Table
from stoker._io.tables.text import decode_text
from stoker._sources.table.samples import Request
from stoker._sources.video.columns import ROWS_JUDGED, filled_in, path_of, with_column

_HMDB51_LIST = re.compile(r"(.+)_test_split(\d)\.txt")
_HMDB51_SPLITS = {"0": "unused", "1": "train", "2": "test"}
_KINETICS_NAME = "{youtube_id}_{time_start:06d}_{time_end:06d}.mp4"

Reading = tuple[Table, Request]


def as_published(table: Table, lengths: list[int], files: list[str], request: Request) -> Reading:
    """Fills in the video and the label, unless the request names them."""
    names = set(table.names)
    if {"youtube_id", "time_start", "time_end"} <= names and request.image is None:
        return table, replace(request, image=_kinetics_path(table, files, request))
    if {"id", "template", "placeholders"} <= names:
        return _something_something(table, files, request)
    if table.names == ["", ""] and request.label in (None, False):
        lists = [_HMDB51_LIST.fullmatch(posixpath.basename(without_query(f))) for f in files]
        if lists and all(lists):
            return _hmdb51(table, lengths, [each for each in lists if each], files, request)
    return table, request


def _exists(path: str, request: Request) -> bool:
    return Files(path, request.options).is_file(path)


def _beside(files: list[str], name: str, request: Request) -> str | None:
    """The text of a file in the table's folder."""
    path = posixpath.join(posixpath.dirname(without_query(files[0])), name) if files else ""
    if not path or not _exists(path, request):
        return None
    with naming_errors(path):
        return decode_text(read_file(path, request.options), request.format.encoding)


def _kinetics_path(table: Table, files: list[str], request: Request) -> str | None:
    """Downloads are flat or in class folders, and some lack the times in their names."""
    load = table.load
    first = replace(table, load=lambda position: load(position)[:ROWS_JUDGED])
    if any(re.search(r"video|path|file", name) for name in table.names):
        return None
    for name in _KINETICS_NAME, "{youtube_id}.mp4":
        for template in [name, "{label}/" + name][: 1 + ("label" in table.names)]:
            paths = (path_of(cell, files, request) for cell in filled_in(template, first))
            if any(_exists(path, request) for path in paths):
                return template
    return _KINETICS_NAME


def _something_something(table: Table, files: list[str], request: Request) -> Reading:
    """Its `label` is a caption. The class is the `template`, which labels.json numbers."""
    if request.image is None:
        request = replace(request, image="{id}.webm")
    if request.label is not None:
        return table, request
    names = [re.sub(r"[\[\]]", "", text) for text in filled_in("{template}", table)]
    table, label = with_column(table, names)
    listed = _beside(files, "labels.json", request) or _beside(
        files, "something-something-v2-labels.json", request
    )
    if listed and request.classes is None:
        try:
            numbers = json.loads(listed)
            request = replace(request, classes=sorted(numbers, key=lambda k: int(numbers[k])))
        except (ValueError, TypeError):
            raise DecodeError("the labels.json beside it does not number the classes.") from None
    return table, replace(request, label=label)


def _hmdb51(
    table: Table, lengths: list[int], lists: list[re.Match[str]], files: list[str], request: Request
) -> Reading:
    """Each class has its own list, in which a number says which split a video is in."""
    if len({each[2] for each in lists}) > 1:
        raise ArgumentError("HMDB51's three splits overlap; choose one, as in *_test_split1.txt.")
    names, marks = table.column(0).texts(), table.column(1)
    marks.refuse_any(~np.isin(marks.texts(), list(_HMDB51_SPLITS)), "is not 0, 1 or 2")
    labels = np.repeat([each[1] for each in lists], lengths or len(names)).tolist()
    if not _exists(path_of(names[0], files, request), request):
        names = list(map(posixpath.join, labels, names))
    splits = [_HMDB51_SPLITS[mark] for mark in marks.texts()]
    rows = from_frame({"video": names, "label": labels, "split": splits})
    request = replace(request, format=replace(request.format, header=True))
    return replace(rows, place=table.place), request


def by_ucf101s_classes(
    table: Table, video: int, labels: list[int], files: list[str], request: Request
) -> Reading | None:
    """It numbers its classes from 1, and its test lists have only the class folders."""
    text = _beside(files, "classInd.txt", request)
    if text is None:
        return None
    numbers = {name: number for number, name in re.findall(r"^ *(\d+)\s+(.*\S)", text, re.M)}
    paths = (each.replace("\\", "/") for each in table.column(video).texts())
    folders = [posixpath.basename(posixpath.dirname(each)) for each in paths]
    listed = [numbers.get(folder) for folder in folders]
    if None in listed or any(table.column(each).texts() != listed for each in labels):
        return None
    table, label = with_column(table, folders)
    return table, replace(request, label=label, classes=request.classes or list(numbers))
