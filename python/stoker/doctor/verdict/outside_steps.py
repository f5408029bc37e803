"""The time before the first step and after the last."""

from __future__ import annotations

from collections import defaultdict

from stoker.doctor.formatting import counted, duration, placed
from stoker.doctor.probe.timeline import NO_GRADIENTS, TRAINING
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.activities import ends_tf_iterator
from stoker.doctor.verdict.blame import StackTime, culprits, scaled, total
from stoker.doctor.verdict.findings import Finding, remedy
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.periods import period as period_of
from stoker.doctor.verdict.rhythm import how_often, long_pauses

_LONG = 5.0
_MIN_SHARE_OF_RUN = 0.4
_IMPORTS, _LAGGING = "imports", "the device finishing its steps"


def _kind(measures: Measures, item: StackTime) -> str:
    if stacks.is_importing(item.stack):
        return _IMPORTS
    if item.origin.period != "start" and ends_tf_iterator(measures.rank, item):
        return "closing the tf.data iterator"
    if stacks.is_saving(item.stack) and item.origin.period != "start":
        return "checkpoints"
    is_inference = item.origin.state == NO_GRADIENTS or stacks.is_in_evaluation_api(item.stack)
    return "evaluation" if is_inference and item.origin.period != "start" else ""


def _parts(measures: Measures, period: str, seconds: float) -> list[tuple[str, float]]:
    """Named parts of a period outside the steps, the longest first."""
    groups = defaultdict(list)
    for item in scaled(measures.samples(period, "loop", "fetch"), seconds):
        if item.origin.device == TRAINING and period != "start":
            groups[_LAGGING].append(item)
            continue
        stack = stacks.callback_part(item.stack) or item.stack
        groups[_kind(measures, item)].append(item._replace(stack=stack))
    parts = [(placed(c.name, c.where), c.seconds) for c in culprits(groups.pop("", []))]
    parts += [(kind, total(group)) for kind, group in groups.items()]
    return sorted(parts, key=lambda part: -part[1])


def _listed(parts: list[tuple[str, float]], whole: float, repeats: int = 1) -> str:
    shown = [f"{name} {duration(time / repeats)}" for name, time in parts[:3] if time > whole / 12]
    return f" ({', '.join(shown)})" if shown else ""


def find(measures: Measures) -> list[Finding]:
    """Reports either only if the run finished and it was much of the run."""
    if measures.run.ending != "finished" or not measures.steps:
        return []
    rank = measures.rank
    # The run's own length also has the experiments that the doctor made after the script.
    whole = rank.steps[-1].start + rank.steps[-1].seconds + rank.tail
    count, found = len(rank.steps), []
    for period, length in (("start", rank.steps[0].start), ("end", rank.tail)):
        parts = [
            part for part in _parts(measures, period, length) if part[0] not in (_IMPORTS, _LAGGING)
        ]
        if not parts or parts[0][1] < max(_LONG, _MIN_SHARE_OF_RUN * whole):
            continue
        name, seconds = parts[0]
        cause, headline = "start_up", "Slow start-up: it takes"
        advice = f"do the work of {name} once, and keep the result"
        if period == "end":
            cause = {"evaluation": "validation", "checkpoints": "checkpoint"}.get(name, "epoch_end")
            headline, advice = "Slow finish: what follows the last step takes", f"less {name}"
        found.append(
            Finding(
                verdict="elsewhere",
                cause=cause,
                subject=name,
                headline=f"{headline} {duration(length)} of the run's {duration(whole)}.",
                explanation=f"{name} takes {duration(seconds)}.",
                seconds_at_stake=seconds / count,
                remedies=(remedy("fix", advice, whole / count, (whole - seconds) / count),),
            )
        )
    return found


def describe(measures: Measures) -> tuple[str, ...]:
    rank, pauses = measures.rank, measures.pauses
    if not measures.steps:
        return ()
    start = rank.steps[0].start
    warm_up = [step.seconds for step in rank.steps if step.is_warm_up]
    lines = [
        f"Start-up: {duration(start)}{_listed(_parts(measures, 'start', start), start)}, then"
        f" {duration(sum(warm_up))} for {counted(len(warm_up), 'warm-up step')}."
    ]
    if pauses and max(pauses) > measures.step / 10:
        parts = _parts(measures, "pause", sum(pauses)) if sum(pauses) > 0.05 else []
        places = long_pauses(measures)
        count = sum(rank.steps[place].is_measured for place in places) or 1
        often = how_often(measures, period_of(places, len(rank.steps)))
        listed = _listed(parts, sum(pauses), count)
        lines.append(f"Pauses, as between epochs: {duration(sum(pauses) / count)} {often}{listed}.")
    elif measures.run.ending == "stopped" and not (
        pauses or measures.spent("evaluation", "checkpoint")
    ):
        lines.append(
            "The step limit came before any epoch's end: validation and checkpoints were not seen."
        )
    if rank.tail > 0.5 and measures.run.ending == "finished":
        listed = _listed(_parts(measures, "end", rank.tail), rank.tail)
        lines.append(f"After the last step: {duration(rank.tail)}{listed}.")
    return tuple(lines)
