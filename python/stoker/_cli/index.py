from __future__ import annotations

import json
import time
from typing import Any

from stoker import _core, _progress
from stoker._cli import _options as options
from stoker._loader import Loadable
from stoker._tools.ray.cluster import Cluster, connect
from stoker._tools.video.examination import describe_videos, index_videos
from stoker._tools.video.files import has_videos


def command(
    source: options.Source = None,
    pipeline: options.PipelineFile = None,
    split: options.Split = None,
    threads: options.Threads = None,
    ray: options.RayAddress = None,
    as_json: options.AsJson = False,
) -> None:
    """Index JPEGs or videos ahead of training, so that the first epoch is as fast as the rest.

    The index goes in the cache folder; the files themselves are only read.
    """
    pipe = options.open_pipeline(source, pipeline, split)
    start = time.monotonic()
    with connect(ray) as cluster:
        if has_videos(pipe):
            figures = index_videos(pipe, threads, cluster)
        elif cluster:
            figures = _index_on(cluster, pipe)
        else:
            figures = _core.index_source(pipe._core, threads)
    figures["seconds"] = round(time.monotonic() - start, 3)
    print(json.dumps(figures, indent=2) if as_json else _describe(figures))
    if figures["unreadable"]:
        raise SystemExit(1)


def _index_part(pipe: Loadable, numbers: range) -> Any:
    return _core.index_source(pipe._core, 1, numbers.start, numbers.stop)


def _index_on(cluster: Cluster, pipe: Loadable) -> Any:
    ranges = cluster.ranges(pipe._info.source_size)
    parts = cluster.map(_index_part, pipe, ranges, "Indexing parts")
    figures = _index_part(pipe, range(0))  # for the folder, and the size of what it now holds
    for name in ("samples", "indexed", "built", "too_small", "other", "unreadable", "file_bytes"):
        figures[name] = sum(part[name] for part in parts)
    errors = (part["first_unreadable"] for part in parts if part["unreadable"])
    figures["first_unreadable"] = next(errors, None)
    if figures["index_bytes"] < max(part["index_bytes"] for part in parts):
        _progress.log_warning(
            "each node has kept its part of the index to itself. Set STOKER_CACHE_DIR to a folder "
            "that all of them share."
        )
    return figures


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _describe(figures: dict[str, Any]) -> str:
    indexed, built = figures["indexed"], figures["built"]
    noun = "video" if "videos" in figures else "JPEG"
    lines = [f"Found no {noun} to index."]
    if indexed:
        known = f" ({indexed - built:,} had an index already)" if built < indexed else ""
        size, share = figures["index_bytes"], figures["index_bytes"] / figures["file_bytes"]
        shown = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.1f} KB"
        lines = [
            f"Indexed {_count(indexed, noun)} in {figures['seconds']:.1f} s{known}.",
            f"The index takes {shown}, {share:.1%} of their size, in {figures['folder']}",
        ]
    if figures.get("videos"):
        lines += [f"  {line}" for line in describe_videos(figures["videos"])]
    if figures.get("too_small"):
        lines.append(f"Too small to need one: {_count(figures['too_small'], 'JPEG')}.")
    if figures.get("other"):
        lines.append(
            f"Not indexed: {_count(figures['other'], 'image')} (CMYK, arithmetic or damaged JPEGs,"
            " or other formats). `stoker check` lists the damaged ones."
        )
    if figures["unreadable"]:
        lines.append(
            f"Could not read {_count(figures['unreadable'], 'sample')}. The first: "
            f"{figures['first_unreadable']}"
        )
    return "\n".join(lines).encode(errors="backslashreplace").decode()
