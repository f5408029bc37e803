"""OpenCV's decoders. A NumPy array cannot record, so the engine decodes the whole file at once."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from stoker import _core
from stoker._recording.patches import Patch, or_else
from stoker._recording.recording import Recording, Source, UnsupportedError, require
from stoker._recording.session import current

_IMREAD_COLOR_RGB = 256  # which OpenCV has had since 4.11


def _decode(data: Any, flags: int) -> Any:
    session = current()
    header = _core.inspect_jpeg(data)
    if header is None:
        raise UnsupportedError
    width, height, channels, orientation = header
    order = cv2.IMREAD_COLOR
    if flags != cv2.IMREAD_UNCHANGED:
        require(orientation == 1 or flags & cv2.IMREAD_IGNORE_ORIENTATION)
        order, channels = flags & ~cv2.IMREAD_IGNORE_ORIENTATION, 3
    is_rgb = order == _IMREAD_COLOR_RGB and hasattr(cv2, "IMREAD_COLOR_RGB")
    require(channels == 3 and (is_rgb or order == cv2.IMREAD_COLOR))
    session.resume()
    session.account.files += 1
    pixels = session.pixels(Recording(Source("file", data, width, height, channels)))
    return pixels if is_rgb else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, dst=pixels)


def _imread(filename: Any, flags: int = cv2.IMREAD_COLOR) -> Any:
    current()
    # Other files would be read twice.
    require(os.fspath(filename).lower().endswith((".jpg", ".jpeg")))
    try:
        data = Path(filename).read_bytes()
    except OSError:
        raise UnsupportedError from None
    return _decode(data, flags)


def _imdecode(buf: Any, flags: int) -> Any:
    require(type(buf) is np.ndarray and buf.dtype == np.uint8 and buf.ndim == 1)
    return _decode(np.ascontiguousarray(buf), flags)


def patches() -> list[Patch]:
    hooks = {"imread": _imread, "imdecode": _imdecode}
    originals = {name: getattr(cv2, name) for name in hooks}
    return [
        Patch(cv2, name, or_else(hooks[name], original))
        for name, original in originals.items()
        if isinstance(original, type(len))  # or else the user has replaced it
    ]
