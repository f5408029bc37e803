"""Looking at other threads is safe while they call, return and make garbage."""

import gc
import subprocess
import sys

import pytest

from stoker._doctor.probe.threads import current_frames, stack_of

# With plain `sys._current_frames` and `f_back`, Python 3.11 crashes or hangs here.
BUSY_SCRIPT = """
import gc, threading, time
from stoker._doctor.probe.threads import current_frames, stack_of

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
    for _ in range(200):
        time.sleep(1e-4)
        deepest = max(deepest, *(len(stack_of(frame)) for frame in current_frames().values()))
    print(deepest)

gc.set_threshold(100)
walker = threading.Thread(target=walk)
walker.start()
while walker.is_alive():
    descend(400)
"""


def test_a_collection_cannot_free_the_frames_being_walked():
    assert int(subprocess.check_output([sys.executable, "-c", BUSY_SCRIPT], timeout=60)) > 400


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        assert stack_of(sys._getframe(), 2) == [sys._getframe(), sys._getframe(1)]
        assert current_frames()
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
