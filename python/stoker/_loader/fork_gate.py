"""Chooses a safe moment for a host thread to fork."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class ForkGate:
    """Counts the threads that are running users' code, starting with the one that trains.

    A child keeps for ever any lock that was held when it forked, such as the lock of PyTorch's
    generator during dropout. The count falls to 0 at the latest when the loop waits for a batch.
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
