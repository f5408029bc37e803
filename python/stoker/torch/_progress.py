"""How far a loader has come in its epoch, and what it takes to go on from there.

A sampler's order is not stored. It is drawn again, from the generators' states at the two moments
when an epoch draws: when its iterator is made, and when it asks for the first indices.
"""

from __future__ import annotations

import copy
import numbers
from collections.abc import Mapping
from typing import Any

import torch

from stoker._errors import StateError
from stoker.torch._lightning import is_lightning_calling, lightnings_place
from stoker.torch._random_state import Generators, RawState

_FORMAT = "stoker-dataloader-state"
_VERSION = 1
_COMPARED_INDICES = 16


def _rank() -> int:
    distributed = torch.distributed
    return (
        int(distributed.get_rank())
        if distributed.is_available() and distributed.is_initialized()
        else 0
    )


class Progress:
    """Of one iterator."""

    def __init__(self, loader: Any, resumed: Mapping[str, Any] | None) -> None:
        self._generators = Generators(loader)
        # A stream can only be read again from its start.
        self.replays = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        self._keeps_place = loader.num_workers == 0 or getattr(loader, "in_order", True)
        self._is_persistent = loader.persistent_workers
        self.resumed = resumed  # until the first batch is delivered
        self.batches = 0
        self.is_finished = False
        self.first_indices: list[int] | None = None  # which show whether the order is the same
        self.workers: dict[int, RawState] = copy.deepcopy(resumed["workers"]) if resumed else {}
        self._workers_at_start: dict[int, RawState] = {}
        if resumed:
            self._generators.restore_draws(resumed["at_creation"])
        self._at_creation = self._at_start = self._generators.state()

    def start_epoch(self) -> int:
        """Call it just before the first indices are drawn. Returns how many batches to skip."""
        if self.resumed and self._generators.has_passed(self.resumed["at_start"]):
            self.resumed = None  # the script left that epoch early, and has gone on to the next
        if self.resumed:
            self._generators.restore_draws(self.resumed["at_start"])
            self._generators.restore_epochs(self.resumed["at_start"])
        self._at_start = self._generators.state()
        self._workers_at_start = copy.deepcopy(self.workers)
        self.is_finished, self.first_indices = False, None
        self.batches = self.resumed["batches"] if self.resumed else 0
        return self.batches

    def caught_up(self) -> None:
        """Call it once the batches to leave out have been passed."""
        if self.resumed and self.resumed["batches"]:
            self._generators.restore_draws(self.resumed["now"])

    def note_first_indices(self, index: Any) -> None:
        first = index[:_COMPARED_INDICES] if isinstance(index, (list, tuple)) else [index]
        self.first_indices = [int(each) for each in first if isinstance(each, numbers.Integral)]
        saved = self.resumed and self.resumed["batches"] and self.resumed["first_indices"]
        if saved and saved != self.first_indices:
            raise StateError(
                "load_state_dict: the sampler's order is not that of the saved epoch, so going on "
                "would repeat some samples and miss others. Let it draw from a generator in an "
                "attribute or from set_epoch(), or leave the state out and start the epoch again."
            )

    def note_batch(self) -> None:
        self.batches += 1
        self.resumed = None

    def state(self, length: int | None) -> dict[str, Any]:
        now = self._generators.state()
        unused, is_left = lightnings_place()
        if is_left or self.is_finished or (self.batches == length and not self.replays):
            now["epochs"] = []  # the script sets the next one
            if self._is_persistent:
                return _state(0, self._at_creation, now, now, self.workers)
            return _state(0, now, {}, now, {})
        if self.batches == 0 and self._at_start is self._at_creation:
            return _state(0, self._at_creation, {}, now, {})
        from_start = self.replays or not self._keeps_place
        workers = self._workers_at_start if from_start else self.workers
        batches = max(self.batches - unused, 0) if self._keeps_place else 0
        state = _state(batches, self._at_creation, self._at_start, now, workers)
        return state | {"first_indices": self.first_indices}


def _state(
    batches: int,
    at_creation: RawState,
    at_start: RawState,
    now: RawState,
    workers: dict[int, RawState],
) -> dict[str, Any]:
    return {
        "format": _FORMAT,
        "version": _VERSION,
        "rank": _rank(),
        "batches": batches,
        "first_indices": None,
        "at_creation": at_creation,
        "at_start": at_start,
        "now": now,
        "workers": copy.deepcopy(workers),
    }


def state_of(loader: Any, progress: Progress | None) -> dict[str, Any]:
    shape = _shape_of(loader)
    if progress is None:
        return _state(0, {}, {}, {}, {}) | shape
    return progress.state(shape["length"]) | shape


def _shape_of(loader: Any) -> dict[str, Any]:
    is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    try:
        # The length of a stream is only a hint, and asking for it turns on torch's warnings.
        length = None if is_stream else len(loader)
    except TypeError:
        length = None
    return {"length": length, "batch_size": loader.batch_size, "num_workers": loader.num_workers}


def checked_state(loader: Any, state: Mapping[str, Any]) -> dict[str, Any] | None:
    """The state as this process should use it. An empty one starts afresh."""
    if not state:
        return None
    if state.get("format") != _FORMAT:
        raise StateError("load_state_dict: this is not the state of a stoker.torch.DataLoader.")
    if state["version"] > _VERSION:
        raise StateError("load_state_dict: a later release of stoker saved this state; upgrade.")
    shape = _shape_of(loader)
    is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    for name in ("length", "batch_size", *["num_workers"] * is_stream):
        if state["batches"] and state[name] != shape[name]:
            if is_lightning_calling():  # nobody asked for the state, and torch's loader has none
                return None
            raise StateError(
                f"load_state_dict: the state is from the middle of an epoch with {name} "
                f"{state[name]}, but this loader has {shape[name]}. Use the same, or leave the "
                "state out and start the epoch again."
            )
    result = dict(state)
    if state["num_workers"] != shape["num_workers"]:
        result["workers"] = {}
    if state["rank"] != _rank():
        # Lightning gives every rank the first one's state. Their draws must stay their own.
        epochs = {"epochs": state["at_start"].get("epochs", [])}
        result |= {"at_creation": {}, "at_start": epochs, "now": {}, "workers": {}}
        result["first_indices"] = None
    if is_lightning_calling():
        result["first_indices"] = None
    return result
