"""Pillow's images keep their class and their methods. Only the C object inside is replaced."""

from __future__ import annotations

import io
import os
import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin, features

from stoker import _core
from stoker._recording.hooks import pillow_geometry
from stoker._recording.patches import Patch, hooks_on, is_libraries_own, or_else
from stoker._recording.payoff import WORTHWHILE_PIXELS
from stoker._recording.recording import REFUSALS, Recording, Source, UnsupportedError, require
from stoker._recording.session import Session, alive, current

_MODES = {1: "L", 3: "RGB"}
_CHANNELS = {"L": 1, "RGB": 3}
_TO_GRAY = ("gray_blend", "pillow", 0.0, 1, False)

_RealCore: Any = type(Image.new("L", (1, 1))._im)
_im: Any = vars(Image.Image)["im"]
_resize = Image.Image.resize

# These methods only call the core's own. All other code may hand it to C, and gets a real one.
_METHODS = ("load", "copy", "convert", "crop", "resize", "thumbnail", "transpose", "point")
_SAFE_CODE = {
    method.__code__
    for method in (getattr(Image.Image, name) for name in _METHODS)
    if is_libraries_own(method, "PIL")
}


class RecordedCore:
    """Stands in for an ImagingCore of mode RGB or L, until something needs its pixels."""

    __slots__ = ("real_core", "recording", "session")
    readonly = 0

    def __init__(self, recording: Recording, session: Session) -> None:
        self.recording = recording
        self.session = session
        self.real_core: Any = None  # once set, it may be edited, and the recording is void

    def real(self) -> Any:
        with self.session.lock:
            if self.real_core is None:
                pixels = self.session.pixels(self.recording)
                self.real_core = Image.frombytes(self.mode, self.size, pixels.data)._im
        return self.real_core

    def needed(self) -> Any:
        if self.real_core is None:
            self.session.fall_back()
        return self.real()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.needed(), name)

    @property
    def mode(self) -> str:
        return _MODES[self.recording.channels]

    @property
    def size(self) -> tuple[int, int]:
        return self.recording.size

    @property
    def bands(self) -> int:
        return self.recording.channels

    def pixel_access(self, readonly: Any = 0) -> _PixelAccess:
        return _PixelAccess(self)

    def _record(self, name: str, change: Any, *args: Any) -> Any:
        try:
            return RecordedCore(change(self.recording, *args), self.session)
        except REFUSALS:
            pass
        return getattr(self.needed(), name)(*args)

    def copy(self) -> RecordedCore:
        return RecordedCore(self.recording, self.session)

    def convert(self, *args: Any) -> Any:
        return self._record("convert", converted, *args)

    def crop(self, box: Any) -> Any:
        return self._record("crop", pillow_geometry.cropped, box)

    def transpose(self, method: Any) -> Any:
        return self._record("transpose", pillow_geometry.transposed, method)

    def point(self, *args: Any) -> Any:
        return self._record("point", _looked_up, *args)

    def resize(self, *args: Any) -> Any:
        core = self._record("resize", pillow_geometry.resized, *args)
        if type(core) is RecordedCore:
            core.recording = self.session.compact(core.recording)
        return core


class _PixelAccess:
    """What `load()` returns, which is hardly ever used."""

    __slots__ = ("_access", "_core")

    def __init__(self, core: RecordedCore) -> None:
        self._core = core
        self._access: Any = None

    def _real(self) -> Any:
        if self._access is None:
            self._access = self._core.needed().pixel_access(0)
        return self._access

    def __getitem__(self, position: Any) -> Any:
        return self._real()[position]

    def __setitem__(self, position: Any, color: Any) -> None:
        self._real()[position] = color


def converted(recording: Recording, mode: str, _dither: Any = None) -> Recording:
    require(mode in _CHANNELS)
    channels = _CHANNELS[mode]
    if channels == recording.channels:
        return recording
    source = recording.source
    if channels == 3 and not recording.steps and source.kind == "file":
        return Recording(Source("file", source.data, *recording.size, channels))
    if recording.steps[-1:] == (_TO_GRAY,):
        recording = recording.with_steps(recording.steps[:-1])
    return recording.blend_with_gray("pillow", 0, channels)


def _looked_up(recording: Recording, table: Sequence[int], mode: str | None) -> Recording:
    require(mode is None and len(table) == 256 * recording.channels)
    return recording.look_up(np.frombuffer(bytes(table), np.uint8).astype(np.float32).tobytes())


def is_recorded(image: Any) -> bool:
    core = getattr(image, "_im", None)
    return type(core) is RecordedCore and core.real_core is None


def core_of(image: Any, least_pixels: int = WORTHWHILE_PIXELS) -> RecordedCore:
    """The image's recording. A real image starts a new one, from a copy of its pixels."""
    require(isinstance(image, Image.Image) and image.mode in _CHANNELS)
    if not is_recorded(image):
        session = current()
        image.load()
    if is_recorded(image):
        core: RecordedCore = image._im
        return core
    require(image.mode in _CHANNELS and image.width * image.height >= max(least_pixels, 1))
    session.resume()
    pixels = np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)
    return RecordedCore(Recording.of_pixels(pixels), session)


def derived(image: Image.Image, core: RecordedCore, recording: Recording) -> Image.Image:
    """A new image with the `info` of this one."""
    return image._new(RecordedCore(recording, core.session))  # type: ignore[arg-type]


def new_image(recording: Recording, session: Session) -> Image.Image:
    return derived(Image.Image(), RecordedCore(recording, session), recording)


def _get_core(image: Any) -> Any:
    core = image._im
    if type(core) is _RealCore:
        return core
    if type(core) is not RecordedCore:
        return _im.fget(image)
    if core.real_core is None and sys._getframe(1).f_code in _SAFE_CODE:
        return core
    image._im = core.needed()
    return image._im


def _set_core(image: Any, core: Any) -> None:
    image._im = core
    if type(core) is RecordedCore:
        core.session.images.append(weakref.ref(image))


def _whole_file(file: Any) -> bytes:
    if type(file) is io.BufferedReader and type(file.raw) is io.FileIO:
        # This spares joining what is already buffered to the rest.
        descriptor = file.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)
    file.seek(0)
    return bytes(file.read())


def _load_jpeg(image: Any) -> Any:
    """Reads and checks the file where Pillow would decode it, so that errors come from there."""
    if not image.tile:
        require(type(image._im) is RecordedCore)
        return Image.Image.load(image)
    session = current()
    require(type(image) is JpegImagePlugin.JpegImageFile and image._im is None)
    require(not image.decoderconfig and image.fp is not None)
    data = _whole_file(image.fp)
    header = _core.inspect_jpeg(np.frombuffer(data, np.uint8))
    if header is None or header[:3] != (*image.size, _CHANNELS.get(image.mode)):
        session.account.other_files += 1
        raise UnsupportedError
    session.resume()
    session.account.files += 1
    image.im = RecordedCore(Recording(Source("file", data, *header[:3])), session)
    image.tile = []
    image.readonly = 0
    if image._exclusive_fp:
        image.fp.close()
    image.fp = None
    return Image.Image.load(image)


def _resize_real_image(
    image: Any, size: Any, resample: Any = None, *args: Any, **kwargs: Any
) -> Any:
    require(resample != Image.Resampling.NEAREST and not args and not kwargs)
    require(not is_recorded(image) and isinstance(size, (tuple, list)))
    require(tuple(size) != image.size)
    core = core_of(image, 0 if size[0] * size[1] >= WORTHWHILE_PIXELS else WORTHWHILE_PIXELS)
    return _resize(derived(image, core, core.recording), size, resample)


def _to_bytes(image: Any) -> bytes:
    """NumPy asks for these, and Pillow's own form of the pixels is never made."""
    if image._im is None:
        image.load()
    require(is_recorded(image))
    core: RecordedCore = image._im
    pixels: NDArray[np.uint8] = core.recording.source.data
    if core.recording.steps or core.recording.source.kind != "pixels":
        core.session.fall_back()
        pixels = core.session.pixels(core.recording)
        core.recording = Recording.of_pixels(pixels)
    return bytes(pixels.data)


def _transform(
    result: Any, box: Any, image: Any, method: Any, data: Any, resample: Any = 0, fill: Any = True
) -> None:
    """Pillow has made `result` already, in the colour to fill with."""
    require(tuple(box) == (0, 0, *result.size))
    require(is_recorded(image) or resample != Image.Resampling.NEAREST)
    core = core_of(image)
    color = 0 if fill else result.getpixel((0, 0))
    recording = pillow_geometry.warped(core.recording, result.size, method, data, resample, color)
    result.im = RecordedCore(recording, core.session)


def patches() -> list[Patch]:
    hooks: dict[str, Any] = {
        "resize": _resize_real_image,
        "tobytes": _to_bytes,
        "_Image__transformer": _transform,
    }
    found = [
        Patch(Image.Image, "im", property(_get_core, _set_core)),
        *hooks_on(Image.Image, "PIL", **hooks),
    ]
    jpeg = JpegImagePlugin.JpegImageFile
    # Other builds of libjpeg give other pixels.
    if features.check_feature("libjpeg_turbo") and is_libraries_own(jpeg.load, "PIL"):
        # The original is looked up at each call, since tools that watch decoding replace it.
        found.append(
            Patch(jpeg, "load", or_else(_load_jpeg, lambda image: super(jpeg, image).load()))
        )
    return found


def finish(session: Session) -> None:
    for image in alive(session.images):
        if type(image._im) is RecordedCore:
            image._im = image._im.real()
