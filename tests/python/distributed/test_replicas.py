"""A framework's devices are fixed when it starts, so each check has a process of its own."""

import contextlib
import importlib.util
import subprocess
import sys

import pytest
from launching import HERE, TIMEOUT, free_port


def run_together(framework, script, *argument_lists):
    if not importlib.util.find_spec(framework):
        pytest.skip(f"{framework} is not installed")
    with contextlib.ExitStack() as stack:
        processes = [subprocess.Popen([sys.executable, HERE / script, *a]) for a in argument_lists]
        for process in processes:
            stack.callback(process.kill)
        return [process.wait(TIMEOUT) for process in processes]


def test_a_jax_mesh_gets_one_shape():
    assert run_together("jax", "check_jax_mesh.py", []) == [0]


@pytest.mark.slow  # the two must find a port, and each other in time
def test_two_jax_processes_make_one_global_batch():
    port = str(free_port())
    assert run_together("jax", "check_jax_mesh.py", [port, "0"], [port, "1"]) == [0, 0]


@pytest.mark.slow
def test_a_tf_strategy_gets_one_shape():
    assert run_together("tensorflow", "check_tf_strategy.py", []) == [0]
