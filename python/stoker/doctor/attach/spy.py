"""Samples the Python stacks of a process and its descendants with py-spy."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from stoker._errors import UsageError
from stoker.doctor.attach.native_threads import NativeThreads

Place = tuple[str, str, int]  # path, function, line
Stack = tuple[Place, ...]  # outermost first
Visitor = Callable[[psutil.Process], None]  # called now and then for each process of the job

# Samples a second. Each process costs about as much to read, so a job of many gets fewer.
_RATE_OF_ONE, _LOWEST_RATE = 97, 7
_THREAD = re.compile(r'Process (\d+) Thread (\w+)(?: "(.*)")?', re.DOTALL)


class Thread(NamedTuple):
    pid: int
    is_main: bool
    stacks: list[Stack]  # in the order in which they were seen
    active: Counter[Stack]  # a second set of samples, taken only while it was not blocked
    delegated: float = 0.0  # the share of its blocked time in which native threads worked


def _program() -> str:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if found := shutil.which("py-spy", path=path):
        return found
    raise UsageError("--pid needs py-spy. Install it with `pip install 'stoker[attach]'`.")


def _read(path: Path) -> dict[tuple[int, str], tuple[str, list[Stack]]]:
    """Returns each thread's name and stacks, by process and thread, from a speedscope file."""
    document = json.loads(path.read_text(errors="replace"))
    frames = [(f["file"], f["name"], f["line"] or 0) for f in document["shared"]["frames"]]
    threads = {}
    for profile in document["profiles"]:
        if found := _THREAD.match(profile["name"]):
            # Frames without a file are py-spy's own. They hold the command line, with any secrets.
            stacks = [tuple(frames[i] for i in s if frames[i][0]) for s in profile["samples"]]
            threads[int(found[1]), found[2]] = (found[3] or "", [s for s in stacks if s])
    return threads


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _watch(
    process: psutil.Process, spy: subprocess.Popen[bytes], seconds: float, visit: Visitor
) -> NativeThreads:
    """Waits for the sampling to end, and reads meanwhile what py-spy does not."""
    native, deadline = NativeThreads(), time.monotonic() + seconds
    with contextlib.suppress(KeyboardInterrupt, psutil.Error):
        while time.monotonic() < deadline and spy.poll() is None and _is_alive(process):
            started = time.thread_time()
            family = [process, *process.children(recursive=True)]
            native.sample(member.pid for member in family)
            for member in family:
                with contextlib.suppress(psutil.Error):
                    visit(member)
            time.sleep(min(1.0, max(0.05, 20 * (time.thread_time() - started))))
    return native


def sample(process: psutil.Process, seconds: float, processes: int, visit: Visitor) -> list[Thread]:
    """Samples for `seconds`, or until the process ends or Ctrl-C is pressed.

    py-spy's files do not say which samples were idle, so one copy records all and one the active.
    """
    # --nonblocking reads the process's memory without ever pausing it.
    command = [_program(), "record", "--pid", str(process.pid), "--subprocesses", "--nonblocking"]
    rate = max(_LOWEST_RATE, _RATE_OF_ONE // max(1, processes))
    command += ["--rate", str(rate), "--format", "speedscope", "--full-filenames"]
    command += ["--duration", str(int(seconds) + 5)]  # in case this process is killed
    with tempfile.TemporaryDirectory(prefix="stoker-doctor-") as folder:
        every, active, log = (Path(folder, name) for name in ("every", "active", "log"))
        with log.open("wb") as output:
            spies = [
                subprocess.Popen(
                    [*command, *options], stdout=output, stderr=output, start_new_session=True
                )
                for options in (["--idle", "--output", str(every)], ["--output", str(active)])
            ]
        native = _watch(process, spies[0], seconds, visit)
        for spy in spies:
            spy.send_signal(signal.SIGINT)  # which makes it write its file
        for spy in spies:
            spy.wait()
        if not every.exists() or not active.exists():
            errors = re.findall(r"^Error: (.*)", log.read_text(errors="replace"), re.MULTILINE)
            reason = errors[0].rstrip(".") if errors else "it took no sample"
            raise UsageError(
                f"py-spy could not sample process {process.pid}: {reason}. If it is a Python"
                " program, upgrade py-spy, or start it under `stoker doctor -- COMMAND`."
            )
        seen, busy = _read(every), _read(active)
    known = {int(thread) for _, thread in seen if thread.isdecimal()}
    threads = []
    for (pid, thread), (name, stacks) in seen.items():
        is_main = name == "MainThread" or thread == str(pid)
        running = Counter(busy.get((pid, thread), ("", []))[1])
        delegated = native.busy_share(pid, known) if is_main else 0.0
        threads += [Thread(pid, is_main, stacks, running, delegated)] if stacks else []
    return threads
