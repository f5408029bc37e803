"""An image, and the steps that are still to be done to it."""

from __future__ import annotations

import math
import operator
import pickle
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A name and its arguments, as src/op/recording.cpp reads them.
Step = tuple[Any, ...]
Rect = tuple[int, int, int, int]  # left, top, width and height

_MOST_PIXELS = 1 << 28  # the engine's limit
_LEVELS = np.arange(256, dtype=np.uint8)


class UnsupportedError(Exception):
    """The engine cannot do this as the library would, so the library must do it."""


# What a hook may raise to leave a call to the library, which has its own errors for bad arguments.
REFUSALS = (UnsupportedError, TypeError, ValueError, OverflowError, AttributeError)


def require(condition: object) -> None:
    if not condition:
        raise UnsupportedError


def finite(value: Any) -> float:
    number = float(value)
    require(math.isfinite(number))
    return number


def finites(values: Iterable[Any]) -> list[float]:
    return [finite(value) for value in values]


class Source:
    """What recordings start from: a JPEG file, 8-bit pixels, or an image inside a pipeline."""

    __slots__ = ("channels", "data", "height", "kind", "renders", "width")

    def __init__(self, kind: str, data: Any, width: int, height: int, channels: int) -> None:
        self.kind = kind  # "file", "pixels" or "engine"
        self.data = data
        self.width = width
        self.height = height
        self.channels = channels
        self.renders = 0

    def __reduce__(self) -> tuple[Any, ...]:
        data = pickle.PickleBuffer(self.data)
        return Source, (self.kind, data, self.width, self.height, self.channels)

    def hold_pixels(self, pixels: NDArray[np.uint8]) -> None:
        self.kind, self.data = "pixels", pixels


class Recording:
    """A value: each method gives a new one. Pixels have their channels last."""

    __slots__ = ("channels", "dtype", "height", "source", "steps", "white", "width")

    def __init__(self, source: Source) -> None:
        self.source = source
        self.steps: tuple[Step, ...] = ()
        self.width = source.width
        self.height = source.height
        self.channels = source.channels
        self.dtype = "uint8"
        self.white = 255.0  # 0 once the values no longer run from 0 to white

    @classmethod
    def of_pixels(cls, pixels: NDArray[Any]) -> Recording:
        """The pixels must stay as they are until the recording is rendered."""
        channels = pixels.shape[2] if pixels.ndim == 3 else 1
        require(pixels.dtype == np.uint8 and pixels.ndim in (2, 3) and channels in (1, 3))
        require(0 < pixels.size <= _MOST_PIXELS)
        height, width = pixels.shape[:2]
        return cls(Source("pixels", np.ascontiguousarray(pixels), width, height, channels))

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def table(self) -> bytes | None:
        """The table of float32 values that the last step looks the pixels up in, if it does."""
        return self.steps[-1][1] if self.steps and self.steps[-1][0] == "lookup" else None

    def with_steps(self, steps: tuple[Step, ...], size: tuple[int, int] | None = None) -> Recording:
        result = Recording.__new__(Recording)
        result.source = self.source
        result.steps = steps
        result.width, result.height = size or (self.width, self.height)
        require(result.width > 0 and 0 < result.height * result.width <= _MOST_PIXELS)
        result.channels = self.channels
        result.dtype = self.dtype
        result.white = self.white
        return result

    def then(self, *step: Any, size: tuple[int, int] | None = None) -> Recording:
        return self.with_steps((*self.steps, step), size)

    def in_bytes(self) -> Recording:
        require(self.dtype == "uint8")
        return self

    def before_table(self) -> Recording:
        """The 8-bit image that `table` applies to. With no table, it is this one."""
        if self.table is None:
            return self.in_bytes()
        result = self.with_steps(self.steps[:-1])
        result.dtype, result.white = "uint8", 255.0
        return result

    def look_up(self, table: bytes, dtype: str = "uint8", white: float = 255.0) -> Recording:
        """`table` holds 256 float32 values for each channel."""
        result = self.in_bytes().then("lookup", table, dtype, white)
        result.dtype, result.white = dtype, white
        return result

    def look_up_array(self, table: NDArray[Any]) -> Recording:
        """`table` has a row for each channel, or one for all."""
        require(table.dtype in (np.uint8, np.float32))
        rows = np.broadcast_to(table.reshape(-1, 256), (self.channels, 256)).astype(np.float32)
        white = 255.0 if table.dtype == np.uint8 else white_of(rows)
        return self.look_up(rows.tobytes(), table.dtype.name, white)

    def convert(self, dtype: str, white: float, scale: Any = 1.0, offset: Any = 0.0) -> Recording:
        result = self.then("convert", dtype, white, scale, offset)
        result.dtype, result.white = dtype, white
        return result

    def _move(self, step: Step, size: tuple[int, int]) -> Recording:
        # A table stays last, where the next change of values can be merged into it.
        if self.table is None:
            return self.with_steps((*self.steps, step), size)
        return self.with_steps((*self.steps[:-1], step, self.steps[-1]), size)

    def crop(self, area: Rect, border: str = "constant", fill: Any = 0.0) -> Recording:
        """`area` may reach beyond the image."""
        left, top, width, height = area = tuple(map(int, area))  # type: ignore[assignment]
        if 0 <= left <= self.width - width and 0 <= top <= self.height - height:
            is_whole = (width, height) == self.size
            return self if is_whole else self._move(("crop", *area), (width, height))
        require(max(abs(left), abs(top)) < _MOST_PIXELS)
        return self.then("pad", *area, border, self.color(fill), size=(width, height))

    def pad(self, margins: Iterable[int], border: str, fill: Any = 0.0) -> Recording:
        left, top, right, bottom = margins
        require(min(left, top, right, bottom) >= 0)
        area = (-left, -top, left + self.width + right, top + self.height + bottom)
        return self.crop(area, border, fill)

    def orient(
        self, flip_x: bool = False, flip_y: bool = False, transpose: bool = False
    ) -> Recording:
        """Flips, and then swaps rows for columns."""
        size = (self.height, self.width) if transpose else self.size
        return self._move(("orient", flip_x, flip_y, transpose), size)

    def permute(self, order: Iterable[int]) -> Recording:
        """Each channel of an RGB image is taken from the one that `order` names."""
        sources = [operator.index(channel) for channel in order]
        require(self.channels == len(sources) == 3 and {0, 1, 2}.issuperset(sources))
        result = self.before_table().then("permute", *sources)
        if self.table is None:
            return result
        rows = np.frombuffer(self.table, np.float32).reshape(3, 256)[sources]
        return result.look_up(rows.tobytes(), self.dtype, self.white)

    def resize(
        self, size: Iterable[int], filter: str, antialias: bool, arithmetic: str
    ) -> Recording:
        width, height = map(int, size)
        if (width, height) == self.size:
            return self
        step = ("resize", width, height, filter, antialias, arithmetic)
        return self.then(*step, size=(width, height))

    def blend_with_gray(
        self, library: str, factor: float, channels: int | None = None, from_mean: bool = False
    ) -> Recording:
        channels = channels or self.channels
        result = self.in_bytes().then("gray_blend", library, finite(factor), channels, from_mean)
        result.channels = channels
        return result

    def look_up_hsv(
        self, space: str, hue: Any, saturation: Any = _LEVELS, value: Any = _LEVELS
    ) -> Recording:
        """Changes an RGB image through a table for each channel of its 8-bit HSV."""
        require(self.channels == 3)
        tables = np.array((hue, saturation, value), np.float32).tobytes()
        in_hsv = self.in_bytes().then("color_space", space, False).look_up(tables)
        return in_hsv.then("color_space", space, True)

    def convolve(
        self,
        kernel: NDArray[Any] | tuple[NDArray[Any], NDArray[Any]],
        border: str = "mirror",
        offset: float = 0.0,
        keeps_edges: bool = False,
    ) -> Recording:
        """A pair is a separable kernel: the weights across, and those down."""
        if is_separable := isinstance(kernel, tuple):
            size, weights = [len(axis) for axis in kernel], np.concatenate(kernel)
        else:
            size, weights = list(np.shape(kernel)[::-1]), np.asarray(kernel)
        require(len(size) == 2 and min(size) > 0)
        data = weights.astype(np.float32).tobytes()
        return self.then("convolve", *size, is_separable, data, border, finite(offset), keeps_edges)

    def median(self, side: int) -> Recording:
        require(side % 2 == 1 and 0 < side <= 15)
        return self.in_bytes().then("median", int(side))

    def color(self, value: Any) -> list[float]:
        """One value for all channels, or one for each."""
        values = finites(value if isinstance(value, (tuple, list)) else [value])
        require(len(values) in (1, self.channels))
        require(self.dtype != "uint8" or all(0 <= v <= 255 and v.is_integer() for v in values))
        return values


def white_of(table: NDArray[np.float32]) -> float:
    """For floats that are looked up in this table."""
    return 1.0 if table.min() >= 0 and table.max() <= 1 else 0.0
