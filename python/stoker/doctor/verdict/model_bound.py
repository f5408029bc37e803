"""Finds model time that is not arithmetic: overhead, slow layers, syncs and compiling."""

from __future__ import annotations

import statistics

from stoker.doctor.formatting import counted, duration, of_step, percent, placed, times
from stoker.doctor.record import Site
from stoker.doctor.verdict.blame import main_culprit
from stoker.doctor.verdict.findings import MIN_SHARE, Cost, Finding, remedy
from stoker.doctor.verdict.measures import Measures

_MANY_OPERATIONS = 150  # in a step, without the optimizer's
_LOOP_OF_OPERATIONS = 16  # in one call
_ANOMALOUS_SLOWDOWN = 60  # pooling and normalising take tens of times their memory traffic
_BATCH_FACTORS = (4, 16)
_MODEL_KINDS = ("layer", "code", "optimizer")


class Layers:
    """The model's sites, with their timings scaled to the model time of the measured steps."""

    def __init__(self, measures: Measures) -> None:
        sites = [site for site in measures.rank.sites if site.kind in _MODEL_KINDS]
        self.sites = sorted(sites, key=lambda site: -site.seconds)
        timed = sum(site.seconds for site in sites)
        if measures.rank.framework != "torch":
            # Layers timed alone leave out the loss, the optimizer and the launch.
            alone = measures.model / measures.contention
            timed = max(timed, alone / (2.5 if measures.rank.sites_are_complete else 1))
        self._scale = measures.model / timed if timed else 0.0
        self._step = measures.step

    def seconds(self, site: Site) -> float:
        return site.seconds * self._scale

    def fixed(self, sites: list[Site]) -> float:
        return sum(min(site.fixed, site.seconds) for site in sites) * self._scale

    def cost(self, site: Site) -> Cost:
        seconds, detail = self.seconds(site), []
        if len(site.members) > 1:
            more = ", ..." if len(site.members) > 2 else ""
            detail.append(f"{len(site.members)} modules ({', '.join(site.members[:2])}{more})")
        elif site.members:
            detail.append(site.members[0])
        if site.calls >= 1:
            each = duration(seconds / site.calls)
            detail.append(f"{counted(site.calls, 'call')} a step, {each} a call")
        if site.operations > 2 * site.calls:
            detail.append(counted(site.operations, "operation"))
        return Cost(site.name, seconds, seconds / self._step, site.where, "; ".join(detail))

    def describe(self, site: Site) -> str:
        cost = self.cost(site)
        return f"{placed(cost.name, cost.where)}: {percent(cost.share)} of the step; {cost.detail}."

    def is_anomalous(self, site: Site) -> bool:
        if site.kind == "optimizer":
            return False
        products = sum(s.operations for s in self.sites if s.name == site.name and s.flops)
        if products > max(site.operations / 20, site.calls * 8):
            return False  # a loop of small products, such as a recurrent layer
        is_loop = site.operations >= _LOOP_OF_OPERATIONS * max(1.0, site.calls)
        if is_loop and site.kind == "code" and not site.flops:
            return site.seconds > 8 * site.least
        is_small = site.fixed > site.seconds / 2
        return not is_small and site.seconds > _ANOMALOUS_SLOWDOWN * site.least


def _headline(measures: Measures, seconds: float, doing: str) -> str:
    return f"Model-bound: {of_step(seconds, measures.step)} is {doing}."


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
    advice = f"rewrite {site.name} as a few whole-tensor operations, such as one gather by index"
    if site.kind == "layer":
        advice = f"another layer, or another memory format, in the place of {site.name}"
    return Finding(
        verdict="model-bound",
        cause="slow_layer",
        subject=site.name,
        headline=_headline(measures, measures.model, "spent in the model"),
        explanation=explanation,
        seconds_at_stake=saved,
        evidence=tuple(evidence),
        remedies=(remedy("fix", advice, step, step - saved),),
    )


def _small_operations(measures: Measures, layers: Layers) -> Finding | None:
    step, model = measures.step, measures.model
    operations = sum(site.operations for site in layers.sites if site.kind != "optimizer")
    fixed = layers.fixed(layers.sites)
    if measures.gpu_busy is not None:
        fixed = min(fixed, max(0.0, model - step * measures.gpu_busy))
    is_eager = measures.run.settings.get("run_eagerly") and measures.rank.framework != "torch"
    many = _MANY_OPERATIONS / 2 if fixed > 0.8 * model else _MANY_OPERATIONS
    if (operations < many and not is_eager) or fixed < 0.45 * model:
        return None
    suspects = [site for site in layers.sites if layers.is_anomalous(site)]
    listed = [site for site in layers.sites[:3] if layers.seconds(site) > step / 20]
    evidence = [layers.describe(site) for site in listed]
    for site in [s for s in layers.sites if s.kind == "code" and not s.flops][:1]:
        gain = times(step / max(step - layers.seconds(site), step / 1000))
        if site not in listed:
            evidence.append(layers.describe(site))
        evidence.append(f"Making {site.name} free would gain {gain}.")
    if is_eager:
        evidence.append("The model was compiled with run_eagerly=True.")
    size = measures.rank.batch_size
    remedies = []
    for factor in _BATCH_FACTORS:
        advice = f"a batch of {size * factor}, now {size}" if size else f"a {factor}x larger batch"
        after = step - fixed * (1 - 1 / factor)
        if measures.gpu_busy is not None:  # kernels grow while the host is still launching
            after = max(step * measures.gpu_busy / 2, step - model * (1 - 1 / factor))
        remedies.append(remedy(f"batch_x{factor}", advice, step, after))
    return Finding(
        verdict="model-bound",
        cause="small_operations",
        subject=layers.sites[0].name,
        headline=_headline(measures, model, "spent in the model"),
        explanation=(
            f"many small operations: {operations:,.0f} a step, and {percent(fixed / model)} of the"
            " model's time is overhead that does not grow with the batch."
        ),
        seconds_at_stake=fixed - layers.fixed(suspects),
        evidence=(*evidence, *_gpu_evidence(measures)),
        remedies=tuple(remedies),
    )


def _synchronisation(measures: Measures) -> Finding | None:
    step, blocked = measures.step, measures.spent("sync")
    sites = [site for site in measures.rank.sites if site.kind == "sync"]
    count = sum(site.operations for site in sites)
    if measures.is_on_gpu and measures.gpu_busy is None and count < _LOOP_OF_OPERATIONS:
        return None  # waiting for a busy GPU and for an idle one look the same from the host
    saved = measures.exposed("sync")
    if saved < MIN_SHARE * step:
        return None
    culprit = main_culprit(measures.loop["sync"])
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
        return excess / len(steps)  # the rest was hidden behind the device's work
    return seconds


def _recompiling(measures: Measures) -> Finding | None:
    step, seconds = measures.step, compile_seconds(measures)
    if seconds < MIN_SHARE * step:
        return None
    new = sum(item.has_new_shape for item in measures.steps)
    explanation = "the step is compiled again and again, though the batches keep their shape."
    advice = "compile the step once, outside the loop, and pass changing numbers as tensors"
    if new:
        explanation = (
            f"recompiling on changing shapes: the batches came in {measures.rank.distinct_shapes}"
            f" shapes, and {new} of {counted(len(measures.steps), 'step')} brought a new one."
        )
        advice = "pad the batches to one shape, or to a few"
    return Finding(
        verdict="model-bound",
        cause="recompiling",
        subject="shapes" if new else "the step",
        headline=_headline(measures, seconds, "spent compiling"),
        explanation=explanation,
        seconds_at_stake=seconds,
        remedies=(remedy("fix", advice, step, step - seconds),),
    )


def find(measures: Measures) -> list[Finding]:
    found = [_synchronisation(measures), recompiling := _recompiling(measures)]
    layers = Layers(measures)
    if layers.sites and not recompiling:
        found += [_slow_layer(measures, layers), _small_operations(measures, layers)]
    return [f for f in found if f and f.seconds_at_stake >= MIN_SHARE * measures.step]
