"""Looks at other threads while they cannot run.

Reading another thread's frames allocates. Before Python 3.12 that can start a garbage collection,
whose finalisers give up the GIL: the thread then frees the frame being read, and the process
crashes. Asking for the clock of a thread that has just ended can crash too. So each look is one
chain of iterators written in C, during which the GIL is held and the collector is off.
"""

from __future__ import annotations

import gc
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import accumulate, chain, compress, islice, repeat, starmap, takewhile, tee
from types import FrameType
from typing import TypeVar

T = TypeVar("T")


def _later(function: Callable[[], T]) -> Iterator[T]:
    return starmap(function, [()])


def _uninterrupted(work: Iterator[T]) -> list[T]:
    """No other thread can see that the collector was off, or have its own setting undone."""
    results: list[T] = []
    ask, was_enabled = tee(_later(gc.isenabled))
    restore = starmap(gc.enable, compress([()], was_enabled))
    try:
        deque(chain(ask, _later(gc.disable), map(results.append, work), restore), maxlen=0)
    finally:
        deque(restore, maxlen=0)
    return results


def current_frames() -> dict[int, FrameType]:
    """The innermost frame of each thread that is running Python, by thread id."""
    return _uninterrupted(_later(sys._current_frames))[0]


def stack_of(frame: FrameType, most: int | None = None) -> list[FrameType]:
    """`frame` and its callers, innermost first."""
    callers = accumulate(repeat("f_back"), getattr, initial=frame)
    return _uninterrupted(islice(takewhile(bool, callers), most))


def cpu_clock_ids() -> dict[int, int]:
    """The CPU clock of each thread that is running Python, by thread id."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return {}
    threads, again = tee(chain.from_iterable(_later(sys._current_frames)))
    return dict(_uninterrupted(zip(threads, map(time.pthread_getcpuclockid, again), strict=True)))
