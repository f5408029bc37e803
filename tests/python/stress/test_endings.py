"""Runs that end at a random moment, each on the next source and with any number of threads."""

import itertools
import random
import signal
import time
from statistics import median

import pytest
from stress.every_source import MAKERS
from stress.scenario import CTRL_C_SECONDS, IS_FULL, finish, start

ON_FILES = [name for name in MAKERS if name not in ("from_dataset", "synthetic")]


def runs(ending, tmp_path, names=MAKERS):
    for seed, name in zip(range(200 if IS_FULL else 1), itertools.cycle(names)):
        (folder := tmp_path / str(seed)).mkdir()
        yield start("endings", ending, name, folder, seed)


def test_ctrl_c_stops_a_run(tmp_path):
    rng, waits = random.Random(0), []
    for process in runs("ctrl-c", tmp_path):
        process.stdout.readline()
        time.sleep(rng.uniform(0, 0.05))
        sent = time.monotonic()
        process.send_signal(signal.SIGINT)
        status, _, errors = finish(process)
        waits.append(time.monotonic() - sent)
        assert status == -signal.SIGINT, process.args
        # A note follows it if Ctrl-C came during the user's own function.
        assert "KeyboardInterrupt" in errors.splitlines()[-2:], errors
    print(f"From Ctrl-C to the process's end: {median(waits):.3f} s, at most {max(waits):.3f} s")
    assert not IS_FULL or max(waits) < CTRL_C_SECONDS


@pytest.mark.parametrize("ending", ["exit", "fork"])
def test_exit_and_fork_are_clean(ending, tmp_path):
    for process in runs(ending, tmp_path):
        assert finish(process) == (0, "training\n", ""), process.args


def test_files_cut_during_a_run_are_named(tmp_path):
    for process in runs("cut", tmp_path, ON_FILES):
        status, _, errors = finish(process)
        assert status == 1, (process.args, errors)
        assert str(tmp_path) in errors.partition("\nstoker.")[2], errors
