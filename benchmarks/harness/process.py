"""Starts a worker, gives it turns and reads its use of CPU and memory."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.harness.environments import ROOT, NotRunError, last_error

LONGEST_WAIT_SECONDS = 300
QUIET_PEERS = {
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # Idle pools of these spin, which would count against whoever imported NumPy.
    "OPENBLAS_NUM_THREADS": "1",
}
# Spares peers that allocate each batch anew the page faults, which can be a third of their time.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def peak_resident_bytes(process: psutil.Process) -> int:
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return process.memory_info().rss


def unmapped_shared_bytes(family: list[psutil.Process]) -> int:
    """A worker's batch lies in a file in memory, which counts for no process until it is read."""
    sizes, resident = {}, collections.Counter[str]()
    for process in family:
        for link in Path(f"/proc/{process.pid}").glob("fd/*"):
            with contextlib.suppress(OSError):  # it has been closed since
                name, status = os.readlink(link).removesuffix(" (deleted)"), link.stat()
                if name.startswith(("/dev/shm/", "/memfd:")):
                    sizes[name, status.st_ino] = 512 * status.st_blocks
        for mapping in process.memory_maps():
            resident[mapping.path.removesuffix(" (deleted)")] += mapping.rss
    return sum(max(size - resident[name], 0) for (name, _), size in sizes.items())


class Worker:
    """Runs a probe or, given `turns` (samples to warm up with, seconds a turn), a contender."""

    def __init__(
        self, python: Path, function: Callable[[], object], turns: tuple[int, float] | None = None
    ) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="stoker-bench-")
        self._log = Path(self._scratch.name, "log")
        own = {"STOKER_CACHE_DIR": f"{self._scratch.name}/cache", "TMPDIR": self._scratch.name}
        if python != Path(sys.executable):
            own |= KEEP_FREED_MEMORY | {"PYTHONPATH": ""}  # which would hide a released stoker
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                [python, "-m", "benchmarks.harness.worker"],
                cwd=ROOT,
                env=os.environ | QUIET_PEERS | own,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self._process = psutil.Process(self._child.pid)
        with self._child.stdin as task:
            pickle.dump((function, turns), task)

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        self._child.wait()
        self._child.stdout.close()
        self._scratch.cleanup()

    def answer(self) -> dict[str, float]:
        if not select.select([self._child.stdout], [], [], LONGEST_WAIT_SECONDS)[0]:
            raise NotRunError(f"no batch in {LONGEST_WAIT_SECONDS} s")
        if not (line := self._child.stdout.readline()):
            raise NotRunError(last_error(self._log.read_text(errors="replace")))
        return json.loads(line)

    def start_turn(self) -> None:
        os.killpg(self._child.pid, signal.SIGCONT)

    def finish_turn(self) -> dict[str, float]:
        turn = self.answer()
        os.waitpid(self._child.pid, os.WUNTRACED)
        return turn

    def cpu_seconds(self) -> float:
        """Of all its threads and children, the ended ones too."""
        family = [self._process, *self._process.children(recursive=True)]
        return sum(sum(process.cpu_times()[:4]) for process in family)

    def memory_bytes(self) -> int:
        """Its own peak, and what its children hold now that they do not share with it."""
        family = self._process.children(recursive=True)
        children = [child for child in family if child.status() != psutil.STATUS_ZOMBIE]
        private = sum(child.memory_full_info().uss for child in children)
        in_transit = unmapped_shared_bytes([self._process, *children])
        return peak_resident_bytes(self._process) + private + in_transit
