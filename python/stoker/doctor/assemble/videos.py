"""Recognises the lines that decode video, and measures the files that a job had open."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import linecache
import os
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from stoker._errors import Error
from stoker._sources.video.reading import video_info
from stoker._tools.video.groups import keyframe_distance
from stoker.doctor.record import Run, Videos

# The libraries that have Python frames of their own.
_LIBRARIES = {
    "decord/": "decord",
    "torchcodec/decoders/_video": "torchcodec",
    "torchcodec/samplers/": "torchcodec",
    "torchvision/io/video": "torchvision.io",
    "torchvision/io/_video": "torchvision.io",
    "stoker/_sources/video/reading.py": "stoker.read_video",
}
_OPENCV_CALL = re.compile(r"VideoCapture\(|([\w.]+)\.(?:read|grab|retrieve|set|open|release)\(")
_PYAV_CALL = re.compile(
    r"\bav\.open\(|\.(?:decode|demux)\((?![\"'])|\.(?:seek|to_ndarray|to_image|to_rgb|reformat)\("
)
# Calls to those libraries that take every frame.
_WHOLE_VIDEO = re.compile(
    r"\w\[:\]|get_batch\((list\()?(np\.a)?range\((0, *)?len\(\w+\)\)|get_all_frames\("
    r"|read_video\([^,]+(, *(pts_unit|output_format)=[^,]+)*\)\S*$"
)
_LONGEST_MEASURING = 3.0  # seconds, after which no further file is begun
_LARGEST_FILE = 256 << 20  # A larger one may have to be read whole, unless it is an MP4 file.


class _Module(NamedTuple):
    captures: frozenset[str]  # the names that hold a VideoCapture
    uses_opencv: bool
    uses_pyav: bool
    iterators: frozenset[str]  # the names that hold what decode() or demux() returned
    seeks: bool


@functools.lru_cache(maxsize=1024)
def _module(path: str) -> _Module:
    text = "".join(linecache.getlines(path))
    uses_opencv = "VideoCapture" in text
    uses_pyav = "av" in text and bool(re.search(r"^\s*(import|from) av\b", text, re.MULTILINE))
    if not uses_opencv and not uses_pyav:
        return _Module(frozenset(), False, False, frozenset(), False)
    captures = re.findall(r"(\w+) *= *(?:\w+\.)?VideoCapture\(", text)
    iterators = re.findall(r"(\w+) *= *[\w.]+\.(?:decode|demux)\((?![\"'])", text)
    seeks = re.search(r"\.seek\(|\.set\( *(\w+\.CAP_PROP_POS_|CAP_PROP_POS_|[01] *,)", text)
    return _Module(frozenset(captures), uses_opencv, uses_pyav, frozenset(iterators), bool(seeks))


@functools.lru_cache(maxsize=1 << 14)
def video_work(package: str, file: str, path: str, line: int) -> tuple[str, bool]:
    """The library with which this line decodes video, if any, and whether it never seeks.

    PyAV and OpenCV are native and leave no frame, so the line that calls them has to tell.
    """
    if library := next((_LIBRARIES[start] for start in _LIBRARIES if file.startswith(start)), ""):
        return library if package else "", False
    module, text = _module(path), linecache.getline(path, line)
    if module.uses_opencv:
        for call in _OPENCV_CALL.finditer(text):
            owner = (call[1] or "").rpartition(".")[2]
            if not owner or owner in module.captures or re.search("cap|vid", owner):
                return "OpenCV", not module.seeks
    if module.uses_pyav:
        iterated = re.findall(r"(?:\bin |\bnext\(|\blist\(|\benumerate\()(\w+)\b(?!\()", text)
        if _PYAV_CALL.search(text) or module.iterators.intersection(iterated):
            return "PyAV", not module.seeks
    return "", not package and bool(_WHOLE_VIDEO.search(text))


def with_videos(run: Run, paths: Iterable[str]) -> Run:
    """Adds what these files' indexes say, if the run decoded video outside a stoker pipeline."""
    if run.videos or not any(frame.video for rank in run.ranks for frame in rank.frames):
        return run
    found, end = [], time.monotonic() + _LONGEST_MEASURING
    for path in paths:
        with contextlib.suppress(Error, OSError):  # It is gone or bad, or FFmpeg is missing.
            if path.lower().endswith((".mp4", ".mov")) or os.path.getsize(path) <= _LARGEST_FILE:
                info = video_info(path)
                found.append((info.keyframes, info.frames))
        if time.monotonic() > end:
            break
    return dataclasses.replace(run, videos=Videos(keyframe_distance(found))) if found else run
