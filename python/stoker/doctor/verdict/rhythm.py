"""Says how often a cost comes, if it is not in every step."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence

from stoker.doctor.formatting import counted, duration
from stoker.doctor.verdict.blame import StackTime, total
from stoker.doctor.verdict.measures import Measures


def interval(measures: Measures, samples: Sequence[StackTime]) -> float | None:
    """The steps from one occurrence to the next, if the samples fell in pauses or in stalls."""
    if total(item for item in samples if item.origin.period == "pause") > total(samples) / 2:
        return measures.steps_per_pause
    if total(item for item in samples if item.origin.in_stall) > total(samples) / 2:
        stalls = [index for index, step in enumerate(measures.steps) if step.is_stall]
        gaps = [second - first for first, second in itertools.pairwise(stalls)]
        return statistics.median(gaps) if gaps else len(measures.steps)
    return None


def rhythm(measures: Measures, samples: Sequence[StackTime]) -> str:
    steps = interval(measures, samples)
    if not steps:
        return ""
    every = "every step" if steps < 1.05 else f"every {counted(steps, 'step')}"
    return f"{duration(total(samples) * steps)} once {every}"
