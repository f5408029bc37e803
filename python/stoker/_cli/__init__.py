"""The `stoker` command. Each public module here is one subcommand, its function `command`."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from typing import Annotated

import typer

import stoker
from stoker import _core
from stoker._versions import check_version


def _show_version(asked: bool) -> None:
    if asked:
        print(f"stoker {stoker.__version__}")
        raise typer.Exit


def _top_level_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Feed training from the files you already have, and find out why it is slow."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_top_level_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            app.command(found.name, **getattr(module, "SETTINGS", {}))(module.command)
    return app


def main() -> None:
    try:
        check_version("typer")
        build_app()(prog_name="stoker")
    except (stoker.Error, OSError) as error:
        sys.exit(f"stoker: {_core.hide_secrets(str(error))}")
