"""The methods of Pipeline that deliver its batches."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, Literal, SupportsIndex

from stoker._loader.callers import is_look
from stoker._loader.frameworks import open_loader
from stoker._loader.hugging_face import notice_trainer
from stoker._loader.loader import Loader, is_spawning_process, length_of
from stoker._loader.position import Position
from stoker._loader.ranks import Rank, find_rank, inherit_rank
from stoker._loader.sampled import SampledSteps
from stoker._loader.sharding import find_share, first_epoch
from stoker._loader.trainers import find_trainer


class Loadable(SampledSteps):
    _position: Position | None = None  # of `for batch in pipeline`
    _first_epoch = 0

    def loader(
        self,
        framework: str = "numpy",
        device: Any = "cpu",
        threads: int | None = None,
        on_error: Literal["raise", "replace", "mask"] = "raise",
        *,
        epoch: int | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        as_dict: bool = False,
        **options: Any,
    ) -> Loader:
        """Starts the threads and buffers that deliver this pipeline's batches.

        Args:
            framework: "numpy", "torch", "jax", "tensorflow" or "keras".
            device: "cpu", "cuda" or "cuda:N"; also a JAX mesh or sharding, or a tf.distribute
                strategy.
            threads: By default this rank's share of the CPUs; 0 works on the calling thread.
            on_error: A bad sample raises, is replaced by another, or is zeroed and marked in
                `valid`.
            epoch: The first epoch; by default 0.
            collate_fn: Makes each batch from the list of its samples, as for a DataLoader. A sample
                is a dict of its fields or, from `from_dataset`, has the structure of an item.
            as_dict: Delivers plain dicts, which can be changed, in place of named tuples.
            options: prefetch, read_ahead, seek_index, placement, as_lists, zero_is_background, and
                channels_last (torch).
        """
        options.update(threads=threads, on_error=on_error, collate_fn=collate_fn, as_dict=as_dict)
        reopen = functools.partial(self.loader, framework=framework, device=device, **options)
        loader = open_loader(self, framework, "cpu" if device is None else device, options)
        loader._open_again = reopen
        if epoch is not None:
            loader.set_epoch(epoch)
        return loader

    @property
    def num_samples(self) -> int | None:
        """The samples in an epoch over all ranks, or None if it never ends."""
        return find_share(self._info).of(self._core).info().samples

    def __len__(self) -> int:
        """The samples in this rank's epoch or, after `batch()`, the batches."""
        notice_trainer(sys._getframe(1))
        return length_of(find_share(self._info, find_trainer()).of(self._core))

    def __iter__(self) -> Iterator[Any]:
        """Yields NumPy arrays. As with a loader, each iteration is the next epoch."""
        return self._iterate(is_look(sys._getframe(1)))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any = self.__reduce__()
        if not is_spawning_process():
            return reduced
        return _in_child, (find_rank(), *reduced)

    def _iterate(self, is_look: bool) -> Iterator[Any]:
        first = first_epoch()
        if self._position is None or first != self._first_epoch:
            self._position, self._first_epoch = Position(self._info.samples is None, first), first
        with self.loader() as loader:
            loader._position = self._position
            yield from loader._iterate(is_look)


def _in_child(rank: Rank | None, rebuild: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    inherit_rank(rank)
    return rebuild(*arguments)
