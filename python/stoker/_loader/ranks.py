"""Finds this process's rank among those that train together."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any

from stoker._errors import ArgumentError

Rank = tuple[int, int]  # with the world size

_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)
_LOCAL_COUNTS = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SHELL_JOBS = ("bash", "sh", "zsh", "csh", "tcsh", "fish", "interactive")
_FIRST_RESERVED_SLURM_STEP = 0xFFFFFFF0  # for the batch, external and interactive steps

_inherited: Rank | None = None


def find_rank() -> Rank | None:
    """Returns the rank and the world size. A process group takes precedence over variables."""
    return _from_torch() or _from_jax() or _from_ray() or _from_parent() or _from_environment()


def inherit_rank(rank: Rank | None) -> None:
    """A DataLoader worker that is spawned, and not forked, is outside its parent's group."""
    global _inherited
    _inherited = rank


def data_loader_worker() -> Any:
    """PyTorch's WorkerInfo, inside a DataLoader's worker process."""
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


def _from_parent() -> Rank | None:
    return _inherited if data_loader_worker() else None


def _from_torch() -> Rank | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()


def _from_jax() -> Rank | None:
    jax = sys.modules.get("jax")
    # Asking JAX starts it, after which jax.distributed.initialize() would fail.
    if jax is None or not hasattr(jax, "process_index"):  # another thread may be importing it
        return None
    if hasattr(jax.distributed, "is_initialized"):
        is_initialized = jax.distributed.is_initialized()
    else:  # This JAX is unsupported, but another framework's loader still needs its rank.
        is_initialized = sys.modules["jax._src.distributed"].global_state.client is not None
    return (jax.process_index(), jax.process_count()) if is_initialized else None


def _from_ray() -> Rank | None:
    train = sys.modules.get("ray.train")
    if train is None:
        return None
    try:
        context = train.get_context()
        rank, world = context.get_world_rank(), context.get_world_size()
    except RuntimeError:  # not inside a training function
        return None
    return None if rank is None else (rank, world)


def _from_environment() -> Rank | None:
    variables = os.environ
    for rank, world in _VARIABLES:
        if rank in variables and world in variables:
            if rank.startswith("SLURM") and not _is_slurm_task():
                continue
            if not (variables[rank].isdecimal() and variables[world].isdecimal()):
                raise ArgumentError(
                    f"shard: {rank}={variables[rank]!r} and {world}={variables[world]!r} are not "
                    "both numbers."
                )
            return int(variables[rank]), int(variables[world])
    return _from_tf_config(json.loads(variables.get("TF_CONFIG") or "{}"))


def _is_slurm_task() -> bool:
    """A batch script and an interactive shell have a task's variables, but are one process."""
    variables = os.environ
    step = variables.get("SLURM_STEP_ID", "" if "SLURM_JOB_ID" in variables else "0")
    if not step.isdecimal() or int(step) >= _FIRST_RESERVED_SLURM_STEP:
        return False
    is_shell = os.path.basename(variables.get("SLURM_JOB_NAME", "")) in _SHELL_JOBS
    if variables.get("SLURM_PROCID") != "0" or not (is_shell or "SLURM_PTY_PORT" in variables):
        return True
    return _was_started_by_srun()  # the tasks of an srun typed in that shell inherit its variables


def _was_started_by_srun() -> bool:
    """Whether this process descends from SLURM's step daemon with no terminal in between."""
    import psutil

    with contextlib.suppress(psutil.Error):
        own = psutil.Process()
        for process in (own, *own.parents()):
            if process.name().startswith("slurmstepd"):
                return True
            if process.terminal():
                break
    return False


def count_local_ranks() -> int | None:
    """Counts this machine's ranks. None leaves it to the engine, which reads the variables."""
    variables = os.environ
    if any(name in variables for name in _LOCAL_COUNTS):
        return None
    if "SLURM_STEP_TASKS_PER_NODE" in variables and _is_slurm_task():
        return None
    stated = variables.get("WORLD_SIZE", "")
    world = (_from_torch() or (0, int(stated) if stated.isdecimal() else 1))[1]
    if world == 1 or variables.get("MASTER_ADDR", "localhost") in _LOOPBACK:
        return world
    # The group may span machines, each of which then runs a rank for each of its GPUs.
    gpus = sys.modules["torch"].cuda.device_count() if "torch" in sys.modules else 0
    return min(world, max(gpus, 1))


def _from_tf_config(config: dict[str, Any]) -> Rank | None:
    cluster, task = config.get("cluster", {}), config.get("task", {})
    names = [(kind, i) for kind in ("chief", "worker") for i in range(len(cluster.get(kind, ())))]
    for rank, name in enumerate(names):
        if name == (task.get("type"), task.get("index")):
            return rank, len(names)
    return None
