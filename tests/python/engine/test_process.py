"""Ctrl-C, exit, fork and threads, each in a process of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import gc, os, sys, threading, time
import stoker
from stoker import ops
pipe = stoker.image_folder(sys.argv[1]).repeat().map(ops.RandomResizedCrop(64))
"""


def start(script, folder):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), str(folder)]
    return subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process):
    """A hang fails here; the limit is far beyond any honest run."""
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    return process.returncode, output.strip(), errors


def test_importing_stoker_imports_no_framework(folder):
    script = "print(sorted({'torch', 'tensorflow', 'jax', 'keras', 'PIL'} & set(sys.modules)))"
    assert finish(start(script, folder)) == (0, "[]", "")


def test_ctrl_c_stops_a_wait_for_a_function_that_never_returns(folder):
    script = """
        def stuck(image):
            print("stuck", flush=True)
            time.sleep(1000)
        list(pipe.map(stuck).batch(2).loader(threads=1))
    """
    process = start(script, folder)
    assert process.stdout.readline() == "stuck\n"
    process.send_signal(signal.SIGINT)
    status, _, errors = finish(process)
    assert (status, errors.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_abandoned_iterators_leak_no_thread(folder):
    script = """
        def census():
            return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
        before = census()
        loader = pipe.batch(4).loader(threads=3)
        assert census() == before, "threads start on first use"
        for _ in range(20):
            next(iter(loader))
            next(iter(pipe.map(lambda image: image).batch(4).loader(threads=2)))
        assert census() > before
        del loader
        while census() != before:  # an ended thread's entry takes a moment to go
            time.sleep(0.01)
    """
    assert finish(start(script, folder)) == (0, "", "")


def test_exit_is_clean_with_loaders_running(folder):
    script = """
        held = iter(pipe.map(lambda image: image).batch(4).loader(threads=3))
        batch = next(held)
        def consume(threads):
            try:
                for _ in pipe.batch(4).loader(threads=threads):
                    running.release()
            except stoker.UsageError:
                while True:
                    ops.Resize(50)(batch.image[0])
        running = threading.Semaphore(0)
        for threads in (0, 2):
            threading.Thread(target=consume, args=(threads,), daemon=True).start()
            running.acquire()
        sys.exit(3)
    """
    assert finish(start(script, folder)) == (3, "", "")


def test_exit_is_clean_while_a_daemon_thread_is_inside_a_function(folder):
    script = """
        def never_returns(image):
            inside.set()
            while True:
                time.sleep(0.001)
        class SlowToGo:  # so that the thread wakes while Python shuts down
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        inside, sys.slow_to_go = threading.Event(), SlowToGo()
        loader = pipe.map(never_returns).loader(threads=0)
        threading.Thread(target=next, args=(iter(loader),), daemon=True).start()
        inside.wait()
    """
    assert finish(start(script, folder)) == (0, "", "")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit that only Linux enforces")
def test_a_limit_on_threads_is_explained(folder):
    script = """
        import psutil, resource
        room = psutil.Process().memory_info().data + (100 << 20)  # for a few threads' stacks
        resource.setrlimit(resource.RLIMIT_DATA, (room, room))
        try:
            with pipe.batch(4).loader(threads=256) as loader:
                next(iter(loader))
        except stoker.UsageError as error:
            print(error)
    """
    status, output, _ = finish(start(script, folder))
    assert (status, "Pass a lower threads=" in output) == (0, True)


def test_a_forked_child_is_told_to_make_its_own_loader(folder):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        loader = pipe.map(lambda image: image).batch(4).loader(threads=2)
        batches = iter(loader)
        first = next(batches)
        if os.fork() == 0:
            try:
                next(batches)
            except stoker.UsageError as error:
                print("forked" in str(error), end=" ")
            print((next(iter(pipe.batch(4))).image == first.image).all(), end=" ")
            sys.exit()
        print(os.wait()[1], len(next(batches).image))
    """
    assert finish(start(script, folder)) == (0, "True True 0 4", "")
