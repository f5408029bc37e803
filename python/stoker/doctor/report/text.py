"""The report for a terminal: one screen, with the verdict first."""

from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Iterable

from stoker.doctor.formatting import counted, duration, percent, placed, printable
from stoker.doctor.verdict import Diagnosis

_WRAPPER = textwrap.TextWrapper(
    100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
)
_MAX_OTHER_FINDINGS = 2
_MAX_LINES = 5


def verdict_lines(diagnosis: Diagnosis) -> list[str]:
    """What follows the headline. Lines of evidence start with two spaces."""
    lines = [diagnosis.rank_summary] if diagnosis.slow_rank is not None else []
    if not diagnosis.findings:
        return [*lines, *filter(None, [diagnosis.explanation])]
    first, *others = diagnosis.findings
    lines.append(f"Cause: {first.explanation}")
    lines += [f"  {line}" for line in first.evidence]
    lines += filter(None, [first.ceiling])
    for place, remedy in enumerate(first.remedies):
        is_said = any(remedy.caveat == earlier.caveat for earlier in first.remedies[:place])
        shown = dataclasses.replace(remedy, caveat="") if is_said else remedy
        lines.append(f"{'Or' if place else 'Try'}: {shown}")
    for finding in others[:_MAX_OTHER_FINDINGS]:
        advice = f" Try: {finding.remedies[0]}" if finding.remedies else ""
        lines.append(f"Also: {finding.explanation}{advice}")
    return lines


def detail_lines(diagnosis: Diagnosis) -> list[str]:
    lines = [diagnosis.rank_summary] if diagnosis.slow_rank is None else []
    lines += [diagnosis.machine, *diagnosis.outside_steps]
    return [*filter(None, lines), *(f"Note: {note}" for note in diagnosis.notes)]


def time_lines(diagnosis: Diagnosis) -> list[str]:
    """Where the time goes: by phase and, if no finding names them, by the user's lines."""
    phases = sorted(diagnosis.phases, key=lambda phase: -phase.seconds)
    shown = [phase for phase in phases if phase.share >= 0.01]
    lines = []
    if diagnosis.measured_steps:
        listed = ", ".join(f"{p.name} {duration(p.seconds)} ({percent(p.share)})" for p in shown)
        lines.append(f"Mean of {counted(diagnosis.measured_steps, 'step')}: {listed}.")
    elif shown:
        listed = ", ".join(f"{phase.name} {percent(phase.share)}" for phase in shown)
        lines.append(f"Where the time goes: {listed}.")
    if diagnosis.findings and diagnosis.measured_steps:
        return lines
    step = diagnosis.step_seconds or 1.0
    costs = [*diagnosis.loop_costs, *(() if diagnosis.measured_steps else diagnosis.loader_costs)]
    costs = sorted((c for c in costs if c.seconds >= step / 20), key=lambda cost: -cost.seconds)
    for cost in costs[:_MAX_LINES]:
        detail = f", {cost.detail}" if cost.detail else ""
        lines.append(f"  {percent(cost.seconds / step):>4} {placed(cost.name, cost.where)}{detail}")
    return lines


def wrap(lines: Iterable[str]) -> str:
    return "\n".join(_WRAPPER.fill(printable(line)) for line in lines)


def render(diagnosis: Diagnosis) -> str:
    details = [*time_lines(diagnosis), *detail_lines(diagnosis)]
    return wrap([diagnosis.headline, *verdict_lines(diagnosis), *[""] * bool(details), *details])
