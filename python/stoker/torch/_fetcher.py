"""Runs the data set's code for one batch, inside a recording session."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from stoker import _core
from stoker._recording.account import Account
from stoker._recording.bypasses import BypassWatch
from stoker._recording.payoff import Payoff
from stoker._recording.recorder import recording
from stoker._recording.session import Session
from stoker._recording.tensors import is_recorded, stack
from stoker._recording.versions import is_verified

# Takes the fetched batch out of the list, and gives what is to be passed on.
Finish = Callable[[list[Any], Session], Any]


class Habits:
    """What one process has learned about a data set. It outlasts an epoch."""

    def __init__(self, records_tensors: bool | None = None) -> None:
        self.records_tensors = records_tensors  # not known until a batch has had one
        self.payoff = Payoff()

    def note_bypasses(self, records_tensors: bool | None) -> None:
        if self.records_tensors is not False and records_tensors is not None:
            self.records_tensors = records_tensors


class RecordingFetcher:
    """Wraps torch's fetcher, which calls the data set and then `collate_fn`."""

    def __init__(
        self, fetcher: Any, habits: Habits, renderer: Callable[[], _core.RecordingRenderer]
    ) -> None:
        self.as_written = fetcher.fetch
        self.is_resting = habits.payoff.is_resting
        self._habits = habits
        self._renderer = renderer
        fetcher.collate_fn = _without_copies(fetcher.collate_fn)

    def fetch(self, index: Any, account: Account, finish: Finish) -> Any:
        habits = self._habits
        start = time.thread_time()
        with recording(self._renderer(), account) as session:
            session.records_tensors &= habits.records_tensors is not False
            is_known = habits.records_tensors is not None
            watch = None if is_known else BypassWatch(session, sys._getframe())
            try:
                fetched = [self.as_written(index)]
            finally:
                if watch is not None and watch.stop():
                    habits.note_bypasses(session.records_tensors)
            session.resume()
            account.batches += 1
            account.seconds += time.thread_time() - start
            result = finish(fetched, session)
        habits.payoff.note(session.saved)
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
