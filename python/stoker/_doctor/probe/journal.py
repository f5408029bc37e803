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
        path = os.path.join(folder, f"{os.getpid()}.jsonl")
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._entries: deque[tuple[str, Any]] = deque()

    def add(self, topic: str, value: Any) -> None:
        self._entries.append((topic, value))

    def flush(self) -> None:
        entries = []
        with contextlib.suppress(IndexError):
            while True:
                entries.append(self._entries.popleft())
        if entries:
            with contextlib.suppress(OSError):  # a full disk must not end the training
                os.write(self._file, json.dumps(entries, default=str).encode() + b"\n")

    def is_abandoned(self) -> bool:
        """Whether the folder was removed, as when a worker outlives the watch."""
        return os.fstat(self._file).st_nlink == 0

    def close(self) -> None:
        os.close(self._file)
        self._file = -1

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A measurement that fails is reported, and the training goes on."""
        try:
            yield
        except Exception as error:
            self.problem(what, error)

    def guarded(self, what: str, measure: Callable[P, object]) -> Callable[P, None]:
        """`measure` as by `attempt`, except that it is not tried again once it has failed."""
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
