from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from stoker._cli import _options as options
from stoker._preview import preview


def command(
    source: options.Source = None,
    recipe: options.Recipe = None,
    pipeline: options.PipelineFile = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The PNG file to write.")] = Path(
        "preview.png"
    ),
    count: Annotated[int, typer.Option(help="How many samples to show.")] = 16,
    columns: Annotated[
        int | None, typer.Option(help="Samples in a row.", show_default="a square")
    ] = None,
    epoch: Annotated[int, typer.Option(min=0, help="Another epoch has other random draws.")] = 0,
    on_error: options.OnError = "raise",
) -> None:
    """Draw samples as the model will see them, with their labels."""
    pipe = options.build_pipeline(source, recipe, pipeline)
    picture = preview(pipe, count, columns=columns, epoch=epoch, on_error=on_error)
    picture.save(output)
    print(f"Wrote {len(picture.captions)} samples to {output}")
