"""Has the sampler get the GIL when it asks for it, and not where the program next gives it up.

A thread waits for Python's switch interval, usually 5 ms, before it demands the GIL. Samples would
therefore gather in calls that release it, which would be blamed for the pure Python before them.
"""

from __future__ import annotations

import ctypes
import sys

# A waiting thread wakes once in each interval, so the shorter one is costly through a long C call.
PROMPT, SHORT = 1e-5, 1.5e-4
_PR_SET_TIMERSLACK = 29


def sharpen_timers() -> None:
    """Linux otherwise lets each timed wait of this thread run 50 microseconds over."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1000))


class SwitchInterval:
    def __init__(self) -> None:
        self._usual = sys.getswitchinterval()

    @property
    def is_shortened(self) -> bool:
        return any(abs(sys.getswitchinterval() - own) < 2e-6 for own in (PROMPT, SHORT))

    def set(self, seconds: float | None) -> None:
        """None restores the interval that the program had, or has chosen since."""
        current = sys.getswitchinterval()
        if not self.is_shortened:
            self._usual = current
        if (wanted := seconds or self._usual) != current:
            sys.setswitchinterval(wanted)
