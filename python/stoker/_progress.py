"""What the engine has to say while it works: a progress line, and warnings."""

from __future__ import annotations

import logging
import sys
import time

_LOG_FILE_PERIOD = 10.0  # seconds between lines, where a line cannot be rewritten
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


def log_warning(message: str) -> None:
    printable = message.encode(errors="surrogateescape").decode(errors="backslashreplace")
    logging.getLogger("stoker").warning("stoker: %s", printable)
