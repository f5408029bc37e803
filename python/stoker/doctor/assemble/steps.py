"""Turns the timeline's rows into steps, marking warm-up and pauses and using device times."""

from __future__ import annotations

import dataclasses
import math
import statistics
from collections import defaultdict
from typing import NamedTuple

from stoker.doctor.assemble.journals import Process
from stoker.doctor.probe.layers.eager import INSPECTED_STEPS
from stoker.doctor.record import Step

_STALL_RATIO, _SHORTEST_STALL = 4, 0.03


class Row(NamedTuple):
    """`closing` is the time that the loader took to end the previous epoch.

    Flags are letters: e opens an epoch, s has a new shape, w is warm-up, r is replayed, and t
    is a trial of anomaly detection without its tracebacks.
    """

    start: float
    end: float
    fetch: float
    fetch_running: float
    backward: float
    closing: float
    flags: str
    after_update: float = 0.0
    batches: int = 1


def warm_up_steps(count: int, workers: int) -> int:
    """Counts enough steps to use up the batches prefetched while the first step compiled."""
    return max(INSPECTED_STEPS[-1] + 1, min(count // 4, max(8, 4 * workers)))


def _late_warm_up(rows: list[Row], warm_up: int) -> set[int]:
    """Finds the steps slowed by compiling one new shape, such as an epoch's short last batch."""
    inner = {i for i, row in enumerate(rows) if i >= warm_up and "e" not in row.flags}
    new = {i for i in inner if "s" in rows[i].flags}
    return {*new, *(i + 1 for i in new)} & inner if len(new) == 1 else set()


def _without_epoch_ends(rows: list[Row]) -> list[Row]:
    """A loop that leaves before its loader is exhausted, as Lightning's does, gives no sign of
    where its last step ends. That step is cut to the usual length."""
    is_open_ended = ["e" in row.flags and not row.closing for row in rows[1:]] + [True]
    usual = [r.end - r.start - r.fetch for r, o in zip(rows, is_open_ended, strict=True) if not o]
    if not usual:
        return rows
    longest = 1.5 * statistics.median(usual)
    cuts = [
        max(0.0, min(row.end - row.start - row.fetch - longest, row.after_update or math.inf))
        * open_ended
        for row, open_ended in zip(rows, is_open_ended, strict=True)
    ]
    return [
        row._replace(end=row.end - cut, after_update=max(0.0, row.after_update - cut))
        for row, cut in zip(rows, cuts, strict=True)
    ]


def _with_stalls(steps: list[Step]) -> tuple[Step, ...]:
    usual = statistics.median([step.seconds for step in steps if step.is_measured] or [0.0])
    limit = max(_STALL_RATIO * usual, usual + _SHORTEST_STALL)
    return tuple(
        dataclasses.replace(step, is_stall=True)
        if step.is_measured and step.seconds > limit
        else step
        for step in steps
    )


def saved_in_trial(process: Process) -> float:
    """How much shorter the forward passes of the trial steps were than those just before them."""
    rows = [Row(*row) for row in process.topics["step"][:100]]
    forward = [row.end - row.start - row.fetch - row.backward - row.after_update for row in rows]
    saved = [forward[i - 1] - forward[i] for i, row in enumerate(rows) if i and "t" in row.flags]
    return statistics.median(saved) if len(saved) > 2 else 0.0


def graph_waits(process: Process) -> tuple[float, float] | None:
    """If a graph fetches the batches: the share of its time that it waits, and a call's batches."""
    if not (stretches := process.topics["graph_wait"]):
        return None
    seconds, waiting, batches = zip(*stretches, strict=True)
    return min(1.0, max(0.0, sum(waiting) / sum(seconds))), statistics.median(batches)


def build_steps(process: Process, origin: float, workers: int) -> tuple[Step, ...]:
    rows = [Row(*row) for row in process.topics["step"]]
    if rows and "keras" not in process.facts and any(row.fetch for row in rows):
        rows = _without_epoch_ends(rows)
    if waits := graph_waits(process):
        rows = [row._replace(fetch=waits[0] * (row.end - row.start)) for row in rows]
    device = defaultdict(list)  # a step of several batches has an entry for each
    for index, *times in process.topics["device"]:
        device[index].append(times)
    warm_up = warm_up_steps(sum("r" not in row.flags for row in rows), workers)
    late = _late_warm_up(rows, warm_up)
    steps = []
    for index, row in enumerate(rows):
        # Ending one epoch's workers is part of the cost of starting the next's.
        pause = max(0.0, row.start - rows[index - 1].end - row.closing) if index else 0.0
        seconds, fetch = row.end - row.start + row.closing, row.fetch + row.closing
        wait = fetch
        if index in device:
            busy, idle = map(sum, zip(*device[index], strict=True))
            pause = min(pause, idle)
            seconds, wait = busy + idle - pause, min(fetch, idle - pause)
        steps.append(
            Step(
                start=row.start - origin,
                seconds=seconds,
                fetch=fetch,
                wait=wait,
                fetch_running=row.fetch_running,
                backward=row.backward,
                pause_before=pause,
                opens_epoch="e" in row.flags,
                has_new_shape="s" in row.flags,
                is_warm_up=index < warm_up or index in late or bool({"w", "t"} & {*row.flags}),
                is_replayed="r" in row.flags,
                batches=max(1, row.batches),
                after_update=row.after_update,
            )
        )
    return _with_stalls(steps)
