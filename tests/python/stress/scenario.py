"""What the stress scenarios share. They are quick, unless `make stress` sets STOKER_STRESS."""

import os
import subprocess
import sys
from pathlib import Path

IS_FULL = bool(os.environ.get("STOKER_STRESS"))
CTRL_C_SECONDS = 2


def start(module, *arguments):
    """Runs a module of this folder in a process of its own."""
    paths = [str(Path(__file__).parents[1]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    return subprocess.Popen(
        [sys.executable, "-m", f"stress.{module}", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Its status, output and errors. pytest's timeout ends a wait that would last for ever."""
    try:
        output, errors = process.communicate()
    finally:
        process.kill()
    return process.returncode, output, errors


def output_of(module, *arguments):
    status, output, errors = finish(start(module, *arguments))
    assert status == 0, errors
    return output
