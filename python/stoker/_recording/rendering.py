"""Has the engine render recordings."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import DecodeError
from stoker._recording.recording import Recording, Source, Step


class Output(NamedTuple):
    """One array. Its rows, in order, are images of one size and type."""

    dtype: str
    shape: tuple[int, ...]
    is_planar: bool
    rows: list[tuple[Source, tuple[Step, ...]]]


def render(
    renderer: _core.RecordingRenderer, outputs: Sequence[Output], places: Sequence[Any]
) -> list[Any]:
    """A place is an array of bytes to write into, or None for memory that the engine lends."""
    numbers: dict[Source, int] = {}
    described = [
        (
            *output[:3],
            place,
            [(numbers.setdefault(s, len(numbers)), steps) for s, steps in output.rows],
        )
        for output, place in zip(outputs, places, strict=True)
    ]
    sources = list(numbers)
    while True:
        arrays, failures = renderer.render([_described(source) for source in sources], described)
        if not failures:
            return list(arrays)
        for number, cause in failures:
            if sources[number].kind != "file":
                raise DecodeError(cause)
            sources[number].hold_pixels(_decoded_despite_damage(sources[number]))


def render_pixels(renderer: _core.RecordingRenderer, recording: Recording) -> NDArray[Any]:
    """An array of (height, width, channels), for a type that NumPy has."""
    pixels = np.empty((recording.height, recording.width, recording.channels), recording.dtype)
    output = Output(recording.dtype, pixels.shape, False, [(recording.source, recording.steps)])
    render(renderer, [output], [pixels.view(np.uint8)])
    return pixels


def _described(source: Source) -> Any:
    if source.kind == "file":
        return source.data, source.channels
    if source.kind == "pixels":
        return source.data, source.channels, source.width, source.height
    return source.data


def _decoded_despite_damage(source: Source) -> NDArray[np.uint8]:
    """The engine refuses damaged entropy data, for which the libraries give a damaged image."""
    from PIL import ImageFile, JpegImagePlugin

    image = JpegImagePlugin.JpegImageFile(io.BytesIO(source.data))
    ImageFile.ImageFile.load(image)  # not the image's own method, which may be hooked
    return np.array(image.convert("RGB" if source.channels == 3 else "L"))
