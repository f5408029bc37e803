"""What a workload is made of.

Each file of benchmarks/workloads has a function `workloads(setting)` that lists benchmarks and
probes. Their functions run in other processes, a peer's in its own environment, so such a file
imports stoker and the peers only inside its functions.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from unittest import mock


@dataclass(frozen=True)
class Setting:
    folder: Path  # keeps the data sets and the peers' environments between runs
    photos: Path | None
    threads: int
    rounds: int
    seconds: float
    videos: tuple[Path, ...] = ()

    @property
    def data(self) -> Path:
        """Where a workload keeps the files it makes."""
        return self.folder / "bench-images"


@dataclass(frozen=True)
class Contender:
    label: str
    # Does the job for ever, and yields the number of samples in each batch.
    run: Callable[[], Iterator[int]]
    # Names benchmarks/peers/requirements/NAME.txt. None is stoker's own environment.
    environment: str | None = None
    # Where it does other work than the rest, say so here.
    note: str = ""
    # A subject gets a column of ratios: its rate over every other contender's.
    subject: bool = False
    processes: int = 1


@dataclass(frozen=True)
class Benchmark:
    """Contenders that take turns at one job."""

    name: str
    job: str
    # Called only if the benchmark is run, so this is the place to make its data.
    contenders: Callable[[], Sequence[Contender]]
    # Samples that each contender makes before the clock starts: an epoch, where caches matter.
    warm_up: int = 1
    unit: str = "images"
    clock: Literal["cpu", "wall"] = "cpu"


@dataclass(frozen=True)
class Probe:
    """Figures that need a new process each time, such as the time to the first batch."""

    name: str
    job: str
    # Makes the data, and gives the function that measures: it returns figures by label.
    prepare: Callable[[], Callable[[], dict[str, float]]]


def batch_sizes(loader: Iterable[Any]) -> Iterator[int]:
    """The size of each batch, epoch after epoch, going by its first field."""
    while True:
        for batch in loader:
            yield len(batch[0])


@contextlib.contextmanager
def empty_cache() -> Iterator[None]:
    """Points stoker's disk cache at a new folder for the duration of the block."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ):
        os.environ["STOKER_CACHE_DIR"] = cache
        yield


def with_empty_cache(open_loader: Callable[[], Any]) -> Iterator[int]:
    """Each epoch has a new loader and an empty cache folder, so it builds its index anew."""
    while True:
        with empty_cache(), open_loader() as loader:
            yield from (len(batch[0]) for batch in loader)
