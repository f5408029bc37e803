"""`stoker.videos`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError
from stoker._io.files import STORAGE_OPTIONS
from stoker._io.shards import PACKED_TIMES
from stoker._sources.images import DecodeOptions
from stoker._sources.video.rows import RowOpener, Rows
from stoker._values import path_text

VIDEO_EXTENSIONS = tuple(f".{ending}" for ending in _core.video_extensions())

_NOT_SECONDS = re.compile(r"(?<![a-z])(frames?|ms)(?![a-z])|frame$", re.IGNORECASE)


def videos(
    path: Any,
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
    field: str | int | None = None,
    classes: Sequence[str] | None = None,
    labels: bool = True,
    extensions: Sequence[str] | None = None,
    **options: Any,
) -> Pipeline:
    """A `clip` of (frames, H, W, C) from each video file, with its `label` and its other fields.

    `select()` adds `timestamps`, `frame_numbers`, `mask`, `video` and `start`. A video that is too
    short repeats its last frame, and `mask` is false for the repeats.

    Args:
        path: A folder or zip file of videos, or of a folder for each class; one video, a pattern
            or a list; a table, or a list with no header; tar shards or TFRecords; a Hugging Face
            data set; or an open pipeline over any of these.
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
        start: The second before which nothing is used, or the name of a column of them.
        end: The second from which nothing is used, or the name of a column of them.
        seed: The seed of the random choices.
        stream: Which of a file's video streams to read, from 0. By default it is the largest.
        field: The column, feature or field that holds the videos or their paths, where that is not
            evident. For a table it may also be a template, such as "{folder}/{id}.mp4".
        classes: The class folders to read, in the labels' order, as for `image_folder`.
        labels: False reads every video at any depth, with no label.
        extensions: The endings of the names that count as videos.
        options: Those of `read_video`, and those of the function that opens such data, such as
            `root=` and `label=` of `table`, `captions=` of `image_folder`, or `split=` of
            `huggingface`, which also chooses a table's rows.

    Example:
        stoker.videos("ucf101/train", frames=8, stride=4).shuffle().map(ops.RandomResizedCrop(224))
    """
    arguments = {
        "frames": frames,
        "stride": stride,
        "fps": fps,
        "seconds": seconds,
        "sampling": sampling,
        "clips": clips,
        "step": step,
        "start": start,
        "end": end,
        "seed": seed,
        "stream": stream,
    }
    arguments |= {
        name: options.pop(name) for name in DecodeOptions.__annotations__ & options.keys()
    }
    times = [time for time in (start, end) if isinstance(time, str)]
    for name in filter(_NOT_SECONDS.search, times):
        raise ArgumentError(f"videos: start= and end= take seconds, and {name!r} has another unit.")
    if isinstance(path, Pipeline):
        if classes is not None or not labels or extensions is not None:
            raise ArgumentError(
                "videos: a pipeline has chosen its files and labels; drop classes=, labels= and "
                "extensions=."
            )
        if options.get("root") is not None:
            options["root"] = path_text(options["root"])
        return _clips_of(path, {**arguments, "field": field, **options})
    is_limited = start is not None or end is not None
    rows = RowOpener(
        field, times if is_limited else None, classes, labels, extensions, options
    ).open(path)
    if isinstance(rows, Rows):
        arguments |= zip(("start", "end"), rows.times, strict=False)
        storage = {name: options[name] for name in STORAGE_OPTIONS if name in options}
        return _clips_of(rows.pipeline, {**arguments, "field": rows.field, **storage})
    if field is not None:
        raise ArgumentError(f"{rows} is a folder of videos, which has no fields; drop field=.")
    options.pop("split", None)  # That has chosen the folder.
    return Pipeline._open(
        "videos",
        path=rows,
        classes=classes,
        labels=labels,
        extensions=extensions,
        **arguments,
        **options,
    )


def _clips_of(rows: Pipeline, arguments: dict[str, Any]) -> Pipeline:
    if arguments["start"] is None and arguments["end"] is None:
        arguments |= {key: name for key, name in PACKED_TIMES.items() if name in rows.fields}
    clips = Pipeline(_core.clips_of_pipeline(rows._core, arguments))
    if rows._info.is_shuffled:
        return clips.shuffle(rows._info.seed)
    return clips.seed(rows._info.seed) if rows._info.seed else clips
