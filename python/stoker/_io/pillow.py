"""Decodes the formats that the engine leaves to Pillow; see src/image/codec/host_codec.h."""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import DecodeError, Error

if TYPE_CHECKING:
    from PIL.Image import Image

# The formats that a plug-in may be needed for: Pillow's name for each, and the package to install.
_PLUG_INS = {
    "AVIF": ("AVIF", "pillow-avif-plugin"),
    "HEIC": ("HEIF", "pillow-heif"),
    "HEIF": ("HEIF", "pillow-heif"),
    "JPEG XL": ("JXL", "pillow-jxl-plugin"),
}
# The modules that provide each of those, and the function to call if importing is not enough.
_MODULES = {
    "AVIF": [("pillow_avif", "")],
    "HEIF": [("pillow_heif", "register_heif_opener"), ("pi_heif", "register_heif_opener")],
    "JXL": [("pillow_jxl", ""), ("jxlpy.JXLImagePlugin", "")],
    "JPEG-LS": [("pillow_jpls", "")],
}
# Ghostscript would run an EPS file as a program, Pillow has only stubs for the next five, and it
# would take the thumbnail in a camera's raw file for a TIFF image.
_LEFT_OUT = frozenset({"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF", "TIFF"})
_ORIENTATION_TAG = 0x0112
_NO_ALPHA, _ALPHA_IN_PALETTE, _ALPHA_IN_PIXELS = range(3)
_FLOAT_TOLERANCE = 0.002

_loading_plug_ins = threading.RLock()
# A child that was forked in the middle would wait for a thread that it does not have. Plug-ins
# need logging's lock to load, so its own handler must be registered first, which makes it run last.
os.register_at_fork(
    before=_loading_plug_ins.acquire,
    after_in_parent=_loading_plug_ins.release,
    after_in_child=_loading_plug_ins.release,
)


def open_image(content: NDArray[np.uint8], format: str | None) -> dict[str, Any] | None:
    """Returns the header, or None for a file that is no image in any format that Pillow knows."""
    from PIL import Image

    file = io.BytesIO(content.data)
    name, package = _PLUG_INS.get(format or "", ("JPEG-LS" if format == "JPEG" else "", ""))
    with _loading_plug_ins:
        Image.init()
        problem = _load_plug_in(name) if name else None
    try:
        with _as_decode_errors(format):
            formats = [each for each in Image.ID if each not in _LEFT_OUT]
            if format == "JPEG":  # Pillow's own reader would take JPEG-LS, and then fail.
                formats.sort(key=lambda each: each == "JPEG")
            image = Image.open(file, formats=formats)
            # These may turn out unreadable, or of another size or mode, only when they are loaded.
            if format == "JPEG" or image.format == "ICNS":
                image.load()
            return _PillowImage(image, format or image.format).header()
    except DecodeError as error:
        is_too_large = isinstance(error.__context__, Image.DecompressionBombError)
        if format in (None, "JPEG") and not is_too_large:
            return None  # The engine says what the file seems to be.
        if package and problem is not None:
            raise DecodeError(
                f"the {format} image needs a plug-in for Pillow. Run `pip install {package}`."
                + problem
            ) from None
        raise


def start_thread(queue: _core.HostQueue) -> None:
    """Starts a thread that runs the calls of the engine's threads for as long as Python runs."""

    def serve() -> None:
        while (call := queue.take()) is not None:
            try:
                queue.answer(call, call.function(*call.arguments))
            except BaseException as error:  # The engine's thread gets it.
                queue.fail(call, error)
            del call

    threading.Thread(target=serve, name="stoker-pillow", daemon=True).start()


def _load_plug_in(name: str) -> str | None:
    """Returns None if Pillow now reads the format, and otherwise any error from importing."""
    from PIL import Image

    has_own_avif = getattr(_module("PIL.AvifImagePlugin"), "SUPPORTED", False)
    if has_own_avif if name == "AVIF" else name in Image.OPEN:
        return None
    problem = ""
    for module_name, function in _MODULES[name]:
        module = _module(module_name)
        if not isinstance(module, Exception):
            if function:
                getattr(module, function)()
            return None
        if getattr(module, "name", "") != module_name.partition(".")[0]:
            problem = f" {module_name} is installed, but cannot be imported: {module}."
    return problem


@functools.cache
def _module(name: str) -> Any:
    """Returns the module, or why it cannot be imported."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        return error


@contextlib.contextmanager
def _as_decode_errors(format: str | None) -> Iterator[None]:
    """Plug-ins report damage with any type of exception."""
    from PIL import Image, UnidentifiedImageError

    subject = f"the {format} image" if format else "the image"
    try:
        yield
    except (Error, MemoryError):
        raise
    except UnidentifiedImageError:
        raise DecodeError(f"{subject} is damaged or cut short: Pillow cannot open it.") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise DecodeError(
            f"{subject} claims more pixels than Pillow's limit. Raise PIL.Image.MAX_IMAGE_PIXELS "
            "and max_pixels if it really is that large."
        ) from None
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise DecodeError(f"{subject} is damaged, or Pillow cannot read it: {cause}.") from None


class _PillowImage:
    def __init__(self, image: Image, format: str | None) -> None:
        self._image = image
        self._format = format
        self._size = image.size

    def header(self) -> dict[str, Any]:
        image, mode = self._image, self._image.mode
        dtype = {"I": "int32", "F": "float32"}.get(mode, "uint16" if "I;16" in mode else "uint8")
        alpha = _ALPHA_IN_PALETTE if mode == "P" else _ALPHA_IN_PIXELS
        orientation = 1
        with contextlib.suppress(Exception):  # Damaged metadata counts as absent.
            orientation = int(image.getexif()[_ORIENTATION_TAG])
        return {
            "image": self,
            "width": image.width,
            "height": image.height,
            "orientation": orientation if 1 <= orientation <= 8 else 1,
            "channels": len(image.getbands()),
            "dtype": dtype,
            "word_bits": 16 if dtype in ("uint16", "int32") else 0,
            "alpha": alpha if self._has_alpha() else _NO_ALPHA,
            "is_lossy": image.format in ("AVIF", "HEIF"),
        }

    def __call__(self, x: int, y: int, width: int, height: int, color: str) -> list[Any]:
        with _as_decode_errors(self._format):
            self._image.load()
            if self._image.size != self._size:
                raise ValueError("its size differs from that in its header")
            image = self._image
            if (width, height) != image.size:
                image = image.crop((x, y, x + width, y + height))
            is_plain = image.mode in ("L", "RGB") and not self._has_alpha()
            if is_plain or image.mode in ("LA", "RGBA"):
                return [image.tobytes(), "uint8", len(image.mode)]
            values = self._converted(image, color)
        return [values.tobytes(), values.dtype.name, values.size // (width * height)]

    def _has_alpha(self) -> bool:
        # A palette may not be there before the image is loaded.
        has_palette = self._image.mode != "P" or self._image.palette is not None
        return has_palette and self._image.has_transparency_data

    def _converted(self, image: Image, color: str) -> NDArray[Any]:
        is_deep = image.mode[0] in "IF"
        is_kept = color == "stored" or (color == "index" and image.mode in ("1", "L", "P"))
        if not (is_deep or is_kept):
            return np.asarray(image.convert("RGBA" if self._has_alpha() else "RGB"))
        values = np.asarray(image)
        if image.mode == "1":
            return values.astype(np.uint8)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if is_kept or values.dtype == np.uint16:
            return values
        # The whole image decides, so that every crop gets the same verdict.
        whole = np.asarray(self._image)
        is_scaled = image.mode == "F" and color != "index"
        white, tolerance = (1, _FLOAT_TOLERANCE) if is_scaled else (65535, 0)
        low, high = whole.min(), whole.max()
        is_whole = is_scaled or (whole % 1 == 0).all()
        if not (is_whole and low >= -tolerance and high <= white + tolerance):
            raise DecodeError(
                f"the {self._format} image holds values from {low:g} to {high:g}, which are not "
                f"{'' if is_scaled else 'whole numbers '}within 0 to {white:,}. Keep them with "
                'color="stored".'
            )
        return np.asarray(np.rint(values.clip(0, white) * (65535 / white)), np.uint16)
