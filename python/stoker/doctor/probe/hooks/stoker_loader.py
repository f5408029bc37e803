"""stoker's own loader, which times its stages itself."""

from __future__ import annotations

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
    def fetch(loader: Any, produce: Callable[[Any], Any], owner: Any) -> Any:
        source = session.timeline.source_of(loader, "stoker", _describe)
        return session.timeline.fetch(source, "batch", produce, owner)

    def next_batch(original: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        return fetch(loader, lambda owner: original(owner, *args, **kwargs), loader)

    def next_of_epoch(original: Any, epoch: Any) -> Any:
        return fetch(epoch._loader, original, epoch)

    session.patches.wrap(module.EpochIterator, "__next__", next_of_epoch)  # sees the epoch end
    session.patches.wrap(module.Loader, "_next_batch", next_batch)
