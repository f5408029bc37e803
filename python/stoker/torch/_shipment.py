"""What a worker process sends for one batch, and how it makes that."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.utils.data import _DatasetKind, get_worker_info

from stoker._recording.account import Account
from stoker._recording.recorder import lone_renderer
from stoker._recording.rendering import Output
from stoker._recording.session import Session, alive
from stoker._recording.tensors import RecordedTensor, make_real, rows_of
from stoker.torch._fetcher import Habits, RecordingFetcher
from stoker.torch._random_state import Changes, RawState, restore_raw
from stoker.torch._spool import Spool, Ticket


@dataclass
class Shipment:
    batch: Any  # with a ticket, its pickle, in which numbers stand for the recorded tensors
    ticket: Ticket | None = None  # for the recordings
    account: Account | None = None
    records_tensors: bool | None = None  # which spares later workers finding it out
    worker: int = 0
    random_state: RawState | None = None  # the parts that the batch has changed

    def __reduce__(self) -> tuple[Any, ...]:
        return Shipment, tuple(vars(self).values())

    def pin_memory(self) -> Shipment:
        """torch's thread calls this before there is anything to pin."""
        return self


def _rendered(number: int, kind: type) -> Any:
    raise pickle.UnpicklingError("this batch must be opened by its loader")


class _Pickler(ForkingPickler):
    def __init__(self, file: io.BytesIO, session: Session) -> None:
        super().__init__(file)
        self._session = session
        self.outputs: list[Output] = []

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, RecordedTensor):
            return NotImplemented
        if value._memory.real is not None:
            make_real([value])
            return NotImplemented
        self._session.count(rows_of(value), go_into_batch=True)
        self.outputs.append(value._memory.output(value._area))
        return _rendered, (len(self.outputs) - 1, value.stands_for)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, tensors: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._tensors = tensors

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != (__name__, _rendered.__name__):
            return super().find_class(module, name)
        tensors = self._tensors  # not `self`, which holds this function in turn
        return lambda number, kind: of_class(tensors[number], kind)


def of_class(tensor: Any, kind: type) -> Any:
    return tensor if kind is torch.Tensor else tensor.as_subclass(kind)


def unpickle_batch(data: bytes, tensors: list[Any]) -> Any:
    return _Unpickler(data, tensors).load()


class _ShippingFetcher:
    def __init__(self, fetcher: Any, setup: WorkerSetup, worker: int) -> None:
        self._fetcher = RecordingFetcher(fetcher, setup.habits, lone_renderer)
        self._setup = setup
        self._worker = worker
        self._changes = Changes()

    def fetch(self, index: Any) -> Any:
        if self._fetcher.is_resting():
            shipment = Shipment(self._fetcher.as_written(index))
        else:
            account = Account()
            shipment = self._fetcher.fetch(index, account, self._ship)
            shipment.account = account
        shipment.records_tensors = self._setup.habits.records_tensors
        shipment.worker = self._worker
        if self._setup.random_states is not None:
            shipment.random_state = self._changes.since_last()
        return shipment

    def _ship(self, fetched: list[Any], session: Session) -> Shipment:
        """Pickling finds the recorded tensors, in whatever objects `collate_fn` has put them."""
        if not any(memory.views for memory in alive(session.tensors)):
            return Shipment(fetched.pop())
        file = io.BytesIO()
        pickler = _Pickler(file, session)
        pickler.dump(fetched.pop())
        return Shipment(file.getvalue(), self._setup.spool.put(pickler.outputs, self._worker))


class WorkerSetup:
    """The `worker_init_fn` that torch is given. The worker's data set stays the user's own."""

    def __init__(
        self,
        worker_init_fn: Callable[[int], None] | None,
        spool: Spool,
        random_states: dict[int, RawState] | None,
        habits: Habits,
    ) -> None:
        self.worker_init_fn = worker_init_fn
        self.spool = spool
        self.random_states = random_states  # to start from; None if the loader keeps no state
        self.habits = habits

    def __call__(self, worker: int) -> None:
        create = _DatasetKind.create_fetcher
        dataset = get_worker_info().dataset

        def create_fetcher(kind: Any, given: Any, *args: Any) -> Any:
            fetcher = create(kind, given, *args)
            # The data set may have loaders of its own.
            return _ShippingFetcher(fetcher, self, worker) if given is dataset else fetcher

        _DatasetKind.create_fetcher = staticmethod(create_fetcher)
        if self.worker_init_fn is not None:
            self.worker_init_fn(worker)
        restore_raw((self.random_states or {}).get(worker, {}))
