"""imagenet-train on files that are not in the page cache, beside the two limits that it can meet.

Run as a module with a folder and a number of threads, it prints torchvision's rate.
"""

from __future__ import annotations

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Probe, Setting, empty_cache
from benchmarks.peers.job import Job, run_peer

FILES = 6144  # No other workload has this set, so none is slowed by its eviction.
PEER_FILES = 1024
DISK_THREADS = (4, 16, 64)


def evict(job: Job) -> None:
    for path, _ in job.files():
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def timed(work: Callable[[], int]) -> tuple[float, float]:
    """Returns images a second, and CPU microseconds an image."""
    wall, cpu = time.perf_counter(), time.process_time()
    count = work()
    return count / (time.perf_counter() - wall), 1e6 * (time.process_time() - cpu) / count


def read_all(paths: list[str], threads: int) -> int:
    def read(share: list[str]) -> None:
        buffer = bytearray(1 << 20)
        for path in share:
            with open(path, "rb", buffering=0) as file:
                file.readinto(buffer)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read, [paths[first::threads] for first in range(threads)]))
    return len(paths)


def only_reading(job: Job) -> tuple[float, float, float]:
    """Reads the same whole files in a random order, at the best of several queue depths.

    Returns files a second, and CPU microseconds a file from the disk and from the page cache.
    """
    paths = random.sample([path for path, _ in job.files()], FILES)
    runs = []
    for threads in DISK_THREADS:
        evict(job)
        runs.append(timed(partial(read_all, paths, threads)))
    rates, costs = zip(*runs, strict=True)
    return max(rates), min(costs), timed(partial(read_all, paths, 1))[1]


def torchvision_rate(job: Job) -> float:
    batches: Iterator[int] = run_peer("torchvision_loader", job, workers=job.threads)
    next(batches)  # Starting the workers is no part of a long epoch.
    return timed(lambda: sum(next(batches) for _ in range(PEER_FILES // job.batch_size)))[0]


def figures(job: Job, peer: Path) -> dict[str, float]:
    import psutil

    from benchmarks.workloads.imagenet import pipeline

    def epoch() -> int:
        # A new loader has read nothing ahead.
        with pipe.loader(threads=job.threads) as loader:
            return sum(len(batch[0]) for batch in loader)

    os.sync()  # Pages that are yet to be written cannot be evicted.
    pipe, process = pipeline(job), psutil.Process()
    with empty_cache():
        epoch()  # builds the seek index
        warm, warm_cpu = timed(epoch)
        evict(job)
        before = process.io_counters().read_bytes
        psutil.cpu_times_percent()  # The next call counts from this one.
        cold, cold_cpu = timed(epoch)
        cores = psutil.cpu_times_percent()
        from_disk = process.io_counters().read_bytes - before
    disk, disk_cpu, cached_cpu = only_reading(job)
    evict(job)
    command = [str(peer), "-m", __name__, str(job.folder), str(job.threads)]
    return {
        "Images a second, stoker": cold,
        "Images a second, torchvision": float(subprocess.check_output(command)),
        "The disk's limit: files a second, only read": disk,
        "The CPU's limit: images a second from the page cache": warm,
        "stoker's percentage of the lower limit": 100 * cold / min(disk, warm),
        "CPU microseconds an image, from the disk": cold_cpu,
        "CPU microseconds an image, from the page cache": warm_cpu,
        "Percentage of the cores' time that was idle": cores.idle + cores.iowait,
        "Percentage that the hypervisor took": cores.steal,
        "CPU microseconds a file, only read, from the disk": disk_cpu,
        "CPU microseconds a file, only read, from the page cache": cached_cpu,
        "Kilobytes an image that came from the disk": from_disk / FILES / 1e3,
    }


def workloads(setting: Setting) -> list[Probe]:
    from benchmarks.harness import images
    from benchmarks.harness.environments import NotRunError, python_of

    def prepare() -> Callable[[], dict[str, float]]:
        if not hasattr(os, "posix_fadvise"):
            raise NotRunError("this system cannot evict single files")
        folder = images.multiplied(images.imagenet(setting.data, setting.photos), FILES)
        job = Job(folder, True, 64, setting.threads)
        return partial(figures, job, python_of("torchvision", setting.folder))

    job = "A later epoch of imagenet-train, with the files evicted from the page cache."
    return [Probe("cold", job, prepare)]


if __name__ == "__main__":
    print(torchvision_rate(Job(Path(sys.argv[1]), True, 64, int(sys.argv[2]))))
