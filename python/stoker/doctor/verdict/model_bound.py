"""Finds model time that is not arithmetic: overhead, slow layers, syncs and compiling."""

from __future__ import annotations

import itertools
import statistics

from stoker.doctor.formatting import counted, duration, percent, placed, times
from stoker.doctor.probe.timeline import TRAINING
from stoker.doctor.verdict import switches
from stoker.doctor.verdict.advice import own_flag
from stoker.doctor.verdict.blame import main_culprit, sightings, total
from stoker.doctor.verdict.findings import MIN_SHARE, MIN_SIGHTINGS, Finding, remedy
from stoker.doctor.verdict.layers import LOOP_OF_OPERATIONS, Layers
from stoker.doctor.verdict.measures import Measures

_MANY_OPERATIONS = 150  # in a step, without the optimizer's
_BATCH_FACTORS = (4, 16)
_SMALL_BATCHES = {
    8: 0.5,
    16: 0.75,
}  # up to each size, the share of overhead that makes it too small
_USUAL_BATCH = 32  # from this size, the overhead must be larger to be worth a change
_SHORT_COMPILED_STEP = 0.01
_OPTIMISING_PER_TRACING = 0.7
_BATCH_CAVEAT = "there are fewer updates for each epoch, so the learning rate may need tuning"


def _headline(measures: Measures, seconds: float, doing: str) -> str:
    return f"Model-bound: {measures.of_step(seconds)} is {doing}."


def _gpu_evidence(measures: Measures) -> tuple[str, ...]:
    busy = measures.gpu_busy
    return () if busy is None else (f"The GPU has work {percent(busy)} of the time.",)


def _slow_layer(measures: Measures, layers: Layers) -> Finding | None:
    site = next(filter(layers.is_anomalous, layers.sites), None)
    if site is None or layers.seconds(site) < 0.25 * measures.step:
        return None
    seconds, step = layers.seconds(site), measures.step
    saved = seconds * max(0.0, 1 - 2 * site.least / site.seconds)
    explanation = (
        f"{placed(site.name, site.where)} takes {percent(seconds / step)} of the step"
        f" ({duration(seconds)}), where its arithmetic needs {duration(site.least)}."
    )
    evidence = [f"That is {layers.cost(site).detail}."]
    if site.backward > site.forward:
        evidence.append(f"The backward pass is {percent(site.backward / site.seconds)} of it.")
    evidence += [layers.describe(other) for other in layers.sites if other is not site][:2]
    caveat = ""
    advice = f"a few whole-tensor operations in the place of the loop at {site.where or site.name}"
    if site.kind == "code" and site.operations < LOOP_OF_OPERATIONS * max(1.0, site.calls):
        advice = f"a cheaper operation in the place of the one at {site.where or site.name}"
    if site.kind == "layer":
        advice = f"another layer, or another memory format, in the place of {site.name}"
    if site.name in ("Embedding", "EmbeddingBag") and site.backward > site.forward:
        advice = f"sparse=True for {site.name}, with SGD, Adagrad or SparseAdam"
        caveat = "weight decay and Adam's averages reach only the rows that a batch uses"
        saved += sum(layers.seconds(other) for other in layers.sites if other.kind == "optimizer")
    return Finding(
        verdict="model-bound",
        cause="slow_layer",
        subject=site.name,
        headline=_headline(measures, measures.model, "spent in the model"),
        explanation=explanation,
        seconds_at_stake=saved,
        evidence=tuple(evidence),
        remedies=(remedy("fix", advice, step, step - saved, caveat=caveat),),
    )


def _small_operations(measures: Measures, layers: Layers) -> Finding | None:
    step, model = measures.step, measures.model
    operations = sum(site.operations for site in layers.sites if site.kind != "optimizer")
    fixed = layers.fixed(layers.sites)
    if measures.gpu_busy is not None:
        fixed = min(fixed, max(0.0, model - step * measures.gpu_busy))
    size = measures.rank.batch_size
    many = _MANY_OPERATIONS / 2 if fixed > 0.8 * model else _MANY_OPERATIONS
    overhead = f"{percent(fixed / model)} of the model's time is overhead that does not grow"
    explanation = f"many small operations: {operations:,.0f} a step, and {overhead} with the batch."
    if operations < many or fixed < (0.6 if size and size >= _USUAL_BATCH else 0.45) * model:
        fixed = max(fixed, layers.remainder) + measures.exposed("framework")
        model += measures.exposed("framework")
        if not any(
            size and size <= most and fixed > s * model for most, s in _SMALL_BATCHES.items()
        ):
            return None
        explanation = (
            f"a batch of {size} is too small: {percent(fixed / step)} of the step is overhead that"
            " does not grow with the batch."
        )
    else:
        fixed += measures.exposed("framework")  # which is paid once a step too
    suspects = [site for site in layers.sites if layers.is_anomalous(site)]
    listed = [site for site in layers.sites[:3] if layers.seconds(site) > step / 20]
    evidence = [layers.describe(site) for site in listed]
    for site in [s for s in layers.sites if s.kind == "code" and not s.flops][:1]:
        gain = times(step / max(step - layers.seconds(site), step / 1000))
        if site not in listed and layers.seconds(site) > step / 20:
            evidence.append(layers.describe(site))
        if layers.seconds(site) > step / 20:
            evidence.append(f"Making {site.name} free would gain {gain}.")
    remedies = []
    for factor in _BATCH_FACTORS:
        advice = f"a batch of {size * factor}, now {size}" if size else f"a {factor}x larger batch"
        advice += own_flag(measures, "batch_size")
        after = step - fixed * (1 - 1 / factor)
        if measures.gpu_busy is not None:  # kernels grow while the host is still launching
            after = max(step * measures.gpu_busy / 2, step - model * (1 - 1 / factor))
        remedies.append(remedy(f"batch_x{factor}", advice, step, after, caveat=_BATCH_CAVEAT))
    return Finding(
        verdict="model-bound",
        cause="small_operations",
        subject=layers.sites[0].name,
        headline=_headline(measures, model, "spent in the model"),
        explanation=explanation,
        seconds_at_stake=fixed - layers.fixed(suspects),
        evidence=(*evidence, *_gpu_evidence(measures)),
        remedies=tuple(remedies),
    )


def _small_compiled_batch(measures: Measures) -> Finding | None:
    """A compiled step outside Keras has no timed layers, but so short a step is mostly launch."""
    size, step = measures.rank.batch_size, measures.step
    is_short = measures.model / measures.contention < _SHORT_COMPILED_STEP
    if measures.rank.framework == "torch" or not size or size > min(_SMALL_BATCHES) or not is_short:
        return None
    advice = f"a batch of {size * _BATCH_FACTORS[-1]}, now {size}"
    advice += own_flag(measures, "batch_size")
    return Finding(
        verdict="model-bound",
        cause="small_operations",
        subject="the batch size",
        headline=_headline(measures, measures.model, "spent in the model"),
        explanation=(
            f"a batch of {size} is likely too small: in a call of {duration(measures.model)}, the"
            " launch and the update of the weights are much of the time."
        ),
        seconds_at_stake=measures.model / 2,
        remedies=(
            remedy(f"batch_x{_BATCH_FACTORS[-1]}", advice, step, step, caveat=_BATCH_CAVEAT),
        ),
    )


def _synchronisation(measures: Measures) -> Finding | None:
    step, blocked = measures.step, measures.spent("sync")
    sites = [site for site in measures.rank.sites if site.kind == "sync"]
    count = sum(site.operations for site in sites)
    if measures.is_on_gpu and measures.gpu_busy is None and count < LOOP_OF_OPERATIONS:
        return None  # waiting for a busy GPU and for an idle one look the same from the host
    saved = measures.exposed("sync")
    if saved < MIN_SHARE * step or sightings(measures.loop["sync"]) < MIN_SIGHTINGS:
        return None
    culprit = main_culprit(measures.loop["sync"], from_loop=True)
    how_often = f" ({counted(count, 'time')} a step in all)" if count else ""
    advice = "keep those values as tensors, and read them back together and seldom"
    return Finding(
        verdict="model-bound",
        cause="synchronisation",
        subject=culprit.name,
        headline=_headline(measures, blocked, "spent reading values back"),
        explanation=f"forced synchronisation: {culprit} waits for a tensor's value{how_often}.",
        seconds_at_stake=saved,
        evidence=_gpu_evidence(measures),
        remedies=(remedy("fix", advice, step, step - saved),),
    )


def compile_seconds(measures: Measures) -> float:
    """Estimates it from steps with new shapes if possible, since samples miss XLA's threads."""
    seconds, steps = measures.spent("compile"), measures.steps
    new = [step.seconds - step.wait for step in steps if step.has_new_shape]
    known = [step.seconds - step.wait for step in steps if not step.has_new_shape]
    if len(new) >= 2 and known and statistics.median(new) > 4 * statistics.median(known):
        excess = sum(new) - len(new) * statistics.fmean(known)
        # A device that lags behind the host does the other steps' work during the compiling.
        busy = total(item for item in measures.loop["model"] if item.origin.device == TRAINING)
        return min(excess / len(steps), max(seconds, seconds + measures.model - busy))
    if measures.rank.framework == "tensorflow":  # it optimises each new graph inside its first call
        seconds += min(0.9 * measures.model, _OPTIMISING_PER_TRACING * seconds)
    return seconds


def _recompiling(measures: Measures) -> Finding | None:
    step, seconds = measures.step, compile_seconds(measures)
    if seconds < MIN_SHARE * step:
        return None
    new = sum(item.has_new_shape for item in measures.steps)
    explanation = "the step is compiled again and again, though the batches keep their shape."
    advice = "compile the step once, outside the loop, and pass changing numbers as tensors"
    caveat, evidence = "", []
    if samples := measures.loop["compile"]:
        stack = max(samples, key=lambda item: item.seconds).stack
        calling = [
            outer for outer, inner in itertools.pairwise(stack) if outer.is_users > inner.is_users
        ]
        evidence += [f"The call that compiles is at {line.where}." for line in calling[:1]]
    if not measures.steps:
        explanation = (
            "the step was being compiled, as it is when any job starts. If that is still so a few"
            " minutes later, it is compiled again and again."
        )
        advice = "in that case, pad the batches to one shape, and pass changing numbers as tensors"
    if new:
        explanation = (
            f"recompiling on changing shapes: the batches came in {measures.rank.distinct_shapes}"
            f" shapes, and {new} of {counted(len(measures.steps), 'step')} brought a new one."
        )
        advice = "pad the batches to one shape, or to a few"
        caveat = "the padding must be masked out of the loss"
    return Finding(
        verdict="model-bound",
        cause="recompiling",
        subject="shapes" if new else "the step",
        headline=_headline(measures, seconds, "spent compiling"),
        explanation=explanation,
        seconds_at_stake=seconds,
        evidence=tuple(evidence),
        remedies=(remedy("fix", advice, step, step - seconds, caveat=caveat),),
    )


def find(measures: Measures) -> list[Finding]:
    """A setting that slows every operation makes the layers' times say nothing about them."""
    slowing = switches.find(measures, layers := Layers(measures))
    found = [*slowing, _synchronisation(measures), recompiling := _recompiling(measures)]
    if layers.sites and measures.model and not recompiling and not slowing:
        found += [_slow_layer(measures, layers), _small_operations(measures, layers)]
    elif not recompiling and not slowing:
        found.append(_small_compiled_batch(measures))
    return [f for f in found if f and f.seconds_at_stake >= MIN_SHARE * measures.step]
