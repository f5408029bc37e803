"""What ImageDataGenerator does to one (H, W, C) image outside a pipeline."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core

MOST_CHANNELS = 16  # in one of the engine's images
_STILL = {"theta": 0, "tx": 0, "ty": 0, "shear": 0, "zx": 1, "zy": 1}


def channel_groups(images: NDArray[Any]) -> list[NDArray[Any]]:
    starts = range(0, images.shape[-1], MOST_CHANNELS)
    return [images[..., start : start + MOST_CHANNELS] for start in starts]


def warp(image: NDArray[Any], parameters: Mapping[str, Any], **warping: Any) -> NDArray[Any]:
    motion = {name: float(parameters.get(name, still)) for name, still in _STILL.items()}
    if motion == _STILL:
        return image
    op = {"op": "KerasWarp", **motion, **warping}
    groups = channel_groups(image if image.dtype == np.uint8 else np.asarray(image, np.float32))
    warped = np.concatenate([_core.transform(group, [op]) for group in groups], axis=-1)
    if image.dtype.kind in "iu":
        limits = np.iinfo(image.dtype)
        warped = np.clip(np.floor(warped + 0.5), limits.min, limits.max)
    return warped.astype(image.dtype, copy=False)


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
