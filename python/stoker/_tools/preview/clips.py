"""Draws a clip as a strip of its frames."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stoker import _core
from stoker._loader import Loadable
from stoker._tools.preview import drawing
from stoker._tools.preview.rgb import as_rgb_bytes

MOST_FRAMES = 8
FRAME_SIDE = 160


def shown(clip: NDArray[Any]) -> NDArray[Any]:
    """Of a long clip, evenly spaced frames from the first to the last."""
    places = np.linspace(0, len(clip) - 1, min(len(clip), MOST_FRAMES))
    return np.asarray(clip[places.round().astype(int)])


def frame_numbers_field(pipe: Loadable) -> str | None:
    """A video source puts "clip_" before the name for as long as its rows have such a field."""
    names = [name for name in pipe.fields if name.replace("clip_", "") == "frame_numbers"]
    return max(names, key=len, default=None)


def originals(pipe: Loadable, index: int, numbers: NDArray[Any]) -> list[Image.Image]:
    """The sample's frames before any op, each marked with its number in the video."""
    frames = []
    wanted = shown(numbers).tolist()
    pixels = _core.source_frames(pipe._core, index, wanted)
    for number, frame in zip(wanted, () if pixels is None else pixels, strict=False):
        frames.append(drawing.resized(as_rgb_bytes(frame, "image", []), FRAME_SIDE))
        drawing.mark(frames[-1], str(number))
    return frames


def strips(rows: list[list[Image.Image]]) -> Image.Image:
    """One row under the other, with their frames in line."""
    width = max(frame.width for row in rows for frame in row) + 1
    heights = [max(frame.height for frame in row) + 1 for row in rows]
    sheet = Image.new("RGB", (width * max(map(len, rows)) - 1, sum(heights) - 1), "white")
    for number, row in enumerate(rows):
        for column, frame in enumerate(row):
            sheet.paste(frame, (column * width, sum(heights[:number])))
    return sheet
