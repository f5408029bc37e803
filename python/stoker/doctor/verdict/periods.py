"""The period of something that recurs among a run's steps."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Mapping, Sequence


def period(places: Sequence[int], count: int, is_mean: bool = False) -> float:
    """The steps from one of `places` to the next, in a run of `count` steps.

    What happens only once is taken to have counted from the start, as the end of an epoch has. If
    it should have come again by the end and has not, it is spread over the whole run. The
    result is the usual gap if there is one, unless the mean is asked for.
    """
    places = [0, *places] if len(places) == 1 and places[0] else places
    gaps = [second - first for first, second in itertools.pairwise(places)]
    if not gaps:
        return count
    usual = min(statistics.multimode(gaps))
    multiples = sum(gap % usual == 0 for gap in gaps) * (usual > 1)  # where some went unnoticed
    is_regular = 2 * gaps.count(usual) > len(gaps) or 4 * multiples >= 3 * len(gaps)
    length = usual if is_regular and not is_mean else statistics.fmean(gaps)
    return length if count - places[-1] <= 2 * length else count / sum(map(bool, places))


def longest(seconds: Mapping[int, float]) -> list[int]:
    """The places of the events that matter, without the short ones of other kinds among them."""
    ordered = sorted(seconds.values(), reverse=True)
    sums = zip(ordered, itertools.accumulate(ordered), strict=True)
    whole = sum(ordered)
    typical = next((time for time, so_far in sums if so_far >= 0.75 * whole), 0.0)
    return [place for place, time in seconds.items() if time >= typical / 4]


def beginnings(places: Sequence[int]) -> list[int]:
    """Slow steps in a row are one event."""
    known = set(places)
    return [place for place in places if place - 1 not in known]
