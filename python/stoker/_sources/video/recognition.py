"""Tells `stoker.open` whether data is video."""

from __future__ import annotations

import re

from stoker import _core
from stoker._api import Pipeline

_VIDEO_ENDINGS = "|".join(ending for ending in _core.video_extensions() if ending != "ts")
_IMAGE_ENDINGS = "|".join(_core.image_extensions())
_END_OF_CELL = r"""(?=$|[\s,;|"'?\0])"""

VIDEO_IN_TEXT = re.compile(rf"(?<=\S)\.({_VIDEO_ENDINGS}){_END_OF_CELL}", re.IGNORECASE)
_IMAGE_IN_TEXT = re.compile(rf"(?<=\S)\.({_IMAGE_ENDINGS}){_END_OF_CELL}", re.IGNORECASE)
# The first box of an MP4 file, and the headers of Matroska and AVI.
_VIDEO_SIGNATURE = re.compile(rb"\0\0\0.ftyp(iso|mp4|qt|M4V)|\x1aE\xdf\xa3\x9f|RIFF....AVI ", re.S)


def _mentions_only_videos(text: str) -> bool:
    return bool(VIDEO_IN_TEXT.search(text)) and not _IMAGE_IN_TEXT.search(text)


def is_table_of_videos(start: bytes) -> bool:
    """By the table's first bytes, which may be UTF-16."""
    return _mentions_only_videos(start.replace(b"\0", b"").decode("latin-1"))


def is_shard_of_videos(start: bytes) -> bool:
    """By the shard's first bytes. A video's name may also be a feature beside an image."""
    member = re.search(rf"\.({_VIDEO_ENDINGS})\0\0".encode(), start, re.IGNORECASE)
    return bool(_VIDEO_SIGNATURE.search(start) or (member and _core.shard_format(start) == "tar"))


def holds_videos(rows: Pipeline) -> bool:
    """Whether the samples' files are videos, by their names alone."""
    kinds = rows.fields
    if "clip" in kinds.values():
        return False
    if "image" not in kinds.values():
        return any(kind == "bytes" and _core.is_named_video(name) for name, kind in kinds.items())
    return _core.lists_videos(rows._core)
