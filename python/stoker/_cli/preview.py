from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from stoker._cli import _options as options
from stoker._errors import ArgumentError
from stoker._tools.preview import is_preview, preview

_DEFAULT_OUTPUT = Path("preview.png")


def command(
    source: options.Source = None,
    recipe: options.Recipe = None,
    pipeline: options.PipelineFile = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The PNG file to write.", show_default=str(_DEFAULT_OUTPUT)
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many samples to show.")] = 16,
    columns: Annotated[
        int | None, typer.Option(help="Samples in a row.", show_default="a square")
    ] = None,
    epoch: Annotated[int, typer.Option(min=0, help="Another epoch has other random draws.")] = 0,
    on_error: options.OnError = "raise",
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
    """Draw samples as the model will see them, with their labels."""
    output = _checked_output(output, source)
    decode = options.image_options(color, depth, bits, background)
    decode |= options.clip_options(frames, stride, fps, sampling, clips)
    pipe = options.build_pipeline(source, recipe, pipeline, split=split, **decode)
    grid = preview(pipe, count, columns=columns, epoch=epoch, on_error=on_error)
    grid.save(output)
    print(f"Wrote {len(grid.captions)} samples to {output}")


def _checked_output(named: Path | None, source: str | None) -> Path:
    """Another image is replaced only if the user names it, and it is none of the source's."""
    output = named or _DEFAULT_OUTPUT
    file = output.expanduser()
    is_replaced = file.suffix.lower() == ".png" and file.is_file()  # save() refuses other names
    if not is_replaced or file.stat().st_size == 0 or is_preview(file):
        return output
    if source is not None and file.resolve().is_relative_to(Path(source).expanduser().resolve()):
        raise ArgumentError(f"{output} is an image of the source. Name another file with --output.")
    if named is None:
        raise ArgumentError(
            f"{output} exists, and is no earlier preview. Name the file to write with --output."
        )
    return output
