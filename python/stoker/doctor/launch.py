"""Runs a command with the probe in each of its Python processes."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import psutil

from stoker._run.commands import INTERRUPTS, shell_status, signals_passed_to, start_command
from stoker.doctor.assemble import assemble
from stoker.doctor.assemble.videos import with_videos
from stoker.doctor.live import no_step_notice
from stoker.doctor.monitor import Monitor
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.session import Options
from stoker.doctor.probe.startup import ENVIRONMENT_VARIABLE
from stoker.doctor.record import Run

_BOOT = Path(__file__).with_name("boot")

# Follows a run while it lasts, given the folder of its journals and the time of its start.
Observer = Callable[[Path, float], AbstractContextManager[object]]


def _wait(child: subprocess.Popen[bytes], timeout: float | None) -> int:
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(timeout)
    finally:
        if child.poll() is None:
            for process in psutil.Process(child.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            child.kill()
    return child.wait()


def launch(
    command: Sequence[str],
    steps: int | None,
    replay: bool,
    layers: bool,
    *,
    observers: Sequence[Observer] = (),
    environment: Mapping[str, str] | None = None,
    log: IO[bytes] | None = None,
    timeout: float | None = None,
) -> tuple[Run, int]:
    """Runs the command. Returns its record, and its exit status as a shell would give it.

    With a `log`, the command writes there and reads nothing. After `timeout` seconds it is killed.
    """
    with tempfile.TemporaryDirectory(prefix="stoker-doctor-", ignore_cleanup_errors=True) as folder:
        options = Options(folder, steps, True, replay, layers)
        variables = {**(environment or {}), ENVIRONMENT_VARIABLE: json.dumps(options)}
        start = now()
        child = start_command(command, _BOOT, variables, log)
        with signals_passed_to(child) as received, contextlib.ExitStack() as observing:
            monitor = Monitor(child.pid, start)
            for observer in observers if log else (no_step_notice, *observers):
                observing.enter_context(observer(Path(folder), start))
            status = _wait(child, timeout)
            span = (start, now())
            ending = "failed" if status else "finished"
            if received or -status in INTERRUPTS:
                ending = "interrupted"
            run = assemble(Path(folder), command, span, ending, *monitor.stop())
    return with_videos(run, monitor.videos.paths), shell_status(status)
