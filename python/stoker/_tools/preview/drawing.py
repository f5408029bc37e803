"""Draws objects over images, captions under them, and the grid that holds them."""

from __future__ import annotations

import functools
import itertools
import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

LEAST_SIDE = 96  # Smaller images are enlarged, and larger ones than MOST_SIDE are reduced.
MOST_SIDE = 512

_COLORS = ("#ff4040", "#40e040", "#5090ff", "#ffe000", "#ff50ff", "#00e0e0")
_LINE_WIDTH = 2
_CAPTION_HEIGHT = 20
_SMALL_TEXT, _LARGE_TEXT = 10, 14

_font = functools.cache(ImageFont.load_default)


def drawable(text: str) -> str | None:
    """Returns `text` without accents, or None if it has letters that Pillow's own font lacks."""
    plain = [
        each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)
    ]
    if any(each.isalnum() and not each.isascii() for each in plain):
        return None
    return "".join(each if " " <= each <= "~" else " " for each in plain)


def _shortened(text: str, size: int, width: float) -> str:
    shorter = (f"{text[:end]}.." for end in reversed(range(min(len(text), int(width)))))
    fitting = (each for each in itertools.chain([text], shorter) if _width(each, size) <= width)
    return next(fitting, "")


def _width(text: str, size: int) -> float:
    return _font(size).getlength(text)


def resized(pixels: NDArray[np.uint8], most_side: int = MOST_SIDE) -> Image.Image:
    image = Image.fromarray(pixels)
    if max(image.size) > most_side:
        image.thumbnail((most_side, most_side), Image.Resampling.BILINEAR)
    zoom = math.ceil(LEAST_SIDE / max(image.size))
    return image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)


def draw_objects(
    image: Image.Image,
    size: Sequence[int],
    sample: Mapping[str, NDArray[Any]],
    kinds: Mapping[str, str],
    names: Sequence[str],
) -> None:
    """Draws the fields in `kinds`. Their coordinates refer to `size`, as (height, width)."""
    draw = ImageDraw.Draw(image)
    scale = np.divide(image.size, size[::-1])
    for kind in ("mask", "boxes", "keypoints"):
        for rows in (sample[name] for name in kinds if kinds[name] == kind):
            if kind == "keypoints" and rows.ndim == 2:  # They belong to a single object.
                rows = rows[None]
            for number, row in enumerate(np.atleast_2d(rows) if rows.size else ()):
                color = _COLORS[number % len(_COLORS)]
                if kind == "mask":
                    opacity = Image.fromarray((row != 0) * np.uint8(128))
                    image.paste(color, mask=opacity.resize(image.size, Image.Resampling.NEAREST))
                elif kind == "boxes":
                    corners = np.nan_to_num(row.reshape(2, 2) * scale).round().clip(0, image.size)
                    _draw_box(draw, corners, color, names[number] if number < len(names) else "")
                else:
                    points = row[(row[:, 2:] != 0).all(axis=1), :2] * scale
                    for x, y in points[((points >= 0) & (points <= image.size)).all(axis=1)]:
                        draw.ellipse((x - 3, y - 3, x + 3, y + 3), color, outline="black")


def _draw_box(draw: ImageDraw.ImageDraw, corners: NDArray[Any], color: str, name: str) -> None:
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    if right <= left or bottom <= top:
        return
    draw.rectangle((left, top, right - 1, bottom - 1), outline=color, width=_LINE_WIDTH)
    name = _shortened(name, _SMALL_TEXT, right - left - 2 * _LINE_WIDTH)
    if name.strip(".") and bottom - top >= 2 * _SMALL_TEXT:
        end = left + _LINE_WIDTH + _width(name, _SMALL_TEXT)
        draw.rectangle((left, top, end, top + _SMALL_TEXT + _LINE_WIDTH), color)
        draw.text((left + _LINE_WIDTH, top), name, "black", _font(_SMALL_TEXT))


def mark(image: Image.Image, text: str) -> None:
    """Writes in the top left corner."""
    draw = ImageDraw.Draw(image)
    end = 2 * _LINE_WIDTH + _width(text, _SMALL_TEXT)
    draw.rectangle((0, 0, end, _SMALL_TEXT + _LINE_WIDTH), "white")
    draw.text((_LINE_WIDTH, 0), text, "black", _font(_SMALL_TEXT))


def captioned(image: Image.Image, text: str, width: int) -> Image.Image:
    cell = Image.new("RGB", (width, image.height + _CAPTION_HEIGHT), "white")
    cell.paste(image)
    is_roomy = width >= max(2 * LEAST_SIDE, _width(text, _LARGE_TEXT))
    size = _LARGE_TEXT if is_roomy else _SMALL_TEXT
    place = (0, image.height + _LINE_WIDTH)
    ImageDraw.Draw(cell).text(place, _shortened(text, size, width), "black", _font(size))
    return cell


def grid(cells: Sequence[Image.Image], columns: int, gap: int) -> Image.Image:
    width, height = (max(cell.size[axis] for cell in cells) + gap for axis in (0, 1))
    rows = math.ceil(len(cells) / columns)
    sheet = Image.new("RGB", (columns * width - gap, rows * height - gap), "white")
    for number, cell in enumerate(cells):
        sheet.paste(cell, (number % columns * width, number // columns * height))
    return sheet
