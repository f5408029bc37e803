"""Time in the training loop that is neither the loader's nor the model's."""

from __future__ import annotations

from collections import defaultdict

from stoker.doctor.formatting import percent, placed
from stoker.doctor.probe.timeline import COLLECTING, NO_GRADIENTS
from stoker.doctor.verdict import advice, stacks
from stoker.doctor.verdict.activities import ends_tf_iterator
from stoker.doctor.verdict.blame import (
    StackTime,
    culprits,
    entry_of,
    label,
    main_culprit,
    sightings,
    total,
)
from stoker.doctor.verdict.ceiling import other_threads
from stoker.doctor.verdict.findings import MIN_SHARE, MIN_SIGHTINGS, Finding, remedy
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.rhythm import interval, rhythm

_MIN_ROUTINE_SHARE = 0.25  # some evaluation, saving and bookkeeping is part of any healthy run
_FEW_STEPS = 10
_MIN_FRAMEWORK_SHARE = 0.4
_MIN_CULPRIT_SHARE = 0.15
_DOING = {
    "validation": "on evaluation",
    "checkpoint": "writing checkpoints",
    "callback": "in callbacks",
    "logging": "on logging and writing files",
    "garbage_collection": "collecting garbage",
    "framework": "in the training framework's own code",
    "epoch_end": "between epochs",
    "loop_code": "in other code of the loop",
}


def _finding(
    measures: Measures,
    cause: str,
    subject: str,
    explanation: str,
    fix: str,
    seconds: tuple[float, float],
    evidence: tuple[str, ...] = (),
) -> Finding:
    """`seconds` are those at stake, and those that the fix saves."""
    at_stake, saved = seconds
    return Finding(
        verdict="elsewhere",
        cause=cause,
        subject=subject,
        headline=f"Neither input nor model: {measures.of_step(at_stake)} is spent {_DOING[cause]}.",
        explanation=explanation,
        seconds_at_stake=at_stake,
        evidence=evidence,
        remedies=(remedy("fix", fix, measures.step, measures.step - saved),),
    )


def _takes(measures: Measures, samples: list[StackTime], seconds: float, inside: str = "") -> str:
    often = rhythm(measures, samples)
    text = f"takes {percent(seconds / measures.step)} of the {'step' if measures.steps else 'time'}"
    return text + f" ({often})" * bool(often) + f", most of it in {inside}" * bool(inside) + "."


def _is_notable(measures: Measures, samples: list[StackTime], seconds: float, share: float) -> bool:
    return seconds >= share * measures.step and sightings(samples) >= MIN_SIGHTINGS


def _whole_block(measures: Measures, block: float, named: float) -> list[str]:
    if block < named + measures.step / 10:
        return []
    return [f"All that runs at the same interval takes {percent(block / measures.step)}."]


def _routine(measures: Measures, activity: str) -> Finding | None:
    """Evaluation and saving often share one interval, so they count together."""
    samples, seconds = measures.loop[activity], measures.exposed(activity)
    together = measures.exposed("evaluation") + measures.exposed("checkpoint")
    is_frequent = (interval(measures, samples) or 1) <= _FEW_STEPS
    least = MIN_SHARE if is_frequent else _MIN_ROUTINE_SHARE
    if seconds < together / 3 or not _is_notable(measures, samples, together, least):
        return None
    name, where = entry_of(samples)
    preparing = total(item for item in samples if stacks.is_preparing_prediction(item.stack))
    if is_frequent and preparing > 2 * total(samples) / 3:
        return _repeated_prediction(measures, placed(name, where), seconds, preparing)
    evidence = []
    hot = main_culprit(samples, from_loop=True)
    if hot.line.is_users and hot.line.where != where and hot.seconds > total(samples) / 2:
        evidence.append(f"Most of that is spent in {str(hot).removesuffix(',')}.")
    forward = [item for item in samples if stacks.first_layer_call(item.stack) is not None]
    is_known = measures.rank.framework == "torch" and measures.rank.training_calls
    if is_known and forward and all(item.origin.state != NO_GRADIENTS for item in forward):
        evidence.append("It runs with gradients on: put it under torch.no_grad().")
    fix = advice.less_often(measures, activity)
    option, saved = advice.own_interval(measures, samples)
    if option:
        verb = "evaluate" if activity == "evaluation" else "save"
        fix = f"make {option} far larger, to {verb} less often"
    doing = "evaluation" if activity == "evaluation" else "writing checkpoints"
    explanation = f"{doing} by {placed(name, where)} {_takes(measures, samples, seconds)}"
    cause = "validation" if activity == "evaluation" else activity
    evidence += _whole_block(measures, saved, seconds)
    times = seconds, saved or seconds
    return _finding(measures, cause, name, explanation, fix, times, tuple(evidence))


def _repeated_prediction(measures: Measures, call: str, seconds: float, saved: float) -> Finding:
    takes = _takes(measures, [], seconds)
    explanation = f"{call} sets up a data pipeline at each call, and {takes}"
    fix = f"predict_on_batch(), or a call of the model itself, in the place of {call}"
    times = seconds, min(seconds, saved)
    return _finding(measures, "framework", "predict()", explanation, fix, times)


def _callbacks(measures: Measures) -> Finding | None:
    exposed = measures.exposed("callback")
    if not _is_notable(measures, measures.loop["callback"], exposed, MIN_SHARE):
        return None
    by_callback = defaultdict(list)
    for item in measures.loop["callback"]:
        part = stacks.callback_part(item.stack) or item.stack
        outer = [frame for frame in item.stack[1:] if frame.is_users]
        part = item.stack[item.stack.index(outer[0]) :] if outer else part
        by_callback[label(part[0])].append(item._replace(stack=part))
    name, samples = max(by_callback.items(), key=lambda pair: total(pair[1]))
    culprit = main_culprit(samples)
    if culprit.name == name:
        named, detail = str(culprit), culprit.inside
    else:
        named = culprit.caller if culprit.caller.startswith(name) else name
        detail = placed(culprit.name, culprit.where) * (culprit.seconds > total(samples) / 2)
    fix = f"do the work of {name} seldom, or not at all"
    if not samples[0].stack[0].is_users:
        fix = advice.less_often(measures, "logging") or fix
    explanation = f"{named} {_takes(measures, samples, min(exposed, total(samples)), detail)}"
    return _finding(
        measures, "callback", name, explanation, fix, (exposed, min(exposed, total(samples)))
    )


def _loop_code(measures: Measures) -> Finding | None:
    samples = [*measures.loop["logging"], *measures.loop["code"]]
    exposed, step = measures.exposed("logging", "code"), measures.step
    if not _is_notable(measures, samples, exposed, MIN_SHARE):
        return None
    culprit = main_culprit(samples, from_loop=True)
    is_paused = (
        total(item for item in samples if item.origin.period == "pause") > total(samples) / 2
    )
    is_routine = is_paused or culprit.seconds < _MIN_CULPRIT_SHARE * step
    if is_routine and exposed < _MIN_ROUTINE_SHARE * step:
        return None
    cause = "epoch_end" if is_paused else "loop_code"
    fix = f"run {placed(culprit.name, culprit.where)} seldom, or make it cheaper"
    if measures.spent("logging") > total(samples) / 3:
        cause = "logging"
        fix = f"run {placed(culprit.name, culprit.where)} seldom, or not at all"
    if not culprit.line.is_users:
        fix = advice.less_often(measures, "logging") or fix
    own = [item for item in samples if culprit.line in item.stack]
    option, saved = advice.own_interval(measures, own)
    if option:
        fix = f"make {option} far larger, so that {placed(culprit.name, culprit.where)} runs seldom"
    often = own if interval(measures, own) else []
    explanation = (
        f"{culprit} {_takes(measures, often, min(exposed, culprit.seconds), culprit.inside)}"
    )
    rest = culprits([item for item in samples if item not in own], from_loop=True)
    listed = [
        f"{placed(other.name, other.where)} {percent(other.seconds / step)}"
        for other in rest[:3]
        if other.seconds > step / 20 and other.where != culprit.where
    ]
    evidence = [f"Other costs in the loop: {', '.join(listed)}."] if listed else []
    collecting = total(item for item in own if item.origin.state == COLLECTING)
    if collecting > total(own) / 3:
        share = percent(collecting / total(own))
        evidence.insert(0, f"{share} of it is garbage collection, which gc.freeze() can shorten.")
    evidence += _whole_block(measures, saved, culprit.seconds)
    seconds = exposed, saved or min(exposed, culprit.seconds)
    return _finding(measures, cause, culprit.name, explanation, fix, seconds, tuple(evidence))


def _garbage(measures: Measures) -> Finding | None:
    samples, seconds = measures.loop["garbage"], measures.exposed("garbage")
    if not _is_notable(measures, samples, seconds, MIN_SHARE):
        return None
    asked = [item for item in samples if "collect" in item.stack[-1].calls]
    if total(asked) < total(samples) / 2:
        explanation = f"Python's automatic garbage collection {_takes(measures, samples, seconds)}"
        fix = "gc.freeze() once the data and the model are built, and a larger gc.set_threshold()"
        return _finding(measures, "garbage_collection", "gc", explanation, fix, (seconds, seconds))
    stack = max(asked, key=lambda item: item.seconds).stack
    line = next((frame for frame in reversed(stack) if frame.is_users), stack[-1])
    explanation = f"gc.collect() at {line.where} {_takes(measures, asked, seconds)}"
    fix = f"remove gc.collect() at {line.where}, or call it seldom"
    saved = seconds, min(seconds, total(asked))
    return _finding(measures, "garbage_collection", "gc.collect()", explanation, fix, saved)


def _framework(measures: Measures) -> Finding | None:
    samples, seconds = measures.loop["framework"], measures.exposed("framework")
    if walk := _module_walk(measures):
        return walk
    if not _is_notable(measures, samples, seconds, _MIN_FRAMEWORK_SHARE):
        return None
    if (ending := total(i for i in samples if ends_tf_iterator(measures.rank, i))) > seconds / 2:
        explanation = f"ending each epoch's tf.data iterator {_takes(measures, samples, ending)}"
        fix = "repeat() the dataset and count the steps of an epoch, so that one iterator lasts"
        return _finding(
            measures, "framework", "tf.data", explanation, fix, (seconds, min(seconds, ending))
        )
    culprit = main_culprit(samples)
    inside = culprit.name if culprit.seconds > total(samples) / 2 else ""
    name = measures.driver or "the framework"
    explanation = f"{name}'s work around the model {_takes(measures, samples, seconds, inside)}"
    fix = advice.less_often(measures, "framework")
    return _finding(measures, "framework", name, explanation, fix, (seconds, 0.75 * seconds))


def _module_walk(measures: Measures) -> Finding | None:
    walking = [item for item in measures.loop["framework"] if stacks.is_walking_modules(item.stack)]
    seconds = min(total(walking), measures.exposed("framework"))
    if not _is_notable(measures, walking, seconds, MIN_SHARE):
        return None
    name = "Flax" if any(f.package == "flax" for f in walking[0].stack) else "Equinox"
    explanation = (
        f"{name} takes the model apart in Python for each compiled call, and rebuilds it, which"
        f" {_takes(measures, walking, seconds)}"
    )
    fix = "flatten the model once, and give the compiled step its leaves"
    if name == "Flax":
        fix = "nnx.cached_partial(step, model, optimizer), or nnx.split() once and a plain jax.jit"
    return _finding(measures, "framework", name, explanation, fix, (seconds, seconds))


def _other_thread(measures: Measures) -> Finding | None:
    seconds = other_threads(measures)
    if seconds < MIN_SHARE * measures.step:
        return None
    busy = [item._replace(seconds=item.running) for item in measures.samples("steps", "thread")]
    culprit = main_culprit(busy)
    explanation = f"{culprit} runs on another thread, and keeps the GIL from the training."
    fix = f"run {culprit.name} seldom, or in a process of its own"
    return _finding(measures, "loop_code", culprit.name, explanation, fix, (seconds, seconds))


def find(measures: Measures) -> list[Finding]:
    found = [_routine(measures, "evaluation"), _routine(measures, "checkpoint")]
    checks = (_callbacks, _loop_code, _garbage, _framework, _other_thread)
    return [finding for finding in (*found, *(check(measures) for check in checks)) if finding]
