"""What ImageDataGenerator does to one (H, W, C) image outside a pipeline."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import UsageError

MOST_CHANNELS = 16  # in one of the engine's images
_STILL = {"theta": 0, "tx": 0, "ty": 0, "shear": 0, "zx": 1, "zy": 1}
DRAWN = (*_STILL, "flip_horizontal", "flip_vertical")  # what the op KerasDraws gives, in order
GRID_MODES = ("grid-constant", "grid-mirror", "grid-wrap")


def channel_groups(images: NDArray[Any]) -> list[NDArray[Any]]:
    starts = range(0, images.shape[-1], MOST_CHANNELS)
    return [images[..., start : start + MOST_CHANNELS] for start in starts]


def needs_scipy(interpolation_order: int, fill_mode: str) -> bool:
    """The engine has neither splines nor SciPy's grid modes."""
    return interpolation_order > 1 or fill_mode in GRID_MODES


def scipy_affine_transform() -> Any:
    try:
        return importlib.import_module("scipy.ndimage").affine_transform
    except ImportError as error:
        raise UsageError(
            "ImageDataGenerator: an interpolation_order above 1 and the grid- fill modes need "
            "`pip install scipy`."
        ) from error


def _to_source(motion: Mapping[str, float], shape: tuple[int, ...], dialect: str) -> NDArray[Any]:
    """The matrix from a (row, column) of the result to the input, as the op KerasAugment has it."""
    theta, shear = np.deg2rad([motion["theta"], motion["shear"]])
    cos, sin = np.cos(theta), np.sin(theta)
    pivot = np.array(shape[:2]) / 2 + (-0.5 if dialect == "new" else 0.5)
    matrix = (
        _translation(*pivot)
        @ (
            np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
            @ _translation(motion["tx"], motion["ty"])
            @ np.array([[1, -np.sin(shear), 0], [0, np.cos(shear), 0], [0, 0, 1]])
            @ np.diag([motion["zx"], motion["zy"], 1])
        )
        @ _translation(*-pivot)
    )
    return np.asarray(matrix[[1, 0, 2]][:, [1, 0, 2]] if dialect == "new" else matrix)


def _translation(first: float, second: float) -> NDArray[Any]:
    return np.array([[1, 0, first], [0, 1, second], [0, 0, 1]])


def _warp_with_scipy(
    image: NDArray[Any],
    motion: Mapping[str, float],
    fill_mode: str,
    cval: float,
    interpolation_order: int,
    dialect: str,
) -> NDArray[Any]:
    matrix = _to_source(motion, image.shape, dialect)[:2]
    options = {"order": interpolation_order, "mode": fill_mode, "cval": cval}
    channels = np.moveaxis(image, -1, 0)
    return np.dstack([scipy_affine_transform()(each, matrix, **options) for each in channels])


def warp(image: NDArray[Any], parameters: Mapping[str, Any], **warping: Any) -> NDArray[Any]:
    motion = {name: float(parameters.get(name, still)) for name, still in _STILL.items()}
    if motion == _STILL:
        return image
    if needs_scipy(warping["interpolation_order"], warping["fill_mode"]):
        return _warp_with_scipy(image, motion, **warping)
    op = {"op": "KerasWarp", **motion, **warping}
    groups = channel_groups(image if image.dtype == np.uint8 else np.asarray(image, np.float32))
    warped = np.concatenate([_core.transform(group, [op]) for group in groups], axis=-1)
    if image.dtype.kind in "iu":
        limits = np.iinfo(image.dtype)
        warped = np.clip(np.floor(warped + 0.5), limits.min, limits.max)
    return warped.astype(image.dtype, copy=False)


def flip(image: NDArray[Any], parameters: Mapping[str, Any]) -> NDArray[Any]:
    down = -1 if parameters.get("flip_vertical") else 1
    across = -1 if parameters.get("flip_horizontal") else 1
    return image[::down, ::across]


def shift_channels(image: NDArray[Any], intensity: float) -> NDArray[Any]:
    return np.asarray(np.clip(image + float(intensity), image.min(), image.max()))


def stretch_to_bytes(image: NDArray[Any]) -> NDArray[np.uint8]:
    """The lowest value becomes 0 and the highest 255."""
    image = np.asarray(image, np.float32)
    image = image - image.min()
    return np.asarray(image / (image.max() or 1) * 255, np.uint8)


def brighten(image: NDArray[Any], factor: float, dialect: str) -> NDArray[np.float32]:
    """Keras goes through an 8-bit Pillow image, whose alpha stays as it is."""
    low, high = float(image.min()), float(image.max())
    is_stretched = dialect == "old" or low < 0 or high > 255
    levels = stretch_to_bytes(image) if is_stretched else image.astype(np.uint8)
    result = np.floor(np.clip(levels * np.float32(factor), 0, 255), dtype=np.float32)
    if image.shape[-1] == 4:
        result[..., 3] = levels[..., 3]
    if is_stretched and dialect == "new":
        result = result / 255 * (high - low) + low
    return np.asarray(result, np.float32)
