from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from stoker import ops
from stoker._cli import _options as options
from stoker._errors import ArgumentError
from stoker._tools.pack import Packer
from stoker._tools.ray.cluster import connect
from stoker._tools.video.files import has_videos
from stoker._tools.video.groups import PACKED_GROUP
from stoker._tools.video.pack import QUALITY, VideoPacker
from stoker._values import byte_count


def command(
    source: Annotated[str, typer.Argument(help=options.SOURCES)],
    out: Annotated[Path, typer.Argument(help="The folder to make.")],
    format: Annotated[
        str | None,
        typer.Option(help="tfrecord or tar.", show_default="tfrecord, but tar for videos"),
    ] = None,
    shard_size: Annotated[str, typer.Option(help="About how large each shard is.")] = "100MB",
    resize: Annotated[
        int | None, typer.Option(min=1, help="Resize the shorter side to this.")
    ] = None,
    pipeline: options.PipelineFile = None,
    quality: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=100,
            help="Store images that are not copied as JPEGs of this quality; 100 makes PNGs. "
            "Re-encode videos at this quality.",
            show_default=f"no loss, but 90 for resized JPEGs and {QUALITY} for re-encoded videos",
        ),
    ] = None,
    keyframe_interval: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10_000,
            help="Re-encode videos with a keyframe every so many frames.",
            show_default=f"no loss, but {PACKED_GROUP} under --resize or --quality",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of the shuffle.")] = 0,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Leave out bad samples.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier shards.")] = False,
    threads: options.Threads = None,
    ray: options.RayAddress = None,
    as_json: options.AsJson = False,
    split: options.Split = None,
    color: options.Color = None,
    depth: options.Depth = None,
    bits: options.Bits = None,
    background: options.Background = None,
) -> None:
    """Write a source as shuffled shards. If it is killed, run it again to resume.

    Every field reads back exactly as it was, unless --resize, --quality or --keyframe-interval
    asks for loss. Videos are stored whole, and lose their sound if they are re-encoded.
    """
    if format not in (None, "tfrecord", "tar"):
        raise ArgumentError(f"--format must be tfrecord or tar; got {format!r}.")
    decode = options.image_options(color, depth, bits, background)
    pipe = options.open_pipeline(source, pipeline, split=split, **decode)
    size = max(1, byte_count(shard_size, "--shard-size"))
    is_video = has_videos(pipe)
    form: Literal["tar", "tfrecord"] = "tfrecord"
    if format == "tar" or (format is None and is_video):
        form = "tar"
    packer: Packer
    if is_video:
        packer = VideoPacker(
            pipe,
            form,
            size,
            seed,
            quality,
            skips_bad=skip_bad,
            resize=resize,
            keyframe_interval=keyframe_interval,
        )
    elif keyframe_interval is not None:
        raise ArgumentError(f"{source} has no videos; drop --keyframe-interval.")
    else:
        if resize is not None:
            pipe = pipe.map(ops.Resize(resize))
        packer = Packer(
            pipe, form, size, seed, quality, keeps_jpeg=resize is not None, skips_bad=skip_bad
        )
    with connect(ray) as cluster:
        figures = packer.pack(out, threads, overwrite, cluster)
    summary = f"Wrote {figures['shards']:,} shard(s), {figures['bytes'] / 1e6:,.1f} MB, to {out}."
    if isinstance(packer, VideoPacker):
        summary += "\n" + packer.account(out)
    print(json.dumps(figures, indent=2) if as_json else summary)
