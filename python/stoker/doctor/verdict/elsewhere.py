"""Time that is neither the loader's nor the model's: in the loop, between epochs, at start-up."""

from __future__ import annotations

import dataclasses
from collections import defaultdict

from stoker.doctor.formatting import counted, duration, of_step, percent, placed
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import Culprit, StackTime, culprits, label, main_culprit, total
from stoker.doctor.verdict.findings import MIN_SHARE, Finding, remedy
from stoker.doctor.verdict.loader_work import manual_loading
from stoker.doctor.verdict.measures import Measures, scaled

_MIN_EPOCH_END_SHARE = 0.3  # some validation is part of any healthy run
_FEW_EPOCH_ENDS = 10
_LONG_START = 5.0
_IMPORTS = "imports"


def _callbacks(measures: Measures) -> Finding | None:
    if not measures.spent("callback"):
        return None
    by_callback = defaultdict(list)
    for item in measures.loop["callback"]:
        part = stacks.callback_part(item.stack)
        entry = next((frame for frame in part if frame.is_users), part[0])
        by_callback[label(entry)].append(item._replace(stack=part))
    name, samples = max(by_callback.items(), key=lambda pair: total(pair[1]))
    culprit = main_culprit(samples)
    if culprit.name == name:
        named, detail = str(culprit), culprit.inside
    else:
        named = culprit.caller if culprit.caller.startswith(name) else name
        detail = placed(culprit.name, culprit.where) * (culprit.seconds > total(samples) / 2)
    return _in_loop(measures, "callback", name, total(samples), named, detail)


def _within_loop(culprit: Culprit, samples: list[StackTime]) -> Culprit:
    """Names a line instead, if the culprit is the function that contains the training loop."""
    on_line = total(item for item in samples if item.stack[0] == culprit.line)
    if culprit.caller or not on_line:
        return culprit
    if on_line < 0.7 * culprit.seconds or not culprit.line.calls:
        return dataclasses.replace(culprit, name="the loop's own code")
    calls = ", ".join(f"{name}()" for name in culprit.line.calls[:3])
    return dataclasses.replace(culprit, name=f"the call of {calls}", seconds=on_line)


def _loop_code(measures: Measures) -> Finding | None:
    samples = [*measures.loop.get("logging", ()), *measures.loop.get("code", ())]
    if not samples or total(manual_loading(measures)) > total(samples) / 2:
        return None
    culprit = _within_loop(main_culprit(samples), samples)
    cause = "logging" if measures.spent("logging") > total(samples) / 2 else "loop_code"
    return _in_loop(measures, cause, culprit.name, culprit.seconds, str(culprit), culprit.inside)


def _in_loop(
    measures: Measures, cause: str, subject: str, seconds: float, named: str, detail: str
) -> Finding | None:
    activities = ("callback",) if cause == "callback" else ("logging", "code")
    step, exposed = measures.step, measures.exposed(*activities)
    if exposed < MIN_SHARE * step:
        return None
    places = {"callback": "in callbacks", "logging": "on logging and saving"}
    where = places.get(cause, "in other code of the loop")
    seconds = min(seconds, exposed)
    return Finding(
        verdict="elsewhere",
        cause=cause,
        subject=subject,
        headline=f"Neither input nor model: {of_step(exposed, step)} is spent {where}.",
        explanation=f"{named} takes {percent(seconds / step)} of the step"
        + (f", most of it in {detail}." if detail else "."),
        seconds_at_stake=exposed,
        remedies=(remedy("fix", f"run {subject} seldom, or not at all", step, step - seconds),),
    )


def _parts(samples: list[StackTime], period: str) -> list[tuple[str, float]]:
    """Named parts of a period outside the steps, the longest first."""
    groups = defaultdict(list)
    for item in samples:
        if stacks.is_importing(item.stack):
            kind = _IMPORTS
        elif period != "start" and stacks.is_saving(item.stack):
            kind = "checkpoints"
        elif period != "start" and stacks.is_validating(item.stack):
            kind = "validation"
        else:
            kind = ""
        groups[kind].append(item._replace(stack=stacks.callback_part(item.stack) or item.stack))
    parts = [(placed(c.name, c.where), c.seconds) for c in culprits(groups.pop("", []))]
    for kind, group in groups.items():
        culprit = main_culprit(group)
        is_named = kind != _IMPORTS and culprit.where and culprit.name != "the script"
        name = f"{kind} in {placed(culprit.name, culprit.where)}" if is_named else kind
        parts.append((name, total(group)))
    return sorted(parts, key=lambda part: -part[1])


def _period(measures: Measures, period: str, seconds: float) -> list[tuple[str, float]]:
    return _parts(scaled(measures.samples(period, "loop", "fetch"), seconds), period)


def _listed(parts: list[tuple[str, float]], whole: float, repeats: int = 1) -> str:
    shown = [f"{name} {duration(time / repeats)}" for name, time in parts[:3] if time > whole / 12]
    return f" ({', '.join(shown)})" if shown else ""


def _pauses(measures: Measures) -> list[float]:
    """Returns the pauses between epochs. Those before warm-up steps are not epoch ends."""
    steps = measures.steps
    return [s.pause_before for s in steps if s.opens_epoch or s.pause_before > measures.step / 2]


def _epoch_ends(measures: Measures) -> Finding | None:
    pauses, count = _pauses(measures), len(measures.steps)
    if not pauses:
        return None
    # The measured steps are not a whole number of epochs, so go by the epoch's length.
    every = [
        i for i, s in enumerate(measures.rank.steps) if s.opens_epoch or s.pause_before in pauses
    ]
    length = (every[-1] - every[0]) / (len(every) - 1) if len(every) > 1 else count / len(pauses)
    seconds = sum(pauses) / len(pauses) / length
    samples = scaled(measures.samples("pause", "loop", "fetch"), seconds)
    if len(pauses) < _FEW_EPOCH_ENDS:  # the first validation is compiled, and the later ones not
        samples = [item for item in samples if not stacks.is_compiling(item.stack)]
    seconds, parts = total(samples), _parts(samples, "pause")
    cycle = measures.step + seconds
    if seconds < _MIN_EPOCH_END_SHARE * cycle or not parts:
        return None
    name, longest = parts[0]
    kind = name.partition(" ")[0]
    advice = {
        "checkpoints": "save less often, or in the background",
        "validation": "validate less often, or on fewer examples",
    }.get(kind, f"run {name} less often")
    return Finding(
        verdict="elsewhere",
        cause={"checkpoints": "checkpoint", "validation": "validation"}.get(kind, "epoch_end"),
        subject=name,
        headline=(
            f"Slow epoch ends: {percent(seconds / cycle)} of the training time passes between"
            f" epochs, {duration(seconds * length)} after every {counted(length, 'step')}."
        ),
        explanation=f"{name}: {percent(longest / seconds)} of that time.",
        seconds_at_stake=seconds,
        remedies=(remedy("fix", advice, cycle, cycle - longest),),
    )


def slow_start(measures: Measures) -> Finding | None:
    """Reports the start-up only if the run finished and the start-up was much of it."""
    start, whole = measures.rank.steps[0].start, measures.run.seconds
    parts = [part for part in _period(measures, "start", start) if part[0] != _IMPORTS]
    if measures.run.ending != "finished" or not parts:
        return None
    name, seconds = parts[0]
    if seconds < max(_LONG_START, 0.4 * whole):
        return None
    count = len(measures.rank.steps)
    advice = f"do the work of {name} once, and keep the result"
    return Finding(
        verdict="elsewhere",
        cause="start_up",
        subject=name,
        headline=f"Slow start-up: it takes {duration(start)} of the run's {duration(whole)}.",
        explanation=f"{name} takes {duration(seconds)}.",
        seconds_at_stake=seconds / count,
        remedies=(remedy("fix", advice, whole / count, (whole - seconds) / count),),
    )


def describe_outside(measures: Measures) -> tuple[str, ...]:
    rank, pauses = measures.rank, _pauses(measures)
    start = rank.steps[0].start
    warm_up = [step.seconds for step in rank.steps if step.is_warm_up]
    lines = [
        f"Start-up: {duration(start)}{_listed(_period(measures, 'start', start), start)}, then"
        f" {duration(sum(warm_up))} for {counted(len(warm_up), 'warm-up step')}."
    ]
    if pauses:
        parts = _period(measures, "pause", sum(pauses)) if sum(pauses) > 0.05 else []
        listed = _listed(parts, sum(pauses), len(pauses))
        lines.append(f"Epoch ends: {duration(sum(pauses) / len(pauses))} each{listed}.")
    elif measures.run.ending == "stopped":
        lines.append(
            "The step limit came before any epoch's end: validation and checkpoints were not seen."
        )
    if rank.tail > 0.5 and measures.run.ending == "finished":
        listed = _listed(_period(measures, "end", rank.tail), rank.tail)
        lines.append(f"After the last step: {duration(rank.tail)}{listed}.")
    return tuple(lines)


def find(measures: Measures) -> list[Finding]:
    return [f for f in (_callbacks(measures), _loop_code(measures), _epoch_ends(measures)) if f]
