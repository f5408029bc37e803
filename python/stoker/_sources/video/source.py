"""`stoker.videos`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from typing_extensions import Unpack

from stoker import _core
from stoker._api import Pipeline
from stoker._sources.images import SourceOptions
from stoker._values import AnyPath, path_text

VIDEO_EXTENSIONS = tuple(f".{ending}" for ending in _core.video_extensions())


def videos(
    path: AnyPath,
    frames: int,
    *,
    stride: int = 1,
    fps: float | None = None,
    seconds: float | None = None,
    sampling: Literal["random", "uniform", "spread", "segments", "windows"] = "random",
    clips: int = 1,
    step: float | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    seed: int = 0,
    stream: int | None = None,
    classes: Sequence[str] | None = None,
    labels: bool = True,
    extensions: Sequence[str] | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """A `clip` of (frames, H, W, C) from each video file, with the `label` of its class folder.

    `select()` adds `timestamps`, `frame_numbers`, `mask`, `video` and `start`. A video that is too
    short repeats its last frame, and `mask` is false for the repeats.

    Args:
        path: A folder of videos, or of a folder for each class.
        frames: The number in a clip.
        stride: From one frame of a clip to the next.
        fps: Chooses frames by time instead, this many a second, whatever the video's own rate.
        seconds: Does the same by the time that a clip covers.
        sampling: "random" starts anywhere, anew in each epoch. "uniform" spaces the starts evenly,
            and puts a single clip in the middle. "spread" takes frames evenly from the whole video,
            and "segments" one at random from each of its equal parts. "windows" gives every clip.
        clips: How many each video gives. They stay together, so that one decode serves them all.
        step: From one window's start to the next, in frames or, with `fps` or `seconds`, in
            seconds. By default windows do not overlap.
        start: The second before which nothing is used.
        end: The second from which nothing is used.
        seed: The seed of the random choices.
        stream: Which of a file's video streams to read, from 0. By default it is the largest.
        classes: The class folders to read, in the labels' order, as for `image_folder`.
        labels: False reads every video at any depth, with no label.
        extensions: The endings of the names that count as videos.
        options: Those of `read_video`.

    Example:
        stoker.videos("ucf101/train", frames=8, stride=4).shuffle().map(ops.RandomResizedCrop(224))
    """
    return Pipeline._open(
        "videos",
        path=path_text(path),
        frames=frames,
        stride=stride,
        fps=fps,
        seconds=seconds,
        sampling=sampling,
        clips=clips,
        step=step,
        start=start,
        end=end,
        seed=seed,
        stream=stream,
        classes=classes,
        labels=labels,
        extensions=extensions,
        **options,
    )
