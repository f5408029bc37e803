import itertools
import json
import os
from statistics import median

import pytest
from records.conftest import offline, server  # noqa: F401
from stress.every_source import make
from stress.scenario import IS_FULL, output_of

SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", "30")) if IS_FULL else 0
# By what factor each may rise. Connections come and go, and other work slows a shared core.
LEEWAY = {"megabytes": 1.03, "threads": 1, "files": 1.2, "cpu_seconds": 1.25}


def before_and_after(rounds):
    """The second quarter against the last. In the first, pools and caches are still filling."""
    quarter = len(rounds) // 4
    parts = rounds[quarter : 2 * quarter], rounds[-quarter:]
    return {name: [median(each[name] for each in part) for part in parts] for name in LEEWAY}


def rising(figures):
    return [name for name, (before, after) in figures.items() if after > before * LEEWAY[name]]


@pytest.mark.timeout(600 + 4 * SECONDS)
def test_a_long_run_holds_no_more_at_its_end(server, tmp_path):  # noqa: F811
    make("tfrecords", server.folder)
    requests = itertools.count()
    server.fault = lambda name: {20: 503, 45: "reset", 70: "cut"}.get(next(requests) % 75)
    url = server.url + "/tfrecords/shards/{00000..00003}.tfrecord"
    output = output_of("soak", tmp_path, SECONDS, url)
    (tmp_path / "rounds.jsonl").write_text(output)
    rounds = [json.loads(line) for line in output.splitlines()]
    assert rounds[-1]["seconds"] >= SECONDS
    if IS_FULL:
        print(len(rounds), "rounds:", figures := before_and_after(rounds))
        assert rising(figures) == []


@pytest.mark.parametrize("name", LEEWAY)
def test_a_slow_leak_would_show(name):
    steady = dict.fromkeys(LEEWAY, 100)
    assert rising(before_and_after([steady] * 100)) == []
    assert rising(before_and_after([{**steady, name: 100 + n} for n in range(100)])) == [name]
