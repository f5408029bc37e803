"""Runs a command with the probe in each of its Python processes."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from stoker._errors import NotFoundError, ReadError
from stoker.doctor.assemble import assemble
from stoker.doctor.monitor import Monitor
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.session import Options
from stoker.doctor.probe.startup import ENVIRONMENT_VARIABLE
from stoker.doctor.record import Run

_BOOT = Path(__file__).with_name("boot")
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _environment(options: Options) -> dict[str, str]:
    path = os.pathsep.join(filter(None, [str(_BOOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, ENVIRONMENT_VARIABLE: json.dumps(options)}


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

    previous = {number: signal.signal(number, pass_on) for number in _INTERRUPTS}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _start(command: Sequence[str], options: Options) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=_environment(options), close_fds=False)
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else ReadError
        hint = f" Try `stoker doctor -- python {command[0]}`." * command[0].endswith(".py")
        raise kind(f"cannot run {command[0]}: {error.strerror}.{hint}") from None


def launch(
    command: Sequence[str], steps: int | None, replay: bool, layers: bool
) -> tuple[Run, int]:
    """Runs the command. Returns its record, and its exit status as a shell would give it."""
    with tempfile.TemporaryDirectory(prefix="stoker-doctor-", ignore_cleanup_errors=True) as folder:
        start = now()
        child = _start(command, Options(folder, steps, True, replay, layers))
        with _signals_passed_to(child) as received:
            monitor = Monitor(child.pid, start)
            status = child.wait()
            span = (start, now())
            ending = "failed" if status else "finished"
            if received or -status in _INTERRUPTS:
                ending = "interrupted"
            run = assemble(Path(folder), command, span, ending, *monitor.stop())
    return run, 128 - status if status < 0 else status
