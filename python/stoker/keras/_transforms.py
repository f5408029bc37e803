"""What ImageDataGenerator does to one (H, W, C) image outside a pipeline."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import UsageError, ops, transform

_IDENTITY = {"theta": 0, "tx": 0, "ty": 0, "shear": 0, "zx": 1, "zy": 1}
DRAWN = (*_IDENTITY, "flip_horizontal", "flip_vertical")  # the values of ops.KerasDraws, in order
GRID_MODES = ("grid-constant", "grid-mirror", "grid-wrap")


def needs_scipy(generator: Any) -> bool:
    """The engine has neither splines nor SciPy's grid modes."""
    return generator.interpolation_order > 1 or generator.fill_mode in GRID_MODES


def scipy_affine_transform() -> Any:
    try:
        return importlib.import_module("scipy.ndimage").affine_transform
    except ImportError as error:
        raise UsageError(
            "ImageDataGenerator: an interpolation_order above 1 and the grid- fill modes need "
            "`pip install scipy`."
        ) from error


def _to_source(motion: Mapping[str, float], shape: tuple[int, ...], dialect: str) -> NDArray[Any]:
    """Returns the matrix that maps a (row, column) of the result to one of the input."""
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


def warp(image: NDArray[Any], parameters: Mapping[str, Any], generator: Any) -> NDArray[Any]:
    """Warps by the `parameters`, with the generator's fill mode, interpolation and dialect."""
    motion = {name: float(parameters.get(name, default)) for name, default in _IDENTITY.items()}
    if motion == _IDENTITY:
        return image
    fill_mode, cval, order = generator.fill_mode, generator.cval, generator.interpolation_order
    if needs_scipy(generator):
        matrix = _to_source(motion, image.shape, generator.dialect)[:2]
        options = {"order": order, "mode": fill_mode, "cval": cval}
        channels = np.moveaxis(image, -1, 0)
        return np.dstack([scipy_affine_transform()(each, matrix, **options) for each in channels])
    pixels = image if image.dtype == np.uint8 else np.asarray(image, np.float32)
    theta, tx, ty, shear, zx, zy = motion.values()
    op = ops.KerasWarp(theta, tx, ty, shear, zx, zy, fill_mode, cval, order, generator.dialect)
    warped = transform(pixels, op, seed=0)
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
    """Scales brightness as Keras does: through an 8-bit image, leaving alpha unchanged."""
    low, high = float(image.min()), float(image.max())
    is_stretched = dialect == "old" or low < 0 or high > 255
    levels = stretch_to_bytes(image) if is_stretched else image.astype(np.uint8)
    result = np.floor(np.clip(levels * np.float32(factor), 0, 255), dtype=np.float32)
    if image.shape[-1] == 4:
        result[..., 3] = levels[..., 3]
    if is_stretched and dialect == "new":
        result = result / 255 * (high - low) + low
    return np.asarray(result, np.float32)
