"""Loggers that write the files of TensorFlow's official benchmarks."""

from __future__ import annotations

import datetime
import json
import math
import numbers
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

from stoker.doctor.assemble.secrets import text_without_secrets
from stoker.doctor.monitor import Gpus, processor_name
from stoker.doctor.probe.sources import SECRET
from stoker.doctor.storage import write_text


def _timestamp() -> str:
    return datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _pairs(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"name": name, "value": value} for name, value in sorted(values.items())]


def _parameter(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"name": name, "bool_value": str(value)}
    if isinstance(value, int):
        return {"name": name, "long_value": value}
    if isinstance(value, float):
        return {"name": name, "float_value": value}
    return {"name": name, "string_value": text_without_secrets(str(value))}


def _machine() -> dict[str, Any]:
    memory, gpus = psutil.virtual_memory(), Gpus().names
    return {
        "cpu_info": {"num_cores": os.cpu_count(), "cpu_info": processor_name()},
        "gpu_info": {"count": len(gpus), **({"model": gpus[0]} if gpus else {})},
        "memory_total": memory.total,
        "memory_available": memory.available,
    }


class BaseBenchmarkLogger:
    """Prints each entry to standard error."""

    def log_metric(
        self,
        name: str,
        value: Any,
        unit: str | None = None,
        global_step: int | None = None,
        extras: Mapping[str, Any] | None = None,
    ) -> None:
        """A value that is not a finite number is left out."""
        if isinstance(value, numbers.Real) and math.isfinite(value):
            self._write_metric(
                {
                    "name": name,
                    "value": float(value),
                    "unit": unit,
                    "global_step": global_step,
                    "timestamp": _timestamp(),
                    "extras": _pairs(extras or {}),
                }
            )

    def log_run_info(
        self,
        model_name: str,
        dataset_name: str,
        run_params: Mapping[str, Any] | None = None,
        test_id: str | None = None,
    ) -> None:
        tensorflow = sys.modules.get("tensorflow")
        variables = {
            name: text_without_secrets(value)
            for name, value in os.environ.items()
            if name.startswith("TF_") and not SECRET.search(name)
        }
        parameters = [_parameter(*pair) for pair in sorted((run_params or {}).items())]
        self._write_run(
            {
                "model_name": model_name,
                "dataset": {"name": text_without_secrets(dataset_name)},
                "machine_config": _machine(),
                "test_id": test_id,
                "run_date": _timestamp(),
                "tensorflow_version": {
                    "version": tensorflow and tensorflow.version.VERSION,
                    "git_hash": tensorflow and tensorflow.version.GIT_VERSION,
                },
                "tensorflow_environment_variables": _pairs(variables),
                "run_parameters": parameters,
            }
        )

    def _write_metric(self, metric: dict[str, Any]) -> None:
        print(f"Benchmark metric: {json.dumps(metric, default=str)}", file=sys.stderr)

    def _write_run(self, run: dict[str, Any]) -> None:
        print(f"Benchmark run: {json.dumps(run)}", file=sys.stderr)


class BenchmarkFileLogger(BaseBenchmarkLogger):
    """Adds a line of JSON to `metric.log` for each metric, and writes `benchmark_run.log`."""

    def __init__(self, logging_dir: str | os.PathLike[str]) -> None:
        self._folder = Path(logging_dir)
        write_text(self._folder / "metric.log", "", "a")

    def _write_metric(self, metric: dict[str, Any]) -> None:
        write_text(self._folder / "metric.log", json.dumps(metric, default=str) + "\n", "a")

    def _write_run(self, run: dict[str, Any]) -> None:
        write_text(self._folder / "benchmark_run.log", json.dumps(run) + "\n")
