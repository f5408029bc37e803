"""`stoker doctor`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from stoker._errors import ArgumentError, ReadError

# Whatever follows the command's first word is the command's own.
SETTINGS = {"context_settings": {"allow_interspersed_args": False}}
_STEPS_BEFORE_REPLAY = 50


def _check_writable(path: Path) -> None:
    """Fails before the run, which may be long."""
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
        raise ReadError(f"{path}: cannot write a report there.")


def _check_replaceable(path: Path, option: str, script: list[str]) -> None:
    """Other commands' --json is a flag, so `--json train.py` is an easy slip."""
    if not path.is_file() or path.stat().st_size == 0:
        return
    endings = (".html", ".htm") if option == "html" else (".json",)
    is_input = any(os.path.isfile(word) and path.samefile(word) for word in script)
    if is_input or (path.suffix.lower() not in endings and not _starts_as_report(path)):
        raise ArgumentError(
            f"--{option} names the file to write, and would replace {path}. Name a new file."
        )


def _starts_as_report(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(32).lower()
    return start.startswith((b'{\n "format": "stoker-doctor"', b"<!doctype", b'{"trace'))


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
    from stoker.doctor.launch import launch
    from stoker.doctor.report import Report

    for option, path in (("json", json), ("html", html), ("trace", trace)):
        if path is not None:
            _check_writable(path)
            _check_replaceable(path, option, script)
    run, status = launch(
        script, steps or (_STEPS_BEFORE_REPLAY if replay else None), replay, layers
    )
    report = Report(run)
    print(f"\n{report}", file=sys.stderr)
    report.save(json=json, html=html, trace=trace)
    raise typer.Exit(status)
