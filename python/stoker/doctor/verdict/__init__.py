"""Diagnoses a run's record. Nothing here measures, reads a file or looks at the machine.

`Measures` reduces the slowest rank to means per step. Four groups of checks (`input_bound`,
`model_bound`, `resources` and `elsewhere`) then each return findings, with the time at stake and
remedies. The finding with the most time at stake is the verdict.
"""

from __future__ import annotations

import dataclasses
import statistics

from stoker.doctor.formatting import counted, duration, of_step, percent, placed, times
from stoker.doctor.record import Run
from stoker.doctor.verdict import elsewhere, input_bound, model_bound, ranks, resources, tables
from stoker.doctor.verdict.ceiling import instant_input_step, wait_seconds
from stoker.doctor.verdict.findings import Cost, Diagnosis, Finding, Remedy
from stoker.doctor.verdict.measures import MIN_STEPS, Measures, measured_steps

__all__ = ["Cost", "Diagnosis", "Finding", "Remedy", "diagnose"]

_SHORTEST_MEASUREMENT = 0.1
_ENDINGS = {
    "interrupted": "The run was interrupted; this covers the steps before that.",
    "failed": "The script failed; this covers the steps before that.",
    "full": "The run went on, but watching stops at 100,000 steps.",
}


def diagnose(run: Run) -> Diagnosis:
    usable = [Measures(run, rank) for rank in run.ranks if measured_steps(rank) >= MIN_STEPS]
    usable = [m for m in usable if m.step * len(m.steps) >= _SHORTEST_MEASUREMENT]
    if not usable:
        return _not_enough(run)
    measures, is_slow, rank_summary = ranks.slowest(usable)
    findings = _findings(measures)
    replayed = [step.seconds for step in measures.rank.steps if step.is_replayed][3:]
    replayed_step = statistics.fmean(replayed) if replayed else None
    diagnosis = Diagnosis(
        *_verdict(measures, findings),
        findings=findings,
        rank=measures.rank.number,
        slow_rank=measures.rank.number if is_slow else None,
        rank_summary=rank_summary,
        measured_steps=len(measures.steps),
        step_seconds=measures.step,
        wait_share=wait_seconds(measures) / measures.step,
        instant_input_seconds=instant_input_step(measures),
        replayed_step_seconds=replayed_step,
        phases=tables.phases(measures),
        loader_costs=tables.loader_costs(measures),
        loop_costs=tables.loop_costs(measures),
        layer_costs=tables.layer_costs(measures),
        machine=_describe_machine(measures),
        outside_steps=elsewhere.describe_outside(measures),
        notes=_notes(measures, replayed_step),
    )
    if is_slow and not findings:
        headline = "Held up by one rank, whose time goes to its model."
        return dataclasses.replace(
            diagnosis, verdict="model-bound", cause="slow_rank", headline=headline
        )
    return diagnosis


def _findings(measures: Measures) -> tuple[Finding, ...]:
    checks = (input_bound.find, model_bound.find, resources.find, elsewhere.find)
    found = [finding for check in checks for finding in check(measures)]
    if measures.rank.hidden_waits:
        found = [finding for finding in found if finding.verdict == "elsewhere"]

    def urgency(finding: Finding) -> tuple[bool, bool, float]:
        # Too many threads make everything else look slow. A larger quota would help any busy job,
        # so what the job can change itself comes before it.
        return (
            finding.cause != "too_many_threads",
            finding.cause == "cpu_quota",
            -finding.seconds_at_stake,
        )

    start = elsewhere.slow_start(measures)
    return (*sorted(found, key=urgency), *([start] if start else []))


def _verdict(measures: Measures, findings: tuple[Finding, ...]) -> tuple[str, str, str, str]:
    if findings:
        first = findings[0]
        return first.verdict, first.cause, first.headline, first.explanation
    step = measures.step
    if reason := measures.rank.hidden_waits:
        headline = f"Not enough evidence: a step takes {duration(step)}, but its waits are hidden."
        explanation = f"Input cannot be told from the model while {reason}."
        return "not-enough-evidence", "hidden_waits", headline, explanation
    waiting = wait_seconds(measures)
    headline = (
        f"Nothing is wrong: {of_step(measures.model, step)} is the model's computing, and"
        f" {percent(waiting / step)} is waiting for data."
    )
    if not measures.rank.framework:
        headline = f"Nothing is wrong with the input: it takes {of_step(waiting, step)}."
    layers = tables.layer_costs(measures)[:3]
    listed = ", ".join(f"{placed(cost.name, cost.where)} {percent(cost.share)}" for cost in layers)
    return "healthy", "compute", headline, f"Costliest layers: {listed}." if listed else ""


def _not_enough(run: Run) -> Diagnosis:
    steps = max((len(rank.steps) for rank in run.ranks), default=0)
    headline = f"Not enough evidence: the run had only {counted(steps, 'step')}."
    explanation = f"A verdict needs {MIN_STEPS} steps after the warm-up, and a tenth of a second."
    if not steps:
        headline = "Not enough evidence: no training step was seen."
        explanation = (
            "The doctor sees PyTorch and Lightning loops, Keras's fit, and loops over tf.data or"
            " stoker. For any other, wrap the batches: `for batch in stoker.watch(batches)`."
        )
    notes = [_ENDINGS[run.ending].partition(";")[0] + "."] if run.ending in _ENDINGS else []
    return Diagnosis(
        "not-enough-evidence", "few_steps", headline, explanation, notes=(*notes, *run.problems)
    )


def _describe_machine(measures: Measures) -> str:
    if not measures.has_readings:
        return ""
    text = f"CPU: {measures.own_cores:.1f} of {counted(measures.run.machine.cores, 'core')} busy."
    if measures.gpu_busy is not None:
        text += f" GPU: busy {percent(measures.gpu_busy)} of the time."
    return text


def _notes(measures: Measures, replayed_step: float | None) -> tuple[str, ...]:
    run, rank = measures.run, measures.rank
    notes = [_ENDINGS[run.ending]] if run.ending in _ENDINGS else []
    if replayed_step:
        gain = times(measures.step / replayed_step)
        notes.append(f"With one batch replayed, a step took {duration(replayed_step)} ({gain}).")
    if measures.is_contended:
        notes.append(
            f"Other processes competed for the CPU ({measures.other_cores:.1f} of"
            f" {counted(run.machine.cpus, 'core')}): times are longer, and predictions less sure."
        )
    if rank.device == "cuda" and measures.gpu_busy is None:
        notes.append("GPU use is unknown: install nvidia-ml-py to see it.")
    if rank.steps_are_fetches:
        notes.append("No backward pass was seen, so every batch was taken for a step.")
    if "jax" in run.versions and not rank.framework:
        notes.append("JAX computes while the loop fetches, so part of the wait may cost nothing.")
    if not rank.sites_are_complete:
        notes.append("There was time to measure only some of the layers.")
    return (*notes, *run.problems)
