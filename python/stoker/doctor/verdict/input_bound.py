"""Explains why the model waits for data, and predicts what each change would gain.

The cause is sought in workers that restart each epoch, then in the loader's own stage timers, and
then in stack samples. No remedy is predicted to beat `instant_input_step`.
"""

from __future__ import annotations

from collections.abc import Iterator

from stoker.doctor.formatting import duration, percent, times
from stoker.doctor.verdict.blame import sightings
from stoker.doctor.verdict.ceiling import with_pauses, without_input
from stoker.doctor.verdict.findings import MIN_SHARE, MIN_SIGHTINGS, Finding
from stoker.doctor.verdict.input_case import Cause, InputCase
from stoker.doctor.verdict.input_samples import one_by_one, sampled
from stoker.doctor.verdict.input_stages import staged
from stoker.doctor.verdict.input_video import refined
from stoker.doctor.verdict.input_workers import handover, reopening, restart
from stoker.doctor.verdict.loader_work import elapsed, slowest_stage
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.rhythm import rhythm


def _finding(case: InputCase) -> Finding:
    stage = slowest_stage(case.measures)
    is_python_inline = case.work.is_inline and case.work.seconds > case.wait / 2
    if found := reopening(case) or restart(case) or handover(case):
        cause, remedies = found
    elif stage and not is_python_inline and elapsed(stage) > case.wait / 10:
        cause, remedies = refined(case, *staged(case, stage))
    elif case.indexing:
        cause, remedies = one_by_one(case)
    elif case.work.seconds > case.wait / 10:
        cause, remedies = refined(case, *sampled(case))
    else:
        explanation = f"the {case.loader.kind} loader works where its stacks cannot be seen"
        cause, remedies = Cause("unknown", case.loader.kind, explanation, 1.0), []
    measures = case.measures
    headline = f"Input-bound: {measures.of_step(case.wait)} is spent waiting for data"
    if (taken := (case.step - case.wait - case.best) / measures.step) > 0.1:
        headline += f", and the loader takes the model's CPU for {percent(taken)}"
    best = with_pauses(measures, case.best)
    gain = times(measures.step / best)
    ceiling = f"a step would take {duration(best)} ({gain})"
    return Finding(
        verdict="input-bound",
        cause=cause.kind,
        subject=cause.subject,
        headline=f"{headline}.",
        explanation=f"{cause.explanation}.",
        seconds_at_stake=case.step - case.best,
        evidence=(*cause.evidence, *_other_evidence(case, cause)),
        remedies=tuple(item for item in remedies if item.share_saved >= 0.05),
        ceiling=f"With instant input {ceiling if measures.steps else f'it would gain {gain}'}.",
    )


def _other_evidence(case: InputCase, cause: Cause) -> Iterator[str]:
    measures = case.measures
    often = rhythm(measures, [*measures.samples("steps", "fetch"), *measures.loop["input"]])
    if often and cause.kind != "worker_restart":  # which says so itself
        yield f"The wait comes in stalls: {often}."
    if measures.without_gil > case.wait / 4:
        yield "The loader's threads hold the GIL, so the model waits even when it has a batch."


def _case(measures: Measures) -> InputCase | None:
    at_stake = measures.in_step - without_input(measures)
    if sightings(measures.loop["input"]) < MIN_SIGHTINGS:
        at_stake -= measures.exposed("input")
    if at_stake < MIN_SHARE * measures.step:
        return None
    return InputCase(measures)


def find(measures: Measures) -> list[Finding]:
    case = _case(measures)
    return [_finding(case)] if case and not case.is_minor else []


def notes(measures: Measures) -> list[str]:
    if (case := _case(measures)) is None or not case.is_minor:
        return []
    remedies = _finding(case).remedies
    return [f"The waiting is the DataLoader's usual cost. To cut it, {fix}" for fix in remedies]
