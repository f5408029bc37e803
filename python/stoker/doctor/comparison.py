"""What got slower between two runs, what changed beside it, and whether it is more than noise."""

from __future__ import annotations

import dataclasses
import itertools
import math
import shlex
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stoker._errors import ArgumentError
from stoker.doctor.formatting import duration, percent, placed, printable
from stoker.doctor.record import Run
from stoker.doctor.verdict import Cost, Diagnosis, Finding, diagnose
from stoker.doctor.verdict.measures import Measures

_BLOCKS = 8
_STANDARD_ERRORS = 2.5  # of a sampled time
_MIN_NOISE = 0.03  # even two steady runs differ by this much
_CONTENDED_NOISE = 0.1  # other processes also evict the CPU caches
_MIN_PART = 0.02  # of a step, for a part to be listed
_LONGEST_SHARED_TEXT = 40
_MAX_ROWS = 12
_MAX_CHANGES = 12
_NO_FINDINGS = Diagnosis("healthy", "compute", "")


@dataclass(frozen=True)
class Row:
    group: str  # phase, loader, loop, layer or outside
    name: str
    where: str
    before: float
    after: float
    is_change: bool  # the difference is more than noise


@dataclass(frozen=True)
class Comparison:
    verdict: str  # slower, faster or same
    change: float  # of the time for a step, or for an example if the batch size changed
    noise: float
    before: float
    after: float
    cause: str
    diagnosed: (
        str  # the cause that the doctor gives for the slower run, if it accounts for the change
    )
    rows: tuple[Row, ...]
    changed: tuple[str, ...]
    notes: tuple[str, ...]


class _DiagnosedRun:
    def __init__(self, run: Run, name: str) -> None:
        self.run = run
        self.diagnosis: Diagnosis = diagnose(run)
        if not self.diagnosis.measured_steps:
            raise ArgumentError(f"{name}: the run has too few steps to compare.")
        rank = max(run.ranks, key=lambda r: (r.number == self.diagnosis.rank, len(r.steps)))
        self.measures = Measures(run, rank)

    def block_means(self) -> list[float]:
        """Averages the step times in blocks, because the noise of nearby steps is correlated."""
        between = self.measures.between
        times = [step.seconds + between for step in self.measures.steps]
        blocks = min(_BLOCKS, len(times))
        edges = [len(times) * block // blocks for block in range(blocks + 1)]
        return [statistics.fmean(times[a:b]) for a, b in itertools.pairwise(edges)]


def _confidence_margin(before: list[float], after: list[float], change: float) -> float:
    """Returns the distance from `change` to the end of its 95% interval that is nearer to zero.

    The interval is rank-based (Mann-Whitney), so a few disturbed blocks do not hide a change.
    """
    changes = sorted(second / max(first, 1e-9) - 1 for first in before for second in after)
    spread = math.sqrt(len(changes) * (len(before) + len(after) + 1) / 12)
    outside = max(0, int(len(changes) / 2 - 1.96 * spread))
    return change - changes[outside] if change > 0 else changes[-1 - outside] - change


def _sampling_error(cost: Cost | None) -> float:
    if not cost or not cost.sightings:
        return 0.0
    return cost.seconds * math.sqrt(max(0.0, 1 - cost.share) / cost.sightings)


def _rows(
    group: str,
    before: Sequence[Cost],
    after: Sequence[Cost],
    scale: float,
    noise: float,
    step: float,
) -> list[Row]:
    def keyed(costs: Sequence[Cost]) -> dict[str, Cost]:
        names = [cost.name for cost in costs]  # a function can be two sites, and a stage can repeat
        return {f"{c.name}{names[:i].count(c.name)}": c for i, c in enumerate(costs)}

    old, new = keyed(before), keyed(after)
    rows = []
    for key, cost in {**old, **new}.items():
        first = old[key].seconds if key in old else 0.0
        second = new[key].seconds * scale if key in new else 0.0
        error = math.hypot(_sampling_error(old.get(key)), _sampling_error(new.get(key)) * scale)
        limit = max(_STANDARD_ERRORS * error, noise * first, _MIN_PART * step)
        if max(first, second) >= _MIN_PART * step:
            rows.append(
                Row(group, cost.name, cost.where, first, second, abs(second - first) > limit)
            )
    return rows


def _describe_change(before: str, after: str) -> str:
    """Shows both values, leaving out a long common prefix such as most of a command."""
    pairs = zip(before.split(" "), after.split(" "), strict=False)
    same = [word for word, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
    shared = " ".join(same[:-1])
    if len(shared) > _LONGEST_SHARED_TEXT:
        before, after = (f"...{text[len(shared) :]}" for text in (before, after))
    return f"{before} -> {after}"


def _differences(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [
        f"{name}: {_describe_change(str(before.get(name, 'none')), str(after.get(name, 'none')))}"
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def _configuration(side: _DiagnosedRun) -> dict[str, object]:
    machine, rank = side.run.machine, side.measures.rank
    return {
        "command": shlex.join(side.run.command),
        "processor": machine.processor,
        "cores": f"{machine.cores:g}",
        "memory": f"{machine.memory / 2**30:.0f} GiB",
        "GPUs": ", ".join(machine.gpus) or "none",
        "device": rank.device,
        "ranks": len(side.run.ranks),
        "loader": rank.loader.kind if rank.loader else "none",
        "batch_size": rank.batch_size,
        "batches for each step": side.measures.batches_per_step,
        **{switch.name: "on" for switch in rank.switches},
        **side.run.settings,
        **side.run.versions,
    }


def _outside(before: Measures, after: Measures) -> list[Row]:
    def figures(measures: Measures) -> tuple[float, float]:
        pauses = [step.pause_before for step in measures.steps if step.opens_epoch]
        return measures.rank.steps[0].start, statistics.fmean(pauses) if pauses else 0.0

    # These are measured only a few times, so only a large difference counts.
    rows = zip(("start-up", "an epoch's end"), figures(before), figures(after), strict=True)
    return [
        Row("outside", name, "", old, new, abs(new - old) > max(0.1, min(old, new) / 2))
        for name, old, new in rows
        if max(old, new) > 0.05
    ]


def _cause(rows: Sequence[Row], direction: float) -> str:
    """Names the function, stage or layer that changed most in the phase that changed most."""
    moved = [row for row in rows if (row.after - row.before) * direction > 0]
    moved.sort(key=lambda row: -abs(row.after - row.before))
    phase = next((row for row in moved if row.group == "phase"), None)
    if phase is None:
        return ""
    group = {"waiting for data": "loader", "model": "layer"}.get(phase.name, "loop")
    part = next((row for row in moved if row.group == group and row.is_change), phase)
    if not part.is_change:
        return ""
    return f"{placed(part.name, part.where)}: {duration(part.before)} -> {duration(part.after)}"


def _diagnosed(slower: Diagnosis, faster: Diagnosis, gap: float) -> tuple[Finding | None, bool]:
    """The slower run's first finding that accounts for much of the gap, and whether it is new."""
    for finding in slower.findings:
        same = [other for other in faster.findings if other.cause == finding.cause]
        before = sum(other.seconds_at_stake for other in same)
        if finding.seconds_at_stake - before > gap / 3:
            return finding, not any(other.subject == finding.subject for other in same)
    return None, False


def _without_queueing(costs: Sequence[Cost]) -> list[Cost]:
    return [dataclasses.replace(c, seconds=max(0.0, c.seconds - c.queueing)) for c in costs]


def _tables(before: _DiagnosedRun, after: _DiagnosedRun, scale: float, noise: float) -> list[Row]:
    """Compares the cost tables. Under CPU contention it leaves out the waits for a core."""
    old, new = before.diagnosis, after.diagnosis
    is_contended = before.measures.is_contended or after.measures.is_contended
    rows = []
    for group, first, second in (
        ("phase", old.phases, new.phases),
        ("loader", old.loader_costs, new.loader_costs),
        ("loop", old.loop_costs, new.loop_costs),
        ("layer", old.layer_costs, new.layer_costs),
    ):
        if group == "layer" and not (first and second):
            continue  # one run's layers were not timed
        if is_contended and all(cost.sightings for cost in (*first, *second)):
            own = (_without_queueing(first), _without_queueing(second))
            step = old.step_seconds / before.measures.contention
            rows += _rows(group, *own, scale, min(noise, _CONTENDED_NOISE), step)
        else:
            rows += _rows(group, first, second, scale, noise, old.step_seconds)
    return rows


def compare(before_run: Run, after_run: Run, names: tuple[str, str] = ("A", "B")) -> Comparison:
    before, after = _DiagnosedRun(before_run, names[0]), _DiagnosedRun(after_run, names[1])
    old, new = before.diagnosis, after.diagnosis
    notes, scale = [], 1.0
    sizes = [
        (side.measures.rank.batch_size or 0) * side.measures.batches_per_step * len(side.run.ranks)
        for side in (before, after)
    ]
    if min(sizes) > 0 and sizes[0] != sizes[1]:
        scale = sizes[0] / sizes[1]
        notes.append(f"The batch size changed, so all times are for {sizes[0]} examples.")
    change = new.step_seconds * scale / old.step_seconds - 1
    blocks = before.block_means(), [seconds * scale for seconds in after.block_means()]
    noise = max(_MIN_NOISE, _confidence_margin(*blocks, change))
    contention = after.measures.contention / before.measures.contention - 1
    if before.measures.is_contended or after.measures.is_contended:
        noise = max(noise, _MIN_NOISE + abs(contention)) if contention * change > 0 else noise
        notes.append(
            "Other processes competed for the CPU. The noise allows for that, and functions'\n"
            "    times leave out their waits for a core."
        )
    rows = _tables(before, after, scale, noise)
    verdict = "same" if abs(change) <= noise else "slower" if change > 0 else "faster"
    cause, finding = _cause(rows, change), None
    if verdict != "same":
        slower, faster = (new, old) if change > 0 else (old, new)
        gap = slower.step_seconds * abs(change) / max(1.0, 1 + change)
        finding, is_new = _diagnosed(slower, faster if scale == 1 else _NO_FINDINGS, gap)
        if finding and (is_new or not cause):
            cause = "in the first run, " * (change < 0) + finding.explanation.removesuffix(".")
    return Comparison(
        verdict=verdict,
        change=change,
        noise=noise,
        before=old.step_seconds,
        after=new.step_seconds * scale,
        cause=cause,
        diagnosed=finding.cause if finding else "",
        rows=(*rows, *_outside(before.measures, after.measures)),
        changed=tuple(_differences(_configuration(before), _configuration(after))),
        notes=tuple(notes),
    )


def render(comparison: Comparison) -> str:
    c = comparison
    opening = {"same": "No change beyond noise", "slower": "Slower", "faster": "Faster"}[c.verdict]
    lines = [
        f"{opening}: a step went from {duration(c.before)} to {duration(c.after)}"
        f" ({c.change:+.0%}; noise is about {percent(c.noise)})."
    ]
    if c.cause:
        lines.append(f"{'One part did change' if c.verdict == 'same' else 'Cause'}: {c.cause}.")
    lines += ["Changed:"] if c.changed else ["No setting, version or hardware changed."]
    lines += [f"  {text}" for text in c.changed[:_MAX_CHANGES]]
    if len(c.changed) > _MAX_CHANGES:
        lines.append(f"  and {len(c.changed) - _MAX_CHANGES} more, which --json lists")
    ranked = sorted(c.rows, key=lambda row: (row.group != "phase", -abs(row.after - row.before)))
    shown = [row for row in c.rows if row in ranked[:_MAX_ROWS]]
    labels = [printable(placed(row.name, row.where)) for row in shown]
    width = max(map(len, labels), default=0)
    lines += ["", f"{'':<{width + 8}} {'before':>8} {'after':>8}"]
    for row, label in zip(shown, labels, strict=True):
        sign = "+" if row.after > row.before else "-"
        delta = sign + duration(abs(row.after - row.before)) if row.is_change else "noise"
        figures = f"{duration(row.before):>8} {duration(row.after):>8} {delta:>9}"
        lines.append(f"{row.group:<7} {label:<{width}} {figures}")
    return printable("\n".join([*lines, *(f"Note: {note}" for note in c.notes)]))
