"""Each process writes its loaders' accounts to a folder, and `stoker run` adds them up."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing.util
import os
import pickle
import time
import uuid
from pathlib import Path

from stoker._recording.account import Account

FOLDER_VARIABLE = "STOKER_RUN_FOLDER"

# A process may be killed, as torchrun's are after Ctrl-C, so it does not wait for its end.
_SECONDS_BETWEEN_WRITES = 1.0


class AccountWriter:
    def __init__(self, folder: Path) -> None:
        self._path = folder / uuid.uuid4().hex
        self._accounts: dict[str, Account] = {}
        self._next_write = 0.0
        # Unlike atexit, this also runs in processes that multiprocessing has started.
        multiprocessing.util.Finalize(None, self._write, exitpriority=0)

    def account_of(self, name: str) -> Account:
        return self._accounts.setdefault(name, Account())

    def write_if_due(self) -> None:
        if time.monotonic() >= self._next_write:
            self._next_write = time.monotonic() + _SECONDS_BETWEEN_WRITES
            self._write()

    def _write(self) -> None:
        with contextlib.suppress(OSError):  # a job that was left running has outlived the folder
            self._path.write_bytes(pickle.dumps(dict(self._accounts)))
            self._path.replace(self._path.with_suffix(".pickle"))


@functools.lru_cache(maxsize=1)
def _writer_of(_process: int, folder: str) -> AccountWriter:
    return AccountWriter(Path(folder))


def own_writer() -> AccountWriter | None:
    """None unless this process runs under `stoker run`."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return _writer_of(os.getpid(), folder) if folder else None


def read_accounts(folder: Path) -> dict[str, Account]:
    """By the name of each loader's data set, the sum over all processes."""
    totals: dict[str, Account] = {}
    for path in folder.glob("*.pickle"):
        for name, account in pickle.loads(path.read_bytes()).items():
            totals.setdefault(name, Account()).add(account)
    return totals
