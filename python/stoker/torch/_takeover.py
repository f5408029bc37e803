"""Gives the engine to loaders of torch's own class: those rebuilt from ours, or a script's own."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from stoker._errors import UsageError
from stoker._recording.versions import is_verified, unverified_note
from stoker.torch._delivery import Engine
from stoker.torch._iterators import LocalIterator, WorkerIterator
from stoker.torch._progress import Progress


class MarkedTimeout(float):
    """A loader's `timeout`, which carries its engine.

    Accelerate, Ray and Opacus make a plain DataLoader from a loader's attributes. Of those, this is
    the one whose type and identity matter to nobody.
    """

    engine: Engine


def mark(loader: Any, engine: Engine) -> None:
    timeout = MarkedTimeout(loader.timeout)
    timeout.engine = engine
    vars(loader)["timeout"] = timeout  # not through __setattr__, whose calls Lightning replays


def name_of(dataset: Any) -> str:
    name = type(dataset).__name__
    with contextlib.suppress(Exception):  # torch itself may never ask for the length
        if not isinstance(dataset, torch.utils.data.IterableDataset):
            return f"{name} of {len(dataset):,} samples"
    return name


def open_iterator(loader: Any, engine: Engine, progress: Progress | None) -> Any:
    if loader.num_workers == 0:
        return LocalIterator(loader, engine, progress)
    loader.check_worker_number_rationality()
    return WorkerIterator(loader, engine, progress)


def can_take_over(loader: Any, engine: Engine) -> bool:
    if not is_verified("torch"):
        engine.account.notes.add(unverified_note("torch"))
        return False
    # torch wraps these, and replaces the wrapper in each worker.
    return not isinstance(
        loader.dataset, (torch.utils.data.IterDataPipe, torch.utils.data.MapDataPipe)
    )


def refuse_unused_state(loader: Any, engine: Engine) -> None:
    resuming = engine.resuming() if engine.resuming else None
    if resuming is not None and resuming is not loader and resuming._pending_state():
        raise rebuilt_error("load_state_dict")


def rebuilt_error(method: str) -> UsageError:
    return UsageError(
        f"{method}: a framework has rebuilt this DataLoader, and the loop reads the new one. Let "
        "the framework resume it, as Trainer, Lightning and accelerator.skip_first_batches do."
    )


def iterator_of(loader: Any, original: Callable[[Any], Any]) -> Any:
    """For a loader of torch's own class."""
    if not isinstance(loader.timeout, MarkedTimeout):
        mark(loader, Engine(name_of(loader.dataset)))
    engine = loader.timeout.engine
    refuse_unused_state(loader, engine)
    engine.is_used_by_rebuilt_loader = True
    vars(loader).setdefault("explain", engine.explain)
    return (
        open_iterator(loader, engine, None) if can_take_over(loader, engine) else original(loader)
    )


@functools.cache
def follow_rebuilt_loaders() -> None:
    """Loaders that were not made from one of ours are untouched."""
    original = torch.utils.data.DataLoader._get_iterator

    @functools.wraps(original)
    def get_iterator(loader: Any) -> Any:
        if isinstance(loader.timeout, MarkedTimeout):
            return iterator_of(loader, original)
        return original(loader)

    torch.utils.data.DataLoader._get_iterator = get_iterator
