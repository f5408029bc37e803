"""from_dataset with a __getitem__ that draws random numbers."""

import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import stoker


class Drawing:
    def __init__(self, draw=random.random, fault=None):
        self.draw, self.fault, self.offset = draw, fault, 0

    def __len__(self):
        return 24

    def __getitem__(self, index):
        if index == 9 and self.fault:
            self.fault()
        return {"x": np.float64(self.draw() + self.offset), "process": os.getpid()}


def draws(loader):
    return np.concatenate([batch.x for batch in loader]).tolist()


def torch_draw():
    return sys.modules["torch"].rand((), dtype=sys.modules["torch"].float64).item()


def own_and_global_draw():
    generator = np.random.default_rng()
    return lambda: generator.random() + 0 * random.random()


@pytest.mark.parametrize(
    "draw", [lambda: random.random(), lambda: np.random.rand(), torch_draw, own_and_global_draw()]
)
def test_draws_depend_only_on_the_seed_the_epoch_and_the_position(draw):
    if draw is torch_draw:
        pytest.importorskip("torch")
    pipe = stoker.from_dataset(Drawing(draw)).shuffle(seed=1)
    with pipe.batch(4).loader(threads=3) as loader:
        first, second = draws(loader), draws(loader)
    assert len({*first, *second, *draws(pipe.seed(2).batch(4))}) == 72
    for threads in (0, 1):
        assert draws(pipe.batch(6).loader(threads=threads, epoch=1)) == second
    assert draws(pipe.shard(1, 2).batch(12)) == first[12:]


def test_the_programs_own_draws_do_not_change():
    states = random.getstate(), np.random.get_state()[1].tolist()
    dataset = Drawing(lambda: random.random() + np.random.rand())
    draws(stoker.from_dataset(dataset).batch(4).loader(threads=0))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == states


def test_only_random_data_sets_get_processes_unless_told():
    def is_in_processes(dataset, **options):
        batch = next(iter(stoker.from_dataset(dataset, **options).batch(4).loader(threads=2)))
        return os.getpid() not in batch.process

    class Rarely(Drawing):
        def __len__(self):
            return 10_000

        def __getitem__(self, index):
            return {"x": random.random() if index == 4321 else 0.0, "process": os.getpid()}

    assert [is_in_processes(each) for each in (Drawing(), Rarely())] == [True, True]
    assert not is_in_processes(Drawing(float))
    assert is_in_processes(Drawing(float), processes=True)
    assert not is_in_processes(Drawing(), processes=False)


def test_workers_see_changes_between_epochs_and_end_with_the_loader():
    dataset = Drawing()
    with stoker.from_dataset(dataset).batch(2).loader(threads=2, prefetch=1) as loader:
        workers = {int(process) for batch in loader for process in batch.process}
        dataset.offset = 10
        batches = list(loader)
    assert min(draws(batches[6:])) >= 10  # the first few were prefetched
    workers |= {int(process) for batch in batches for process in batch.process}
    while any(map(psutil.pid_exists, workers)):
        time.sleep(0.01)


def test_joined_data_sets_draw_independently():
    parts = [stoker.from_dataset(Drawing()) for _ in range(2)]
    pipe = stoker.concat(*parts).shuffle().batch(4)
    assert draws(pipe.loader(threads=2)) == draws(pipe.loader(threads=0))
    assert len(set(draws(pipe))) == 48


@pytest.mark.skipif(sys.platform != "linux", reason="reopens files through /proc")
def test_workers_do_not_share_an_open_files_offset(tmp_path):
    class Records(Drawing):
        def __getitem__(self, index):
            with lock:
                file.seek(index)
                time.sleep(0.002 * random.random())
                return {"x": file.read(1)[0]}

    (tmp_path / "records").write_bytes(bytes(range(24)))
    lock = threading.Lock()
    with open(tmp_path / "records", "rb", buffering=0) as file:
        assert draws(stoker.from_dataset(Records()).batch(2).loader(threads=4)) == list(range(24))


def test_no_worker_forks_while_the_loop_holds_a_lock():
    def draw():
        assert lock.acquire(timeout=30)
        lock.release()
        return random.random()

    lock, seen = threading.Lock(), []
    pipe = stoker.concat(*(stoker.from_dataset(Drawing(draw)) for _ in range(2)))
    with pipe.batch(2).loader(threads=3) as loader:
        for batch in loader:  # the workers start again on meeting the second data set
            with lock:
                time.sleep(0.01)
            seen += batch.x.tolist()
    assert len(set(seen)) == 48


class Unpicklable(Exception):
    def __init__(self, row, cause):
        super().__init__(f"row {row}: {cause}")


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyError("bad"), KeyError), (Unpicklable(9, "bad"), stoker.ReadError)]
)
def test_exceptions_show_the_workers_traceback_and_follow_on_error(error, raised):
    def faulty():
        raise error

    pipe = stoker.from_dataset(Drawing(fault=faulty)).batch(24)
    with pytest.raises(raised, match="bad") as caught:
        list(pipe.loader(threads=2))
    assert "in faulty" in str(caught.value.__cause__)
    (batch,) = pipe.loader(threads=2, on_error="mask")
    assert np.flatnonzero(~batch.valid).tolist() == [9]


def test_a_dead_worker_is_an_error_and_never_a_bad_sample():
    dataset = Drawing(fault=lambda: os.kill(os.getpid(), signal.SIGKILL))
    loader = stoker.from_dataset(dataset).batch(4).loader(threads=2, on_error="replace")
    with loader, pytest.raises(stoker.UsageError, match=r"killed by signal 9 .* sample 9"):
        list(loader)


def test_a_random_data_set_is_cached_only_when_frozen():
    for draw in (random.random, np.random.default_rng(0).random):
        with pytest.raises(stoker.ArgumentError, match="freeze=True"):
            stoker.from_dataset(Drawing(draw)).cache()
    frozen = stoker.from_dataset(Drawing()).cache(freeze=True).batch(4).loader(threads=0)
    assert draws(frozen) == draws(frozen)
    assert draws(stoker.from_dataset(Drawing(float)).cache().batch(4)) == [0] * 24


SCRIPT = """
import multiprocessing, os, random, sys, time
import stoker

class Items:
    def __len__(self):
        return 8
    def __getitem__(self, index):
        if index == 5 and sys.argv[1] == "stuck":
            print(os.getpid(), flush=True)
            time.sleep(1000)
        return random.random()

if __name__ == "__main__":
    multiprocessing.set_start_method("fork" if sys.argv[1] == "stuck" else sys.argv[1])
    pipe = stoker.from_dataset(Items()).batch(8)
    (ours,), (expected,) = pipe.loader(threads=1), pipe.loader(threads=0)
    print((ours.data == expected.data).all())
    local = Items()
    local.function = lambda: None
    try:
        list(stoker.from_dataset(local).loader(threads=1, on_error="mask"))
    except stoker.UsageError as error:
        print("processes=False" in str(error))
"""


def start(tmp_path, argument):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", argument]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_other_start_methods_give_the_same_draws(tmp_path, method):
    assert start(tmp_path, method).communicate(timeout=120) == ("True\nTrue\n", "")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stuck_worker_ends_with_its_program(tmp_path, ending):
    process = start(tmp_path, "stuck")
    assert int(process.stdout.readline()) != process.pid
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)  # as a terminal does
    errors = process.communicate(timeout=120)[1]  # the worker holds the pipes open while it lives
    assert process.returncode == -ending
    assert errors.count("KeyboardInterrupt") == (ending == signal.SIGINT)
