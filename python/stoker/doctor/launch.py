"""Runs a command with the probe in each of its Python processes."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import psutil

from stoker._errors import NotFoundError, ReadError
from stoker.doctor.assemble import assemble
from stoker.doctor.live import no_step_notice
from stoker.doctor.monitor import Monitor
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.session import Options
from stoker.doctor.probe.startup import ENVIRONMENT_VARIABLE
from stoker.doctor.record import Run

_BOOT = Path(__file__).with_name("boot")
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Follows a run while it lasts, given the folder of its journals and the time of its start.
Observer = Callable[[Path, float], AbstractContextManager[object]]


def _environment(options: Options, extra: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **extra}
    path = os.pathsep.join(filter(None, [str(_BOOT), environment.get("PYTHONPATH")]))
    return {**environment, "PYTHONPATH": path, ENVIRONMENT_VARIABLE: json.dumps(options)}


def _is_in_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextlib.contextmanager
def _signals_passed_to(child: subprocess.Popen[bytes]) -> Iterator[list[int]]:
    """Forwards interrupts, so that this process survives to report. Yields those received."""
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        if number != signal.SIGINT:
            child.send_signal(number)
        elif not _is_in_foreground():  # a terminal sends Ctrl-C to the child itself
            # The child may have had this one too, and a second would cut its clean-up short.
            timer = threading.Timer(1.0, child.send_signal, [number])
            timer.daemon = True
            timer.start()

    previous = {number: signal.signal(number, pass_on) for number in INTERRUPTS}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _start(
    command: Sequence[str], environment: Mapping[str, str], log: IO[bytes] | None
) -> subprocess.Popen[bytes]:
    stdin = subprocess.DEVNULL if log else None
    try:
        return subprocess.Popen(
            command, env=environment, close_fds=False, stdin=stdin, stdout=log, stderr=log
        )
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else ReadError
        hint = f" Try `stoker doctor -- python {command[0]}`." * command[0].endswith(".py")
        raise kind(f"cannot run {command[0]}: {error.strerror}.{hint}") from None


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
        start = now()
        child = _start(command, _environment(options, environment or {}), log)
        with _signals_passed_to(child) as received, contextlib.ExitStack() as observing:
            monitor = Monitor(child.pid, start)
            for observer in observers if log else (no_step_notice, *observers):
                observing.enter_context(observer(Path(folder), start))
            status = _wait(child, timeout)
            span = (start, now())
            ending = "failed" if status else "finished"
            if received or -status in INTERRUPTS:
                ending = "interrupted"
            run = assemble(Path(folder), command, span, ending, *monitor.stop())
    return run, 128 - status if status < 0 else status
