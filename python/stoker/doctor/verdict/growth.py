"""Finds a step that takes ever longer, and memory that grows."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable
from typing import NamedTuple

from stoker.doctor.formatting import counted, duration, placed, size, times
from stoker.doctor.record import Holder, Memory
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime, main_culprit, total
from stoker.doctor.verdict.findings import MIN_SHARE, Finding, remedy
from stoker.doctor.verdict.measures import Measures

_BLOCKS = 6
_MIN_STEPS = 24
_MIN_SLOWING = 1.5
_MIN_SLOWING_OF_BUSY_MACHINE = 3.0
_MIN_GRAPH_GROWTH, _MIN_GRAPH_GROWTH_PER_STEP = 4e6, 32e3
_MIN_HELD_GROWTH = 64e6
_MIN_GROWTH = 256e6  # with no holder found, it could be a cache or the allocator's


class _Growth(NamedTuple):
    total: float
    per_step: float
    place: str


def _growth_of(measures: Measures, figure: Callable[[Memory], int], place: str) -> _Growth | None:
    start, last = measures.steps[0].start, measures.steps[-1]
    points = [m for m in measures.rank.memory if start <= m.time <= last.start + last.seconds]
    if len(points) < 4:
        return None
    # The least of each stretch leaves out what a step holds only while it runs.
    edges = [len(points) * part // 4 for part in range(5)]
    lows = [min(points[a:b], key=figure) for a, b in itertools.pairwise(edges)]
    rises = [figure(after) - figure(before) for before, after in itertools.pairwise(lows)]
    steps = sum(lows[0].time < step.start <= lows[-1].time for step in measures.steps)
    if not steps or min(rises) <= sum(rises) / 20:
        return None
    return _Growth(sum(rises) / steps * len(measures.steps), sum(rises) / steps, place)


def _memory(measures: Measures) -> tuple[_Growth, Holder | None] | None:
    on_gpu = _growth_of(measures, lambda memory: memory.device, "GPU memory")
    growth = on_gpu or _growth_of(measures, lambda memory: memory.host, "Memory")
    if growth is None:
        return None
    for holder in measures.rank.holders:
        is_large = holder.items_per_step * holder.bytes_per_item > growth.per_step / 5
        is_graph = holder.keeps_graph and growth.per_step > _MIN_GRAPH_GROWTH_PER_STEP
        least = _MIN_GRAPH_GROWTH if is_graph else _MIN_HELD_GROWTH
        if growth.total > least and (is_graph or is_large):
            return growth, holder
    return (growth, None) if growth.total > _MIN_GROWTH else None


def _describe(growth: _Growth, holder: Holder | None) -> str:
    text = f"{growth.place} grows by {size(growth.per_step)} a step, {size(growth.total)} in all"
    if holder is None:
        return f"{text}; no variable of the script was seen to hold it."
    items = "tensors with their autograd graphs" if holder.keeps_graph else "ever more items"
    return f"{text}: {placed(f'`{holder.name}`', holder.where)} keeps {items}."


def _release(holder: Holder) -> str:
    kept = placed(f"`{holder.name}`", holder.where)
    if holder.keeps_graph:
        return f"put .item() or .detach() on what is added to {kept}"
    return f"keep only the latest items in {kept}, or only a summary of them"


def _late_rise(samples: list[StackTime]) -> float:
    quarters = [total(item for item in samples if item.origin.quarter == q) for q in (0, 3)]
    return quarters[1] - quarters[0]


def _growing_step(measures: Measures) -> Finding | None:
    seconds, step = [item.seconds for item in measures.steps], measures.step
    if len(seconds) < _MIN_STEPS:
        return None
    edges = [len(seconds) * block // _BLOCKS for block in range(_BLOCKS + 1)]
    # Other processes only ever lengthen a step, so the short steps show the trend best.
    blocks = [sorted(seconds[a:b])[(b - a) // 8] for a, b in itertools.pairwise(edges)]
    in_order = sum(before < after for before, after in itertools.combinations(blocks, 2))
    rises = [after - before for before, after in itertools.pairwise(blocks)]
    is_steady = in_order >= 13 and max(rises) < 0.75 * (blocks[-1] - blocks[0])  # of 15 pairs
    if not is_steady or blocks[-1] < _MIN_SLOWING * blocks[0]:
        return None
    fetching = measures.samples("steps", "fetch")
    parts = {
        "input-bound": [*(i._replace(stack=stacks.fetching_part(i.stack)) for i in fetching)],
        "model-bound": measures.loop["model"],
        "elsewhere": [
            item
            for activity in ("code", "sync", "logging", "callback", "garbage", "input")
            for item in measures.loop[activity]
        ],
    }
    verdict = max(parts, key=lambda name: _late_rise(parts[name]))
    samples, memory = parts[verdict], _memory(measures)
    holder = memory[1] if memory else None
    early, late = (
        sum(total(i for i in p if i.origin.quarter == q) for p in parts.values()) for q in (0, 3)
    )
    share_then = total(i for i in samples if i.origin.quarter == 0) / (early or 1)
    share_now = total(i for i in samples if i.origin.quarter == 3) / (late or 1)
    # Other processes slow every part alike, so without a part that gains share it takes more.
    is_general = share_now < share_then + 0.15 and holder is None
    if (
        is_general
        and measures.is_contended
        and blocks[-1] < _MIN_SLOWING_OF_BUSY_MACHINE * blocks[0]
    ):
        return None
    first = max(blocks[0] / 2, blocks[0] - statistics.median(rises) / 2)
    saved = measures.in_step * (1 - first / statistics.fmean(blocks))
    subject, named, advice = (
        "the model",
        "the model",
        "look for state that is carried from step to step",
    )
    if verdict != "model-bound" and samples:
        culprit = main_culprit(samples, from_loop=verdict == "elsewhere")
        subject, named = culprit.name, str(culprit).removesuffix(",")
        saved = max(saved, culprit.seconds)
        advice = f"keep a running result at {culprit.line.where}, instead of going over all so far"
    if saved < MIN_SHARE * step:
        return None
    return Finding(
        verdict=verdict,
        cause="growing_step",
        subject=subject,
        headline=(
            f"Slowing down: a step grew from {duration(blocks[0])} to {duration(blocks[-1])}"
            f" ({times(blocks[-1] / blocks[0])}) over {counted(len(seconds), 'step')}."
        ),
        explanation=f"the time that grows is spent in {named}.",
        seconds_at_stake=saved,
        evidence=(_describe(*memory),) if memory else (),
        remedies=(remedy("fix", _release(holder) if holder else advice, step, step - saved),),
    )


def find(measures: Measures) -> list[Finding]:
    if not measures.steps:
        return []
    if slowing := _growing_step(measures):
        return [slowing]
    growth, holder = _memory(measures) or (None, None)
    if growth is None or holder is None:
        return []
    text = _describe(growth, holder)
    finding = Finding(
        verdict="elsewhere",
        cause="memory_growth",
        subject=holder.name,
        headline=f"{growth.place} grows by {size(growth.per_step)} in every step.",
        explanation=text[0].lower() + text[1:] if growth.place == "Memory" else text,
        seconds_at_stake=0.0,
        remedies=(remedy("fix", _release(holder), measures.step, measures.step),),
    )
    return [finding]


def unheld_growth(measures: Measures) -> tuple[str, ...]:
    """A note on memory that grows where no finding can name the holder."""
    memory = _memory(measures) if measures.steps else None
    return (_describe(*memory),) if memory and memory[1] is None else ()
