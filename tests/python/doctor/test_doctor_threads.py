"""Looking at other threads is safe while they call, return and make garbage."""

import gc
import subprocess
import sys
import threading
import traceback
import weakref

import pytest

from stoker.doctor.probe.threads import cpu_clock_ids, current_stacks, is_running

# With plain `sys._current_frames` and `f_back`, Python 3.11 crashes or hangs here.
BUSY_SCRIPT = """
import gc, itertools, threading, time
from stoker.doctor.probe.threads import current_stacks

class Garbage:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(1e-4)

def descend(depth):
    if depth:
        return descend(depth - 1)
    Garbage()
    time.sleep(1e-5)

def walk():
    deepest = 0
    for look in itertools.count():
        time.sleep(1e-4)
        deepest = max(deepest, *map(len, current_stacks(1000).values()))
        if look >= 200 and deepest > 400:
            return print(deepest)

gc.set_threshold(100)
walker = threading.Thread(target=walk)
walker.start()
while walker.is_alive():
    descend(400)
"""


def collections_during(look):
    """How many a look at a thread 500 calls deep starts, when any allocation can start one."""

    def descend(depth):
        if depth:
            return descend(depth - 1)
        arrived.set()
        return leave.wait()

    def count(phase, _):
        counted.append(phase == "start" and threading.current_thread() is threading.main_thread())

    arrived, leave, counted, thresholds = (
        threading.Event(),
        threading.Event(),
        [],
        gc.get_threshold(),
    )
    thread = threading.Thread(target=descend, args=[500])
    thread.start()
    arrived.wait()
    gc.callbacks.append(count)
    gc.set_threshold(1, 10**6, 10**6)
    try:
        assert len(look(thread.ident)) > 500
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(count)
        leave.set()
        thread.join()
    return sum(counted)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="others do not collect in such a walk")
def test_no_collection_starts_while_frames_are_walked():
    def plainly(ident):
        return list(traceback.walk_stack(sys._current_frames()[ident]))

    assert collections_during(lambda ident: current_stacks(1000)[ident]) < 100
    assert collections_during(plainly) > 200


@pytest.mark.slow
def test_a_collection_cannot_free_the_frames_being_walked():
    assert int(subprocess.check_output([sys.executable, "-c", BUSY_SCRIPT], timeout=300)) > 400


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        assert sys._getframe().f_code in dict(current_stacks(9)[threading.get_ident()])
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


@pytest.mark.parametrize("look", [lambda: current_stacks(9), cpu_clock_ids, lambda: is_running(0)])
def test_a_look_keeps_no_variable_alive(look):
    def call():
        variable = threading.Event()
        return weakref.ref(variable), look()

    gc.disable()
    try:
        reference, _seen = call()
        assert reference() is None
    finally:
        gc.enable()
