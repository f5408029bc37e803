"""Progress and warnings, from the engine and from Python.

A terminal gets rich's progress bar. A log file gets a line now and then. A notebook gets one line
that is rewritten, because rich would need ipywidgets there.
"""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from stoker import _core

_LOG_FILE_PERIOD = 10.0  # seconds
_REDRAW_PERIOD = 0.25

_bar: Any = None
_last_line = 0.0


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def show(task: str, done: int, total: int) -> None:
    """A `total` of 0 means that it is not known."""
    global _bar, _last_line
    line = f"{task}: {done:,}" + (f" of {total:,}" if total else "")
    if "ipykernel" in sys.modules:
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
    elif _is_terminal():
        bar = _bar = _bar or _start_bar()
        bar.update(0, description=line, completed=done, total=total or None, refresh=True)
    elif time.monotonic() - _last_line >= _LOG_FILE_PERIOD:
        _last_line = time.monotonic()
        print(line, file=sys.stderr, flush=True)


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    console = Console(file=sys.stderr)
    bar = Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    )
    bar.add_task("", total=None)
    bar.start()
    return bar


def hide() -> None:
    global _bar
    bar, _bar = _bar, None
    if bar is not None:
        bar.stop()
    elif "ipykernel" in sys.modules:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(task: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the amount done so far. Short work shows nothing."""
    is_watched = _is_terminal() or "ipykernel" in sys.modules
    due = time.monotonic() + (_REDRAW_PERIOD if is_watched else _LOG_FILE_PERIOD)

    def report(done: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _REDRAW_PERIOD
            show(task, int(done), round(total))

    try:
        yield report
    finally:
        hide()


def log_warning(message: str) -> None:
    message = _core.hide_secrets(message)
    printable = message.encode(errors="surrogateescape").decode(errors="backslashreplace")
    logging.getLogger("stoker").warning("stoker: %s", printable)
