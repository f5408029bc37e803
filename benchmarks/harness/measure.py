"""Runs benchmarks and probes. The results are plain data, as they are saved in JSON."""

from __future__ import annotations

import contextlib
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.environments import NotRunError, python_of, versions
from benchmarks.harness.process import Worker
from benchmarks.harness.workload import Benchmark, Contender, Probe, Setting

Turn = dict[str, float]


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}


def rate(turns: Sequence[Turn], clock: str) -> float:
    # A turn can be shorter than one tick of the CPU clock.
    seconds = max(sum(turn[f"{clock}_seconds"] for turn in turns), 1e-9)
    return sum(turn["samples"] for turn in turns) / seconds


def ratio(subject: Sequence[Turn], other: Sequence[Turn], clock: str) -> dict[str, float]:
    """Round by round, so that a slow minute on the machine falls on both."""
    rounds = zip(subject, other, strict=True)
    return spread([rate([ours], clock) / rate([theirs], clock) for ours, theirs in rounds])


class Entry:
    """A contender during a benchmark."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.workers: list[Worker] = []
        self.turns: list[Turn] = []
        self.memory_bytes = 0
        self.failure: str | None = None

    def start(self, benchmark: Benchmark, setting: Setting, stack: contextlib.ExitStack) -> None:
        try:
            python = python_of(self.contender.environment, setting.folder)
            for _ in range(self.contender.processes):
                worker = Worker(python, self.contender.run, (benchmark.warm_up, setting.seconds))
                self.workers.append(stack.enter_context(worker))
                worker.finish_turn()
        except NotRunError as error:
            self.failure = str(error)

    def take_turn(self) -> None:
        if self.failure:
            return
        cpu_before = self._cpu_seconds()
        for worker in self.workers:
            worker.start_turn()
        try:
            turns = [worker.finish_turn() for worker in self.workers]
        except NotRunError as error:
            self.failure = str(error)
            return
        self.turns.append(
            {
                "samples": sum(turn["samples"] for turn in turns),
                "wall_seconds": statistics.mean(turn["wall_seconds"] for turn in turns),
                "cpu_seconds": self._cpu_seconds() - cpu_before,
            }
        )
        memory = sum(worker.memory_bytes() for worker in self.workers)
        self.memory_bytes = max(self.memory_bytes, memory)

    def row(self, subjects: Sequence[Entry], clock: str, folder: Path) -> dict[str, Any]:
        contender = self.contender
        row = {"label": contender.label, "note": contender.note, "subject": contender.subject}
        if self.failure:
            return row | {"not_run": self.failure}
        return row | {
            "versions": versions(contender.environment, folder),
            "per_cpu_second": rate(self.turns, "cpu"),
            "per_second": rate(self.turns, "wall"),
            "peak_memory_bytes": self.memory_bytes,
            "ratios": {
                subject.contender.label: ratio(subject.turns, self.turns, clock)
                for subject in subjects
                if subject is not self
            },
            "turns": self.turns,
        }

    def _cpu_seconds(self) -> float:
        return sum(worker.cpu_seconds() for worker in self.workers)


def run_benchmark(
    benchmark: Benchmark, contenders: Sequence[Contender], setting: Setting
) -> dict[str, Any]:
    entries = [Entry(contender) for contender in contenders]
    with contextlib.ExitStack() as stack:
        for entry in entries:
            print(f"{benchmark.name}: starting {entry.contender.label}", file=sys.stderr)
            entry.start(benchmark, setting, stack)
        for number in range(setting.rounds):
            print(f"{benchmark.name}: round {number + 1} of {setting.rounds}", file=sys.stderr)
            for entry in reversed(entries) if number % 2 else entries:
                entry.take_turn()
    subjects = [entry for entry in entries if entry.contender.subject and not entry.failure]
    rows = [entry.row(subjects, benchmark.clock, setting.folder) for entry in entries]
    return {
        "name": benchmark.name,
        "job": benchmark.job,
        "unit": benchmark.unit,
        "clock": benchmark.clock,
        "rows": rows,
    }


def run_probe(probe: Probe, setting: Setting) -> dict[str, Any]:
    measure = probe.prepare()
    rounds = []
    for number in range(setting.rounds):
        print(f"{probe.name}: round {number + 1} of {setting.rounds}", file=sys.stderr)
        with Worker(Path(sys.executable), measure) as worker:
            rounds.append(worker.answer())
    figures = {label: spread([found[label] for found in rounds]) for label in rounds[0]}
    return {"name": probe.name, "job": probe.job, "figures": figures}
