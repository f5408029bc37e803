"""`stoker compare`."""

from __future__ import annotations

import json
import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from stoker._cli._options import AsJson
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
    as_json: AsJson = False,
) -> None:
    """Say what got slower between two runs, and what changed."""
    from stoker.doctor import comparison, storage

    if fail_above is not None and math.isnan(fail_above):
        raise ArgumentError("--fail-above must be a number.")
    names = (str(before), str(after))
    result = comparison.compare(storage.load(before), storage.load(after), names)
    print(json.dumps(storage.plain(result), indent=2) if as_json else comparison.render(result))
    if fail_above is not None and result.change * 100 > fail_above:
        if result.verdict == "slower":
            sys.exit(f"stoker: {result.change:.1%} slower, and the limit is {fail_above:g}%.")
        print("Over the limit, but within noise: measure more steps to be sure.", file=sys.stderr)
