"""Spreads a command's work over a cluster, in tasks of one CPU each."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from stoker._errors import Error, ReadError
from stoker._loader import Loadable
from stoker._progress import progress
from stoker._tools.ray import import_ray
from stoker._tools.ray.serialization import SerializedPipeline

Part = TypeVar("Part")
Result = TypeVar("Result")

_TASKS_PER_CPU = 4  # so that a slow node does not hold up the end
_MOST_SAMPLES_PER_TASK = 50_000  # so that an autoscaler sees work waiting


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray

    def ranges(self, samples: int) -> list[range]:
        cpus = int(self._ray.cluster_resources().get("CPU", 1))
        tasks = max(1, min(samples, _TASKS_PER_CPU * cpus), -(-samples // _MOST_SAMPLES_PER_TASK))
        return [range(samples * i // tasks, samples * (i + 1) // tasks) for i in range(tasks)]

    def map(
        self,
        work: Callable[[Loadable, Part], Result],
        pipeline: Loadable,
        parts: Sequence[Part],
        title: str,
    ) -> list[Result]:
        """`work(pipeline, part)` for each part, in order. Ray repeats a task whose node dies."""
        ray = self._ray
        serialized, remote = ray.put(SerializedPipeline.of(pipeline)), ray.remote(_run)
        waiting = tasks = [remote.remote(work, serialized, part) for part in parts]
        results = {}
        try:
            with progress(title, len(tasks)) as report:
                while waiting:
                    (task,), waiting = ray.wait(waiting)
                    results[task] = ray.get(task)
                    report(len(results))
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, (Error, OSError)):
                raise cause from None
            raise ReadError(f"a task on the Ray cluster failed: {error}") from error
        return [results[task] for task in tasks]


def _run(
    work: Callable[[Loadable, Part], Result], serialized: SerializedPipeline, part: Part
) -> Result:
    with serialized.opened() as pipeline:
        return work(pipeline, part)


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """Yields None if there is no address. Tasks that still run are stopped on exit."""
    if address is None:
        yield None
        return
    ray = import_ray()
    variables = {}
    if folder := os.environ.get("STOKER_CACHE_DIR"):
        variables["STOKER_CACHE_DIR"] = os.path.abspath(folder)
    if limit := os.environ.get("STOKER_CACHE_LIMIT"):
        variables["STOKER_CACHE_LIMIT"] = limit
    environment = {"env_vars": variables} if variables else None
    try:
        ray.init(address, runtime_env=environment, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        raise ReadError(f"--ray: cannot join a cluster at {address!r}: {error}") from None
    try:
        yield Cluster(ray)
    finally:
        ray.shutdown()
