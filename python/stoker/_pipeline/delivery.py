"""The methods of Pipeline that say which rank gets what, and deliver it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from stoker import _frameworks
from stoker._errors import ArgumentTypeError
from stoker._pipeline.base import PipelineBase
from stoker._ranks import find_rank

if TYPE_CHECKING:
    from typing_extensions import Self

    from stoker._loader import Loader


class Delivery(PipelineBase):
    def shard(self, rank: int | None = None, world: int | None = None) -> Self:
        """This rank's slice of every global batch.

        With no arguments it asks PyTorch, JAX and Ray Train, and then the variables of torchrun,
        MPI, SLURM and TF_CONFIG; a process that trains alone gets everything.
        """
        if rank is None and world is None:
            rank, world = find_rank()
        elif rank is None or world is None:
            raise ArgumentTypeError("shard takes both rank and world, or neither.")
        return self._then("shard", rank=rank, world=world)

    def loader(
        self,
        framework: str = "numpy",
        device: Any = "cpu",
        threads: int | None = None,
        on_error: Literal["raise", "replace", "mask"] = "raise",
        **options: Any,
    ) -> Loader:
        """Threads and buffers that deliver this pipeline's batches.

        framework: "numpy", "torch", "jax", "tensorflow" or "keras".
        device: "cpu", "cuda" or "cuda:N"; also a JAX mesh or sharding, or a tf.distribute strategy.
        threads: By default this rank's share of the CPUs; 0 works on the calling thread.
        on_error: A bad sample raises, is replaced by another, or is zeroed and marked in `valid`.
        options: prefetch, read_ahead, seek_index, placement, as_lists, and channels_last (torch).
        """
        options.update(threads=threads, on_error=on_error)
        return _frameworks.open_loader(
            self,  # type: ignore[arg-type]
            framework,
            "cpu" if device is None else device,
            options,
        )

    def __len__(self) -> int:
        """What a loader gives in an epoch: samples or, after `batch()`, batches."""
        size = self._info.batches
        if size is None:
            raise ArgumentTypeError("the pipeline never ends, so it has no len(); take() ends it.")
        return size

    def __iter__(self) -> Iterator[Any]:
        """Epoch 0, as NumPy arrays. Training needs `loader()`, which moves on to the next."""
        with self.loader() as loader:
            yield from loader
