"""Tells a thread that waits for native threads, as a tokenizer's caller does, from one that waits
for storage. py-spy sees both as idle. This needs Linux's /proc.
"""

from __future__ import annotations

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from pathlib import Path

_MIN_SHARE = 0.8  # OpenMP's threads spin for a while after each operation, and so explain less


def _running_threads(pid: int) -> frozenset[int]:
    running = set()
    for name in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError):  # it has just ended
            after_name = Path(f"/proc/{pid}/task/{name}/stat").read_bytes().rpartition(b")")[2]
            if after_name.startswith(b" R"):
                running.add(int(name))
    return frozenset(running)


class NativeThreads:
    def __init__(self) -> None:
        self._while_blocked: defaultdict[int, Counter[frozenset[int]]] = defaultdict(Counter)

    def sample(self, pids: Iterable[int]) -> None:
        for pid in pids:
            with contextlib.suppress(OSError):
                if pid not in (running := _running_threads(pid)):
                    self._while_blocked[pid][running] += 1

    def busy_share(self, pid: int, python_threads: Set[int]) -> float:
        """Returns the share of the main thread's blocked time in which a native thread ran."""
        seen = self._while_blocked[pid]
        busy = sum(count for running, count in seen.items() if running - python_threads)
        share = busy / max(1, seen.total())
        return share if share >= _MIN_SHARE else 0.0
