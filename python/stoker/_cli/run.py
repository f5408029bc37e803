"""`stoker run`."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

import stoker
from stoker._recording.explanation import explain
from stoker._run.accounts import FOLDER_VARIABLE, read_accounts
from stoker._run.commands import shell_status, signals_passed_to, start_command

_BOOT = Path(stoker.__file__).with_name("torch") / "_boot"

# Whatever follows the command's first word is the command's own.
SETTINGS = {"context_settings": {"allow_interspersed_args": False}}


def command(
    script: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py")
    ],
) -> None:
    """Run a PyTorch script, unedited, with stoker's engine inside its DataLoaders."""
    with tempfile.TemporaryDirectory(prefix="stoker-run-", ignore_cleanup_errors=True) as folder:
        child = start_command(script, _BOOT, {FOLDER_VARIABLE: folder})
        with signals_passed_to(child):
            status = child.wait()
        accounts = read_accounts(Path(folder))
    reports = [explain(name, account) for name, account in accounts.items()]
    text = "\n\n".join(reports) or "The command iterated over no PyTorch DataLoader."
    print(f"\nstoker run\n{text}", file=sys.stderr)
    raise typer.Exit(shell_status(status))
