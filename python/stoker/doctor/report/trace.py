"""The run in the Trace Event format, which Perfetto and chrome://tracing open."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from stoker.doctor.record import Rank, Run
from stoker.doctor.verdict import Diagnosis

_MACHINE = 0


def _name(pid: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}


def _spans(rank: Rank) -> Iterator[tuple[str, float, float]]:
    if not rank.steps:
        return
    yield "start-up", 0.0, rank.steps[0].start
    following = [(step.start, step.pause_before) for step in rank.steps[1:]]
    for step, (next_start, pause) in zip(rank.steps, [*following, (1e30, 0.0)], strict=True):
        # Slices must nest, though a device's time for a step can outlast the host's.
        end = max(step.start, min(step.start + step.seconds, next_start - pause))
        kind = "warm-up " if step.is_warm_up else "replayed " if step.is_replayed else ""
        yield f"{kind}step", step.start, end
        yield "fetch", step.start, min(end, step.start + step.fetch)
        if pause > step.seconds / 10:
            yield "between epochs", max(end, next_start - pause), next_start


def _events(run: Run) -> Iterator[dict[str, Any]]:
    yield _name(_MACHINE, "machine")
    for reading in run.readings:
        time = round((reading.end - reading.seconds) * 1e6)
        counters = {
            "CPU cores": {"this run": max(0.0, reading.own), "others": max(0.0, reading.others)},
            "GPU busy": {f"GPU {i}": share for i, share in enumerate(reading.gpus.values())},
        }
        for name, values in counters.items():
            if values:
                yield {"ph": "C", "name": name, "pid": _MACHINE, "ts": time, "args": values}
    for pid, rank in enumerate(run.ranks, start=1):
        yield _name(pid, f"rank {rank.number}")
        for name, start, end in _spans(rank):
            first, last = round(start * 1e6), round(end * 1e6)
            yield {"ph": "X", "name": name, "pid": pid, "tid": 1, "ts": first, "dur": last - first}


def render(run: Run, diagnosis: Diagnosis) -> str:
    document = {"traceEvents": list(_events(run)), "otherData": {"verdict": diagnosis.headline}}
    return json.dumps(document, separators=(",", ":"))
