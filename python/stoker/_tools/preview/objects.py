"""Draws a sample's boxes, instance masks and keypoints over its picture."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._tools.preview import lettering
from stoker._tools.preview.pictures import Pixels

_COLOURS = np.array(
    [(255, 64, 64), (64, 224, 64), (80, 144, 255), (255, 224, 0), (255, 80, 255), (0, 224, 224)],
    np.uint8,
)
_LINE = 2  # pixels


def with_objects(
    picture: Pixels,
    size: Sequence[int],
    sample: Mapping[str, NDArray[Any]],
    kinds: Mapping[str, str],
    names: Sequence[str],
) -> Pixels:
    """`size` is the (height, width) that the sample's coordinates refer to."""
    canvas = picture.copy()
    scale = np.divide(canvas.shape[1::-1], size[::-1])
    for wanted in ("mask", "boxes", "keypoints"):
        for field in (name for name, kind in kinds.items() if kind == wanted):
            rows = sample[field]
            if wanted == "keypoints" and rows.ndim == 2:  # of a single object
                rows = rows[None]
            for number, row in enumerate(np.atleast_2d(rows) if rows.size else ()):
                colour = _COLOURS[number % len(_COLOURS)]
                if wanted == "mask":
                    _tint(canvas, row, colour)
                elif wanted == "boxes":
                    name = names[number] if number < len(names) else ""
                    _frame(canvas, row.reshape(2, 2) * scale, colour, name)
                else:
                    _dot(canvas, row[(row[:, 2:] != 0).all(axis=1), :2] * scale, colour)
    return canvas


def _tint(canvas: Pixels, mask: NDArray[Any], colour: Pixels) -> None:
    sides = zip(canvas.shape, mask.shape, strict=False)
    rows, columns = ((2 * np.arange(shown) + 1) * own // (2 * shown) for shown, own in sides)
    inside = mask[np.ix_(rows, columns)] != 0
    canvas[inside] = canvas[inside] // 2 + colour // 2


def _frame(canvas: Pixels, corners: NDArray[Any], colour: Pixels, name: str) -> None:
    limits = canvas.shape[1::-1]
    (left, top), (right, bottom) = np.nan_to_num(corners).round().clip(0, limits).astype(int)
    box = canvas[top:bottom, left:right]
    box[:_LINE] = box[-_LINE:] = box[:, :_LINE] = box[:, -_LINE:] = colour
    room = box.shape[1] - 2 * _LINE
    if name and room >= 4 * lettering.ADVANCE and len(box) >= 3 * lettering.HEIGHT:
        ink = np.pad(lettering.ink_of(name, room, zoom=1), _LINE)
        box[: ink.shape[0], : ink.shape[1]] = np.where(ink[..., None], 0, colour)


def _dot(canvas: Pixels, points: NDArray[Any], colour: Pixels) -> None:
    is_inside = ((points >= 0) & (points <= canvas.shape[1::-1])).all(axis=1)
    for x, y in points[is_inside].astype(int):
        for radius, paint in ((_LINE + 1, 0), (_LINE, colour)):
            canvas[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1] = paint
