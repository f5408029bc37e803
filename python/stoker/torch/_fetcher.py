"""Runs the data set's code for one batch, inside a recording session."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

import torch

from stoker import _core
from stoker._recording.account import Account
from stoker._recording.recorder import recording
from stoker._recording.session import Session
from stoker._recording.tensors import is_recorded, stack
from stoker._recording.type_checks import watching_type_checks
from stoker._recording.versions import is_verified

# After this many batches with nothing for the engine, hooking the libraries costs more than it
# gains. It is then tried only now and again, at intervals that double.
_PATIENCE = 4
_LONGEST_REST = 256

# Takes the fetched batch out of the list, and gives what is to be passed on.
Finish = Callable[[list[Any], Session], Any]


class Habits:
    """What one process has learned about a data set. It outlasts an epoch."""

    def __init__(self, records_tensors: bool | None = None) -> None:
        self.records_tensors = records_tensors  # not known until the first batch
        self.idle_batches = 0
        self.rest = 0

    def note_type_checks(self, records_tensors: bool | None) -> None:
        if self.records_tensors is not False:
            self.records_tensors = records_tensors

    def is_resting(self) -> bool:
        self.rest = max(self.rest - 1, -1)
        return self.rest >= 0

    def note(self, has_gained: bool) -> None:
        self.idle_batches = 0 if has_gained else self.idle_batches + 1
        if self.idle_batches >= _PATIENCE:
            self.rest = min(2 ** min(self.idle_batches, 30), _LONGEST_REST)


class RecordingFetcher:
    """Wraps torch's fetcher, which calls the data set and then `collate_fn`."""

    def __init__(
        self, fetcher: Any, habits: Habits, renderer: Callable[[], _core.RecordingRenderer]
    ) -> None:
        self._fetcher = fetcher
        self._habits = habits
        self._renderer = renderer
        fetcher.collate_fn = _without_copies(fetcher.collate_fn)

    def fetch(self, index: Any, account: Account, finish: Finish) -> Any:
        habits = self._habits
        if habits.is_resting():
            return self._fetcher.fetch(index)
        start = time.thread_time()
        with recording(self._renderer(), account) as session:
            is_first = habits.records_tensors is None
            session.records_tensors &= habits.records_tensors is not False
            with watching_type_checks(session) if is_first else contextlib.nullcontext():
                fetched = [self._fetcher.fetch(index)]
            session.resume()
            habits.note_type_checks(session.records_tensors)
            account.batches += 1
            account.seconds += time.thread_time() - start
            result = finish(fetched, session)
        habits.note(session.has_gained)
        return result


def _without_copies(collate_fn: Any) -> Any:
    """timm's `fast_collate` copies each image into a tensor of zeros, which is just stacking."""
    name = (getattr(collate_fn, "__module__", None), getattr(collate_fn, "__name__", None))
    if name != ("timm.data.loader", "fast_collate") or not is_verified("timm"):
        return collate_fn

    def collate(batch: list[Any]) -> Any:
        first = batch[0][0] if type(batch[0]) is tuple else None
        if first is None or not all(
            is_recorded(item[0]) and item[0].dtype == torch.uint8 and item[0].shape == first.shape
            for item in batch
        ):
            return collate_fn(batch)
        nothing = torch.empty(0, dtype=torch.uint8)
        _, *rest = collate_fn([(nothing, *item[1:]) for item in batch])
        return stack([item[0] for item in batch]), *rest

    return collate
