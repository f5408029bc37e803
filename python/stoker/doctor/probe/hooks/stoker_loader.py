"""stoker's own loader, which times its stages itself."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from ..session import Session


def _describe(loader: Any) -> dict[str, Any]:
    stats = loader.stats()
    if loader.pipeline._info.source == "dataset":
        del stats["stages"]["read"]  # it only waits for the Python stage
    stages = [
        {
            "name": name,
            "kind": name,
            "seconds": stage["wall_seconds"],
            "running": stage["cpu_seconds"],
            "parallelism": stats["threads"],
        }
        for name, stage in stats["stages"].items()
    ]
    settings = {"threads": stats["threads"], "batch_size": loader.batch_size}
    settings["pipeline"] = " ".join(repr(loader.pipeline).split())[:2000]
    return {
        "workers": stats["threads"],
        "settings": settings,
        "batches": stats["batches"],
        "stages": stages,
    }


def hook_stoker(session: Session, module: Any) -> None:
    def describe(loader: Any) -> dict[str, Any]:
        pipeline = loader.pipeline
        if pipeline._info.source in ("videos", "video_field"):  # The first is the one that trains.
            session.experiments.setdefault("the videos", lambda: measure_videos(pipeline))
        return _describe(loader)

    def measure_videos(pipeline: Any) -> None:
        from stoker._tools.video.groups import clip_cost

        if cost := clip_cost(pipeline):
            session.fact("videos", dataclasses.asdict(cost))

    def fetch(loader: Any, produce: Callable[[Any], Any], owner: Any) -> Any:
        source = session.timeline.source_of(loader, "stoker", describe)
        return session.timeline.fetch(source, "batch", produce, owner)

    def next_batch(original: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        return fetch(loader, lambda owner: original(owner, *args, **kwargs), loader)

    def next_of_epoch(original: Any, epoch: Any) -> Any:
        return fetch(epoch._loader, original, epoch)

    session.patches.wrap(module.EpochIterator, "__next__", next_of_epoch)  # sees the epoch end
    session.patches.wrap(module.Loader, "_next_batch", next_batch)
