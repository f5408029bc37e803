"""Chooses a safe moment for a host thread to fork."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class ForkGate:
    """Counts the threads that are running users' code, starting with the one that trains.

    A lock that is held during a fork stays locked in the child, as that of PyTorch's generator
    would during dropout. So we fork only when the count is 0, as it is while the loop waits for us.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._busy = 1

    def add(self, threads: int) -> None:
        with self._changed:
            self._busy += threads
            if self._busy <= 0:
                self._changed.notify_all()

    def open_for_good(self) -> None:
        self.add(-(2**30))

    @contextlib.contextmanager
    def quiet(self) -> Iterator[None]:
        """Waits until no thread is in users' code, and keeps them all out."""
        with self._changed:
            self._changed.wait_for(lambda: self._busy <= 0)
            yield
