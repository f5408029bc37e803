"""Watches the machine: who uses the CPUs, the quota, the disk and the GPUs."""

from __future__ import annotations

import contextlib
import importlib
import os
import platform
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from stoker.doctor.open_videos import OpenVideos
from stoker.doctor.probe.clocks import TIME_PER_COST, now, read_numbers
from stoker.doctor.probe.quota import allowed_cpus, find_quota
from stoker.doctor.record import Machine, Reading

_SHORTEST_INTERVAL = 0.1
_TIME_PER_COST_INSIDE = 1000  # inside the training process, a reading also holds the GIL
_TIME_PER_COST_WHEN_BUSY = 500  # with no core to spare, it takes one from the training
_SPARE_CORE = 0.3
_READINGS_TO_DOUBLE_INTERVAL = 300


class Gpus:
    """NVIDIA's GPUs through NVML. There are none without the driver or `nvidia-ml-py`."""

    def __init__(self) -> None:
        self._handles: dict[str, Any] = {}
        self.names: tuple[str, ...] = ()
        with contextlib.suppress(ImportError):
            self._nvml = nvml = importlib.import_module("pynvml")
            with contextlib.suppress(nvml.NVMLError):
                nvml.nvmlInit()
                for number in range(nvml.nvmlDeviceGetCount()):
                    handle = nvml.nvmlDeviceGetHandleByIndex(number)
                    self._handles[str(nvml.nvmlDeviceGetUUID(handle)).removeprefix("GPU-")] = handle
                    self.names += (str(nvml.nvmlDeviceGetName(handle)),)

    def busy_shares(self) -> dict[str, float]:
        shares = {}
        for uuid, handle in self._handles.items():
            with contextlib.suppress(self._nvml.NVMLError):  # MIG devices do not report this
                shares[uuid] = self._nvml.nvmlDeviceGetUtilizationRates(handle).gpu / 100
        return shares


def processor_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _tasks(pid: int) -> list[bytes]:
    folder = b"/proc/%d/task/" % pid
    try:
        return [folder + name for name in os.listdir(folder)]
    except OSError:
        return []


def _descendants(pid: int) -> list[int]:
    """psutil reads every process of the machine for this, so Linux's own lists come first."""
    if not os.path.exists(f"/proc/{pid}/task/{pid}/children"):
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    found, waiting = [], [pid]
    while waiting:
        for task in _tasks(waiting.pop()):
            with contextlib.suppress(OSError), open(task + b"/children", "rb", 0) as file:
                children = list(map(int, file.read().split()))
                found += children
                waiting += children
    return found


class _Counters(NamedTuple):
    time: float
    own: float
    busy: float
    queueing: float
    periods: int
    throttled: int
    disk_bytes: int


class Monitor:
    """Takes readings of a process and its descendants, on a thread, until `stop`."""

    def __init__(self, pid: int, origin: float) -> None:
        self.videos = OpenVideos()
        self._origin = origin
        self._cpus, self._quota, self._gpus = allowed_cpus(), find_quota(), Gpus()
        self._pid, self._is_inside = pid, pid == os.getpid()
        self._time_per_cost = _TIME_PER_COST_INSIDE if self._is_inside else TIME_PER_COST
        self._processes: list[psutil.Process] = []
        self._next_listing = 0.0
        self._queued: dict[bytes, int] = {}
        self._queueing = 0.0
        self._readings: list[Reading] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="stoker-doctor", daemon=True)
        self._thread.start()

    def stop(self) -> tuple[Machine, tuple[Reading, ...]]:
        self._stopping.set()
        if self._thread is not threading.current_thread():  # a finaliser can run on any thread
            self._thread.join()
        machine = Machine(
            processor=processor_name(),
            cpus=len(self._cpus),
            quota=self._quota.cores if self._quota else None,
            memory=psutil.virtual_memory().total,
            gpus=self._gpus.names,
        )
        return machine, tuple(self._readings)

    def _run(self) -> None:
        with contextlib.suppress(psutil.Error):  # the script has ended
            before, interval = self._count(), _SHORTEST_INTERVAL
            while not self._stopping.wait(interval):
                self._list_processes()
                started = time.thread_time()
                after = self._count()
                self._readings.append(self._reading(before, after))
                before = after
                self._set_budget(self._readings[-1])
                slowing = 1 + len(self._readings) / _READINGS_TO_DOUBLE_INTERVAL
                cost = time.thread_time() - started
                interval = max(_SHORTEST_INTERVAL * slowing, self._time_per_cost * cost)
                self.videos.look((each.pid for each in self._processes), self._time_per_cost)
            if self._is_inside and now() - before.time > _SHORTEST_INTERVAL:
                self._readings.append(self._reading(before, self._count()))

    def _set_budget(self, reading: Reading) -> None:
        is_free = reading.own + reading.others < len(self._cpus) - _SPARE_CORE
        if not self._is_inside:
            self._time_per_cost = TIME_PER_COST if is_free else _TIME_PER_COST_WHEN_BUSY

    def _list_processes(self) -> None:
        if now() >= self._next_listing:
            started = time.thread_time()
            known = {process.pid: process for process in self._processes}
            self._processes = []
            for pid in (self._pid, *_descendants(self._pid)):
                with contextlib.suppress(psutil.Error):
                    self._processes.append(known.get(pid) or psutil.Process(pid))
            self._next_listing = now() + 2 * self._time_per_cost * (time.thread_time() - started)

    def _count(self) -> _Counters:
        self._list_processes()
        own, disk_bytes = 0.0, 0
        for process in self._processes:
            with contextlib.suppress(psutil.Error, AttributeError):
                own += sum(process.cpu_times()[:4])  # with the children that have ended
                disk_bytes += process.io_counters().read_bytes
        every_cpu = psutil.cpu_times(percpu=True)
        busy = sum(
            getattr(every_cpu[cpu], name, 0.0)
            for cpu in self._cpus
            for name in ("user", "nice", "system", "steal")
            if cpu < len(every_cpu)
        )
        self._add_queueing()
        periods, throttled = self._quota.throttling() if self._quota else (0, 0)
        return _Counters(now(), own, busy, self._queueing, periods, throttled, disk_bytes)

    def _add_queueing(self) -> None:
        queued = {}
        for process in self._processes:
            for task in _tasks(process.pid):
                if numbers := read_numbers(task + b"/schedstat"):
                    queued[task] = numbers[1]
        for task, nanoseconds in queued.items():
            self._queueing += max(0, nanoseconds - self._queued.get(task, nanoseconds)) * 1e-9
        self._queued = queued

    def _reading(self, before: _Counters, after: _Counters) -> Reading:
        seconds = after.time - before.time
        # A new worker's time shows late and all at once, so only sums of readings are exact.
        own = (after.own - before.own) / seconds
        return Reading(
            end=after.time - self._origin,
            seconds=seconds,
            own=own,
            others=(after.busy - before.busy) / seconds - own,
            queueing=(after.queueing - before.queueing) / seconds,
            throttled=(after.throttled - before.throttled) / max(1, after.periods - before.periods),
            disk_bytes_per_second=max(0, after.disk_bytes - before.disk_bytes) / seconds,
            gpus=self._gpus.busy_shares(),
        )
