"""From a pipeline of clips to the videos that they come from."""

from __future__ import annotations

from typing import Any

from stoker._loader import Loadable

_SOURCES = ("videos", "video_field")


def has_videos(pipeline: Loadable) -> bool:
    return _has_videos(pipeline._core.description()["source"])


def _has_videos(source: dict[str, Any]) -> bool:
    parts = source.get("parts", ())
    return source["source"] in _SOURCES or any(_has_videos(part["source"]) for part in parts)


def whole_videos(pipeline: Loadable) -> Loadable:
    """One sample for each video, with its row's fields, and the file as a field of bytes."""
    return pipeline._then("whole_videos")
