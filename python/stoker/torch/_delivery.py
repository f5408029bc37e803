"""The parent's side: renders the recordings of a batch, and puts the batch where it is wanted."""

from __future__ import annotations

import copy
import dataclasses
import os
import weakref
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from stoker import _core
from stoker._loader.frameworks.torch import cuda_number
from stoker._recording.account import Account
from stoker._recording.explanation import explain
from stoker._recording.rendering import Output
from stoker._recording.session import Session
from stoker._recording.tensors import (
    is_recorded,
    make_all_real,
    render_tensors,
    rows_of,
)
from stoker._run.accounts import own_writer
from stoker.torch._fetcher import Habits
from stoker.torch._shipment import of_class


class Engine:
    """What a loader and the loaders that are rebuilt from it share."""

    def __init__(self, name: str, device: Any = None, threads: int | None = None) -> None:
        self.name = name  # groups the seek indexes in the disk cache
        self.device = device
        self.threads = threads
        self._writer = own_writer()
        self.account = self._writer.account_of(name) if self._writer else Account()
        self.habits = Habits()
        # A state belongs to one loader, and these show when another one would ignore it.
        self.is_used_by_rebuilt_loader = False
        self.resuming: weakref.ref[Any] | None = None
        self._renderers: dict[tuple[int, int | None], _core.RecordingRenderer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.name, self.device, self.threads)

    def renderer(self, cuda: int | None = None) -> _core.RecordingRenderer:
        key = (os.getpid(), cuda)
        if key not in self._renderers:
            self._renderers[key] = _core.RecordingRenderer(self.threads, self.name, cuda)
        return self._renderers[key]

    def explain(self) -> str:
        return explain(self.name, self.account)

    def note_batch(self) -> None:
        if self._writer is not None:
            self._writer.write_if_due()

    def end_epoch(self) -> None:
        for (process, _), renderer in list(self._renderers.items()):
            if process == os.getpid():
                renderer.flush()


class Delivery:
    """Made on the thread that iterates, whose current GPU it keeps."""

    def __init__(self, engine: Engine, pins: bool) -> None:
        self.engine = engine
        device = engine.device
        self._cuda = None if device is None else cuda_number(device)
        self._device = device if self._cuda is None else torch.device("cuda", self._cuda)
        self._pins = pins and device is None
        self._pinning_gpu = (
            torch.cuda.current_device() if self._pins and torch.cuda.is_available() else None
        )

    def adopt_thread(self) -> None:
        """Pinning would otherwise open a context on the first GPU."""
        if self._pinning_gpu is not None:
            torch.cuda.set_device(self._pinning_gpu)

    def render(self, outputs: list[Output]) -> list[Any]:
        renderer = self.engine.renderer(self._cuda)
        return render_tensors(renderer, outputs, self._pins, lends=self._cuda is not None)

    def place(self, batch: Any) -> Any:
        if self._pins:
            return pin_memory(batch)
        if self._device is None:
            return batch
        return map_tensors(batch, lambda tensor: tensor.to(self._device))

    def finish_here(self, fetched: list[Any], session: Session) -> Any:
        """For a loader with no workers. Whatever else the data set keeps stays on the CPU."""
        if self._cuda is None:
            make_all_real(session, self._pins)
            return fetched.pop()
        recorded: dict[int, Any] = {}
        map_tensors(fetched[0], lambda tensor: recorded.setdefault(id(tensor), tensor))
        waiting = [tensor for tensor in recorded.values() if is_recorded(tensor)]
        session.count([row for tensor in waiting for row in rows_of(tensor)], go_into_batch=True)
        outputs = [tensor._memory.output(tensor._area) for tensor in waiting]
        for tensor, rendered in zip(waiting, self.render(outputs), strict=True):
            recorded[id(tensor)] = of_class(rendered, tensor.stands_for)
        return map_tensors(fetched.pop(), lambda tensor: recorded[id(tensor)])


def map_tensors(value: Any, function: Callable[[Any], Any]) -> Any:
    """The same structure, with each tensor replaced."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, Mapping):
        entries = {key: map_tensors(item, function) for key, item in value.items()}
        if not isinstance(value, MutableMapping):
            return entries
        result = copy.copy(value)
        result.update(entries)
        return result
    if isinstance(value, (list, tuple)):
        items = [map_tensors(item, function) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(
                record, field.name, map_tensors(getattr(value, field.name), function)
            )
        return record
    return value
