from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from stoker import _core
from stoker._errors import ArgumentError, DeviceError, UsageError
from stoker._loader.frameworks.replicas import check_divides, placed_world
from stoker._loader.loader import Loader
from stoker._pipeline import Steps

_ALIGNMENT = 64  # TensorFlow's kernels abort on less


def as_tensor(column: Any, place: str | None) -> Any:
    """`place` is a device's name, or None for host memory, which TensorFlow shares."""
    if isinstance(column, _core.DeviceArray):
        return tf.experimental.dlpack.from_dlpack(column.capsule(_logical_number(str(place))))
    if isinstance(column, (str, bytes)):
        return as_tensor([column], place)[0]
    if isinstance(column, list):
        encoded = [s.encode(errors="surrogateescape") if isinstance(s, str) else s for s in column]
        return tf.constant(encoded, tf.string)
    if place is not None or column.size == 0 or column.ctypes.data % _ALIGNMENT:
        with tf.device(place or "CPU:0"):
            return tf.identity(column)
    if column.dtype.kind == "V":  # bfloat16, which NumPy does not export
        with tf.device("CPU:0"):
            return tf.bitcast(as_tensor(column.view(np.int16), None), tf.bfloat16)
    return tf.experimental.dlpack.from_dlpack(column.__dlpack__())


def find_place(device: Any) -> str | None:
    kind, _, number = str(device).lower().lstrip("/").removeprefix("device:").partition(":")
    if kind not in ("cpu", "cuda", "gpu") or not (number or "0").isdecimal():
        raise ArgumentError(f"loader: {device!r} is not a device; use 'cpu' or 'cuda'.")
    if kind == "cpu":
        return None
    count = len(tf.config.list_logical_devices("GPU"))
    if int(number or 0) >= count:
        raise DeviceError(f"loader: TensorFlow has no device {device!r}; it sees {count} GPUs.")
    return f"GPU:{number or 0}"


def _logical_number(place: str) -> int:
    return int(place.rpartition(":")[2])


def engine_options(place: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Adds the GPU that makes the images, if `placement` asks for that.

    TensorFlow copies the other fields itself, because it keeps some types, such as int32, in host
    memory whatever their device.
    """
    if place is None or options.get("placement") != "gpu":
        return options
    # set_visible_devices hides GPUs from TensorFlow's numbering, and one GPU may count as several.
    cuda_numbers = [
        _logical_number(gpu.name)
        for gpu in tf.config.get_visible_devices("GPU")
        for _ in tf.config.get_logical_device_configuration(gpu) or [None]
    ]
    return {"cuda": cuda_numbers[_logical_number(place)], "images_only": True, **options}


class TensorFlowLoader(Loader):
    _sequence = tuple  # tf.data would take a list for one tensor

    def __init__(self, pipeline: Steps, device: Any, options: dict[str, Any]) -> None:
        self._place = find_place(device)
        super().__init__(pipeline, engine_options(self._place, options))

    def as_dataset(self) -> Any:
        """A tf.data.Dataset, each iteration of which is an iteration of this loader."""
        self._settle_share()
        start = self._position.start
        if self._core.size() == 0:
            raise UsageError("the pipeline has no batches, so a tf.data.Dataset has no shapes.")
        cursors = (start, self._after(start))
        looks = [self._next_batch(cursor, moves=False) for cursor in cursors if cursor]
        signature = tf.nest.map_structure(self._common_spec, *looks)
        dataset = tf.data.Dataset.from_generator(self.__iter__, output_signature=signature)
        size = self._core.size()
        if size is None:
            size = tf.data.INFINITE_CARDINALITY
        elif start[1] > 0 or self._sampled:  # a later epoch may have another length
            return dataset
        return dataset.apply(tf.data.experimental.assert_cardinality(size))

    def _common_spec(self, *tensors: Any) -> Any:
        if tensors[0] is None:
            return tf.NoneTensorSpec()
        axes = zip(*(tensor.shape for tensor in tensors), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        info = self.pipeline._info
        may_change = info.is_scheduled or self._collation or any(f.ragged for f in info.fields)
        if not self._is_batched or may_change or info.has_buckets:
            channels = shape[-1:] if len(shape) > 1 + self._is_batched else []
            shape = [None] * (len(shape) - len(channels)) + channels
        elif not info.has_full_batches:
            shape[0] = None
        return tf.TensorSpec(shape, tensors[0].dtype)

    def _convert(self, columns: list[Any], images: list[int]) -> list[Any]:
        return [as_tensor(column, self._place) for column in columns]


class StrategyLoader(Loader):
    """Each field of a batch is a per-replica value, to pass to `strategy.run`."""

    def __init__(self, pipeline: Steps, strategy: Any, options: dict[str, Any]) -> None:
        self._strategy = strategy
        try:
            self._places = strategy.extended.worker_devices
        except RuntimeError:  # the default strategy, which places nothing
            self._places = (None,)
        workers = strategy.num_replicas_in_sync // len(self._places)
        if workers > 1 and placed_world(pipeline) != workers:
            raise ArgumentError(
                f"loader: the strategy has {workers} workers, so the pipeline needs "
                f"shard(rank, {workers}), or shard() where TF_CONFIG is set."
            )
        check_divides(pipeline, len(self._places))
        super().__init__(pipeline, options)

    def _convert(self, columns: list[Any], images: list[int]) -> list[Any]:
        return [self._per_replica(column) for column in columns]

    def _per_replica(self, column: Any) -> Any:
        replicas = len(self._places)

        def share(context: Any) -> Any:
            number = context.replica_id_in_sync_group % replicas
            rows = column
            if replicas > 1:
                size = len(column) // replicas
                rows = column[number * size : (number + 1) * size]
            return as_tensor(rows, self._places[number])

        return self._strategy.experimental_distribute_values_from_function(share)


def open_loader(pipeline: Steps, device: Any, options: dict[str, Any]) -> Loader:
    kind = StrategyLoader if isinstance(device, tf.distribute.Strategy) else TensorFlowLoader
    return kind(pipeline, device, options)
