"""The page's charts of speed, waiting, memory, CPU and GPU use during the run."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from stoker.doctor.record import Rank, Reading, Run, Step
from stoker.doctor.report.charts import Labels, Series, line_chart
from stoker.doctor.verdict import Diagnosis

T = TypeVar("T")
Span = tuple[float, float]
_MAX_POINTS = 120
_WAITING = Labels(
    "Waiting for data",
    "% of each step",
    "Near zero is good: batches are ready when they are needed.",
)
_CPU = Labels(
    "CPU use",
    "busy cores",
    "If the two lines add up to all the cores, the CPU has no time to spare.",
)
_GPU = Labels("GPU use", "% of the time busy", "Near 100 is good: the GPU always has work.")


def _groups(items: Sequence[T], most: int) -> list[Sequence[T]]:
    size = max(1, math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _step_charts(rank: Rank, steps: Sequence[Step], span: Span) -> list[str]:
    rates, waits = [], []
    for group in _groups(steps, min(_MAX_POINTS, max(2, len(steps) // 4))):
        seconds = max(1e-9, sum(step.seconds + step.pause_before for step in group))
        middle = (group[0].start + group[-1].start + group[-1].seconds) / 2
        examples = sum(step.batches for step in group) * (rank.batch_size or 0)
        rates.append((middle, (examples or len(group)) / seconds))
        waits.append((middle, 100 * sum(step.wait for step in group) / seconds))
    speed = Labels(
        "Training speed",
        f"{'examples' if rank.batch_size else 'steps'} per second",
        "Higher is better. Dips are pauses. A falling line means that steps are getting slower.",
    )
    return [
        line_chart(speed, [Series("speed", "model", rates)], span),
        line_chart(_WAITING, [Series("waiting", "wait", waits)], span, 100),
    ]


def _memory_chart(rank: Rank, span: Span) -> str:
    readings = [reading for reading in rank.memory if span[0] <= reading.time <= span[1]]
    if len(readings) < 2:
        return ""
    most = max(max(reading.host, reading.device) for reading in readings)
    unit, size = ("GB", 1e9) if most >= 2e9 else ("MB", 1e6)
    groups = _groups(readings, _MAX_POINTS)
    host = [(group[-1].time, max(r.host for r in group) / size) for group in groups]
    device = [(group[-1].time, max(r.device for r in group) / size) for group in groups]
    series = [Series("main memory", "evaluation", host)]
    series += [Series("GPU memory", "compile", device)] if any(y for _, y in device) else []
    hint = "The training process, without its workers. A line that keeps rising suggests a leak."
    return line_chart(Labels("Memory", f"{unit} in use", hint), series, span)


def _machine_charts(run: Run, rank: Rank, span: Span) -> list[str]:
    readings = [r for r in run.readings if span[0] < r.end - r.seconds / 2 < span[1]]

    def points(figure: Callable[[Reading], float], most: float) -> list[tuple[float, float]]:
        found = []
        for group in _groups(readings, _MAX_POINTS):
            seconds = max(1e-9, sum(r.seconds for r in group))
            mean = sum(figure(r) * r.seconds for r in group) / seconds
            found.append((group[-1].end - group[-1].seconds / 2, min(most, max(0.0, mean))))
        return found

    def gpu(place: int, uuid: str) -> Series:
        busy = points(lambda reading: 100 * reading.gpus.get(uuid, 0.0), 100)
        return Series(f"GPU {place}", "compile" if rank.gpu in (uuid, "") else "other", busy)

    cpus = run.machine.cpus
    cpu = [
        Series("this run", "callbacks", points(lambda reading: reading.own, cpus)),
        Series("other programs", "other", points(lambda reading: reading.others, cpus)),
    ]
    gpus = [gpu(*pair) for pair in enumerate(readings[0].gpus)] if readings else []
    labels = _CPU._replace(unit=f"busy cores, of {cpus}")
    return [line_chart(labels, cpu, span, cpus), line_chart(_GPU, gpus, span, 100)]


def over_time(run: Run, diagnosis: Diagnosis) -> str:
    """Charts the measured steps, or the whole run if it has none."""
    rank = next((rank for rank in run.ranks if rank.number == diagnosis.rank), None)
    if rank is None:
        return ""
    steps = [step for step in rank.steps if not step.is_warm_up]
    span, charts = (0.0, run.seconds), []
    if len(steps) >= 2:
        span = (steps[0].start, steps[-1].start + steps[-1].seconds)
        charts = _step_charts(rank, steps, span)
    charts += [_memory_chart(rank, span), *_machine_charts(run, rank, span)]
    return f'<div class="charts">{"".join(charts)}</div>' if any(charts) else ""
