from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any, TypeVar

import torch

from stoker._errors import UsageError
from stoker._loader.frameworks.torch import cuda_number, find_place
from stoker._values import whole_number
from stoker._versions import check_version
from stoker.torch._delivery import Engine
from stoker.torch._progress import Progress, checked_state, state_of
from stoker.torch._takeover import (
    MarkedTimeout,
    can_take_over,
    follow_rebuilt_loaders,
    mark,
    name_of,
    open_iterator,
    rebuilt_error,
    refuse_unused_state,
)

_Item = TypeVar("_Item", covariant=True)


class DataLoader(torch.utils.data.DataLoader[_Item]):  # type: ignore[misc]
    """torch's DataLoader, with the same batches for several times less CPU time.

    Your data set's code runs as it is written, with its own random draws. Its images only record
    what Pillow, torchvision, timm and Albumentations are asked to do, and stoker's engine then does
    that work. Code that needs the pixels gets real ones.

    Args:
        dataset: A map-style or iterable data set, as for `torch.utils.data.DataLoader`.
        *args: torch's other arguments.
        device: Where the tensors of each batch go, such as "cuda". On an NVIDIA GPU, the recorded
            work runs there too. By default they stay on the CPU.
        threads: How many threads the engine may use. The default is this rank's share of the CPUs.
        **kwargs: torch's other arguments.

    Example:
        >>> from stoker.torch import DataLoader
        >>> loader = DataLoader(range(10), batch_size=4)
        >>> [len(batch) for batch in loader]
        [4, 4, 2]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Any = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Any = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        device: Any = None,
        threads: int | None = None,
        **kwargs: Any,
    ) -> None:
        check_version("torch")
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            **kwargs,
        )
        # Lightning rebuilds a loader from the attributes that are named after its arguments.
        # A subclass may have its own of these names.
        for name, value in (("device", device), ("threads", threads)):
            if value is not None or not hasattr(self, name):
                setattr(self, name, value)
        place = None if device is None else find_place(device)
        if place is not None and place.type == "cuda" and not torch.cuda.is_available():
            cuda_number(place)  # which says why not
        if threads is not None:
            whole_number(threads, "DataLoader: threads", least=1, most=4096)
        if isinstance(timeout, MarkedTimeout):
            self._engine = timeout.engine
        else:
            self._engine = Engine(
                name_of(dataset), None if place == torch.device("cpu") else place, threads
            )
        mark(self, self._engine)
        self._progress: Progress | None = None
        self._loaded_state: dict[str, Any] | None = None
        follow_rebuilt_loaders()

    def explain(self) -> str:
        """Says what has run natively so far, which lines needed real pixels, and what they cost."""
        return self._engine.explain()

    def state_dict(self) -> dict[str, Any]:
        """Returns the place after the last batch that was delivered, to save in a checkpoint."""
        if self._engine.is_used_by_rebuilt_loader:
            raise rebuilt_error("state_dict")
        return dict(self._pending_state() or state_of(self, self._progress))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from a saved place, with the order and draws it would have had.

        That loop also sets the global generators of torch, NumPy and Python to their saved states.

        Args:
            state: What `state_dict()` returned, for a loader with the same data and batch size.
        """
        self._loaded_state = checked_state(self, state)
        self._engine.resuming = weakref.ref(self)
        self._progress = None
        self._iterator = None

    def _pending_state(self) -> Mapping[str, Any] | None:
        """A loaded state holds until a batch comes, since trainers open unused iterators."""
        return self._progress.resumed if self._progress else self._loaded_state

    def __iter__(self) -> Any:
        if self._pending_state():
            self._iterator = None
        return super().__iter__()

    def _get_iterator(self) -> Any:
        refuse_unused_state(self, self._engine)
        self._engine.is_used_by_rebuilt_loader = False
        if can_take_over(self, self._engine):
            self._progress = Progress(self, self._pending_state())
            return open_iterator(self, self._engine, self._progress)
        if self._loaded_state or self._engine.device is not None:
            raise UsageError(
                "DataLoader: device= and load_state_dict() need a release of PyTorch that stoker "
                "has been checked against, and a data set that is not a DataPipe."
            )
        return super()._get_iterator()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_progress": None, "_loaded_state": self._pending_state()}
