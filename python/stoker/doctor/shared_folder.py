"""The folder in which the doctors of several machines leave their records for one report."""

from __future__ import annotations

import datetime
import os
import re
import socket
import sys
import time
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

from stoker._errors import DecodeError, NotFoundError, ReadError
from stoker.doctor import storage
from stoker.doctor.merging import merge, missing_ranks
from stoker.doctor.record import Run
from stoker.doctor.report import Report
from stoker.doctor.report.nodes import rank_list

_PATIENCE = 120.0  # seconds; a network file system can take a minute to show a new file
_POLL_INTERVAL = 0.5


def _read(paths: Iterable[Path]) -> list[Run]:
    """Skips whatever is not one machine's record, such as a merged report kept in the folder."""
    runs = []
    for path in paths:
        try:
            runs.append(storage.load(path))
        except DecodeError as error:
            print(f"stoker doctor: skipping {error}", file=sys.stderr)
    return [run for run in runs if run.ranks and not run.nodes]


def _end(run: Run) -> float:
    try:
        return datetime.datetime.fromisoformat(run.date).timestamp()
    except (ValueError, OverflowError):
        return 0.0


def _latest_job(runs: Sequence[Run]) -> list[Run]:
    """A job's name can repeat, so its records must also have been made at the same time."""
    latest, *earlier = sorted(runs, key=_end, reverse=True)
    chosen = [latest]
    for run in earlier:
        overlap = _end(run) - max(_end(run) - run.seconds, _end(latest) - latest.seconds)
        taken = {rank.number for other in chosen for rank in other.ranks}
        is_simultaneous = overlap > min(run.seconds, latest.seconds) / 2 - 1  # dates are rounded
        if is_simultaneous and _is_same_job(run, latest) and run.ranks[0].number not in taken:
            chosen.append(run)
    return chosen


def _is_same_job(one: Run, other: Run) -> bool:
    first, second = one.ranks[0], other.ranks[0]
    return (first.job, first.world_size) == (second.job, second.world_size)


def merge_records(paths: Sequence[Path]) -> Run:
    """Merges the files that are named, and the latest job's records in the folders that are."""
    runs = [storage.load(path) for path in paths if not path.is_dir()]
    if folders := [path for path in paths if path.is_dir()]:
        found = _read(sorted(file for folder in folders for file in folder.glob("*.json")))
        if not found:
            raise NotFoundError(f"{folders[0]}: there is no record of a training run in it.")
        runs += _latest_job(found)
    return merge(runs)


class SharedFolder:
    """Make it before the run, so that it knows which records are of earlier runs."""

    def __init__(self, path: Path, patience: float = _PATIENCE) -> None:
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise ReadError(f"{path}: cannot write a record there.")
        self._patience = patience
        self._path, self._seen = path, set(path.glob("*.json"))

    def exchange(self, run: Run) -> Run | None:
        """Leaves this machine's record. Returns the run to report, if that falls to this doctor."""
        path = self._publish(run)
        if not run.ranks:
            return run
        if run.ranks[0].number == 0:
            return self._gather(run)
        print(f"stoker doctor: wrote {path}. The machine of rank 0 reports.", file=sys.stderr)
        return None

    def _publish(self, run: Run) -> Path:
        host = re.sub(r"[^\w.-]", "_", socket.gethostname())
        path = self._path / f"{time.strftime('%Y%m%d-%H%M%S')}-{host}-{uuid.uuid4().hex[:8]}.json"
        draft = path.with_suffix(".part")  # others must never read half a record
        Report(run).save(json=draft)
        draft.replace(path)
        self._seen.add(path)
        return path

    def _gather(self, own: Run) -> Run:
        """Waits for the records of the other ranks, and merges those that come in time."""
        runs, deadline = [own], time.monotonic() + self._patience
        if missing := missing_ranks(runs):
            print(f"stoker doctor: waiting for {rank_list(missing)}.", file=sys.stderr, flush=True)
        try:
            while missing_ranks(runs) and time.monotonic() < deadline:
                time.sleep(_POLL_INTERVAL)
                new = set(self._path.glob("*.json")) - self._seen
                self._seen |= new
                for run in _read(sorted(new)):
                    if _is_same_job(run, own) and run.ranks[0].number in missing_ranks(runs):
                        runs.append(run)
        except KeyboardInterrupt:
            pass
        return merge(runs)
