"""What the engine has to say while it works: a progress line, and warnings."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

from stoker import _core

_LOG_FILE_PERIOD = 10.0  # seconds between lines, where a line cannot be rewritten
_REDRAW_PERIOD = 0.25
_last_line = 0.0


def _can_rewrite() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


def show(task: str, done: int, total: int) -> None:
    global _last_line
    line = f"{task}: {done:,}" + (f" of {total:,}" if total else "")
    if _can_rewrite():
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
    elif time.monotonic() - _last_line >= _LOG_FILE_PERIOD:
        _last_line = time.monotonic()
        print(line, file=sys.stderr, flush=True)


def hide() -> None:
    if _can_rewrite():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(task: str, total: float = 0) -> Iterator[Callable[[float], None]]:
    """The same line for work in Python. Gives `advance(amount)`; short work shows nothing."""
    done = 0.0
    due = time.monotonic() + (_REDRAW_PERIOD if _can_rewrite() else _LOG_FILE_PERIOD)

    def advance(amount: float) -> None:
        nonlocal done, due
        done += amount
        if (now := time.monotonic()) >= due:
            due = now + _REDRAW_PERIOD
            show(task, int(done), round(total))

    try:
        yield advance
    finally:
        hide()


def log_warning(message: str) -> None:
    message = _core.hide_secrets(message)
    printable = message.encode(errors="surrogateescape").decode(errors="backslashreplace")
    logging.getLogger("stoker").warning("stoker: %s", printable)
