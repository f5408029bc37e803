from __future__ import annotations

import functools
import json
from typing import Annotated

import typer

from stoker._cli import _options as options
from stoker._tools.bench import bench


def command(
    source: options.Source = None,
    recipe: options.Recipe = None,
    pipeline: options.PipelineFile = None,
    batch_size: options.BatchSize = None,
    threads: options.Threads = None,
    device: Annotated[
        str, typer.Option(help="With 'cuda', compares working on the CPU and on the GPU.")
    ] = "cpu",
    seconds: Annotated[float, typer.Option(help="How long to run.")] = 5.0,
    on_error: options.OnError = "raise",
    as_json: options.AsJson = False,
    split: options.Split = None,
    color: options.Color = None,
    depth: options.Depth = None,
    bits: options.Bits = None,
    background: options.Background = None,
    frames: options.Frames = None,
    stride: options.Stride = None,
    fps: options.Fps = None,
    sampling: options.Sampling = None,
    clips: options.Clips = None,
) -> None:
    """Measure how fast a pipeline runs, and where its time goes."""
    decode = options.image_options(color, depth, bits, background)
    decode |= options.clip_options(frames, stride, fps, sampling, clips)
    pipe = options.build_pipeline(source, recipe, pipeline, batch_size, split=split, **decode)
    measure = functools.partial(bench, pipe, seconds, threads=threads, on_error=on_error)
    if device == "cpu":
        speed = measure()
        print(json.dumps(speed.to_dict(), indent=2) if as_json else speed)
        return

    speeds = {name: measure(device=device, placement=name) for name in ("cpu", "gpu")}
    slower, faster = sorted(speeds, key=lambda name: speeds[name].images_per_second)
    if as_json:
        placements = {name: speed.to_dict() for name, speed in speeds.items()}
        report = placements[faster] | {"placement": faster, "placements": placements}
        print(json.dumps(report, indent=2))
        return
    for name, speed in speeds.items():
        print(f"Decoding and augmenting on the {name.upper()}\n{speed}\n")
    gain = speeds[faster].images_per_second / speeds[slower].images_per_second
    print(f'placement="{faster}" is {gain:.1f} times as fast, with no model sharing the GPU.')
