"""Where a step's time goes: by phase, by function of the loader and the loop, and by layer."""

from __future__ import annotations

from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime, culprits, entry_of, sightings, total
from stoker.doctor.verdict.ceiling import other_threads, wait_seconds
from stoker.doctor.verdict.findings import Cost
from stoker.doctor.verdict.layers import Layers
from stoker.doctor.verdict.loader_work import loader_of, sampled_work
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.model_bound import compile_seconds

_MAX_ROWS = 30


def phases(measures: Measures) -> tuple[Cost, ...]:
    step, exposed, compiling = measures.step, measures.exposed, compile_seconds(measures)
    reading = 0.0 if measures.is_on_gpu else measures.spent("sync")
    parts = {
        "waiting for data": wait_seconds(measures),
        "copying to the GPU": measures.copy,
        "model": max(0.0, measures.model + measures.spent("compile") - compiling),
        "compiling": compiling,
        "evaluation": exposed("evaluation"),
        "checkpoints": exposed("checkpoint"),
        "callbacks and logging": exposed("callback", "logging"),
        "garbage collection": exposed("garbage"),
        "training framework": exposed("framework"),
        "other code": exposed("code") + reading + other_threads(measures),
        "unexplained": measures.unexplained,
    }
    return tuple(Cost(name, seconds, seconds / step) for name, seconds in parts.items())


def _functions(samples: list[StackTime], whole: float, from_loop: bool) -> list[Cost]:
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
        for c in culprits(samples, from_loop)[:_MAX_ROWS]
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
    return tuple(
        sorted(
            rows + _functions(work.samples, whole, not measures.rank.loader),
            key=lambda cost: -cost.seconds,
        )
    )


def loop_costs(measures: Measures) -> tuple[Cost, ...]:
    """The time outside the model and the loader, by the user's line or the library's function."""
    apart = ("model", "compile", "input", "evaluation", "checkpoint", "callback")
    samples = [item for name, group in measures.loop.items() if name not in apart for item in group]
    callbacks = [
        item._replace(stack=stacks.callback_part(item.stack) or item.stack)
        for item in measures.loop["callback"]
    ]
    costs = _functions(samples, measures.step, from_loop=True)
    costs += _functions(callbacks, measures.step, from_loop=False)
    for activity in ("evaluation", "checkpoint"):
        if group := measures.loop[activity]:
            name, where = entry_of(group)
            seconds = total(group)
            costs.append(
                Cost(name, seconds, seconds / measures.step, where, activity, sightings(group))
            )
    return tuple(sorted(costs, key=lambda cost: -cost.seconds))


def layer_costs(measures: Measures) -> tuple[Cost, ...]:
    layers = Layers(measures)
    return tuple(layers.cost(site) for site in layers.sites[:_MAX_ROWS] if site.seconds > 0)
