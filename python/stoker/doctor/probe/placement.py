"""Where a training process stands in a job of several, as its launcher describes it."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Mapping
from typing import Any


def _number(environment: Mapping[str, str], *names: str) -> int | None:
    values = (environment.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


def launcher_rank(environment: Mapping[str, str]) -> int | None:
    # A batch script has SLURM's variables too, though only the tasks of `srun` are ranks.
    is_task = (_number(environment, "SLURM_STEP_NUM_TASKS") or 1) > 1
    names = ("RANK", *["SLURM_PROCID"] * is_task, "OMPI_COMM_WORLD_RANK", "LOCAL_RANK")
    return _number(environment, *names)


def placement() -> dict[str, Any]:
    """Returns the fields of `record.Rank` that say which rank of which job this process is."""
    environment = os.environ
    number = launcher_rank(environment)
    size = _number(environment, "WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE")
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        number, size = group.get_rank(), group.get_world_size()
    job = ("SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "MASTER_PORT")
    return {
        **({} if number is None else {"number": number}),
        "host": socket.gethostname(),
        "node": _number(environment, "GROUP_RANK", "NODE_RANK", "SLURM_NODEID"),
        "job": ":".join(environment.get(name, "") for name in job).strip(":"),
        "world_size": size or 1,
    }
