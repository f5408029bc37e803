"""The training frameworks that shard a DataLoader themselves, and so must shard a loader too.

None of them has a hook for other iterables, so they are recognised when they call the loader.
"""

from __future__ import annotations

import sys
import weakref
from types import FrameType
from typing import Any

from stoker._errors import UsageError
from stoker._loader.callers import is_wrapper, module_of, outside_frames, package_of
from stoker._loader.ranks import Rank
from stoker._versions import check_version

_LIGHTNING = ("lightning", "pytorch_lightning")


class Trainer:
    """What a loader needs to know of the framework that drives it."""

    shards = True  # whether it also shards a pipeline that has no shard()
    local_ranks: int | None = None

    def is_active(self) -> bool:
        return True

    def rank(self) -> Rank:
        """Returns the rank among those that need different samples."""
        raise NotImplementedError

    def reads_ahead(self) -> bool:
        """Whether the present iteration holds one batch that it has not trained on."""
        return False


class Lightning(Trainer):
    def __init__(self, trainer: Any) -> None:
        check_version(type(trainer.state).__module__.partition(".")[0])
        self._trainer = weakref.ref(trainer)
        self.shards = trainer._accelerator_connector.use_distributed_sampler
        sampler = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
        self._rank = sampler["rank"], sampler["num_replicas"]
        self.local_ranks = trainer.num_devices if trainer.world_size > 1 else None

    def is_active(self) -> bool:
        """Lightning shards a copy of a DataLoader, so afterwards the original is whole again."""
        trainer = self._trainer()
        return trainer is not None and not trainer.state.stopped

    def rank(self) -> Rank:
        return self._rank

    def reads_ahead(self) -> bool:
        for frame in outside_frames():
            if not is_wrapper(frame):
                break
            fetcher = frame.f_locals.get("self") if package_of(frame) in _LIGHTNING else None
            if getattr(fetcher, "prefetch_batches", 0):
                return getattr(fetcher, "length", 0) is None
        return False


class Accelerate(Trainer):
    """Drives a loader after `accelerator.prepare(loader)`, and under Hugging Face's Trainer."""

    def __init__(self, accelerator: Any) -> None:
        check_version("accelerate")
        if accelerator.split_batches and accelerator.num_processes > 1:
            raise UsageError(
                "a pipeline's batch size is that of one rank, so Accelerate's split_batches does "
                "not apply. Turn it off, and use batch(size // accelerator.num_processes)."
            )
        self.device = accelerator.device if accelerator.device_placement else None
        self.gradient_state = accelerator.gradient_state
        self.resumes = bool(getattr(accelerator, "use_stateful_dataloader", False))
        on_each_node = accelerator.project_configuration.save_on_each_node
        self.writes_checkpoints = (
            accelerator.is_local_main_process if on_each_node else accelerator.is_main_process
        )
        # Neighbouring ranks that hold parts of one model need the same samples.
        mesh = getattr(accelerator, "_prepare_device_mesh", lambda: None)()
        parts = 1
        for axis in ("tp", "cp"):
            if mesh is not None and axis in mesh.mesh_dim_names:
                parts *= mesh[axis].size()
        self._rank = accelerator.process_index // parts, accelerator.num_processes // parts

    def rank(self) -> Rank:
        return self._rank


class AlreadySharded(Trainer):
    """Accelerate divides an IterableDataset's batches itself, so it must be given them all."""

    def is_active(self) -> bool:
        return False

    def rank(self) -> Rank:
        return 0, 1


def find_trainer() -> Trainer | None:
    """Finds the framework that is calling, directly or through code that only passes batches on."""
    frames = outside_frames()
    is_in_data_loader = False
    for frame in frames:
        if module_of(frame) == "accelerate.data_loader" and _divides_batches(frame):
            return AlreadySharded()
        if module_of(frame).startswith(("torch.utils.data", "multiprocessing")):
            is_in_data_loader = True  # nobody else shards what a DataLoader's IterableDataset gives
        elif not is_wrapper(frame):
            return None if is_in_data_loader else _trainer_of(frame, *frames)
    return None


def may_shard_later() -> bool:
    """Whether a framework that shards loaders is in use, though it has not met this one yet."""
    return any(name in sys.modules for name in (*_LIGHTNING, "accelerate"))


def _divides_batches(frame: FrameType) -> bool:
    name = type(frame.f_locals.get("self")).__name__
    return name in ("DataLoaderDispatcher", "IterableDatasetShard")


def _trainer_of(*frames: FrameType) -> Trainer | None:
    package = package_of(frames[0])
    if package not in (*_LIGHTNING, "transformers"):
        return None
    for frame in frames:
        owner: Any = frame.f_locals.get("self") if package_of(frame) == package else None
        if package == "transformers" and hasattr(owner, "accelerator"):
            return Accelerate(owner.accelerator)
        if hasattr(owner, "_accelerator_connector"):
            return Lightning(owner)
    return None
