"""Runs the script once with a remedy, and cleans up after it."""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from typing import IO, NamedTuple

from stoker._errors import ReadError
from stoker._run.commands import INTERRUPTS
from stoker.doctor.assemble.secrets import text_without_secrets
from stoker.doctor.launch import Observer, launch
from stoker.doctor.probe.trial import ENVIRONMENT_VARIABLE, Trial
from stoker.doctor.probe.trial.backups import restore
from stoker.doctor.probe.trial.changes import Change
from stoker.doctor.probe.trial.losses import read_losses
from stoker.doctor.record import Run


class Outcome(NamedTuple):
    run: Run
    status: int
    losses: list[float]
    error: str = ""


def _environment(trial: Trial) -> dict[str, str]:
    environment = {ENVIRONMENT_VARIABLE: json.dumps(trial)}
    environment["PYTHONHASHSEED"] = os.environ.get("PYTHONHASHSEED", "0")  # the order of sets
    if os.environ.get("WANDB_MODE") != "disabled":  # or each rerun would add a run to the project
        environment["WANDB_MODE"] = "offline"
    return environment


def _last_error(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 20_000))
    lines = log.read().decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if "Error:" in line] or lines or [""]
    return text_without_secrets(errors[-1].strip())[:200]


def _put_files_back(folder: str) -> None:
    """An interrupt, such as a second Ctrl-C, takes effect only once every file is back."""
    received: list[int] = []
    previous = {n: signal.signal(n, lambda n, _: received.append(n)) for n in INTERRUPTS}
    try:
        if failed := restore(folder):
            raise ReadError(f"could not put back {'; '.join(failed)}.")
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt


def run_once(
    command: Sequence[str],
    steps: int,
    change: Change,
    *,
    seed: int,
    layers: bool = False,
    observers: Sequence[Observer] = (),
    timeout: float | None = None,
) -> Outcome:
    """A run with a `timeout` is a rerun, whose output is not shown."""
    if change.get("drop_in"):
        command = [sys.executable, "-m", "stoker", "run", "--", *command]
    # Removed only once the files are back, so that not even a crash of the doctor loses them.
    folder = tempfile.mkdtemp(prefix="stoker-doctor-backups-")
    try:
        with tempfile.TemporaryFile() as log:
            run, status = launch(
                command,
                steps,
                False,
                layers,
                observers=observers,
                environment=_environment(Trial(folder, change, seed)),
                log=log if timeout else None,
                timeout=timeout,
            )
            error = _last_error(log) if status else ""
        if timeout and run.seconds >= timeout:
            error = f"it was still running after {timeout:.0f} s"
        return Outcome(run, status, read_losses(folder), error)
    finally:
        _put_files_back(folder)
