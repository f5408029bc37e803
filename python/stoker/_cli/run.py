"""`stoker run`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from stoker import _run
from stoker._errors import NotFoundError
from stoker._recording.explanation import explain
from stoker._run.accounts import FOLDER_VARIABLE, read_accounts

# Whatever follows the command's first word is the command's own.
SETTINGS = {"context_settings": {"allow_interspersed_args": False}}


def command(
    script: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py")
    ],
) -> None:
    """Run a PyTorch script, unedited, with stoker's engine inside its DataLoaders."""
    from stoker.doctor.launch import _signals_passed_to

    with tempfile.TemporaryDirectory(prefix="stoker-run-", ignore_cleanup_errors=True) as folder:
        boot = str(Path(_run.__file__).with_name("boot"))
        path = os.pathsep.join(filter(None, [boot, os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, FOLDER_VARIABLE: folder}
        try:
            child = subprocess.Popen(script, env=environment, close_fds=False)
        except OSError as error:
            raise NotFoundError(f"cannot run {script[0]}: {error.strerror}.") from None
        with _signals_passed_to(child):
            status = child.wait()
        accounts = read_accounts(Path(folder))
    reports = [explain(name, account) for name, account in accounts.items()]
    text = "\n\n".join(reports) or "The command iterated over no PyTorch DataLoader."
    print(f"\nstoker run\n{text}", file=sys.stderr)
    raise typer.Exit(128 - status if status < 0 else status)
