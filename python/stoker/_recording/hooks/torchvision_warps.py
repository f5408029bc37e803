"""torchvision's affine and perspective warps of tensors, in both of its APIs.

It makes a grid of positions and then samples the image there. The grid is put off, since the engine
needs only its matrix.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torchvision.transforms import _functional_tensor

from stoker._recording.hooks.torchvision_tensors import recording_tensor
from stoker._recording.patches import Patch, hooks_on, is_libraries_own
from stoker._recording.recorder import lone_renderer
from stoker._recording.recording import REFUSALS, Recording, finites, require
from stoker._recording.rendering import render_pixels
from stoker._recording.session import current
from stoker._recording.tensors import RecordedTensor, recording_of

_affine_grid = _functional_tensor._gen_affine_grid


class _Grid(NamedTuple):
    make: Callable[[], Any]
    matrix: list[float]
    size: tuple[int, int]
    is_perspective: bool


def _scaled(rows: Any, width: int, height: int) -> list[float]:
    halves = np.array([[width / 2], [height / 2]], np.float32)
    return finites((np.asarray(rows, np.float32).reshape(2, 3) / halves).ravel().tolist())


def _require_own_caller() -> None:
    """Only torchvision is sure to pass the grid on to the function that understands it."""
    current()
    require(sys._getframe(3).f_globals["__name__"].startswith("torchvision."))
    require(torch.get_default_dtype() == torch.float32)


def _put_off_affine(make: Any) -> Callable[..., _Grid]:
    def hook(theta: Any, w: int, h: int, ow: int, oh: int) -> _Grid:
        _require_own_caller()
        require(theta.dtype == torch.float32 and theta.is_cpu)
        matrix = [*_scaled(theta.numpy(), w, h), 0.0, 0.0, 1.0]
        return _Grid(functools.partial(make, theta, w, h, ow, oh), matrix, (ow, oh), False)

    return hook


def _put_off_perspective(make: Any) -> Callable[..., _Grid]:
    def hook(coeffs: Any, ow: int, oh: int, dtype: Any, device: Any) -> _Grid:
        _require_own_caller()
        require(dtype == torch.float32)
        matrix = [*_scaled(coeffs[:6], ow, oh), *finites(coeffs[6:]), 1.0]
        return _Grid(functools.partial(make, coeffs, ow, oh, dtype, device), matrix, (ow, oh), True)

    return hook


def _warped(image: Recording, grid: _Grid, is_fused: bool, mode: str, fill: Any) -> Recording:
    color = image.color(fill or 0)
    options = (grid.is_perspective, is_fused, mode == "nearest", fill is not None, color)
    result = image.then("torch_warp", grid.matrix, *grid.size, *options, size=grid.size)
    if image.dtype != "uint8" and not all(0 <= value <= 1 for value in color):
        result.white = 0.0
    return result


@functools.cache
def _fuses_products() -> bool | None:
    """How this processor's torch rounds, or None if the engine cannot copy it."""
    # Hundreds of these positions lie half way between two pixels.
    rows, size = [[1 / 3, 1 / 6, 0.25], [0.1, 0.7, 0.1]], (91, 74)
    pixels = np.arange(size[0] * size[1]).reshape(size[::-1]).astype(np.uint8)
    positions = _affine_grid(torch.tensor([rows], device="cpu"), *size, *size)
    image = torch.from_numpy(pixels)[None, None].float()
    sampled = torch.nn.functional.grid_sample(image, positions, "nearest", align_corners=False)
    grid = _Grid(lambda: None, [*_scaled(rows, *size), 0.0, 0.0, 1.0], size, False)
    for is_fused in (False, True):
        warped = _warped(Recording.of_pixels(pixels), grid, is_fused, "nearest", None)
        if np.array_equal(render_pixels(lone_renderer(), warped)[..., 0], sampled[0, 0].numpy()):
            return is_fused
    return None


def _sampling(original: Any) -> Callable[..., Any]:
    def sample(img: Any, grid: Any, mode: str, fill: Any) -> Any:
        if type(grid) is not _Grid:
            return original(img, grid, mode, fill)
        try:
            is_fused = _fuses_products()
            require(mode == "bilinear" or (mode == "nearest" and is_fused is not None))
            tensor = recording_tensor(img)
            image = recording_of(tensor)
            require(image.dtype in ("uint8", "float32"))
            warped = _warped(image, grid, bool(is_fused), mode, fill)
            return RecordedTensor.of(warped, tensor._memory.session)
        except REFUSALS:
            pass
        return original(img, grid.make(), mode, fill)

    return sample


def _patches_of(module: Any, affine: str) -> list[Patch]:
    if not is_libraries_own(module._apply_grid_transform, "torchvision"):
        return []
    grids = {
        affine: _put_off_affine(getattr(module, affine)),
        "_perspective_grid": _put_off_perspective(module._perspective_grid),
    }
    sampling = Patch(module, "_apply_grid_transform", _sampling(module._apply_grid_transform))
    return [sampling, *hooks_on(module, "torchvision", **grids)]


def patches() -> list[Patch]:
    found = _patches_of(_functional_tensor, "_gen_affine_grid")
    if geometry := sys.modules.get("torchvision.transforms.v2.functional._geometry"):
        found += _patches_of(geometry, "_affine_grid")
    return found
