"""`stoker doctor --pid`: diagnoses a running job from outside, without pausing or changing it."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import os
import socket
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import psutil

from stoker._errors import UsageError
from stoker.doctor.assemble.outside import rank_from_samples
from stoker.doctor.assemble.secrets import command_without_secrets
from stoker.doctor.assemble.videos import with_videos
from stoker.doctor.attach import spy
from stoker.doctor.attach.access import find_process
from stoker.doctor.attach.jobs import backward_period, is_loader_worker, samples_of, trainers
from stoker.doctor.formatting import duration
from stoker.doctor.monitor import Monitor
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.placement import launcher_rank
from stoker.doctor.record import Memory, Run

__all__ = ["attach"]


def _family(root: psutil.Process) -> dict[int, tuple[int, Mapping[str, str]]]:
    """Returns the parent and the environment of a process and of each of its descendants."""
    found: dict[int, tuple[int, Mapping[str, str]]] = {}
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                found[process.pid] = process.ppid(), process.environ()
    return found


def _device(pid: int) -> str:
    """A process maps this file once it has a CUDA context."""
    with contextlib.suppress(OSError):
        if b"/dev/nvidia-uvm" in Path(f"/proc/{pid}/maps").read_bytes():
            return "cuda"
    return "cpu"


def attach(pid: int, seconds: float) -> Run:
    process = find_process(pid)
    command, family = process.cmdline(), _family(process)
    cpus = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else None
    start, used = now(), sum(os.times()[:4])
    monitor = Monitor(pid, start)
    memory: defaultdict[int, list[Memory]] = defaultdict(list)

    def read_memory(member: psutil.Process) -> None:
        info = member.memory_info()  # mapped files count as shared
        memory[member.pid].append(Memory(now() - start, info.rss - getattr(info, "shared", 0)))

    try:
        threads = spy.sample(process, seconds, len(family), read_memory)
    finally:
        seconds = now() - start
        machine, readings = monitor.stop()
    sampling = (sum(os.times()[:4]) - used) / seconds  # the doctor's own cores, with py-spy's
    readings = tuple(dataclasses.replace(r, others=r.others - sampling) for r in readings)
    family |= _family(process)
    parents = {child: parent for child, (parent, _) in family.items()}
    if any(thread.pid == pid and is_loader_worker(thread) for thread in threads):
        raise UsageError(
            f"process {pid} is a DataLoader worker. Name the process that trains, which is probably"
            f" its parent, {parents.get(pid)}."
        )
    if not (training := trainers(threads, parents)):
        raise UsageError(f"no Python code was seen running in process {pid} or its children.")
    numbers = [launcher_rank(family.get(main.pid, (0, {}))[1]) for main in training]
    are_numbered = None not in numbers and len({*numbers}) == len(numbers)
    ranks = [
        dataclasses.replace(
            rank_from_samples(
                samples_of(main, training, threads, parents, seconds), seconds, _device(main.pid)
            ),
            number=number if are_numbered and number is not None else place,
            host=socket.gethostname(),
            memory=tuple(memory[main.pid]),
        )
        for place, (number, main) in enumerate(zip(numbers, training, strict=True))
    ]
    period = backward_period(training[0], seconds)
    notes = [f"A backward pass began about every {duration(period)}."] if period else []
    if ranks[0].framework == "jax" or ranks[0].device == "cuda":
        notes.append(
            "The model can compute while Python moves on, so the gains above are upper limits."
        )
    run = Run(
        command=command_without_secrets(command),
        date=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        seconds=seconds,
        ending="attached",
        machine=dataclasses.replace(machine, cpus=cpus or machine.cpus),
        ranks=tuple(sorted(ranks, key=lambda rank: rank.number)),
        readings=readings,
        problems=tuple(notes),
    )
    return with_videos(run, monitor.videos.paths)
