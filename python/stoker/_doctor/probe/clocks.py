"""Splits a thread's time into running, queueing for a core, and being blocked."""

from __future__ import annotations

import ctypes
import os
import time

now = time.monotonic  # the same in every process of a machine

# Unlike os.pread this keeps the GIL. Giving it up would cost the training a second pause.
_pread = ctypes.PyDLL(None).pread
_pread.argtypes = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_long)
_pread.restype = ctypes.c_ssize_t


class ThreadClock:
    """Seconds that one thread has run and has queued. What the system does not tell is zero."""

    def __init__(self, clock_id: int | None) -> None:
        self._clock_id = clock_id
        self._buffer = ctypes.create_string_buffer(96)
        self._file = -1
        if clock_id is not None:
            task = ~(clock_id >> 3)  # how Linux makes clock ids
            try:
                self._file = os.open(f"/proc/self/task/{task}/schedstat", os.O_RDONLY)
            except OSError:
                self._file = -1

    def running(self) -> float:
        """Raises OSError once the thread has ended."""
        return 0.0 if self._clock_id is None else time.clock_gettime(self._clock_id)

    def queueing(self) -> float:
        size = _pread(self._file, self._buffer, len(self._buffer), 0)
        return int(self._buffer.raw[:size].split()[1]) * 1e-9 if size > 0 else 0.0

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1
