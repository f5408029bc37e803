"""Diagnoses a run's record. Nothing here measures, reads a file or looks at the machine.

`Measures` reduces the slowest rank to means per step, and `activities` accounts for each stack
sample. The checks (`input_bound`, `model_bound`, `resources`, `elsewhere`, `growth` and
`outside_steps`) then each return findings, with the time at stake and remedies. The finding with
the most time at stake is the verdict.
"""

from __future__ import annotations

import dataclasses
import statistics

from stoker.doctor.formatting import counted, duration, percent, placed, times
from stoker.doctor.record import MIN_STEPS, Rank, Run
from stoker.doctor.verdict import (
    elsewhere,
    growth,
    input_bound,
    model_bound,
    outside_steps,
    ranks,
    resources,
    stacks,
    tables,
)
from stoker.doctor.verdict.ceiling import instant_input_step, wait_seconds
from stoker.doctor.verdict.findings import Cost, Diagnosis, Finding, Remedy
from stoker.doctor.verdict.measures import Measures, measured_steps

__all__ = ["Cost", "Diagnosis", "Finding", "Remedy", "diagnose"]

_SHORTEST_MEASUREMENT = 0.1
_MAX_UNEXPLAINED = 0.15  # for the all-clear
_MIN_SAMPLES = 10  # for a verdict without steps
_ENDINGS = {
    "interrupted": "The run was interrupted; this covers the steps before that.",
    "failed": "The script failed; this covers the steps before that.",
    "full": "The run went on, but watching stops at 100,000 steps.",
}


def diagnose(run: Run) -> Diagnosis:
    usable = [Measures(run, rank) for rank in run.ranks if measured_steps(rank) >= MIN_STEPS]
    usable = [m for m in usable if m.step * len(m.steps) >= _SHORTEST_MEASUREMENT]
    usable += [Measures(run, rank) for rank in run.ranks if _is_sampled_from_outside(rank)]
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
        step_seconds=measures.step if measures.steps else 0.0,
        wait_share=wait_seconds(measures) / measures.step,
        instant_input_seconds=instant_input_step(measures) if measures.steps else 0.0,
        replayed_step_seconds=replayed_step,
        phases=tables.phases(measures),
        loader_costs=tables.loader_costs(measures),
        loop_costs=tables.loop_costs(measures),
        layer_costs=tables.layer_costs(measures),
        machine=_describe_machine(measures),
        outside_steps=outside_steps.describe(measures),
        notes=_notes(measures, replayed_step),
    )
    if is_slow and not findings:
        headline = "Held up by one rank, whose time goes to its model."
        return dataclasses.replace(
            diagnosis, verdict="model-bound", cause="slow_rank", headline=headline
        )
    return diagnosis


def _is_sampled_from_outside(rank: Rank) -> bool:
    own = [s for s in rank.samples if s.period == "steps" and s.role in ("loop", "fetch")]
    return not rank.steps and sum(sample.count for sample in own) >= _MIN_SAMPLES


def _findings(measures: Measures) -> tuple[Finding, ...]:
    checks = (input_bound.find, model_bound.find, resources.find, elsewhere.find)
    found = [finding for check in checks for finding in check(measures)]
    if measures.rank.hidden_waits:
        found = [f for f in found if f.verdict == "elsewhere" or f.remedies[0].kind == "setting"]
    for growing in growth.find(measures):  # it explains why its subject is slow
        same = [finding for finding in found if finding.subject == growing.subject]
        stake = max(finding.seconds_at_stake for finding in (growing, *same))
        found = [finding for finding in found if finding not in same]
        found.append(dataclasses.replace(growing, seconds_at_stake=stake))

    def urgency(finding: Finding) -> tuple[bool, bool, bool, float]:
        # Too many threads make everything else look slow. A larger quota or batch would help most
        # jobs, and the batch changes what is trained, so a fault of any size comes before them.
        is_generic = finding.cause == "framework" or "batch_x4" in (
            r.kind for r in finding.remedies
        )
        stake = finding.seconds_at_stake / (2 if is_generic else 1)
        return finding.cause != "too_many_threads", finding.cause == "cpu_quota", not stake, -stake

    return (*sorted(found, key=urgency), *outside_steps.find(measures))


def _verdict(measures: Measures, findings: tuple[Finding, ...]) -> tuple[str, str, str, str]:
    if findings:
        first = findings[0]
        return first.verdict, first.cause, first.headline, first.explanation
    step = measures.step
    if reason := measures.rank.hidden_waits:
        headline = f"Not enough evidence: a step takes {duration(step)}, but its waits are hidden."
        explanation = f"Input cannot be told from the model while {reason}."
        return "not-enough-evidence", "hidden_waits", headline, explanation
    waiting = f"{percent(wait_seconds(measures) / step)} is waiting for data"
    if measures.unexplained > _MAX_UNEXPLAINED * step:
        share = measures.of_step(measures.unexplained)
        headline = f"No cause found: {share} is unexplained, and {waiting}."
        return "not-enough-evidence", "unexplained", headline, _why_unexplained(measures)
    headline = (
        f"Nothing is wrong: {measures.of_step(measures.model)} is the model's computing, and"
        f" {waiting}."
    )
    layers = tables.layer_costs(measures)[:3]
    listed = ", ".join(f"{placed(cost.name, cost.where)} {percent(cost.share)}" for cost in layers)
    return "healthy", "compute", headline, f"Costliest layers: {listed}." if listed else ""


def _why_unexplained(measures: Measures) -> str:
    if measures.spent("unexplained") < measures.unexplained / 2:
        return "No stack samples fell in that time. Measure more steps."
    if not measures.rank.framework:
        return "No gradients were seen, so the model cannot be told from the loop's other code."
    return "The model's lines are not known, so they cannot be told from the loop's other code."


def _whole_run(run: Run) -> Measures | None:
    """Without steps, all the samples outside imports still show where the time went."""
    if not run.ranks:
        return None
    rank = max(run.ranks, key=lambda rank: len(rank.samples))
    samples = [
        dataclasses.replace(sample, period="steps", in_stall=False)
        for sample in rank.samples
        if not stacks.is_importing(tuple(rank.frames[index] for index in sample.stack))
    ]
    rank = dataclasses.replace(rank, steps=(), samples=tuple(samples))
    return Measures(run, rank) if _is_sampled_from_outside(rank) else None


def _not_enough(run: Run) -> Diagnosis:
    steps = max((len(rank.steps) for rank in run.ranks), default=0)
    headline = f"Not enough evidence: the run had only {counted(steps, 'step')}."
    explanation = f"A verdict needs {MIN_STEPS} steps after the warm-up, and a tenth of a second."
    if run.ending == "attached":
        headline, explanation = "Not enough evidence: too few samples were taken.", ""
    elif not steps:
        headline = "Not enough evidence: no training step was seen."
        explanation = (
            "A step is found when PyTorch, JAX or TensorFlow computes gradients. For any other"
            " loop, wrap the batches: `for batch in stoker.watch(batches)`."
        )
    notes = [_ENDINGS[run.ending].partition(";")[0] + "."] if run.ending in _ENDINGS else []
    diagnosis = Diagnosis(
        "not-enough-evidence", "few_steps", headline, explanation, notes=(*notes, *run.problems)
    )
    if (measures := _whole_run(run)) is None:
        return diagnosis
    return dataclasses.replace(
        diagnosis,
        rank=measures.rank.number,
        phases=tables.phases(measures),
        loader_costs=tables.loader_costs(measures),
        loop_costs=tables.loop_costs(measures),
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
    if (batches := measures.batches_per_step) > 1:
        notes.append(f"A step is one update of the weights, from {batches} batches.")
    if (
        rank.loader
        and rank.loader.repeats_in_workers
        and rank.loader.workers > 1
        and measures.steps
    ):
        notes.append(
            "The IterableDataset was not seen to call get_worker_info(), so each of the"
            f" {rank.loader.workers} workers may be repeating all of it."
        )
    threads = run.settings.get("torch threads")
    is_computing = not measures.is_on_gpu and measures.model > 0.6 * measures.step
    if isinstance(threads, int) and is_computing and measures.idle_cores >= max(0.8, threads - 0.2):
        notes.append(
            f"PyTorch has {counted(threads, 'thread')} while {counted(measures.idle_cores, 'core')}"
            " stood idle: torch.set_num_threads() with more may be faster."
        )
    is_keras_on_gpu = measures.is_on_gpu and run.settings.get("dtype policy") == "float32"
    if is_keras_on_gpu and measures.model > 0.6 * measures.step:
        notes.append(
            "The model computes in float32: keras.config.set_dtype_policy('mixed_float16') is"
            " usually faster on a GPU, and rounds differently."
        )
    notes += [*input_bound.notes(measures), *growth.unheld_growth(measures)]
    if not rank.sites_are_complete:
        notes.append("There was time to measure only some of the layers.")
    return (*notes, *run.problems)
