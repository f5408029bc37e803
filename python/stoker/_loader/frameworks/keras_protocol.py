"""How Keras reads a dataset, and how to serve that from a stream of prefetched batches.

Keras never iterates a PyDataset. Each pass is a generator of Keras's that asks for every index
once, and `fit` permutes them, so nothing could be made ahead. As the samples are shuffled already,
a pass gets the batches in the loader's order, whatever it asks for. Keras announces neither its
passes nor its looks at the shapes, so both are detected from the call stack. Any other caller,
including a Keras that works differently, gets the batch that it asks for: slower, but always right.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import inspect
import os
import sys
import threading
from dataclasses import dataclass
from types import FrameType
from typing import Any

from stoker._errors import UsageError
from stoker._loader.callers import frames_from, package_of
from stoker._loader.frameworks.keras_fit import (
    KERAS_PACKAGES,
    Fit,
    Progress,
    find_fit,
    move_to_initial_epoch,
)
from stoker._loader.loader import Loader
from stoker._loader.position import Cursor
from stoker._versions import check_version

_PROBES = ("_symbolic_build", "_maybe_symbolic_build", "get_tf_dataset", "_peek_and_restore")
_MOST_PASSES = 8  # at once: training, validation, a callback's, and those Keras has dropped


def dataset_bases() -> tuple[type, ...]:
    """Returns the data set class of each Keras in use, or nothing if none is installed."""
    wanted = "tf_keras" if os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True") else None
    names = [name for name in KERAS_PACKAGES if sys.modules.get(name) or name == wanted]
    for attempt in [names] if names else [[name] for name in KERAS_PACKAGES]:
        with contextlib.suppress(ImportError):
            bases = tuple(importlib.import_module(name).utils.Sequence for name in attempt)
            for name in attempt:
                check_version(name)
            return bases
    return ()


@functools.cache
def _with_bases(cls: type, bases: tuple[type, ...]) -> Any:
    return type(cls.__name__, (cls, *bases), {"__module__": cls.__module__, "__doc__": cls.__doc__})


@dataclass(frozen=True)
class KerasCall:
    """Describes who called a method of a `KerasDataset`."""

    _frame: FrameType

    @property
    def is_keras(self) -> bool:
        """Whether Keras called it directly."""
        return is_keras(self._frame)

    @property
    def is_pass(self) -> bool:
        """Whether Keras is reading every batch in turn, so that their order does not matter."""
        return is_pass(self._frame)

    @property
    def is_probe(self) -> bool:
        """Whether Keras only wants the batch's shapes, and will not train on it."""
        return is_probe(self._frame)


class KerasDataset:
    """The base class of a Keras data set that takes its batches from a loader.

    An instance also derives from the `PyDataset` or `Sequence` of each Keras in use, and works
    without Keras. The `keras_` methods inspect the call stack, so call them directly from
    `__getitem__` or `on_epoch_end`.
    """

    _passes: Passes

    # The engine has threads of its own, and wants none of Keras's.
    workers = 1
    use_multiprocessing = False
    max_queue_size = 1

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        own: type = cls
        dataset = object.__new__(_with_bases(own, cls._bases(*arguments, **named)))
        dataset._passes = Passes()
        return dataset

    def keras_batch(self, loader: Loader, index: int) -> Any:
        """Returns the next prefetched batch during a pass of Keras's, and else batch `index`."""
        return self._passes.batch(loader, index, sys._getframe(2))

    def keras_epoch_end(self, loader: Loader) -> None:
        """Moves the loader to its next epoch, unless Keras's pass has done that already."""
        self._passes.end_epoch(loader, sys._getframe(2))

    def keras_call(self) -> KerasCall:
        """Describes who called the running method."""
        return KerasCall(sys._getframe(2))

    @classmethod
    def _bases(cls, *arguments: Any, **named: Any) -> tuple[type, ...]:
        return dataset_bases()


def is_keras(frame: FrameType) -> bool:
    return package_of(frame) in KERAS_PACKAGES


def is_pass(frame: FrameType) -> bool:
    return is_keras(frame) and bool(frame.f_code.co_flags & inspect.CO_GENERATOR)


def is_probe(frame: FrameType | None) -> bool:
    return any(each.f_code.co_name in _PROBES and is_keras(each) for each in frames_from(frame))


def _refuse_automatic_sharding() -> None:
    distributions = getattr(sys.modules.get("keras"), "distribution", None)
    chosen = distributions.distribution() if distributions else None
    if getattr(chosen, "auto_shard_dataset", False) and getattr(chosen, "num_data_shards", 1) > 1:
        raise UsageError(
            "Keras is sharing the batches out among processes itself. Set the distribution's "
            "auto_shard_dataset to False, and give each process pipeline.shard(rank, world)."
        )


class Passes:
    """Answers Keras's calls on a dataset with a loader's batches. `caller` is the calling frame."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # TensorFlow reads from threads of its own
        self._next: collections.OrderedDict[FrameType, Cursor] = collections.OrderedDict()
        self._counted: FrameType | None = None  # the pass whose batches count as they are read
        self._progress: Progress | None = None
        self._indexed: set[int] = set()

    def count(self, loader: Loader, caller: FrameType) -> int | None:
        """Returns the batches in an epoch, or those left if a pass finishes a resumed one."""
        loader._settle_share()
        loader._turn_to(loader._position.start[0])
        size: int | None = loader._core.size()
        # Keras 3 keeps its first answer for all epochs, while Keras 2's get_size asks before each.
        asks_for_one_pass = is_pass(caller) or caller.f_code.co_name == "get_size"
        start = loader._position.start
        if size is None or not asks_for_one_pass or start[1] == 0:
            return size
        left, cursor = 1, loader._after(start)
        while cursor:
            left, cursor = left + 1, loader._after(cursor)
        return left

    def batch(self, loader: Loader, index: int, caller: FrameType) -> Any:
        with self._lock:
            if caller in self._next or (is_pass(caller) and not is_probe(caller)):
                return self._next_of_pass(loader, caller)
            batch = loader.batch_at(index)
            if not is_probe(caller):
                self._indexed.add(index)
            return batch

    def stream(self, loader: Loader, caller: FrameType) -> Any:
        """For Keras 2, which takes an endless loader's first batch with next() and keeps it."""
        with self._lock:
            if is_probe(caller):
                return loader._next_batch(self._start(loader, caller), moves=False)
            if caller not in self._next:
                self._next[caller] = loader._following(self._start(loader, caller))
            return self._next_of_pass(loader, caller)

    def end_epoch(self, loader: Loader, caller: FrameType) -> None:
        """Keras also calls this before the first epoch, and in the middle of a long pass."""
        with self._lock:
            # A look at one batch before `fit` does not use an epoch up.
            if not is_keras(caller) or len(self._indexed) == loader._core.size():
                loader.set_epoch(loader.epoch + 1)
            self._indexed.clear()

    def _start(self, loader: Loader, caller: FrameType) -> Cursor:
        _refuse_automatic_sharding()
        loader._prepare()
        fit = find_fit(loader)
        self._counted = None if fit else caller
        if fit and not (fit.callbacks and self._is_following(fit)):
            move_to_initial_epoch(loader, fit)
            self._progress = Progress(loader, fit) if fit.callbacks else None
        if fit and self._progress:
            self._progress.follow(loader._position.start)
        return loader._position.start

    def _is_following(self, fit: Fit) -> bool:
        return self._progress is not None and self._progress.callbacks is fit.callbacks

    def _next_of_pass(self, loader: Loader, caller: FrameType) -> Any:
        cursor = self._next.pop(caller, None) or self._start(loader, caller)
        batch = loader._next_batch(cursor, moves=caller is self._counted)
        if after := loader._after(cursor):
            self._next[caller] = after
            if len(self._next) > _MOST_PASSES:
                self._next.popitem(last=False)
        elif caller is self._counted:
            self._counted = None
        return batch
