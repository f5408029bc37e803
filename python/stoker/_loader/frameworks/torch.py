from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from stoker import _core
from stoker._errors import ArgumentError, DeviceError
from stoker._loader.frameworks.accelerate import PreparableLoader
from stoker._loader.loader import Loader
from stoker._loader.position import Cursor
from stoker._loader.trainers import Lightning
from stoker._pipeline import Steps
from stoker._values import as_torch


@dataclass(frozen=True)
class _Samples:
    """What scripts written for a DataLoader read from its `dataset` and `sampler`."""

    loader: TorchLoader

    @property
    def classes(self) -> list[str]:
        return self.loader.classes

    def set_epoch(self, epoch: int) -> None:
        # Lightning names each of its epochs, but an endless stream that has begun just continues.
        loader, position = self.loader, self.loader._position
        has_begun = position.start[1] > 0 and loader.pipeline.num_samples is None
        if not (has_begun and isinstance(loader._trainer, Lightning)):
            loader.set_epoch(epoch)

    def __len__(self) -> int:
        size = self.loader.pipeline.num_samples
        if size is None:
            raise TypeError("the samples never end")
        return size

    def __getitems__(self, cursors: list[Cursor]) -> list[Any]:
        """Whole batches, for the DataLoader that Accelerate's `skip_first_batches` makes."""
        return [self.loader._batch_from(cursor) for cursor in cursors]


class TorchLoader(PreparableLoader):
    def __init__(self, pipeline: Steps, device: torch.device, options: dict[str, Any]) -> None:
        self._device = None if device.type == "cpu" else device
        self._channels_last = bool(options.pop("channels_last", False))
        if self._channels_last and (options.get("as_lists") or options.get("collate_fn")):
            raise ArgumentError("loader: channels_last cannot go with as_lists or collate_fn.")
        layout = {"channels_first": not self._channels_last}
        super().__init__(pipeline, layout | engine_options(device, options))

    @property
    def sampler(self) -> _Samples:
        """Lightning and distributed scripts call set_epoch() on this."""
        return _Samples(self)

    dataset = sampler

    def _convert(self, columns: list[Any], images: list[int]) -> list[Any]:
        tensors = [as_tensor(column, self._device) for column in columns]
        for number in images:
            image = tensors[number]
            has_channels = image.ndim > 2 + self._is_batched
            image = image.movedim(-1, -3) if has_channels else image.unsqueeze(-3)
            tensors[number] = image if self._channels_last else image.contiguous()
        return tensors


def as_tensor(column: Any, device: torch.device | None) -> Any:
    """With no `device`, the tensor stays where the column is."""
    if not isinstance(column, np.ndarray):
        is_on_gpu = isinstance(column, _core.DeviceArray)
        return torch.from_dlpack(column.__dlpack__()) if is_on_gpu else column
    tensor = as_torch(column)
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


def engine_options(device: torch.device, options: dict[str, Any]) -> dict[str, Any]:
    return {"cuda": cuda_number(device), **options}


def find_place(device: Any) -> torch.device:
    try:
        return torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ArgumentError(f"loader: {device!r} is not a device; use 'cpu' or 'cuda'.") from error


def open_loader(pipeline: Steps, device: Any, options: dict[str, Any]) -> Loader:
    return TorchLoader(pipeline, find_place(device), options)
