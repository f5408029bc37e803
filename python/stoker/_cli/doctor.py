"""`stoker doctor`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from stoker._errors import ReadError

# Whatever follows the command's first word is the command's own.
SETTINGS = {"context_settings": {"allow_interspersed_args": False}}
_STEPS_BEFORE_REPLAY = 50


def _check_writable(path: Path) -> None:
    """Before the run, which may be long."""
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
        raise ReadError(f"{path}: cannot write a report there.")


def command(
    script: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py")
    ],
    steps: Annotated[
        int | None, typer.Option(min=1, help="Stop the script after this many steps.")
    ] = None,
    json: Annotated[Path | None, typer.Option(help="Write the run, for `stoker compare`.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report as a page.")] = None,
    trace: Annotated[Path | None, typer.Option(help="Write a trace for Perfetto.")] = None,
    layers: Annotated[bool, typer.Option(help="Time the model's layers.")] = True,
    replay: Annotated[
        bool,
        typer.Option(
            "--replay",
            help="After the steps, train on one batch repeatedly to find the model's ceiling, then"
            " stop the script. This changes what is trained.",
        ),
    ] = False,
) -> None:
    """Say why a training script is slow, what to change, and what that will gain."""
    from stoker._doctor.launch import launch
    from stoker._doctor.report import Report

    for path in filter(None, (json, html, trace)):
        _check_writable(path)
    run, status = launch(
        script, steps or (_STEPS_BEFORE_REPLAY if replay else None), replay, layers
    )
    report = Report(run)
    print(f"\n{report}", file=sys.stderr)
    report.save(json=json, html=html, trace=trace)
    raise typer.Exit(status)
