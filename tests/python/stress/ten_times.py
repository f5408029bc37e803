"""Opens a source and samples it in each way: ten_times.py SOURCE FOLDER GROUPS EACH

It prints the time that each stage took, and the longest that Ctrl-C would have had to wait in it.
"""

import contextlib
import json
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from stress.every_source import for_training, make

OPEN_FILES = 256
BATCH = 4096


class Stopwatch:
    """A timer's handler runs when, and only when, that of Ctrl-C would."""

    def __init__(self):
        self.stages = {}
        self.megabytes = 0
        self.last, self.longest = self.now(), 0.0
        signal.signal(signal.SIGALRM, self.tick)

    @staticmethod
    def now():
        return time.monotonic(), time.process_time()

    def since(self, moment):
        """The lesser of the two clocks, so that other programs' use of the CPU does not count."""
        return min(now - then for now, then in zip(self.now(), moment, strict=True))

    def tick(self, *_):
        self.longest = max(self.longest, self.since(self.last))
        memory = psutil.Process().memory_info()
        own = memory.rss - getattr(memory, "shared", 0)  # without the pages of mapped files
        self.megabytes = max(self.megabytes, own // 10**6)
        self.last = self.now()

    @contextlib.contextmanager
    def stage(self, name):
        self.last, self.longest = (start := self.now()), 0.0
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        self.tick()
        self.stages[name] = {"seconds": self.since(start), "deaf": self.longest}


def check_each_sample_comes_once(source):
    seen = np.zeros(len(source), np.uint8)
    for (indices,) in source.shuffle().select("index").batch(BATCH):
        seen[indices] += 1
    assert (seen == 1).all()


def main(name, folder, groups, each):
    opener = make(name, folder, groups, each)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, most))
    watch = Stopwatch()
    with watch.stage("open"):
        source = opener()
    assert len(source) == groups * each
    with watch.stage("train"):
        batches = for_training(source).take(4000)
        assert sum(1 for _ in batches) == len(batches)
    if name != "from_dataset":  # which would make every item in Python
        with watch.stage("epoch"):
            check_each_sample_comes_once(source)
    with watch.stage("split"):
        assert sum(len(part) for part in source.split(0.9)) == len(source)
    if "label" in source.fields and name != "from_dataset":
        with watch.stage("stratify"):
            assert sum(len(part) for part in source.split(0.9, stratify="label")) == len(source)
        with watch.stage("balance"):
            (labels,) = next(iter(source.balanced(2, 3).select("label")))
            assert np.unique(labels, return_counts=True)[1].tolist() == [3, 3]
    print(json.dumps({"megabytes": watch.megabytes, "stages": watch.stages}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
