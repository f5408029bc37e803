"""Starts a user's command, with code of ours in each of its Python processes."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from stoker._errors import NotFoundError, ReadError

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def start_command(
    command: Sequence[str], boot: Path, variables: Mapping[str, str], log: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    """`boot` is a folder with a sitecustomize.py. With a `log`, the command reads nothing."""
    environment = {**os.environ, **variables}
    paths = filter(None, [str(boot), environment.get("PYTHONPATH")])
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    stdin = subprocess.DEVNULL if log else None
    try:
        return subprocess.Popen(
            command, env=environment, close_fds=False, stdin=stdin, stdout=log, stderr=log
        )
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else ReadError
        hint = f" Try `-- python {command[0]}`." * command[0].endswith(".py")
        raise kind(f"cannot run {command[0]}: {error.strerror}.{hint}") from None


def shell_status(status: int) -> int:
    """A process that a signal has ended gives 128 and that signal's number."""
    return 128 - status if status < 0 else status


def _is_in_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextlib.contextmanager
def signals_passed_to(child: subprocess.Popen[bytes]) -> Iterator[list[int]]:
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
