"""The arguments that several commands share, and the pipeline they describe."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import stoker
from stoker._api import Pipeline
from stoker._errors import ArgumentError, StateError
from stoker._io.files import Files, read_file, without_query
from stoker._loader import Loadable
from stoker._sources.opening import refuse_image_options
from stoker._tools.recipes import DEFAULT_RECIPE, RECIPES, VIDEO_RECIPE, VIDEO_STRIDE, apply_recipe
from stoker._tools.video.files import has_videos

SOURCES = (
    "A folder or zip file of images or videos, a Hugging Face data set, a table, TFRecord or tar "
    "shards, .npy or .npz, COCO's JSON, or a YOLO or VOC data set."
)

Source = Annotated[str | None, typer.Argument(metavar="SOURCE", help=SOURCES, show_default=False)]
Recipe = Annotated[
    str | None,
    typer.Option(
        "--recipe",
        metavar="NAME",
        help=f"One of {', '.join(RECIPES)}.",
        show_default=f"{DEFAULT_RECIPE}, or {VIDEO_RECIPE} for videos",
    ),
]
PipelineFile = Annotated[
    Path | None,
    typer.Option(
        "--pipeline",
        metavar="FILE.json",
        help="A pipeline saved from to_json(), in place of a recipe. SOURCE replaces its source.",
    ),
]
Split = Annotated[
    str | None,
    typer.Option(
        "--split", metavar="NAME", help="Of a data set that has splits.", show_default="train"
    ),
]
BatchSize = Annotated[
    int | None, typer.Option("--batch-size", min=1, help="In place of the recipe's own.")
]
Threads = Annotated[
    int | None, typer.Option("--threads", min=1, help="Worker threads.", show_default="all CPUs")
]
OnError = Annotated[
    str,
    typer.Option("--on-error", help="With 'replace', a bad file is replaced, and counted."),
]
RayAddress = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="ADDRESS", help="Spread the work over this Ray cluster: HOST:PORT or auto."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Color = Annotated[
    str | None,
    typer.Option("--color", help="rgb, gray, rgba, index or stored.", show_default="rgb"),
]
Depth = Annotated[
    int | None, typer.Option("--depth", help="8, or 16 to keep 16-bit values.", show_default="8")
]
Bits = Annotated[
    int | None, typer.Option("--bits", help="The depth of the data in 16-bit files, such as 12.")
]
Background = Annotated[
    str | None,
    typer.Option("--background", help="Behind transparent pixels: white, black, 128 or 9,80,200."),
]
Frames = Annotated[
    int | None, typer.Option("--frames", min=1, help="In a clip of a video.", show_default="8")
]
Stride = Annotated[
    int | None,
    typer.Option(
        "--stride",
        min=1,
        help="From one frame of a clip to the next.",
        show_default=f"1, or {VIDEO_STRIDE} for {VIDEO_RECIPE}",
    ),
]
Fps = Annotated[
    float | None, typer.Option("--fps", help="Choose a clip's frames by time, this many a second.")
]
Sampling = Annotated[
    str | None,
    typer.Option(
        "--sampling", help="random, uniform, spread, segments or windows.", show_default="random"
    ),
]
Clips = Annotated[
    int | None, typer.Option("--clips", min=1, help="From each video.", show_default="1")
]

_CLIP_OPTIONS = ("frames", "stride", "fps", "sampling", "clips")
# What another SOURCE takes over from a saved source of videos.
_SAVED_CHOICES = (
    *(*_CLIP_OPTIONS, "seconds", "step", "start", "end", "seed", "stream", "classes", "labels"),
    *("extensions", "color", "depth", "exif", "max_pixels"),
)


def clip_options(*values: float | str | None) -> dict[str, Any]:
    """Returns those that were given, from the values in the order of _CLIP_OPTIONS."""
    named = zip(_CLIP_OPTIONS, values, strict=False)
    return {name: value for name, value in named if value is not None}


def image_options(
    color: str | None, depth: int | None, bits: int | None, background: str | None
) -> dict[str, Any]:
    """Returns the image options that were given, as keyword arguments for a source."""
    given: dict[str, Any] = {"color": color, "depth": depth, "bits": bits, "background": background}
    levels = (background or "").split(",")
    if all(level.strip().isdecimal() for level in levels):
        given["background"] = [int(level) for level in levels]
    return {name: value for name, value in given.items() if value is not None}


def open_pipeline(
    source: str | None, pipeline_file: Path | None, split: str | None = None, **decode: Any
) -> Pipeline:
    if pipeline_file is None:
        if source is None:
            raise ArgumentError("name a SOURCE, such as a folder of images, or --pipeline.")
        if split is None:
            return stoker.open(source, **decode)
        if source == "synthetic" or source.lower().endswith((".npy", ".npz")):
            raise ArgumentError(f"{source} has no splits; drop --split.")
        return stoker.open(source, split=split, **decode)
    if split is not None:
        raise ArgumentError("--pipeline has its own split; drop --split.")
    refuse_image_options(decode, "--pipeline has its own image options")
    if given := decode.keys() & _CLIP_OPTIONS:
        raise ArgumentError(f"--pipeline has its own choice of clips; drop --{min(given)}.")
    if source is None:
        return Pipeline.from_json(pipeline_file)
    return _over_another_source(pipeline_file, source)


def build_pipeline(
    source: str | None,
    recipe: str | None,
    pipeline_file: Path | None,
    batch_size: int | None = None,
    *,
    split: str | None = None,
    **decode: Any,
) -> Loadable:
    """Applies the recipe, unless a saved pipeline already has ops or batches."""
    has_choices = recipe is not None or batch_size is not None
    if pipeline_file is not None and has_choices:
        raise ArgumentError("--pipeline holds the whole job; drop --recipe and --batch-size.")
    pipe = open_pipeline(source, pipeline_file, split, **decode)
    has_work = pipe.batch_size or pipe._info.ops
    if has_work and has_choices:
        raise ArgumentError(f"{source} holds the whole job; drop --recipe and --batch-size.")
    if has_work or pipeline_file is not None:
        return pipe
    recipe = recipe or (VIDEO_RECIPE if has_videos(pipe) else DEFAULT_RECIPE)
    if recipe == VIDEO_RECIPE and has_videos(pipe) and _leaves_stride_open(source, decode):
        pipe = open_pipeline(source, None, split, stride=VIDEO_STRIDE, **decode)
    return apply_recipe(pipe, recipe, batch_size)


def _leaves_stride_open(source: str | None, given: dict[str, Any]) -> bool:
    is_saved = without_query(source or "").lower().endswith(".json")
    is_spaced = given.keys() & {"stride", "fps"} or given.get("sampling") in ("spread", "segments")
    return not is_saved and not is_spaced


def _over_another_source(path: Path, source: str) -> Pipeline:
    """Replaces a saved pipeline's source without opening it, as it may be on another machine."""
    content = read_file(str(path))
    try:
        description = json.loads(content)
        saved = description["source"]
        kind = saved["source"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise StateError(f"{path}: this is not a pipeline saved from to_json().") from None
    if kind == "joined":
        raise ArgumentError(
            f"{path} joins several sources, so one SOURCE cannot replace them. Leave {source} out."
        )
    if kind == "image_folder" and Files(source).is_folder(source):
        saved["path"] = source  # keeps its other options, such as the classes and the colours
        saved["storage_options"] = None
    elif kind in ("videos", "video_field"):
        kept = {name: saved[name] for name in _SAVED_CHOICES if name in saved}
        description["source"] = stoker.videos(source, **kept)._core.description()["source"]
    else:
        description["source"] = stoker.open(source)._core.description()["source"]
    return Pipeline.from_json(description, allow_changed_data=True)
