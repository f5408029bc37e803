"""Samples stand for the right times, also when the GIL makes them late."""

import threading
import time

import pytest

from stoker.doctor.probe import sampler
from stoker.doctor.probe.journal import Journal
from stoker.doctor.probe.sampler import Sampler, Ticks
from stoker.doctor.probe.timeline import Timeline


@pytest.mark.parametrize("held", [0.005, 0.05, 0.5])
def test_what_follows_a_call_that_keeps_the_gil_gets_its_share(held):
    free = 0.008
    ticks, period, seconds = Ticks(0.0, 0.02), held + free, {"held": 0.0, "free": 0.0}
    for _ in range(20_000):
        wait = max(0.0, held - ticks.due % period)
        seconds["held" if wait else "free"] += ticks.take(ticks.due + wait, 0.02)
    assert seconds["free"] / sum(seconds.values()) == pytest.approx(free / period, rel=0.1)


@pytest.mark.parametrize("computed", [0.0, 0.1])
def test_a_thread_that_left_python_is_charged_for_the_delay_that_it_caused(
    computed, tmp_path, monkeypatch
):
    journal, meeting = Journal(str(tmp_path)), threading.Barrier(2)
    watcher = Sampler(journal, Timeline(journal, print))

    def load():
        meeting.wait()
        end = time.thread_time() + computed
        while time.thread_time() < end:
            pass
        meeting.wait()
        meeting.wait()

    (loader := threading.Thread(target=load)).start()
    watcher._sample(start := sampler.now(), 0.02, False)
    meeting.wait()
    meeting.wait()
    journal.entries.clear()
    monkeypatch.setattr(sampler, "current_stacks", lambda _: {threading.get_ident(): []})
    watcher._threads = {loader.ident: watcher._threads[loader.ident]}
    watcher._sample(start + 0.1, 0.1, True)
    watcher.release()
    meeting.wait()
    loader.join()
    charged = [value[3] / 1e6 for topic, value in journal.entries if topic == "sample"]
    assert sum(charged) == computed
