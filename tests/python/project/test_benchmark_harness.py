"""Every published figure comes through the harness, so its bookkeeping is tested."""

import itertools
from functools import partial

import psutil
import pytest

from benchmarks.harness import measure, report
from benchmarks.harness.worker import LEAST_BATCHES
from benchmarks.harness.workload import Benchmark, Contender, Setting


def test_a_ratio_pairs_the_rounds():
    def turns(*seconds):
        return [{"samples": 60, "cpu_seconds": each} for each in seconds]

    found = measure.ratio(turns(1, 10, 1), turns(2, 30, 7), "cpu")
    assert found == pytest.approx({"median": 3, "least": 2, "most": 7})


def test_a_race_counts_samples_names_failures_and_leaves_no_process(tmp_path):
    contenders = [
        Contender("ours", partial(itertools.repeat, 5), subject=True),
        Contender("pair", partial(itertools.repeat, 3), note="two of them", processes=2),
        Contender("broken", partial(int, "many")),
    ]
    before = psutil.Process().children()
    benchmark = Benchmark("sums", "Adding up.", lambda: contenders, clock="wall")
    result = measure.run_benchmark(
        benchmark, contenders, Setting(tmp_path, None, 1, rounds=2, seconds=0)
    )

    ours, pair, broken = result["rows"]
    assert [turn["samples"] for turn in ours["turns"]] == [5 * LEAST_BATCHES] * 2
    assert [turn["samples"] for turn in pair["turns"]] == [6 * LEAST_BATCHES] * 2
    assert pair["ratios"]["ours"] == measure.ratio(ours["turns"], pair["turns"], "wall")
    assert "invalid literal" in broken["not_run"]
    assert set(psutil.Process().children()) <= set(before)

    page = report.markdown(result | {"machine": "an abacus", "threads": 1, "rounds": 2})
    assert "| pair (two of them) |" in page
    assert "broken was not run: ValueError" in page
