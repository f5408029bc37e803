"""The kinds of resizing that Keras has and the engine lacks."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker import transform
from stoker.ops import Op

Floats = NDArray[np.floating[Any]]


def _mitchell_cubic(distance: Floats) -> Floats:
    near = np.polyval([21, -36, 0, 16], distance)
    far = np.polyval([-7, 36, -60, 32], distance)
    return np.where(distance < 1, near, far) / 18


# Each filter's radius and weight function, as in tf.image.resize.
TF_FILTERS: dict[str, tuple[float, Callable[[Floats], Floats]]] = {
    "lanczos5": (5, lambda distance: np.sinc(distance) * np.sinc(distance / 5)),
    "gaussian": (1.5, lambda distance: np.exp(-2 * distance**2)),
    "mitchellcubic": (2, _mitchell_cubic),
}


@dataclass(frozen=True)
class TfResize:
    """tf.image.resize with one of TF_FILTERS, after Keras's crop or with TensorFlow's padding."""

    size: tuple[int, int]
    filter: str
    fit: Literal["stretch", "crop", "pad"]

    def __call__(self, image: NDArray[Any]) -> Floats:
        if self.fit == "pad":
            return self._resize_with_pad(image)
        if self.fit == "crop":
            height, width = image.shape[:2]
            rows = min(max(width * self.size[0] // self.size[1], 1), height)
            columns = min(max(height * self.size[1] // self.size[0], 1), width)
            image = image[(height - rows) // 2 :, (width - columns) // 2 :][:rows, :columns]
        return self._resize(image, *self.size)

    def _resize_with_pad(self, image: NDArray[Any]) -> Floats:
        # In single precision, because TensorFlow's rounding errors decide the size.
        given, full = np.array([image.shape[:2], self.size], np.float32)
        fitted = given / (given / full).max()
        rows, columns = np.maximum(fitted.astype(int), 1)
        top, left = ((full - fitted) / 2).astype(int)
        padded = np.zeros((*self.size, image.shape[2]), np.float32)
        padded[top : top + rows, left : left + columns] = self._resize(image, rows, columns)
        return padded

    def _resize(self, image: NDArray[Any], height: int, width: int) -> Floats:
        for length in (height, width):
            rows, weights = _taps(self.filter, len(image), length)
            image = np.einsum("yt,ytxc->xyc", weights, image[rows].astype(np.float32, copy=False))
        return image


@functools.lru_cache(256)
def _taps(filter: str, source: int, result: int) -> tuple[NDArray[np.int64], Floats]:
    """Returns the source rows of each row of the result, and their weights."""
    radius, weight_at = TF_FILTERS[filter]
    # In single precision, because rounding decides whether the Gaussian's last tap is included.
    step = np.float32(1 / float(np.float32(result) / np.float32(source)))
    centres = (np.arange(result, dtype=np.float32)[:, np.newaxis] + 0.5) * step
    rows = np.ceil(centres - radius - 0.5).astype(np.int64) + np.arange(int(2 * radius) + 1)
    distances = np.abs(rows.astype(np.float32) + 0.5 - centres)
    weights = weight_at(distances) * ((distances < radius) & (rows >= 0) & (rows < source))
    weights /= weights.sum(axis=1, keepdims=True)
    return rows.clip(0, source - 1), weights.astype(np.float32)


@dataclass(frozen=True)
class AlphaWeighted:
    """Resizes RGBA as Pillow does, where transparent pixels give their neighbours no colour."""

    resize: Op
    size: tuple[int, ...]

    def __call__(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if image.shape[:2] == self.size:
            return image
        weighted = image.copy()
        weighted[..., :3] = (image[..., :3].astype(np.uint16) * image[..., 3:] + 127) // 255
        resized: NDArray[np.uint8] = transform(weighted, self.resize)
        alpha = np.where(resized[..., 3:] == 0, 255, resized[..., 3:])
        resized[..., :3] = np.minimum(resized[..., :3].astype(np.uint16) * 255 // alpha, 255)
        return resized
