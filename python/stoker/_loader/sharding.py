"""Decides which part of each epoch this process delivers."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass

from stoker import _core
from stoker._errors import ArgumentError, UsageError
from stoker._loader.ranks import Rank, data_loader_worker, find_rank
from stoker._loader.trainers import Trainer, may_shard_later


@dataclass(frozen=True)
class Share:
    """A rank's slice of every global batch. Its DataLoader workers take those batches in turn."""

    rank: int = 0
    world: int = 1
    worker: int = 0
    workers: int = 1

    def of(self, pipeline: _core.Pipeline) -> _core.Pipeline:
        return pipeline.on_rank(self.rank, self.world)


def find_share(info: _core.PipelineInfo, trainer: Trainer | None = None) -> Share:
    """Never raises, because the process group may not exist yet. `check_share` does that."""
    if info.sharding == "fixed":
        rank = info.rank, info.world
        workers = _iterable_workers()
        # If the user gave other numbers than the rank, they may already count the workers.
        is_own_rank = workers[1] > 1 and info.world > 1 and rank == find_rank()
        return Share(*rank, *workers) if is_own_rank else Share(*rank)
    if info.sharding == "automatic":
        return Share(*(trainer.rank() if trainer else find_rank() or (0, 1)), *_iterable_workers())
    return Share(*trainer.rank()) if trainer and trainer.shards else Share()


def check_share(info: _core.PipelineInfo, trainer: Trainer | None, is_look: bool) -> None:
    """Refuses to start an iteration in which processes would train on the same batches."""
    if info.sharding == "fixed" or (is_look and may_shard_later()):
        return
    if info.sharding == "automatic":
        stated_world = os.environ.get("WORLD_SIZE", "1")
        if not trainer and stated_world != "1" and find_rank() is None:
            raise ArgumentError(
                "shard: WORLD_SIZE is set but RANK is not. Iterate once the process group exists, "
                "or pass the rank and the world size to shard()."
            )
    elif info.is_shuffled:
        world = 1 if trainer and trainer.shards else (find_rank() or (0, 1))[1]
        workers = _iterable_workers()[1]
        if world > 1 or workers > 1:
            group = f"{world} ranks" if world > 1 else f"{workers} DataLoader workers"
            raise UsageError(
                f"the pipeline is shuffled but not sharded, so all {group} would get the same "
                "batches. Add .shard() to give each its share, or .shard(0, 1) if this process "
                "should get every sample."
            )


def first_epoch() -> int:
    """Returns the epoch at which `for batch in pipeline` starts.

    A DataLoader's workers are new in each epoch, and only the seed that it draws for them changes.
    That seed may differ between ranks, which must agree on the order.
    """
    worker = data_loader_worker()
    if worker is None or (find_rank() or (0, 1))[1] > 1:
        return 0
    return int(worker.seed - worker.id) % 2**31


def _iterable_workers() -> Rank:
    """Only an IterableDataset's workers share an epoch; others are given their indices."""
    worker = data_loader_worker()
    if worker and isinstance(worker.dataset, sys.modules["torch.utils.data"].IterableDataset):
        return worker.id, worker.num_workers
    return 0, 1
