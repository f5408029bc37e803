from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from stoker import _core
from stoker._errors import ArgumentError, DeviceError
from stoker._loader import Loader

if TYPE_CHECKING:
    from stoker._pipeline import Pipeline


@dataclass(frozen=True)
class _Samples:
    """What scripts written for a DataLoader read from its `dataset` and `sampler`."""

    size: int | None
    classes: list[str]
    set_epoch: Callable[[int], None]

    def __len__(self) -> int:
        if self.size is None:
            raise TypeError("the samples never end")
        return self.size


class TorchLoader(Loader):
    def __init__(self, pipeline: Pipeline, device: torch.device, options: dict[str, Any]) -> None:
        self._device = None if device.type == "cpu" else device
        self._channels_last = bool(options.pop("channels_last", False))
        if self._channels_last and options.get("as_lists"):
            raise ArgumentError("loader: choose either as_lists or channels_last.")
        layout = {"channels_first": not self._channels_last}
        super().__init__(pipeline, {**layout, "cuda": cuda_number(device), **options})

    @property
    def sampler(self) -> _Samples:
        """Lightning and distributed scripts call set_epoch() on this."""
        return _Samples(self.pipeline.num_samples, self.classes, self.set_epoch)

    dataset = sampler
    batch_sampler = None  # Lightning reads this from any validation loader that has a sampler

    def _convert(self, columns: list[Any], pictures: list[int]) -> list[Any]:
        tensors = [as_tensor(column, self._device) for column in columns]
        for number in pictures:
            picture = tensors[number]
            has_channels = picture.ndim > 2 + self._is_batched
            picture = picture.movedim(-1, -3) if has_channels else picture.unsqueeze(-3)
            tensors[number] = picture if self._channels_last else picture.contiguous()
        return tensors


def as_tensor(column: Any, device: torch.device | None) -> Any:
    """None leaves it where it is."""
    if not isinstance(column, np.ndarray):
        is_on_gpu = isinstance(column, _core.DeviceArray)
        return torch.from_dlpack(column.__dlpack__()) if is_on_gpu else column
    try:
        tensor = torch.from_numpy(column)
    except TypeError:  # bfloat16, which PyTorch does not take from NumPy
        tensor = torch.from_numpy(column.view(np.int16)).view(torch.bfloat16)
    return tensor if device is None else tensor.to(device)


def cuda_number(device: torch.device) -> int | None:
    """The GPU that the engine itself delivers to; PyTorch copies batches to any other device."""
    if device.type != "cuda" or torch.version.hip:
        return None
    if not torch.cuda.is_available():
        cause = "finds no GPU that its CUDA can use; check nvidia-smi and the driver's version"
        if torch.version.cuda is None:
            cause = "was built without CUDA; install a build with it"
        raise DeviceError(f'loader: PyTorch {cause}, or pass device="cpu".')
    torch.cuda.init()
    return int(torch.cuda.current_device() if device.index is None else device.index)


def find_place(device: Any) -> torch.device:
    try:
        return torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ArgumentError(f"loader: {device!r} is not a device; use 'cpu' or 'cuda'.") from error


def open_loader(pipeline: Pipeline, device: Any, options: dict[str, Any]) -> Loader:
    return TorchLoader(pipeline, find_place(device), options)
