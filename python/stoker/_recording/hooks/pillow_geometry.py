"""Pillow's crops, flips, resizes and warps as steps that give the same pixels."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from stoker._recording.recording import Recording, finites, require
from stoker._recording.versions import release_of

_FILTERS = {
    Image.Resampling.BOX: "area",
    Image.Resampling.BILINEAR: "bilinear",
    Image.Resampling.HAMMING: "hamming",
    Image.Resampling.BICUBIC: "bicubic",
    Image.Resampling.LANCZOS: "lanczos",
}
_WARPS = {
    Image.Resampling.NEAREST: "nearest",
    Image.Resampling.BILINEAR: "bilinear",
    Image.Resampling.BICUBIC: "bicubic",
}

# Whether to flip across, to flip down, and then to swap rows for columns.
_TRANSPOSITIONS = {
    Image.Transpose.FLIP_LEFT_RIGHT: (True, False, False),
    Image.Transpose.FLIP_TOP_BOTTOM: (False, True, False),
    Image.Transpose.ROTATE_90: (True, False, True),
    Image.Transpose.ROTATE_180: (True, True, False),
    Image.Transpose.ROTATE_270: (False, True, True),
    Image.Transpose.TRANSPOSE: (False, False, True),
    Image.Transpose.TRANSVERSE: (True, True, True),
}


def cropped(recording: Recording, box: Sequence[int]) -> Recording:
    left, top, right, bottom = box
    return recording.crop((left, top, right - left, bottom - top))


def transposed(recording: Recording, method: Image.Transpose) -> Recording:
    require(method in _TRANSPOSITIONS)
    return recording.orient(*_TRANSPOSITIONS[method])


@functools.cache
def _chooses_order_of_passes() -> bool:
    return release_of("PIL") >= (13, 0)


def resized(recording: Recording, size: Any, resample: Image.Resampling, box: Any) -> Recording:
    require(tuple(box) == (0, 0, *recording.size))
    width, height = map(operator.index, size)
    if resample == Image.Resampling.NEAREST:
        return recording.resize(size, "nearest", True, "own")
    require(resample in _FILTERS)
    lost_rows = recording.height - height
    if lost_rows > max(0, 2 * (recording.width - width)) and _chooses_order_of_passes():
        recording = recording.resize((recording.width, height), _FILTERS[resample], True, "pillow")
    return recording.resize(size, _FILTERS[resample], True, "pillow")


def warped(
    recording: Recording,
    size: tuple[int, int],
    method: Image.Transform,
    data: Sequence[float],
    resample: Image.Resampling,
    color: Any,
) -> Recording:
    is_affine = method != Image.Transform.PERSPECTIVE
    if method == Image.Transform.EXTENT:
        left, top, right, bottom = finites(data)
        data = ((right - left) / size[0], 0, left, 0, (bottom - top) / size[1], top)
    else:
        require(method == Image.Transform.AFFINE or not is_affine)
    matrix = [*finites(data[:6]), *((0.0, 0.0) if is_affine else finites(data[6:8])), 1.0]
    require(len(matrix) == 9)
    fill = recording.color(color)
    require(resample in _WARPS)
    if is_affine and resample == Image.Resampling.NEAREST:
        centred = _nearest_affine(matrix, size)
        return recording.then("warp", centred, *size, "nearest", "constant", fill, size=size)
    return recording.then("pillow_warp", matrix, *size, _WARPS[resample], fill, size=size)


def _nearest_affine(matrix: list[float], size: tuple[int, int]) -> list[float]:
    """The same map, with (0, 0) at the first pixel's centre and not at its corner.

    Rounding errors decide which of two equally near pixels is taken, so Pillow's are copied.
    """
    rows = (matrix[0:3], matrix[3:6])
    if matrix[1] == matrix[3] == 0:
        # Here Pillow adds the scale again and again, which only a tie would show.
        for axis, length in enumerate(size):
            positions = rows[axis][2] + rows[axis][axis] * (np.arange(length) + 0.5)
            require(np.abs(positions - np.rint(positions)).min() > 1e-7)
        centred = [(across, down, start + (across + down - 1) / 2) for across, down, start in rows]
        return [*centred[0], *centred[1], 0.0, 0.0, 1.0]

    def fixed(value: float) -> float:
        return math.floor(value * 65536 + 0.5) / 65536

    result = []
    for across, down, start in rows:
        require(abs(across) * size[0] + abs(down) * size[1] + abs(start) < 32768)
        result += [fixed(across), fixed(down), fixed(start + across * 0.5 + down * 0.5) - 0.5]
    return [*result, 0.0, 0.0, 1.0]
