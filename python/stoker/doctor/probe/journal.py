"""Each process appends what it measures to a file of its own, so a crash loses only the tail."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec

P = ParamSpec("P")


class Journal:
    """Entries are `(topic, value)` pairs. Any thread may add one; `flush` writes them as a line."""

    def __init__(self, folder: str) -> None:
        self.is_abandoned = False  # the folder was removed, as when a worker outlives the watch
        self._path = os.path.join(folder, f"{os.getpid()}.jsonl")
        os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600))
        self.entries: deque[tuple[str, Any]] = deque()

    def add(self, topic: str, value: Any) -> None:
        self.entries.append((topic, value))

    def flush(self) -> None:
        # Not kept open: a script that closes all descriptors would get our lines in its own file.
        try:
            file = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        except OSError as error:
            self.is_abandoned = isinstance(error, FileNotFoundError)
            return
        with contextlib.suppress(OSError), open(file, "wb", buffering=0) as lines:  # a full disk
            if entries := [self.entries.popleft() for _ in range(len(self.entries))]:
                lines.write(json.dumps(entries, default=str).encode() + b"\n")

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A measurement that fails is reported, and the training goes on."""
        try:
            yield
        except Exception as error:
            self.problem(what, error)

    def guarded(self, what: str, measure: Callable[P, object]) -> Callable[P, None]:
        """Wraps `measure` so that its first failure is reported and later calls do nothing."""
        failed = False

        @functools.wraps(measure)
        def call(*args: P.args, **kwargs: P.kwargs) -> None:
            nonlocal failed
            if not failed:
                try:
                    measure(*args, **kwargs)
                except Exception as error:
                    failed = True
                    self.problem(what, error)

        return call

    def problem(self, what: str, error: Exception) -> None:
        reason = str(error).strip().partition("\n")[0][:120]
        self.add("problem", f"Could not measure {what} ({type(error).__name__}: {reason}).")
