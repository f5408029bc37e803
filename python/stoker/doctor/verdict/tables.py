"""Where a step's time goes: by phase, by function of the loader and the loop, and by layer."""

from __future__ import annotations

from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime, culprits, total
from stoker.doctor.verdict.ceiling import wait_seconds
from stoker.doctor.verdict.findings import Cost
from stoker.doctor.verdict.loader_work import loader_of, manual_loading, sampled_work
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.model_bound import Layers, compile_seconds

_MAX_ROWS = 30


def phases(measures: Measures) -> tuple[Cost, ...]:
    step = measures.step
    other = measures.exposed("code", "waiting") - total(manual_loading(measures))
    parts = {
        "waiting for data": wait_seconds(measures),
        "copying to the GPU": measures.copy,
        "compiling": compile_seconds(measures),
        "callbacks and logging": measures.exposed("callback", "logging"),
        "other code": max(0.0, other),
    }
    parts["model"] = max(0.0, step - sum(parts.values()))
    return tuple(Cost(name, seconds, seconds / step) for name, seconds in parts.items())


def _functions(samples: list[StackTime], whole: float) -> list[Cost]:
    # The system counts a wait for a core when it ends, so only the sum over many samples is exact.
    not_running = total(samples) - sum(item.running for item in samples)
    queueing = max(0.0, min(sum(item.queueing for item in samples), not_running))
    queued = queueing / (total(samples) or 1)
    return [
        Cost(
            c.name,
            c.seconds,
            c.seconds / whole,
            c.where,
            c.inside and f"in {c.inside}",
            c.sightings,
            c.seconds * queued,
        )
        for c in culprits(samples)[:_MAX_ROWS]
        if c.seconds > 0
    ]


def loader_costs(measures: Measures) -> tuple[Cost, ...]:
    """Shares are of the loader's time. A stage that runs Python has its functions listed too."""
    stages, work = loader_of(measures).stages, sampled_work(measures)
    whole = max(sum(stage.seconds for stage in stages), work.seconds)
    rows = [
        Cost(stage.name, stage.seconds, stage.seconds / whole, stage.where, "stage")
        for stage in stages
        if stage.seconds > 0
    ]
    return tuple(sorted(rows + _functions(work.samples, whole), key=lambda cost: -cost.seconds))


def loop_costs(measures: Measures) -> tuple[Cost, ...]:
    samples = [
        item._replace(stack=stacks.callback_part(item.stack) or item.stack)
        for activity, group in measures.loop.items()
        if activity not in ("model", "compile")
        for item in group
    ]
    return tuple(_functions(samples, measures.step))


def layer_costs(measures: Measures) -> tuple[Cost, ...]:
    layers = Layers(measures)
    return tuple(layers.cost(site) for site in layers.sites[:_MAX_ROWS] if site.seconds > 0)
