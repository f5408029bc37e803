"""`stoker doctor`."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stoker._errors import ArgumentError, ReadError

if TYPE_CHECKING:
    from stoker.doctor.record import Run

# Whatever follows the command's first word is the command's own.
SETTINGS = {"context_settings": {"allow_interspersed_args": False}}
_STEPS_BEFORE_REPLAY = 50
_STEPS_TO_PROVE = 60
_ROUNDS = 3
_SECONDS_ATTACHED = 15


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


def _check_combination(**options: object) -> None:
    given = [name for name, value in options.items() if value not in (None, False, [])]

    def refuse(option: str, *others: str) -> None:
        for other in others:
            if option in given and other in given:
                shown = "a command" if other == "command" else f"--{other}"
                raise ArgumentError(f"--{option} cannot be used with {shown}.")

    inside = ("steps", "replay", "prove", "shared", "tensorboard", "wandb")
    refuse("pid", "command", "merge", *inside)
    refuse("merge", *inside)
    refuse("prove", "replay", "shared")
    for option, needed in (("seconds", "pid"), ("rounds", "prove")):
        if option in given and needed not in given:
            raise ArgumentError(f"--{option} is only for --{needed}.")
    if "merge" in given and "command" not in given:
        raise ArgumentError("--merge needs a shared folder, or the records to merge.")
    if not {"command", "pid"} & {*given}:
        raise ArgumentError("name a command, as in `stoker doctor -- python train.py`, or a --pid.")


def _warn_about_srun(script: list[str]) -> None:
    if os.path.basename(script[0]) in ("srun", "mpirun", "mpiexec"):
        print(
            "stoker doctor: only the ranks on this machine will be seen. To see all, put the doctor"
            f" inside the launcher: `{os.path.basename(script[0])} stoker doctor --shared FOLDER --"
            " python train.py`.",
            file=sys.stderr,
        )


def _show(run: Run, files: dict[str, Path | None]) -> None:
    from stoker.doctor.report import Report

    report = Report(run)
    print(f"\n{report}", file=sys.stderr)
    report.save(**files)


def command(
    script: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py")
    ] = None,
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
    prove: Annotated[
        bool,
        typer.Option(
            "--prove",
            help="Rerun the script with each remedy that needs no edit, and report the measured"
            f" gains. Each run is stopped after --steps, {_STEPS_TO_PROVE} by default.",
        ),
    ] = False,
    rounds: Annotated[
        int | None,
        typer.Option(min=1, help=f"With --prove, the runs of each remedy; {_ROUNDS} by default."),
    ] = None,
    pid: Annotated[
        int | None,
        typer.Option(min=1, help="Diagnose this running process, without pausing or changing it."),
    ] = None,
    seconds: Annotated[
        int | None,
        typer.Option(min=1, help=f"With --pid, how long to watch; {_SECONDS_ATTACHED} by default."),
    ] = None,
    shared: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="For a job on several machines, a folder that all can write to. The machine of"
            " rank 0 merges their records into one report.",
        ),
    ] = None,
    merge: Annotated[
        bool,
        typer.Option(
            "--merge", help="In place of a command, name a --shared folder or records to merge."
        ),
    ] = False,
    tensorboard: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Log the step's breakdown there as training goes."),
    ] = None,
    wandb: Annotated[
        bool, typer.Option("--wandb", help="Log the step's breakdown to Weights & Biases.")
    ] = False,
) -> None:
    """Say why a training script is slow, what to change, and what that will gain."""
    from stoker.doctor import prove as proving
    from stoker.doctor.attach import attach
    from stoker.doctor.dashboards import Dashboards
    from stoker.doctor.launch import launch
    from stoker.doctor.report import Report
    from stoker.doctor.shared_folder import SharedFolder, merge_records

    script = script or []
    _check_combination(
        **{"command": script, "steps": steps, "replay": replay, "prove": prove, "rounds": rounds},
        **{"pid": pid, "seconds": seconds, "shared": shared, "merge": merge},
        **{"tensorboard": tensorboard, "wandb": wandb},
    )
    files = {"json": json, "html": html, "trace": trace}
    for option, path in files.items():
        if path is not None:
            _check_writable(path)
            _check_replaceable(path, option, script)
    if pid:
        return _show(attach(pid, seconds or _SECONDS_ATTACHED), files)
    if merge:
        return _show(merge_records([Path(word) for word in script]), files)
    _warn_about_srun(script)
    folder = SharedFolder(shared) if shared else None
    with contextlib.closing(Dashboards(tensorboard, wandb, log_in=True)) as dashboards:
        observers = [dashboards.following]
        if prove:
            steps, rounds = steps or _STEPS_TO_PROVE, rounds or _ROUNDS
            run, status = proving.first_run(script, steps, rounds, layers, observers)
        else:
            steps = steps or (_STEPS_BEFORE_REPLAY if replay else None)
            run, status = launch(script, steps, replay, layers, observers=observers)
    if report := folder.exchange(run) if folder else run:
        _show(report, files)
    if prove and steps and rounds:
        run = proving.prove(script, run, steps, rounds)
        Report(run).save(**files)
    raise typer.Exit(status)
