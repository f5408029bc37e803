"""Says how often a cost comes, if it is not in every step."""

from __future__ import annotations

from collections.abc import Sequence

from stoker.doctor.formatting import counted, duration
from stoker.doctor.verdict.blame import StackTime, total
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.periods import beginnings, longest, period


def _share(samples: Sequence[StackTime], period: str, in_stall: bool = False) -> float:
    chosen = (i for i in samples if (i.origin.period, i.origin.in_stall) == (period, in_stall))
    return total(chosen) / (total(samples) or 1)


def long_pauses(measures: Measures) -> list[int]:
    """The steps that follow the pauses which make up most of the time between steps."""
    steps = measures.rank.steps
    return longest({i: steps[i].pause_before for i in measures.after_pauses})


def _stalls(measures: Measures) -> list[int]:
    steps = enumerate(measures.rank.steps)
    return beginnings(longest({i: step.seconds for i, step in steps if step.is_stall}))


def interval(measures: Measures, samples: Sequence[StackTime]) -> float | None:
    """The steps from one occurrence to the next, if the samples fell in pauses or in stalls."""
    count = len(measures.rank.steps)
    if _share(samples, "pause") > 0.5:
        places = long_pauses(measures)
        return period(places, count) if places else 1.0
    return period(_stalls(measures), count) if _share(samples, "steps", True) > 0.5 else None


def how_often(measures: Measures, steps: float) -> str:
    if steps >= len(measures.rank.steps):
        return f"once in {counted(len(measures.rank.steps), 'step')}"
    return "every step" if steps < 1.05 else f"once every {counted(steps, 'step')}"


def rhythm(measures: Measures, samples: Sequence[StackTime]) -> str:
    steps = interval(measures, samples)
    if not steps:
        return ""
    seconds = total(samples) * steps
    if (share := _share(samples, "steps", True)) > 0.5:
        seconds = total(samples) * share * len(measures.steps) / max(1, len(_stalls(measures)))
    return f"{duration(seconds)} {how_often(measures, steps)}"
