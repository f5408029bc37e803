"""RandomResizedCrop's draws, which cost torchvision a fifth of the engine's work on the image."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torchvision import transforms

from stoker._recording.patches import Patch, hooks_on, is_libraries_own, or_else

_TRIES = 10


@functools.lru_cache(maxsize=64)
def _logarithms(ratio: tuple[float, ...], _dtype: Any) -> list[float]:
    return list(torch.tensor(ratio).log().tolist())


def _draw_crop(
    height: int,
    width: int,
    scale: Sequence[float],
    ratio: Sequence[float],
    logarithms: Sequence[float],
) -> tuple[int, int, int, int]:
    """RandomResizedCrop's (top, left, height, width), from the same draws with fewer tensors."""
    real = torch.empty(1)
    for _ in range(_TRIES):
        area = height * width * real.uniform_(scale[0], scale[1]).item()
        shape = real.uniform_(logarithms[0], logarithms[1]).exp_().item()
        across, down = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        if 0 < across <= width and 0 < down <= height:
            whole = torch.empty(1, dtype=torch.int64)
            top = whole.random_(0, height - down + 1).item()
            return top, whole.random_(0, width - across + 1).item(), down, across
    across, down = width, height
    if width / height < min(ratio):
        down = round(width / min(ratio))
    elif width / height > max(ratio):
        across = round(height * max(ratio))
    return (height - down) // 2, (width - across) // 2, down, across


def _get_params(img: Any, scale: Any, ratio: Any) -> tuple[int, int, int, int]:
    _, height, width = transforms.functional.get_dimensions(img)
    return _draw_crop(
        height, width, scale, ratio, _logarithms(tuple(ratio), torch.get_default_dtype())
    )


def _make_params(transform: Any, flat_inputs: Any) -> dict[str, int]:
    size = sys.modules["torchvision.transforms.v2._utils"].query_size(flat_inputs)
    logarithms = transform._log_ratio.tolist()
    crop = _draw_crop(size[0], size[1], transform.scale, transform.ratio, logarithms)
    return dict(zip(("top", "left", "height", "width"), crop, strict=True))


def patches() -> list[Patch]:
    found = []
    crop = transforms.RandomResizedCrop
    if is_libraries_own(crop.get_params, "torchvision"):
        found.append(Patch(crop, "get_params", staticmethod(or_else(_get_params, crop.get_params))))
    second_api = getattr(sys.modules.get("torchvision.transforms.v2"), "RandomResizedCrop", None)
    if hasattr(second_api, "make_params"):
        found += hooks_on(second_api, "torchvision", make_params=_make_params)
    return found
