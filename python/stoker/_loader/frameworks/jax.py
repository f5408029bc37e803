from __future__ import annotations

from typing import Any

import jax
import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, DeviceError
from stoker._loader.frameworks.replicas import check_divides, placed_world
from stoker._loader.loader import Loader
from stoker._pipeline import Steps


def as_tensor(column: Any, place: Any) -> Any:
    """`place` is a device, a sharding, or None for host memory, which JAX does not copy."""
    if isinstance(column, _core.DeviceArray):
        return jax.dlpack.from_dlpack(column)
    if not isinstance(column, np.ndarray):
        return column
    if place is not None:
        return jax.device_put(column, place)
    # Not committed to the CPU, so that jit still takes it to where the parameters are.
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        return jax.device_put(column)


def engine_options(place: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Adds the GPU that the engine itself delivers to; JAX copies batches to any other place."""
    is_cuda = isinstance(place, jax.Device) and "cuda" in place.client.platform_version.lower()
    return {"cuda": int(place.local_hardware_id) if is_cuda else None, **options}


def find_place(device: Any) -> Any:
    if isinstance(device, (jax.Device, jax.sharding.Sharding)):
        return device
    if isinstance(device, jax.sharding.Mesh):
        return jax.sharding.NamedSharding(device, jax.sharding.PartitionSpec(device.axis_names[0]))
    if device == "cpu":
        return None
    platform, _, number = str(device).partition(":")
    if platform not in ("cpu", "cuda", "gpu", "tpu") or not (number or "0").isdecimal():
        raise ArgumentError(
            f"loader: {device!r} is not a device; use 'cpu', 'cuda', a jax.Device, a mesh or a "
            "sharding."
        )
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, IndexError) as error:
        raise DeviceError(
            f"loader: JAX has no device {device!r}; it sees {jax.local_devices()}. "
            "Install jax[cuda] and check nvidia-smi, or pass device='cpu'."
        ) from error


def _check_fits(pipeline: Steps, sharding: Any) -> None:
    """This process must read the rows that its devices hold: a share of its own, or them all."""
    devices = len(sharding.device_set)
    rows = _with_axes(sharding, 1).addressable_devices_indices_map((devices,)).values()
    held = {index[0].indices(devices)[:2] for index in rows}
    world, needed = placed_world(pipeline), devices // sum(b - a for a, b in held)
    if not sharding.is_fully_addressable and world not in (1, needed):
        raise ArgumentError(
            f"loader: the pipeline has {world} shards, but the mesh divides a batch among {needed} "
            "groups of processes. Give the processes of a group the same rank in shard()."
        )
    if not sharding.is_fully_addressable and world > 1 and pipeline._info.has_buckets:
        raise ArgumentError(
            "loader: aspect_buckets() gives each shard images of another size, which cannot form "
            "one array over the mesh. Remove shard(), and give it the batch size of all processes."
        )
    reads_all = world == 1 and not sharding.is_fully_addressable
    check_divides(pipeline, len(held) * (needed if reads_all else 1))


def _with_axes(sharding: Any, ndim: int) -> Any:
    """A spec written for images has more axes than their labels."""
    if len(sharding.spec) <= ndim:
        return sharding
    return jax.sharding.NamedSharding(
        sharding.mesh, jax.sharding.PartitionSpec(*tuple(sharding.spec)[:ndim])
    )


class JaxLoader(Loader):
    def __init__(self, pipeline: Steps, device: Any, options: dict[str, Any]) -> None:
        self._place = find_place(device)
        self._has_mesh = isinstance(self._place, jax.sharding.NamedSharding)
        if self._has_mesh:
            _check_fits(pipeline, self._place)
        super().__init__(pipeline, engine_options(self._place, options))

    def _check_share(self, is_look: bool) -> None:
        # Over a mesh of several processes, each keeps only its own rows of an unsharded batch.
        if not self._has_mesh or self._place.is_fully_addressable:
            super()._check_share(is_look)

    def _convert(self, columns: list[Any], images: list[int]) -> list[Any]:
        return [self._as_tensor(column) for column in columns]

    def _as_tensor(self, column: Any) -> Any:
        if not (self._has_mesh and isinstance(column, np.ndarray)):
            return as_tensor(column, self._place)
        sharding = _with_axes(self._place, column.ndim)
        if sharding.is_fully_addressable:
            return as_tensor(column, sharding)
        shape = (len(column) * self._share.world, *column.shape[1:])
        return jax.make_array_from_process_local_data(sharding, column, shape)


open_loader = JaxLoader
