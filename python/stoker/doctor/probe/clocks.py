"""Splits a thread's time into running, queueing for a core, and being blocked."""

from __future__ import annotations

import ctypes
import os
import time

now = time.monotonic  # the same in every process of a machine

TIME_PER_COST = 200  # seconds between measurements for each second they cost, so 0.5% of a core
LONG_FETCH = 1e-3  # a shorter one is taken to be computing throughout
_READ_EVERY, _RECENT = 0.03, 0.25

# Unlike those of `os`, these calls keep the GIL. Giving it up would cost the training a pause.
_libc = ctypes.PyDLL(None)
_libc.read.argtypes = (ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)
_libc.read.restype = ctypes.c_ssize_t
_Text = ctypes.c_char * 128


def read_numbers(path: bytes) -> list[int]:
    """The numbers in a short file of /proc, or none if it cannot be read."""
    # Not kept open: the script may be short of descriptors, or close all and reuse ours.
    if (file := _libc.open(path, os.O_RDONLY | os.O_CLOEXEC)) < 0:
        return []
    text = _Text()
    _libc.read(file, text, len(text) - 1)
    _libc.close(file)
    return list(map(int, text.value.split()))


class ThreadClock:
    """Seconds that one thread has run and has queued. Zero where the system has no counter."""

    def __init__(self, clock_id: int | None) -> None:
        self._clock_id = clock_id
        task = ~((clock_id or 0) >> 3)  # Linux encodes the thread id in the clock id
        self._path = b"/proc/self/task/%d/schedstat" % task

    def running(self) -> float:
        """Raises OSError once the thread has ended."""
        return 0.0 if self._clock_id is None else time.clock_gettime(self._clock_id)

    def queueing(self) -> float:
        numbers = read_numbers(self._path)
        return numbers[1] * 1e-9 if numbers else 0.0


class FetchClock:
    """The training thread's CPU time in its long fetches, which tells computing from blocking.

    Reading it is a system call, which costs as much as all the rest of a short step's timing. So
    it is read before every fetch only while long ones keep coming. For a long one that comes
    unexpected, its value at the start is estimated from the reading of a moment ago.
    """

    __slots__ = ("_cpu", "_last_long", "_pace", "_read_at", "_reads_all_until", "due")

    def __init__(self) -> None:
        self.due = 0.0  # call `read` before a fetch that starts later than this
        self._read_at = self._cpu = self._reads_all_until = self._last_long = 0.0
        self._pace = 1.0

    def read(self, moment: float) -> None:
        before, self._cpu = self._cpu, time.thread_time()
        if moment > self._read_at + _READ_EVERY / 2:
            self._pace = min(1.0, max(0.0, self._cpu - before) / (moment - self._read_at))
        self._read_at = moment
        self.due = moment + _READ_EVERY * (moment > self._reads_all_until)

    def running(self, start: float, seconds: float) -> float:
        before = self._cpu + self._pace * (start - self._read_at)
        self._cpu, self._read_at = time.thread_time(), start + seconds
        if start < self._last_long + _RECENT:
            self._reads_all_until, self.due = self._read_at + _RECENT, 0.0
        self._last_long = self._read_at
        return max(0.0, min(seconds, self._cpu - before))
