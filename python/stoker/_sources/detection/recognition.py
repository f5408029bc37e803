"""Tells YOLO and VOC data sets from other folders, for `stoker.open`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from stoker._api import Pipeline
from stoker._io.files import Files
from stoker._sources.detection.folders import IMAGE_FOLDERS, LABEL_FOLDERS, Folder
from stoker._sources.detection.voc import VOC_YEAR, voc
from stoker._sources.detection.yolo import yolo
from stoker._sources.detection.yolo_config import CONFIG_ENDINGS, describes_yolo
from stoker._sources.images import IMAGE_EXTENSIONS

Source = Callable[..., Pipeline]

_DEEPEST = 4
_FILES_TRIED = 16
# A class's number and four fractions.
_YOLO_LINE = re.compile(
    rb"\W*\d+(\.\d*(e\+0\d)?)?([ \t,;]+-?([01]|[01]?[.,]\d+|\d\.\d+e-\d+)\b){4}"
)


def is_yolo_config(files: Files, path: str) -> bool:
    """Other kinds of file end in .data too."""
    if not path.lower().endswith(CONFIG_ENDINGS) or files.is_pattern(path):
        return False
    return not path.lower().endswith(".data") or describes_yolo(files, path)


def detection_source(
    files: Files, path: str, names: list[str], options: Mapping[str, Any]
) -> Source | None:
    """`names` are those in the folder. They alone show a folder of classes, with no listing."""
    if options.keys() & {"labels", "extensions", "captions"}:  # which ask for image_folder
        return None
    folder = Folder(files, path)
    folder.names = sorted(names)
    return _source_of(folder, _DEEPEST, holds_labels=False)


def _source_of(folder: Folder, depth: int, holds_labels: bool) -> Source | None:
    configs = folder.files_ending(*CONFIG_ENDINGS)[:_FILES_TRIED]
    if any(describes_yolo(folder.files, path) for path in configs):
        return yolo
    if folder.folder("JPEGImages") and folder.folder("SegmentationClass"):
        return voc
    if any(b"<annotation" in start for start in _starts(folder, ".xml", holds_labels)):
        return voc
    if any(map(_YOLO_LINE.match, _starts(folder, ".txt", holds_labels))):
        return yolo
    parts = folder.subfolders()[:_FILES_TRIED] if holds_labels else _parts_of(folder)
    for inner in parts if depth > 0 else []:
        is_for_labels = holds_labels or inner.is_named(*LABEL_FOLDERS)
        if source := _source_of(inner, depth - 1, is_for_labels):
            return source
    return None


def _starts(folder: Folder, ending: str, holds_labels: bool) -> Iterator[bytes]:
    """The first bytes of a few files that may be images' labels."""
    paths = folder.files_ending(ending)
    if paths and not holds_labels:
        stems = {path.rpartition(".")[0] for path in folder.files_ending(*IMAGE_EXTENSIONS)}
        paths = [path for path in paths if path[: -len(ending)] in stems]
    read = folder.files.storage.read_start
    some = paths[:: len(paths) // _FILES_TRIED + 1]
    return (bytes(read(path, 1024)).replace(b"\0", b"") for path in some)


def _parts_of(folder: Folder) -> list[Folder]:
    """The sub-folders to look into. Among many classes, one that is called "train" is no split."""
    inner = folder.subfolders()
    if folder.folder(*IMAGE_FOLDERS):
        return list(filter(None, map(folder.folder, (*LABEL_FOLDERS, *IMAGE_FOLDERS))))
    if years := [each for each in inner if VOC_YEAR.fullmatch(each.name)]:
        return years
    splits = list(folder.splits().values())
    return inner if len(inner) == 1 else splits if 2 * len(splits) > len(inner) else []
