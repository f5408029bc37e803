"""The report for a terminal: one screen, with the verdict first."""

from __future__ import annotations

import textwrap

from stoker.doctor.formatting import counted, duration, percent, printable
from stoker.doctor.verdict import Diagnosis

_WRAPPER = textwrap.TextWrapper(
    100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
)
_MAX_OTHER_FINDINGS = 2


def verdict_lines(diagnosis: Diagnosis) -> list[str]:
    """What follows the headline. Lines of evidence start with two spaces."""
    lines = [diagnosis.rank_summary] if diagnosis.slow_rank is not None else []
    if not diagnosis.findings:
        return [*lines, *filter(None, [diagnosis.explanation])]
    first, *others = diagnosis.findings
    lines.append(f"Cause: {first.explanation}")
    lines += [f"  {line}" for line in first.evidence]
    lines += filter(None, [first.ceiling])
    lines += [f"{'Or' if i else 'Try'}: {remedy}" for i, remedy in enumerate(first.remedies)]
    for finding in others[:_MAX_OTHER_FINDINGS]:
        advice = f" Try: {finding.remedies[0]}" if finding.remedies else ""
        lines.append(f"Also: {finding.explanation}{advice}")
    return lines


def detail_lines(diagnosis: Diagnosis) -> list[str]:
    lines = [diagnosis.rank_summary] if diagnosis.slow_rank is None else []
    lines += [diagnosis.machine, *diagnosis.outside_steps]
    return [*filter(None, lines), *(f"Note: {note}" for note in diagnosis.notes)]


def render(diagnosis: Diagnosis) -> str:
    details = detail_lines(diagnosis)
    if diagnosis.measured_steps:
        phases = sorted(diagnosis.phases, key=lambda phase: -phase.seconds)
        shown = [
            f"{phase.name} {duration(phase.seconds)} ({percent(phase.share)})"
            for phase in phases
            if phase.share >= 0.01
        ]
        steps = counted(diagnosis.measured_steps, "step")
        details.insert(0, f"Mean of {steps}: {', '.join(shown)}.")
    lines = [diagnosis.headline, *verdict_lines(diagnosis), *([""] if details else []), *details]
    return "\n".join(_WRAPPER.fill(printable(line)) for line in lines)
