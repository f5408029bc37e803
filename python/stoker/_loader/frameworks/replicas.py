"""What a pipeline's batches must be like to be divided among devices."""

from __future__ import annotations

from stoker._errors import ArgumentError
from stoker._loader.sharding import find_share
from stoker._pipeline import Steps


def placed_world(pipeline: Steps) -> int:
    """The number of shards. A mesh or a strategy is made after its processes have met."""
    return find_share(pipeline._info).world


def check_divides(pipeline: Steps, replicas: int) -> None:
    """Refuses now what would otherwise fail at the end of the first epoch."""
    if replicas == 1:
        return
    size, samples = pipeline.batch_size, pipeline.num_samples or 0
    if size is None:
        raise ArgumentError(f"loader: to feed {replicas} replicas, the pipeline needs batch().")
    if size % replicas:
        raise ArgumentError(
            f"loader: a batch of {size} does not divide among this process's {replicas} replicas; "
            f"use a multiple of {replicas}."
        )
    if pipeline._info.has_buckets and not pipeline._info.has_full_batches:
        raise ArgumentError(
            "loader: some buckets end in a short batch, and replicas need one shape. Pass "
            "drop_last=True to aspect_buckets()."
        )
    if not pipeline._info.has_full_batches and samples % (size * placed_world(pipeline)):
        raise ArgumentError(
            f"loader: {samples:,} samples leave a short last batch, and replicas need one shape. "
            f"Use batch({size}, drop_last=True) to train, or pad_last=True to evaluate."
        )
