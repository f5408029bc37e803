"""`Pipeline.bench()`: how fast a pipeline runs with nothing waiting on it."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stoker._errors import ArgumentError
from stoker._loader import Loadable
from stoker._progress import progress
from stoker._tools.video.files import has_videos
from stoker._tools.video.groups import PACKED_GROUP, ClipCost, clip_cost


@dataclass(frozen=True)
class Rate:
    """The speed of one part of a run. The CPU time is that of all the process's threads."""

    images: int
    seconds: float
    cpu_seconds: float

    @property
    def images_per_second(self) -> float:
        return self.images / max(self.seconds, 1e-9)

    @property
    def images_per_cpu_second(self) -> float:
        return self.images / max(self.cpu_seconds, 1e-9)

    def line(self, name: str, unit: str) -> str:
        return (
            f"{name:<14}{self.images_per_second:,.0f} {unit} a second, "
            f"{self.images_per_cpu_second:,.0f} a CPU-second ({self.images:,} {unit})"
        )

    def to_dict(self) -> dict[str, float]:
        return dataclasses.asdict(self) | {
            "images_per_second": self.images_per_second,
            "images_per_cpu_second": self.images_per_cpu_second,
        }


@dataclass(frozen=True, repr=False)
class Speed:
    """What `bench` measured. Printing it gives the report."""

    threads: int
    first_batch_seconds: float
    first_epoch: Rate
    later_epochs: Rate | None  # None if the time ran out in the first epoch
    stage_shares: dict[str, float]  # of the stages' CPU time, in the steady part of the run
    peak_memory_bytes: int  # of the whole process, since it started
    bad_samples: int
    unit: str = "images"  # what a sample is, and so what the rates count
    video: ClipCost | None = None

    @property
    def images_per_second(self) -> float:
        return self._steady.images_per_second

    @property
    def images_per_cpu_second(self) -> float:
        return self._steady.images_per_cpu_second

    @property
    def _steady(self) -> Rate:
        return self.later_epochs or self.first_epoch

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {
            "first_epoch": self.first_epoch.to_dict(),
            "later_epochs": self.later_epochs and self.later_epochs.to_dict(),
            "images_per_second": self.images_per_second,
            "images_per_cpu_second": self.images_per_cpu_second,
        }

    def __repr__(self) -> str:
        rates = {"First epoch": self.first_epoch, "Later epochs": self.later_epochs}
        lines = [rate.line(name, self.unit) for name, rate in rates.items() if rate]
        if self.later_epochs is None:
            lines.append(f"{'Later epochs':<14}not reached in the time; they are usually faster")
        shares = sorted(self.stage_shares.items(), key=lambda stage: -stage[1])
        stages = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005)
        busy = self._steady.cpu_seconds / max(self._steady.seconds, 1e-9)
        lines += [
            f"{'CPU time':<14}{stages}",
            f"{'Threads':<14}{self.threads}, keeping {busy:.1f} CPUs busy",
            f"{'First batch':<14}after {1000 * self.first_batch_seconds:,.0f} ms",
            f"{'Peak memory':<14}{self.peak_memory_bytes / 1e6:,.0f} MB",
        ]
        if video := self.video:
            lines.append(
                f"{'Video':<14}{video.decoded_per_frame:,.1f} frames decoded for each that is "
                f"used; keyframes {video.keyframe_distance:,.0f} frames apart"
            )
            if video.has_long_groups:
                lines.append(
                    f"{'':<14}`stoker pack --keyframe-interval {PACKED_GROUP}` would leave "
                    f"{1 / video.packed_gain:.0%} of that decoding"
                )
        if self.bad_samples:
            lines.append(f"{'Bad samples':<14}{self.bad_samples:,}")
        return "\n".join(lines)


@dataclass(frozen=True)
class _Reading:
    wall: float
    cpu: float
    stats: dict[str, Any]

    def since(self, earlier: _Reading) -> Rate:
        images = self.stats["samples"] - earlier.stats["samples"]
        return Rate(images, self.wall - earlier.wall, self.cpu - earlier.cpu)

    def shares_since(self, earlier: _Reading) -> dict[str, float]:
        before = earlier.stats["stages"]
        spent = {
            name: stage["cpu_seconds"] - before.get(name, {}).get("cpu_seconds", 0)
            for name, stage in self.stats["stages"].items()
        }
        total = sum(spent.values()) or 1
        return {name: seconds / total for name, seconds in spent.items()}


def bench(pipe: Loadable, seconds: float = 5.0, **options: Any) -> Speed:
    """Runs `pipe` for about `seconds`. `options` are those of `Pipeline.loader`."""
    if not isinstance(seconds, (int, float, np.number)) or not 0 < seconds < math.inf:
        raise ArgumentError(f"bench: seconds must be a number above 0; got {seconds!r}.")
    on_gpu = str(options.get("device") or "cpu") != "cpu"
    if on_gpu:
        options.setdefault("framework", "torch")
    finish = _gpu_fence(options["framework"]) if on_gpu else lambda batch: None

    with pipe.loader(**options) as loader, progress("Seconds measured", seconds) as report:

        def read() -> _Reading:
            return _Reading(time.perf_counter(), time.process_time(), loader.stats())

        def run_epoch() -> Iterator[float]:
            """Yields the seconds since the start after each batch, until the time is up."""
            for batch in loader:
                finish(batch)
                report(elapsed := time.perf_counter() - start.wall)
                yield elapsed
                if elapsed >= seconds:
                    return

        start = read()
        epoch = run_epoch()
        if (first_batch := next(epoch, None)) is None:
            raise ArgumentError("bench: the pipeline has no batch; it has too few samples.")
        elapsed = max(epoch, default=first_batch)  # This runs the rest of the epoch.
        middle = read()
        while elapsed < seconds:
            elapsed = max(run_epoch())
        end = read()

    later = end.since(middle) if end.stats["samples"] > middle.stats["samples"] else None
    return Speed(
        threads=end.stats["threads"],
        first_batch_seconds=first_batch,
        first_epoch=middle.since(start),
        later_epochs=later,
        stage_shares=end.shares_since(middle if later else start),
        peak_memory_bytes=_peak_memory_bytes(),
        bad_samples=end.stats["bad_samples"],
        unit="clips" if has_videos(pipe) else "images",
        video=clip_cost(pipe),
    )


def _gpu_fence(framework: str) -> Callable[[Any], None]:
    """Returns a function that waits for a batch, which a GPU may still be working on."""
    if framework == "jax":
        import jax

        return lambda batch: jax.block_until_ready(batch)
    if framework == "torch":
        import torch

        return lambda batch: torch.cuda.current_stream().synchronize()
    return lambda batch: None


def _peak_memory_bytes() -> int:
    # Linux's getrusage would give the parent process's peak, if that was higher.
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return int(found[1]) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
