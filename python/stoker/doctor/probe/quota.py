"""The CPU quota of this process's control groups, version 1 or 2."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple


class Quota(NamedTuple):
    cores: float
    folder: Path

    def throttling(self) -> tuple[int, int]:
        """Periods so far, and those in which the group was frozen for having spent its quota."""
        fields = _words(self.folder / "cpu.stat")
        counts = dict(zip(fields[::2], fields[1::2], strict=False))
        return int(counts.get("nr_periods", 0)), int(counts.get("nr_throttled", 0))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def find_quota(root: Path = Path("/")) -> Quota | None:
    """The tightest quota of the group and its ancestors: that is the one that throttles."""
    quotas = []
    for line in _words(root / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for ancestor in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / ancestor
            limit = _words(folder / "cpu.max") or [
                *_words(folder / "cpu.cfs_quota_us"),
                *_words(folder / "cpu.cfs_period_us"),
            ]
            if len(limit) == 2 and limit[0].isdigit():
                quotas.append(Quota(int(limit[0]) / int(limit[1]), folder))
    return min(quotas, default=None)


def allowed_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> float:
    quota, cpus = find_quota(), len(allowed_cpus())
    return min(cpus, quota.cores) if quota else cpus
