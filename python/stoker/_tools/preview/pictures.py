"""Any field of pictures as RGB bytes, of a size that one can see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stoker import ops
from stoker._pipeline.op import transform

Pixels = NDArray[np.uint8]

LEAST_SIDE = 96  # smaller pictures are enlarged
MOST_SIDE = 512  # larger ones are reduced


def colours_of(numbers: ArrayLike) -> Pixels:
    """Odd multipliers give neighbouring numbers unlike colours, and leave 0 black."""
    return np.asarray(np.asarray(numbers, np.int64)[..., None] * (157, 83, 211) % 256, np.uint8)


def as_seen(picture: NDArray[Any], kind: str, work: Sequence[dict[str, Any]]) -> Pixels:
    """As RGB bytes, whatever the ops did to its layout, type and scale."""
    if kind == "clip":
        picture = picture[0]
    layouts = [op["op"] for op in work if op["op"] in ("ChannelsFirst", "ChannelsLast")]
    if picture.ndim == 2:
        picture = picture[..., None]
    elif layouts[-1:] == ["ChannelsFirst"]:
        picture = picture.transpose(1, 2, 0)
    if kind == "mask":
        return colours_of(picture[..., 0])

    levels = _levels(picture, work)
    if levels.shape[2] > 4:  # bands, of which the first three are shown as colours
        levels = levels[..., :3]
    if levels.shape[2] in (2, 4):
        alpha = levels[..., -1:]
        levels = levels[..., :-1] * alpha + (1 - alpha)
    return np.asarray(np.rint(255 * np.broadcast_to(levels, (*levels.shape[:2], 3))), np.uint8)


def _levels(picture: NDArray[Any], work: Sequence[dict[str, Any]]) -> NDArray[Any]:
    """From 0 for black to 1 for white."""
    values: NDArray[Any] = np.nan_to_num(picture.astype(np.float32))
    if picture.dtype.kind == "u":
        return np.asarray(values / np.iinfo(picture.dtype).max)
    for op in reversed(work):
        if op["op"] == "Normalize":
            values = values * np.array(op["std"]) + np.array(op["mean"])
        elif op["op"] == "Rescale" and op["scale"] != 0:
            values = (values - op["offset"]) / op["scale"]
    white = next((white for white in (1, 255) if values.max() <= 2 * white), 65535)
    values = values / white
    # A user's own function may have moved them anywhere.
    if values.min() < -0.5:
        values = (values - values.min()) / (np.ptp(values) or 1)
    return np.asarray(values.clip(0, 1))


def resized(picture: Pixels) -> Pixels:
    height, width = picture.shape[:2]
    longest = max(height, width)
    if longest > MOST_SIDE:
        size = [max(1, side * MOST_SIDE // longest) for side in (height, width)]
        return transform(np.ascontiguousarray(picture), ops.Resize(size))
    zoom = math.ceil(LEAST_SIDE / longest)
    return picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
