"""Notes which video files a job has open. That needs no hook in the library that reads them."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable

from stoker._sources.video.source import VIDEO_EXTENSIONS
from stoker.doctor.probe.clocks import now

_ENOUGH_FILES = 8


class OpenVideos:
    """It needs Linux's /proc, and finds nothing without it."""

    def __init__(self) -> None:
        self.paths: dict[str, None] = {}
        self._next_look = 0.0

    def look(self, pids: Iterable[int], time_per_cost: float) -> None:
        if len(self.paths) >= _ENOUGH_FILES or now() < self._next_look:
            return
        started = time.thread_time()
        for pid in pids:
            with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
                for descriptor in descriptors:
                    with contextlib.suppress(OSError):  # It has been closed since.
                        self._note(descriptor)
        self._next_look = now() + time_per_cost * (time.thread_time() - started)

    def _note(self, descriptor: os.DirEntry[str]) -> None:
        path = os.readlink(descriptor.path)
        if not path.lower().endswith(VIDEO_EXTENSIONS) or len(self.paths) >= _ENOUGH_FILES:
            return
        # The link's mode is the descriptor's, and a video that is being written is no input.
        is_written = descriptor.stat(follow_symlinks=False).st_mode & 0o200
        if descriptor.is_file() and not is_written:
            self.paths[path] = None
