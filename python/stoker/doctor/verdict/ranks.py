"""Finds the rank that the others wait for. Step times alone cannot show it: they are equal."""

from __future__ import annotations

import statistics

from stoker.doctor.formatting import counted, duration
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import total
from stoker.doctor.verdict.measures import HOST_WORK, Measures

_MIN_LAG_SHARE = 0.15


def _own_seconds(measures: Measures) -> float:
    """The step less its waits for other ranks, which hide in the backward pass and read-backs."""
    loop = [item for samples in measures.loop.values() for item in samples]
    exchanging = total(item for item in loop if stacks.is_collective(item.stack))
    if measures.is_on_gpu:  # the exchange runs on the device, and the host can block anywhere
        return measures.wait + measures.spent(*HOST_WORK, "evaluation", "compile")
    backward = total(item for item in loop if stacks.is_backward(item.stack))
    if measures.steps:
        backward = statistics.fmean(step.backward for step in measures.steps)
    return max(0.0, measures.step - backward - exchanging)


def slowest(ranks: list[Measures]) -> tuple[Measures, bool, str]:
    """The rank to diagnose, whether it holds the others up, and a sentence that says so."""
    if len(ranks) == 1:
        return ranks[0], False, ""
    *others, (longest, slow) = sorted(((_own_seconds(m), m) for m in ranks), key=lambda p: p[0])
    lag = longest - statistics.median(seconds for seconds, _ in others)
    if lag < _MIN_LAG_SHARE * slow.step:
        sentence = f"The {len(ranks)} ranks keep pace; figures are rank {slow.rank.number}'s."
        return slow, False, sentence
    rest = "the other rank waits" if len(others) == 1 else f"{counted(len(others), 'rank')} wait"
    has_hosts = len({measures.rank.host for measures in ranks}) > 1
    name = f"Rank {slow.rank.number}" + f" on {slow.rank.host}" * has_hosts
    how_long = f"{duration(lag)} for it each step" if slow.steps else f"for it {slow.of_step(lag)}"
    return slow, True, f"{name} is the slow one: {rest} {how_long}."
