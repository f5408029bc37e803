"""An epoch as a Ray Dataset. Batches are a function of their number, so any worker makes any."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from stoker._errors import ArgumentError
from stoker._loader import Loadable, Loader
from stoker._loader.sharding import Share, find_share
from stoker._tools.ray import import_ray
from stoker._tools.ray.serialization import SerializedPipeline

_SAMPLES_PER_TASK = 8192
_TASKS_PER_CPU = 2
_SINGLE_SAMPLES_AT_ONCE = 64


class _ColumnLoader(Loader):
    """Gives each field under its own name, however the selection nests them."""

    def __init__(self, pipeline: Loadable, share: Share, options: dict[str, Any]) -> None:
        self._drivers_share = share
        super().__init__(pipeline, {"threads": 1, **options})  # a task is given one CPU
        self._pack = lambda columns: dict(zip(self._names, columns, strict=True))

    def _find_share(self) -> Share:
        return self._drivers_share


def to_dataset(pipeline: Loadable, epoch: int, options: dict[str, Any]) -> Any:
    if pipeline.num_samples is None:
        raise ArgumentError("to_ray: the pipeline never ends; take() ends it.")
    share = find_share(pipeline._info)
    with _ColumnLoader(pipeline, share, options) as loader:
        loader.set_epoch(epoch)  # a wrong option or epoch is refused here, and not in a worker
    ray, data = import_ray(), import_ray("ray.data")
    count = len(pipeline)
    cpus = ray.cluster_resources().get("CPU", 1) if ray.is_initialized() else 1
    tasks = max(count * (pipeline.batch_size or 1) / _SAMPLES_PER_TASK, _TASKS_PER_CPU * cpus)
    numbers = data.range(count, override_num_blocks=max(1, min(count, math.ceil(tasks))))
    arguments = (SerializedPipeline.of(pipeline), share, operator.index(epoch), options)
    return numbers.map_batches(read_stoker, batch_size=None, fn_args=arguments)


def read_stoker(
    block: dict[str, Any],
    serialized: SerializedPipeline,
    share: Share,
    epoch: int,
    options: dict[str, Any],
) -> Iterator[dict[str, Any]]:
    """Ray shows this name in its plans and progress bars."""
    numbers = block["id"].tolist()
    with serialized.opened() as pipeline, _ColumnLoader(pipeline, share, options) as loader:
        if pipeline.batch_size is not None:
            yield from (loader.batch_at(number, epoch) for number in numbers)
            return
        for first in range(0, len(numbers), _SINGLE_SAMPLES_AT_ONCE):
            rows = [loader.batch_at(n, epoch) for n in numbers[first:][:_SINGLE_SAMPLES_AT_ONCE]]
            yield {name: [_cell(row[name]) for row in rows] for name in rows[0]}


def _cell(value: Any) -> Any:
    """Ray would store an array without axes as a tensor, and not as a number."""
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
