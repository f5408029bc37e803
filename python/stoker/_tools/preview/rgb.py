"""Converts any image, frame or mask to RGB bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


def as_rgb_bytes(image: NDArray[Any], kind: str, work: Sequence[dict[str, Any]]) -> Pixels:
    """Undoes what the ops in `work` did to the field's layout, type and scale."""
    layouts = [op["op"] for op in work if op["op"] in ("ChannelsFirst", "ChannelsLast")]
    if image.ndim == 2:
        image = image[..., None]
    elif layouts[-1:] == ["ChannelsFirst"]:
        image = image.transpose(1, 2, 0)
    if kind == "mask":
        # Odd multipliers give neighbouring labels very different colours, and leave 0 black.
        return np.asarray(image[..., :1].astype(np.int64) * (157, 83, 211) % 256, np.uint8)

    levels = _levels(image, work)
    if levels.shape[2] > 4:  # Of many bands, the first three are shown as colours.
        levels = levels[..., :3]
    if levels.shape[2] in (2, 4):
        alpha = levels[..., -1:]
        levels = levels[..., :-1] * alpha + (1 - alpha)
    return np.asarray(np.rint(255 * np.broadcast_to(levels, (*levels.shape[:2], 3))), np.uint8)


def _levels(image: NDArray[Any], work: Sequence[dict[str, Any]]) -> NDArray[Any]:
    """Returns values from 0 for black to 1 for white."""
    values: NDArray[Any] = np.nan_to_num(image.astype(np.float32))
    if image.dtype.kind == "u":
        return np.asarray(values / np.iinfo(image.dtype).max)
    for op in reversed(work):
        if op["op"] == "Normalize":
            values = values * np.array(op["std"]) + np.array(op["mean"])
        elif op["op"] == "Rescale" and op["scale"] != 0:
            values = (values - op["offset"]) / op["scale"]
    white = next((white for white in (1, 255) if values.max() <= 2 * white), 65535)
    if white == 65535 and values.max() < white / 4:  # as satellites' bands and heights are
        white = values.max()
    values = values / white
    # A user's own function may have moved them anywhere.
    if values.min() < -0.5:
        values = (values - values.min()) / (np.ptp(values) or 1)
    return np.asarray(values.clip(0, 1))
