"""Sums the stack samples of a rank and its workers by role, period and stack."""

from __future__ import annotations

import bisect
import linecache
import re
from collections import defaultdict

from stoker.doctor.assemble.journals import Process
from stoker.doctor.record import Frame, Sample, Step

_CALL = re.compile(r"([A-Za-z_]\w*)\(")


class _Periods:
    def __init__(self, steps: tuple[Step, ...]) -> None:
        self._steps = steps
        self._starts = [step.start for step in steps]

    def at(self, time: float) -> str | None:
        """Returns the period at `time`, or None during a step that is not measured."""
        index = bisect.bisect_right(self._starts, time)
        if index == 0:
            return "start"
        step = self._steps[index - 1]
        if index == len(self._steps):
            if time > step.start + step.seconds:
                return "end"
        elif time > self._starts[index] - self._steps[index].pause_before:
            return "pause"
        return None if step.is_warm_up or step.is_replayed else "steps"


def _frame(package: str, file: str, function: str, line: int, path: str) -> Frame:
    # Native code has no frame, so the names that the line calls are the only clue to it. The rest
    # of the line is dropped, because reports get shared and source lines can hold secrets.
    calls = _CALL.findall(linecache.getline(path, line))
    return Frame(package, file, function, line, tuple(dict.fromkeys(calls)))


def _is_doctor_thread(frames: list[Frame], role: str) -> bool:
    outermost = next((frame for frame in frames if frame.file != "threading.py"), None)
    return role == "thread" and outermost is not None and outermost.package == "doctor"


def gather_samples(
    trainer: Process, workers: list[Process], steps: tuple[Step, ...], origin: float
) -> tuple[tuple[Frame, ...], tuple[Sample, ...]]:
    periods = _Periods(steps)
    places: dict[Frame, int] = {}
    totals: defaultdict[tuple[str, str, tuple[int, ...]], list[int]] = defaultdict(lambda: [0] * 4)
    for process in (trainer, *workers):
        by_stack: defaultdict[tuple[str, str, int], list[list[int]]] = defaultdict(list)
        for time, role, stack, *microseconds in process.topics["sample"]:
            period = periods.at(time - origin)
            if period == "steps" or (period and process is trainer and role != "thread"):
                by_stack[role, period, stack].append([1, *microseconds])
        frames = [_frame(*entry) for entry in process.topics["frame"]] if by_stack else []
        for (role, period, stack), rows in by_stack.items():
            seen = [frames[index] for index in process.topics["stack"][stack]]
            if _is_doctor_thread(seen, role):
                continue
            kept = [frame for frame in _since_fork(seen) if frame.package != "doctor"]
            key = tuple(places.setdefault(frame, len(places)) for frame in kept)
            total = totals[role if process is trainer else "worker", period, key]
            total[:] = map(sum, zip(total, *rows, strict=True))
    samples = [
        Sample(role, period, stack, count, wall / 1e6, running / 1e6, queueing / 1e6)
        for (role, period, stack), (count, wall, running, queueing) in totals.items()
        if stack
    ]
    return tuple(places), tuple(samples)


def _since_fork(stack: list[Frame]) -> list[Frame]:
    """A forked worker still has its parent's frames under its own."""
    forks = [i for i, frame in enumerate(stack) if frame.file == "multiprocessing/popen_fork.py"]
    return stack[forks[-1] :] if forks else stack
