"""The clock readings of a streak: short steps in a row that each take one batch from one loader.

The model has just evicted the CPU caches, so each object that a hook touches costs about a
microsecond. During a streak the hooks therefore only read the time into this one object.
Every step is still timed, and the timeline takes the rows over afterwards.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator

from .sources import Source

MAX_UPDATES = 4  # in a step of a streak
_MAX_STEPS = 32  # settings and loaders are looked at only between streaks
_ROW = struct.Struct("6d")


def packed(rows: list[tuple[float, ...]]) -> str:
    """Writing the numbers in decimal would cost as much as taking them."""
    return b"".join(itertools.starmap(_ROW.pack, rows)).hex()


def unpacked(text: str) -> Iterator[tuple[float | str, ...]]:
    """Yields the fields of `assemble.steps.Row`."""
    for *times, trained_at in _ROW.iter_unpack(bytes.fromhex(text)):
        yield *times, 0.0, "", times[1] - trained_at


class Streak:
    """`source` is None between streaks. The times are those of the current step."""

    __slots__ = (
        *("source", "start", "fetch", "running", "backward", "trained_at", "updates"),
        *("is_in_loop", "room", "rows"),
    )

    def __init__(self) -> None:
        self.source: Source | None = None
        self.start = self.fetch = self.running = self.backward = self.trained_at = 0.0
        self.updates = self.room = 0
        self.is_in_loop = False  # during a streak, and in neither its fetch nor its backward pass
        # Of each step: its start and end, fetch, fetch running, backward, and end of training.
        self.rows: list[tuple[float, ...]] = []

    def begin(self, source: Source, room: int, *times: float) -> None:
        """`times` are the start, length and running time of the first fetch, which is over."""
        self.start, self.fetch, self.running = times
        self.backward, self.updates, self.room = 0.0, 0, min(room, _MAX_STEPS)
        self.source, self.is_in_loop = source, True
