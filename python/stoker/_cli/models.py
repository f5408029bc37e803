"""`stoker models`."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stoker._cli._options import AsJson
from stoker._errors import ArgumentError
from stoker._models.catalogue import APPLICATIONS, find_application

if TYPE_CHECKING:
    from stoker._models.training import Result


def _describe(result: Result) -> str:
    from stoker.doctor.formatting import counted, duration

    place = counted(result.gpus, "GPU") if result.gpus else "CPU"
    rate = "too few steps for a rate"
    if result.examples_per_second:
        rate = f"{result.examples_per_second:,.1f} examples a second"
    return (
        f"{result.model} on {result.data} ({result.backend}, {place}, batch {result.batch_size}):"
        f" {rate}. The first step took {duration(result.first_step_seconds)}."
    )


def command(
    model: Annotated[str, typer.Option(help=f"In any letter case: {', '.join(APPLICATIONS)}.")],
    data: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Real images; by default synthetic ones.")
    ] = None,
    input_cost: Annotated[
        bool, typer.Option("--input-cost", help="Run on synthetic data too, and compare.")
    ] = False,
    batch_size: Annotated[int, typer.Option(min=1, help="For all GPUs together.")] = 32,
    epochs: Annotated[int, typer.Option(min=1)] = 2,
    train_images: Annotated[int, typer.Option(min=1, help="In each epoch.")] = 1000,
    eval_images: Annotated[int, typer.Option(min=0, help="After each epoch.")] = 50,
    gpus: Annotated[
        int | None, typer.Option(min=0, help="By default one, if there is one.")
    ] = None,
    backend: Annotated[str | None, typer.Option(help="tensorflow, jax or torch.")] = None,
    eager: Annotated[bool, typer.Option("--eager", help="Do not compile the step.")] = False,
    log_dir: Annotated[
        Path | None, typer.Option(help="Write metric.log and benchmark_run.log here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time the training of a Keras application, on synthetic ImageNet or on real images."""
    from stoker._models import training
    from stoker._models.data import real_data, synthetic_data
    from stoker.doctor import BenchmarkFileLogger

    application = find_application(model)
    if input_cost and data is None:
        raise ArgumentError("--input-cost needs --data, to compare with synthetic data.")
    runs = [(real_data(data, application.side) if data else synthetic_data(application.side), "")]
    if input_cost:
        runs.insert(0, (synthetic_data(application.side), "synthetic"))
    loggers = [BenchmarkFileLogger(log_dir / folder) if log_dir else None for _, folder in runs]
    keras = training.load_keras(backend, gpus)
    plan = training.Plan(application, batch_size, epochs, train_images, eval_images, gpus, eager)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):  # Keras's progress
        results = [
            training.train(keras, plan, images, logger)
            for (images, _), logger in zip(runs, loggers, strict=True)
        ]
    best, real = results[0].examples_per_second, results[-1].examples_per_second
    cost = 1 - real / best if input_cost and best and real else None
    if as_json:
        figures = {"runs": [dataclasses.asdict(result) for result in results], "input_cost": cost}
        print(json.dumps(figures, indent=2))
        return
    print(*map(_describe, results), sep="\n")
    if cost is not None:
        print(f"Input costs {max(0.0, cost):.0%} of each step.")
