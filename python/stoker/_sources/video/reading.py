"""One video file at a time, outside a pipeline."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from stoker import _core
from stoker._errors import ArgumentTypeError
from stoker._sources.images import SourceOptions
from stoker._values import AnyPath, path_text


@dataclass(frozen=True, eq=False)
class VideoInfo:
    """What `video_info` found in a file.

    Attributes:
        codec: FFmpeg's name for it, such as "h264".
        width: In pixels, after any rotation.
        height: The same.
        bits: Of each stored sample.
        seconds: From the first frame to the end of the last.
        timestamps: Each frame's time in seconds, from 0 at the first.
        keyframes: The numbers of the frames that decoding can start from.
        surveyed: Whether it had to be decoded once in full, as its headers were not enough.
        defect: Why frames are missing after these, if the file is cut or damaged; otherwise None.
    """

    codec: str
    width: int
    height: int
    bits: int
    seconds: float
    timestamps: NDArray[np.float64] = field(repr=False)
    keyframes: NDArray[np.int64] = field(repr=False)
    surveyed: bool
    defect: str | None

    @property
    def frames(self) -> int:
        """The number of frames, as counted and not as the header claims."""
        return len(self.timestamps)

    @property
    def fps(self) -> float:
        """The mean number of frames a second."""
        return self.frames / self.seconds if self.seconds > 0 else 0.0


def read_video(
    path: AnyPath | bytes,
    frames: Iterable[int] | None = None,
    *,
    stream: int | None = None,
    **options: Unpack[SourceOptions],
) -> NDArray[Any]:
    """Frames of one video as a uint8 array of (T, H, W, 3).

    Frame `i` is the `i`th that FFmpeg shows when it decodes the whole file.

    Args:
        path: A local path, a URL, or the file's bytes.
        frames: Their numbers, in any order. Negative ones count from the end. None reads all.
        stream: Which of several video streams to read, from 0. By default it is the largest.
        options: `color` may be "gray", or "stored" for the file's own Y, U and V. `depth=16` gives
            uint16, and `exif=False` leaves a rotated video as it is stored. `max_pixels`,
            `storage_options` and `timeout` are as for `image_folder`.

    Example:
        first, last = stoker.read_video("walk.mp4", frames=[0, -1])
    """
    numbers = None
    try:
        if frames is not None:
            numbers = [operator.index(frame) for frame in frames]
    except TypeError:
        raise ArgumentTypeError(
            f"read_video: frames lists frame numbers, as in frames=range(8); got {frames!r:.80}."
        ) from None
    pixels: NDArray[Any] = _core.read_video(
        {"file": _file(path), "frames": numbers, "stream": stream, **options}
    )
    return pixels


def video_info(path: AnyPath | bytes, *, stream: int | None = None, **storage: Any) -> VideoInfo:
    """The size, the length and the frames' times of one video.

    Args:
        path: A local path, a URL, or the file's bytes.
        stream: As for `read_video`.
        storage: `storage_options` and `timeout`, as for `image_folder`.

    Example:
        last = stoker.video_info("walk.mp4").frames - 1
    """
    return VideoInfo(**_core.video_info({"file": _file(path), "stream": stream, **storage}))


def _file(path: AnyPath | bytes) -> str | bytes:
    return path_text(path) if isinstance(path, (str, os.PathLike)) else path
