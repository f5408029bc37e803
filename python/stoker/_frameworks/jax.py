from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, DeviceError
from stoker._loader import Loader

if TYPE_CHECKING:
    from stoker._pipeline import Pipeline


def as_array(column: Any, place: Any) -> Any:
    """`place` is a device, a sharding, or None for host memory, which JAX shares and not copies."""
    if isinstance(column, _core.DeviceArray):
        return jax.dlpack.from_dlpack(column)
    if not isinstance(column, np.ndarray):
        return column
    if place is not None:
        return jax.device_put(column, place)
    # Not committed to the CPU, so that jit still takes it to where the parameters are.
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        return jax.device_put(column)


def cuda_number(place: Any) -> int | None:
    """The GPU that the engine itself delivers to; JAX copies batches to any other place."""
    is_cuda = isinstance(place, jax.Device) and "cuda" in place.client.platform_version.lower()
    return int(place.local_hardware_id) if is_cuda else None


def find_place(device: Any) -> Any:
    if isinstance(device, (jax.Device, jax.sharding.Sharding)):
        return device
    if device == "cpu":
        return None
    platform, _, number = str(device).partition(":")
    if platform not in ("cpu", "cuda", "gpu", "tpu") or not (number or "0").isdecimal():
        raise ArgumentError(
            f"loader: {device!r} is not a device; use 'cpu', 'cuda', a jax.Device or a sharding."
        )
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, IndexError) as error:
        raise DeviceError(
            f"loader: JAX has no device {device!r}; it sees {jax.local_devices()}. "
            "Install jax[cuda] and check nvidia-smi, or pass device='cpu'."
        ) from error


class JaxLoader(Loader):
    def __init__(self, pipeline: Pipeline, device: Any, options: dict[str, Any]) -> None:
        self._place = find_place(device)
        super().__init__(pipeline, {"cuda": cuda_number(self._place), **options})

    def _convert(self, columns: list[Any], pictures: list[int]) -> list[Any]:
        return [as_array(column, self._place) for column in columns]


open_loader = JaxLoader
