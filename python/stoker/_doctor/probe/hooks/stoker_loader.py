"""stoker's own loader, which times its stages itself."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from ..sources import Source
from ..timeline import Event

if TYPE_CHECKING:
    from ..session import Session


def _describe(loader: Any) -> dict[str, Any]:
    stats = loader.stats()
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
    return {"workers": stats["threads"], "batches": stats["batches"], "stages": stages}


def install(session: Session, module: Any) -> None:
    sources: weakref.WeakKeyDictionary[Any, Source] = weakref.WeakKeyDictionary()

    def next_batch(original: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
        if loader not in sources:
            sources[loader] = Source("stoker", loader, _describe)
        return session.timeline.fetch(
            sources[loader], Event.BATCH, lambda: original(loader, *args, **kwargs)
        )

    session.patches.wrap(module.Loader, "_next_batch", next_batch)
