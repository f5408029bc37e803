"""Finds the cause of a slow loader in the timers that tf.data and stoker keep for their stages."""

from __future__ import annotations

from stoker.doctor.formatting import counted, percent, placed
from stoker.doctor.record import Stage
from stoker.doctor.verdict import advice as advising
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import total
from stoker.doctor.verdict.findings import Remedy
from stoker.doctor.verdict.input_case import Cause, InputCase, Load
from stoker.doctor.verdict.input_samples import sampled_cause
from stoker.doctor.verdict.input_workers import best_parallelism, more_workers
from stoker.doctor.verdict.loader_work import elapsed

_STAGE_CAUSES = {"read": "storage", "decode": "decoding", "collate": "collation", "upload": "copy"}


def staged(case: InputCase, stage: Stage) -> tuple[Cause, list[Remedy]]:
    stages, measures = case.loader.stages, case.measures
    everything = sum(item.seconds for item in stages)
    share = stage.seconds / everything
    subject = stage.name
    kind = _STAGE_CAUSES.get(stage.kind, "stage")
    named = f"{case.loader.kind} stage {placed(stage.name, stage.where)}"
    explanation = f"the {named} takes {percent(share)} of the loader's time"
    running = min(stage.seconds, measures.cpu) if stage.running is None else stage.running
    evidence = []
    is_python = stage.kind == "python" and bool(case.work.samples) and not case.work.is_inline
    is_pool = case.loader.kind == "stoker"  # its stages share their threads
    own = total(item for item in case.work.samples if not stacks.is_tf_plumbing(item.stack))
    if is_python and not is_pool and own < min(stage.seconds, case.step) / 5:
        return _calling_python(case, stage, explanation, share)
    if is_python:
        inner = sampled_cause(case)
        kind = "storage" if inner.kind == "storage" else kind
        evidence.append(f"It runs Python: {inner.explanation}.")
        subject = inner.subject if is_pool else subject  # its one Python stage has no name
        running = stage.seconds * case.work.running / case.work.seconds
    others = case.step * (1 - share) if is_pool else sum(map(elapsed, stages)) - elapsed(stage)
    if stage.operation and not is_python:
        evidence.append(f"Its costliest operation is likely {stage.operation}, at that line.")
    is_specific = is_python and (is_pool or kind == "storage" or ":" in inner.fix.text)
    fix = inner.fix if is_specific else advising.for_stage(kind, stage)
    without = min(case.step - elapsed(stage), case.step - share * case.wait)
    after = others if is_pool else max(others, without)
    remedies = [case.remedy("fix", fix.text, after, caveat=fix.caveat)]
    if is_pool:
        busy = sum(item.running or 0.0 for item in stages)
        more = more_workers(case, _load(case, everything, busy))
    else:
        load = _load(case, stage.seconds, running)
        evidence.insert(0, _idle_cpu(case, stage, load))
        more = _parallel_calls(case, stage, load, others, is_python)
    if more:
        is_enough = more.seconds_saved >= 0.45 * remedies[0].seconds_saved
        remedies.insert(0 if is_enough else 1, more)
    return Cause(kind, subject, explanation, share, tuple(filter(None, evidence))), remedies


def _calling_python(
    case: InputCase, stage: Stage, explanation: str, share: float
) -> tuple[Cause, list[Remedy]]:
    evidence = "Little of that is your code: tf.data pays to call Python for each element."
    advice = f"batch() before {stage.name}, and a function that takes a whole batch"
    if stage.name == "from_generator()":
        advice = "yield whole batches, or use from_tensor_slices() for arrays in memory"
    cause = Cause("stage", stage.name, explanation, share, (evidence,))
    return cause, [case.remedy("fix", advice, case.step - share * (case.step - case.best))]


def _load(case: InputCase, seconds: float, running: float) -> Load:
    return Load(seconds, running, max(0.0, seconds - running * case.measures.contention))


def _idle_cpu(case: InputCase, stage: Stage, load: Load) -> str:
    idle = case.measures.run.machine.cores - case.measures.own_cores
    if idle < 0.25 * case.measures.run.machine.cores or case.measures.is_contended:
        return ""
    reason = f"the stage handles {counted(stage.parallelism, 'element')} at a time"
    if load.blocked > load.seconds / 2:
        reason += ", and mostly waits"
    cores = counted(case.measures.run.machine.cores, "core")
    return f"The job leaves {idle:.1f} of {cores} idle because {reason}."


def _parallel_calls(
    case: InputCase, stage: Stage, load: Load, others: float, is_python: bool
) -> Remedy | None:
    is_waiting = load.blocked > load.seconds / 2
    if not stage.name.startswith(("map(", "interleave(")) or (is_python and not is_waiting):
        return None  # Python that computes holds the GIL
    count, after = best_parallelism(case, load, stage.parallelism)
    # Some operations spread over the cores by themselves, which the stage's timer hides.
    after = max(after, case.measures.cpu / case.measures.cores_for_rank)
    if after > 0.9 * case.step:
        return None
    # Autotuning stops at the number of cores, which is too few for calls that wait.
    calls = count if is_waiting else "tf.data.AUTOTUNE"
    advice = f"num_parallel_calls={calls} for {stage.name}, and prefetch() at the end"
    return case.remedy("workers", advice, max(after, others), count)
