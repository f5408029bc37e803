"""`stoker compare`."""

from __future__ import annotations

import sys
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from stoker._errors import ArgumentError


def command(
    before: Annotated[Path, typer.Argument(help="A file from `stoker doctor --json`.")],
    after: Annotated[Path, typer.Argument(help="Another.")],
    fail_above: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="PERCENT",
            help="Exit with 1 if a step got slower by more than this, and by more than noise.",
        ),
    ] = None,
    json: Annotated[Path | None, typer.Option(help="Write the comparison to this file.")] = None,
) -> None:
    """Say what got slower between two runs, and what changed."""
    from stoker._doctor import comparison, storage

    if fail_above != fail_above:
        raise ArgumentError("--fail-above must be a number.")
    names = (str(before), str(after))
    result = comparison.compare(storage.load(before), storage.load(after), names)
    print(comparison.render(result))
    if json:
        document = {"format": "stoker-compare", "version": 1, **storage.plain(result)}
        storage.write_text(json, dumps(document, indent=1) + "\n")
    if fail_above is not None and result.change * 100 > fail_above:
        if result.verdict == "slower":
            sys.exit(f"stoker: {result.change:.1%} slower, and the limit is {fail_above:g}%.")
        print(
            f"Over the limit of {fail_above:g}%, but within noise: measure more steps to be sure."
        )
