"""Finds this process's rank among those that train together."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from stoker._errors import ArgumentError

_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)


def find_rank() -> tuple[int, int]:
    """The rank and the world size. A framework that has joined a group knows best."""
    return _from_torch() or _from_jax() or _from_ray() or _from_environment() or (0, 1)


def _from_torch() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()


def _from_jax() -> tuple[int, int] | None:
    jax = sys.modules.get("jax")
    # Asking JAX starts it, after which jax.distributed.initialize() would fail.
    is_initialized = getattr(getattr(jax, "distributed", None), "is_initialized", bool)
    return (jax.process_index(), jax.process_count()) if jax and is_initialized() else None


def _from_ray() -> tuple[int, int] | None:
    train = sys.modules.get("ray.train")
    if train is None:
        return None
    try:
        context = train.get_context()
        rank, world = context.get_world_rank(), context.get_world_size()
    except RuntimeError:  # not inside a training function
        return None
    return None if rank is None else (rank, world)


def _from_environment() -> tuple[int, int] | None:
    variables = os.environ
    # A batch script has SLURM's variables too, but is one process until it calls srun.
    is_batch_script = "SLURM_JOB_ID" in variables and "SLURM_STEP_ID" not in variables
    for rank, world in _VARIABLES:
        if rank in variables and world in variables and not (is_batch_script and "SLURM" in rank):
            if not (variables[rank].isdecimal() and variables[world].isdecimal()):
                raise ArgumentError(
                    f"shard: {rank}={variables[rank]!r} and {world}={variables[world]!r} are not "
                    "both numbers."
                )
            return int(variables[rank]), int(variables[world])
    if variables.get("WORLD_SIZE", "1") != "1":
        raise ArgumentError(
            "shard: WORLD_SIZE is set but RANK is not. Call shard() once the process group exists, "
            "as in Lightning's train_dataloader(), or pass the rank and the world size."
        )
    return _from_tf_config(json.loads(variables.get("TF_CONFIG") or "{}"))


def _from_tf_config(config: dict[str, Any]) -> tuple[int, int] | None:
    cluster, task = config.get("cluster", {}), config.get("task", {})
    names = [(kind, i) for kind in ("chief", "worker") for i in range(len(cluster.get(kind, ())))]
    for rank, name in enumerate(names):
        if name == (task.get("type"), task.get("index")):
            return rank, len(names)
    return None
