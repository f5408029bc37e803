"""Samples stand for the right times, also when the GIL makes them late."""

import pytest

from stoker.doctor.probe.sampler import Ticks


@pytest.mark.parametrize("held", [0.005, 0.05, 0.5])
def test_what_follows_a_call_that_keeps_the_gil_gets_its_share(held):
    free = 0.008
    ticks, period, seconds = Ticks(0.0, 0.02), held + free, {"held": 0.0, "free": 0.0}
    for _ in range(20_000):
        wait = max(0.0, held - ticks.due % period)
        seconds["held" if wait else "free"] += ticks.take(ticks.due + wait, 0.02)
    assert seconds["free"] / sum(seconds.values()) == pytest.approx(free / period, rel=0.1)
