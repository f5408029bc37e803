"""Reads other threads' stacks atomically, without keeping any of their frames.

Reading another thread's frames allocates. Before Python 3.12 that can start a garbage collection,
whose finalisers give up the GIL: the thread then frees the frame being read, and the process
crashes. Asking for the clock of a thread that has just ended can crash too. And a frame that is
kept would keep its variables alive, to be finalised late and on the wrong thread. So each snapshot
is one chain of iterators written in C, during which the GIL is held and the collector is off.
"""

from __future__ import annotations

import gc
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import accumulate, chain, compress, islice, repeat, starmap, takewhile, tee
from operator import attrgetter, contains
from types import CodeType, FrameType
from typing import Any, TypeVar

T = TypeVar("T")
Place = tuple[CodeType, int]  # with the offset of the running instruction


def can_read_stacks() -> bool:
    """Python 3.11.0 shows frames that it is tearing down, and without a GIL no frame is stable."""
    return sys.version_info[:3] != (3, 11, 0) and getattr(sys, "_is_gil_enabled", lambda: True)()


def _lazy_call(function: Callable[[], T]) -> Iterator[T]:
    return starmap(function, [()])


def _snapshot(examine: Callable[[Iterator[int], Iterator[FrameType]], Iterator[T]]) -> dict[int, T]:
    """`examine` chains C iterators onto the threads' ids or their innermost frames.

    No other thread can see that the collector was off, or have its own setting undone.
    """
    frames: dict[int, FrameType] = {}
    results: dict[int, T] = {}
    ask, was_enabled = tee(_lazy_call(gc.isenabled))
    take = map(frames.update, _lazy_call(sys._current_frames))
    work = map(results.__setitem__, chain(frames), examine(chain(frames), chain(frames.values())))
    restore = chain(_lazy_call(frames.clear), starmap(gc.enable, compress([()], was_enabled)))
    try:
        deque(chain(ask, _lazy_call(gc.disable), take, work, restore), maxlen=0)
    finally:
        deque(restore, maxlen=0)
    return results


def _walks(innermost: Iterator[FrameType]) -> Iterator[Any]:
    """Maps each frame to an iterator over it and its callers."""
    steps = map(chain, map(repeat, innermost, repeat(1)), repeat(repeat("f_back")))
    return map(takewhile, repeat(bool), map(accumulate, steps, repeat(getattr)))


def current_stacks(deepest: int) -> dict[int, list[Place]]:
    """The stack of each thread that is running Python, innermost first, by thread id."""

    def examine(_: Iterator[int], frames: Iterator[FrameType]) -> Iterator[list[Any]]:
        walks = map(islice, _walks(frames), repeat(deepest))
        return map(list, map(map, repeat(attrgetter("f_code", "f_lasti")), walks))

    return _snapshot(examine)


def is_running(call: FrameType) -> bool:
    """Whether `call` is on any thread's stack. Where they cannot be read, on this thread's."""
    if not can_read_stacks():
        return call in next(_walks(iter([sys._getframe(1)])))
    return any(_snapshot(lambda _, frames: map(contains, _walks(frames), repeat(call))).values())


def cpu_clock_ids() -> dict[int, int]:
    """The CPU clock of each thread that is running Python, by thread id."""
    if not hasattr(time, "pthread_getcpuclockid") or not can_read_stacks():
        return {}
    return _snapshot(lambda threads, _: map(time.pthread_getcpuclockid, threads))
