"""What `stoker check` and `stoker index` find out about each video, and their sums."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._errors import ReadError
from stoker._loader import Loadable
from stoker._tools.ray.cluster import Cluster
from stoker._tools.video.files import whole_videos
from stoker._tools.video.groups import LONG_GROUP, PACKED_GROUP, keyframe_distance

Facts = dict[str, Any]  # of one video, as src/tools/video/examination.h lists them


def inspect_videos(videos: Loadable, threads: int) -> dict[str, Any]:
    """As `_core.inspect_samples`, with each video's facts under "videos"."""
    found: dict[str, Any] = _core.inspect_video_rows(videos._core, threads)
    found["videos"] = _core.examine_videos(videos._core, True, threads)
    errors = dict(found["errors"])
    errors |= {row: each["error"] for row, each in enumerate(found["videos"]) if "error" in each}
    found["errors"] = sorted(errors.items())
    for column in ("digest", "width", "height"):
        found[column] = np.array([each.get(column, 0) for each in found["videos"]], np.int64)
    return found


def summarise(videos: Sequence[Facts]) -> dict[str, Any]:
    """The figures of at least one good video."""
    rates = [each["frames"] / each["seconds"] for each in videos if each["seconds"] > 0]
    codecs = (each["codec"] + f" ({each['bits']} bits)" * (each["bits"] > 8) for each in videos)
    return {
        "frames": _spread([each["frames"] for each in videos]),
        "seconds": _spread([each["seconds"] for each in videos]),
        "fps": _spread(rates),
        "codecs": dict(Counter(codecs).most_common()),
        "keyframe_distance": round(
            keyframe_distance((each["keyframes"], each["frames"]) for each in videos), 1
        ),
        "surveyed": sum(each["surveyed"] for each in videos),
    }


def describe_videos(summary: dict[str, Any]) -> list[str]:
    lines = [
        f"{name} {spread['min']:,.10g} to {spread['max']:,.10g}, median {spread['median']:,.10g}"
        for name in ("frames", "seconds", "fps")
        if (spread := summary[name])
    ]
    lines.append(", ".join(f"{count:,} in {codec}" for codec, count in summary["codecs"].items()))
    lines.append(f"keyframes {summary['keyframe_distance']:,.0f} frames apart")
    if summary["keyframe_distance"] >= LONG_GROUP:
        lines[-1] += (
            f", which makes random clips slow; `stoker pack --keyframe-interval {PACKED_GROUP}` "
            "re-encodes them"
        )
    if count := summary["surveyed"]:
        lines.append(f"{count:,} decoded in full to be indexed, as the headers were not enough")
    return lines


def _spread(values: Sequence[float]) -> dict[str, float] | None:
    if not values:
        return None
    median = sorted(values)[len(values) // 2]
    return {"min": round(min(values), 2), "median": round(median, 2), "max": round(max(values), 2)}


def index_videos(
    pipeline: Loadable, threads: int | None, cluster: Cluster | None
) -> dict[str, Any]:
    """Builds the index of each video that has none in the cache."""
    videos, before = whole_videos(pipeline), _cached_indexes()
    if cluster is None:
        found = _core.examine_videos(videos._core, False, threads or _core.default_thread_count())
    else:
        parts = cluster.map(_index_part, videos, cluster.ranges(len(videos)), "Indexing parts")
        found = [each for part in parts for each in part]
    good = [each for each in found if "error" not in each]
    errors = [each["error"] for each in found if "error" in each]
    kept = [each for each in good if each["index_bytes"]]
    size = sum(each["index_bytes"] for each in kept)
    if size > _core.cache_limit():
        raise ReadError(
            f"the index does not fit in the cache's limit of {_core.cache_limit():,} bytes. Raise "
            "STOKER_CACHE_LIMIT."
        )
    if len(kept) < len(good):
        raise ReadError(
            f"the cache has kept no index for {len(good) - len(kept):,} of {len(good):,} videos. "
            "Set STOKER_CACHE_DIR to a folder that can hold it, or raise STOKER_CACHE_LIMIT. A "
            "remote file's index is kept only if its server tells versions apart, as by an ETag."
        )
    return {
        "samples": len(found),
        "indexed": len(good),
        "built": int(np.clip(_cached_indexes() - before, 0, len(good))),
        "unreadable": len(errors),
        "first_unreadable": next(iter(errors), None),
        "file_bytes": sum(each["file_bytes"] for each in good),
        "index_bytes": size,
        "folder": _core.cache_folder(),
        "videos": summarise(good) if good else None,
    }


def _index_part(videos: Loadable, numbers: range) -> Any:
    part = videos.filter(np.arange(numbers.start, numbers.stop))
    return _core.examine_videos(part._core, False, 1)


def _cached_indexes() -> int:
    return sum(kind["files"] for kind in _core.cache_contents() if "video" in kind["name"])
