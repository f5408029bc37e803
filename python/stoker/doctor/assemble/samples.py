"""Sums the stack samples of a rank and its workers by role, period, state and stack."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from stoker.doctor.assemble.flow import trace_flow
from stoker.doctor.assemble.frames import build_frame
from stoker.doctor.assemble.journals import Process
from stoker.doctor.probe.timeline import COLLECTING, NO_GRADIENTS, TRAINING
from stoker.doctor.record import MIN_STEPS, Frame, Rank, Sample, Step
from stoker.doctor.verdict import stacks

Moment = tuple[str, int, bool, bool]  # the period, quarter, `in_stall` and `is_after_update`
Entry = Sequence[Any]  # the arguments of `build_frame`
_FORK = ("multiprocessing/popen_fork.py", "multiprocessing/process.py")


class _Periods:
    def __init__(self, steps: tuple[Step, ...]) -> None:
        self._steps = steps
        self._starts = [step.start for step in steps]
        measured = [index for index, step in enumerate(steps) if step.is_measured]
        self._quarters = {index: 4 * place // len(measured) for place, index in enumerate(measured)}

    def at(self, time: float) -> Moment | None:
        """Returns None during a step that is not measured."""
        index = bisect.bisect_right(self._starts, time)
        if index == 0:
            return "start", 0, False, False
        step = self._steps[index - 1]
        end = step.start + step.seconds
        if index == len(self._steps):
            if time > end:
                return "end", 0, False, False
        elif time > (end := self._starts[index] - self._steps[index].pause_before):
            is_kept = self._steps[index].is_measured
            return ("pause", self._quarters[index], False, False) if is_kept else None
        if not step.is_measured:  # without enough others, it still shows where the time goes
            return ("start", 0, False, False) if len(self._quarters) < MIN_STEPS else None
        return "steps", self._quarters[index - 1], step.is_stall, time > end - step.after_update


class FrameTable:
    """Numbers a rank's frames, and remembers where the user's files are."""

    def __init__(self) -> None:
        self.paths: dict[str, str] = {}
        self._places: dict[Frame, int] = {}

    @property
    def frames(self) -> tuple[Frame, ...]:
        return tuple(self._places)

    def number(self, entries: Iterable[Entry]) -> tuple[int, ...]:
        kept = [entry for entry in _since_fork(list(entries)) if entry[0] != "doctor"]
        self.paths.update({file: path for package, file, path, *_ in kept if not package})
        frames = (build_frame(*entry) for entry in kept)
        return tuple(self._places.setdefault(frame, len(self._places)) for frame in frames)


def _since_fork(entries: list[Entry]) -> list[Entry]:
    """A forked worker still has its parent's frames under its own."""
    calls = enumerate(itertools.pairwise(entry[1] for entry in entries))
    forks = [i for i, files in calls if files == _FORK]
    return entries[forks[-1] :] if forks else entries


def _entries(process: Process, stack: int) -> list[Entry]:
    return [process.topics["frame"][index] for index in process.topics["stack"][stack]]


def _is_doctor_thread(entries: list[Entry]) -> bool:
    return next((e[0] for e in entries if e[1] != "threading.py"), "") == "doctor"


def with_samples(
    rank: Rank, table: FrameTable, trainer: Process, workers: list[Process], origin: float
) -> Rank:
    periods = _Periods(rank.steps)
    totals: defaultdict[Sample, list[int]] = defaultdict(lambda: [0] * 4)
    for process in (trainer, *workers):
        groups = defaultdict(list)
        for time, role, stack, wall, running, queueing, state, device in process.topics["sample"]:
            if (moment := periods.at(time - origin)) is None:
                continue
            if process is trainer and role != "thread":
                groups[stack, role, moment, state, device].append([1, wall, running, queueing])
            elif moment[0] == "steps":
                key = stack, role, ("steps", 0, False, False), "", ""
                groups[key].append([1, wall, running, queueing])
        numbered: dict[int, tuple[int, ...]] = {}
        for (stack, role, moment, state, device), rows in groups.items():
            if role == "thread" and _is_doctor_thread(_entries(process, stack)):
                continue
            if stack not in numbered:
                numbered[stack] = table.number(_entries(process, stack))
            named = role if process is trainer else "worker"
            blank = Sample(
                named, moment[0], numbered[stack], 0, 0, 0, 0, state, device, *moment[1:]
            )
            totals[blank][:] = map(sum, zip(totals[blank], *rows, strict=True))
    samples = [
        dataclasses.replace(
            blank, count=count, seconds=wall / 1e6, running=running / 1e6, queueing=queueing / 1e6
        )
        for blank, (count, wall, running, queueing) in totals.items()
        if blank.stack
    ]
    calls = defaultdict(list)
    for state, stack in trainer.topics["call"]:
        calls[state].append(table.number(_entries(trainer, stack)))
    rank = dataclasses.replace(
        rank,
        frames=table.frames,
        samples=tuple(samples),
        training_calls=tuple(filter(None, calls[TRAINING])),
        inference_calls=tuple(filter(None, calls[NO_GRADIENTS])),
    )
    return with_flow(rank, table)


def with_flow(rank: Rank, table: FrameTable) -> Rank:
    """Adds the lines that feed the model, and those that update it from its own results."""
    training = [tuple(rank.frames[index] for index in stack) for stack in rank.training_calls]
    for sample in rank.samples:
        if sample.period == "steps" and sample.role == "loop" and sample.state != COLLECTING:
            stack = tuple(rank.frames[index] for index in sample.stack)
            if sample.state == TRAINING or stacks.is_backward(stack):
                training.append(stack)
    on_the_way = {frame.where for stack in training for frame in stack if frame.is_users}
    inputs, updates = [], []
    for file, path in table.paths.items():
        flow = trace_flow(path, _lines_in(file, on_the_way), _lines_in(file, rank.model_lines))
        inputs += [f"{file}:{line}" for line in sorted(flow.inputs)]
        updates += [f"{file}:{line}" for line in sorted(flow.updates)]
    return dataclasses.replace(rank, input_lines=tuple(inputs), update_lines=tuple(updates))


def _lines_in(file: str, places: Collection[str]) -> set[int]:
    parts = (place.rpartition(":") for place in places)
    return {int(line) for name, _, line in parts if name == file}
