"""The clock readings of a streak: short steps in a row that each take one batch from one loader.

The model has just evicted the CPU caches, so each object that a hook touches costs about a
microsecond, and a system call eight. During a streak the hooks therefore only read the time into
this one object. Every step is still timed, and the timeline takes the rows over afterwards.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator
from time import thread_time

from .sources import Source

SHORTEST_BLOCKING_FETCH = 1e-3
MAX_UPDATES = 4  # in a step of a streak
_MAX_STEPS = 32  # settings and loaders are looked at only between streaks
_RECENT_STEPS = 100
_ROW = struct.Struct("6d")


def packed(rows: list[tuple[float, ...]]) -> str:
    """Writing the numbers in decimal would cost as much as taking them."""
    return b"".join(itertools.starmap(_ROW.pack, rows)).hex()


def unpacked(text: str) -> Iterator[tuple[float | str, ...]]:
    """Yields the fields of `assemble.steps.Row`."""
    for *times, trained_at in _ROW.iter_unpack(bytes.fromhex(text)):
        yield *times, 0.0, "", times[1] - trained_at


class Streak:
    """`source` is None between streaks. The other public fields describe the current step."""

    __slots__ = (
        *("source", "start", "fetch", "running", "backward", "trained_at", "updates"),
        *("is_in_loop", "reads_cpu", "room", "rows", "_mark", "_pace", "_long_fetches"),
    )

    def __init__(self) -> None:
        self.source: Source | None = None
        self.start = self.fetch = self.running = self.backward = self.trained_at = 0.0
        self.updates = self.room = 0
        self.is_in_loop = False  # during a streak, and in neither its fetch nor its backward pass
        self.reads_cpu = False  # before each fetch, since recent ones were long enough to block
        # Of each step: its start and end, fetch, fetch running, backward, and end of training.
        self.rows: list[tuple[float, ...]] = []
        self._mark, self._pace = (0.0, 0.0), 1.0
        self._long_fetches = (-_RECENT_STEPS, -_RECENT_STEPS)  # the last two steps with one

    def note_long_fetch(self, step: int) -> None:
        self._long_fetches = self._long_fetches[1], step

    def begin(self, source: Source, step: int, room: int, *times: float) -> None:
        """`times` are the start, length and running time of the first fetch, which is over."""
        self.start, self.fetch, self.running = times
        self.backward, self.updates, self.room = 0.0, 0, min(room, _MAX_STEPS)
        self.reads_cpu = step - self._long_fetches[0] < _RECENT_STEPS
        (wall, cpu), self._mark = self._mark, (self.start + self.fetch, thread_time())
        self._pace = min(1.0, (self._mark[1] - cpu) / (self._mark[0] - wall)) if wall else 1.0
        self.source, self.is_in_loop = source, True

    def running_in_fetch(self, step: int, cpu_before: float) -> float:
        """The CPU time of a long fetch. For one that came unexpected, it is an estimate."""
        if not self.reads_cpu:
            cpu_before = self._mark[1] + self._pace * (self.start - self._mark[0])
        self.note_long_fetch(step)
        return max(0.0, min(self.fetch, thread_time() - cpu_before))
