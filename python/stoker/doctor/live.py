"""Follows a run while it goes on, by reading its journals."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stoker.doctor.assemble import build_run
from stoker.doctor.assemble.journals import JournalReader, Process
from stoker.doctor.probe.clocks import now
from stoker.doctor.record import MIN_STEPS, Machine, Run
from stoker.doctor.report import text
from stoker.doctor.verdict import diagnose, tables
from stoker.doctor.verdict.measures import Measures

NOTICE_SECONDS = 60.0
_KEPT_STEPS = 300  # more than any warm-up, which is counted from the first of them


@dataclass(frozen=True)
class Breakdown:
    step: int  # the number of steps so far
    step_seconds: float
    phases: dict[str, float]  # seconds for each step


def _run_so_far(processes: list[Process], origin: float) -> Run:
    return build_run(processes, (), (origin, now()), "stopped", Machine(), ())


class Follower:
    """Gives the breakdown of the first rank's steps since the last call of `poll`."""

    def __init__(self, folder: Path, origin: float) -> None:
        self._reader, self._origin = JournalReader(folder), origin
        self._reported = 0
        self._forgotten = 0  # steps that were reported, and dropped so that a poll stays cheap

    def poll(self) -> Breakdown | None:
        """Returns None until there are enough new steps."""
        processes = self._reader.read()
        if max((len(p.topics["step"]) for p in processes), default=0) < self._reported + MIN_STEPS:
            return None
        run = _run_so_far(processes, self._origin)
        rank = run.ranks[0]
        steps = tuple(step for step in rank.steps[self._reported :] if step.is_measured)
        if len(steps) < MIN_STEPS:
            return None
        measures = Measures(run, dataclasses.replace(rank, steps=steps), is_excerpt=True)
        count, self._reported = self._forgotten + len(rank.steps), len(rank.steps)
        end = self._origin + steps[-1].start + steps[-1].seconds
        for process in processes:  # the next breakdown is of later samples only
            process.topics["sample"][:] = [s for s in process.topics["sample"] if s[0] > end]
        phases = {phase.name: phase.seconds for phase in tables.phases(measures)}
        self._forget(processes, max(0, self._reported - _KEPT_STEPS))
        return Breakdown(count, measures.step, phases)

    def _forget(self, processes: list[Process], count: int) -> None:
        for topics in (process.topics for process in processes):
            del topics["step"][:count], topics["memory"][:]
            device = topics["device"]
            device[:] = [(step - count, *times) for step, *times in device if step >= count]
        self._reported -= count
        self._forgotten += count


@contextlib.contextmanager
def no_step_notice(folder: Path, origin: float) -> Iterator[None]:
    """If a minute passes without a step, says so on standard error, and where the time has gone."""

    def notify() -> None:
        processes = JournalReader(folder).read()
        if not any(process.topics["step"] for process in processes):
            lines = text.time_lines(diagnose(_run_so_far(processes, origin)))
            opening = (
                "stoker doctor: no training step was seen in the first minute; still watching."
            )
            print(text.wrap(["", opening, *lines]), file=sys.stderr, flush=True)

    timer = threading.Timer(max(0.0, origin + NOTICE_SECONDS - now()), notify)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
