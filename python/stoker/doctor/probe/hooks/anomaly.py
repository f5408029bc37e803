"""Measures what PyTorch's anomaly detection spends on a traceback for each operation.

A timer around the formatting misses how much it slows the operations that follow, by evicting the
caches. So in a few steps the same tracebacks come from a table, and the steps can be compared.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any

from ..clocks import now
from ..session import Session

_TRIAL_STEPS = (9, 11, 13, 15)  # before the first streak


def _places(frame: FrameType | None) -> tuple[tuple[CodeType, int], ...]:
    places = []
    while frame:
        places.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return tuple(places)


def hook_anomalies(session: Session, tracebacks: Any) -> None:
    timeline = session.timeline
    known: dict[tuple[tuple[int, int], ...], list[str]] = {}
    alive = []  # the code whose ids are keys

    def timed(original: Any) -> Any:
        def format_stack() -> list[str]:
            start, key = now(), None
            if _TRIAL_STEPS[0] - 1 <= timeline.steps <= _TRIAL_STEPS[-1]:
                places = _places(sys._getframe(1))
                key = tuple([(id(code), offset) for code, offset in places])
                if key not in known:
                    alive.append(places)
                elif timeline.steps in _TRIAL_STEPS:
                    timeline.flags += "t" * ("t" not in timeline.flags)
                    return [*known[key]]
            lines = [line for line in original() if __file__ not in line]
            if key is not None:
                known[key] = [*lines]
            session.anomaly_seconds += now() - start
            return lines

        return format_stack

    session.patches.replace(tracebacks, "format_stack", timed)
