"""torch's own iterators, which keep its order, seeds and workers, with the engine added."""

from __future__ import annotations

import itertools
from typing import Any

from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter, _SingleProcessDataLoaderIter

from stoker._recording.recorder import prepare_hooks
from stoker.torch._delivery import Delivery, Engine
from stoker.torch._fetcher import Habits, RecordingFetcher
from stoker.torch._progress import Progress
from stoker.torch._receiver import Receiver
from stoker.torch._shipment import Shipment, WorkerSetup
from stoker.torch._spool import Spool


class _Resumable:
    """What both iterators do about the loader's state, if it keeps one."""

    _engine: Engine
    _progress: Progress | None
    _sampler_iter: Any
    _next_batch: Any
    _to_replay = 0

    def _start_epoch(self) -> int:
        """Returns the number of index lists to leave out."""
        if self._progress is None:
            return 0
        batches = self._progress.start_epoch()
        self._to_replay = batches if self._progress.replays else 0
        return batches - self._to_replay

    def _skip_indices(self, count: int) -> None:
        for index in itertools.islice(self._sampler_iter, count):
            self._note_index(index)

    def _note_index(self, index: Any) -> Any:
        if self._progress is not None and self._progress.first_indices is None:
            self._progress.note_first_indices(index)
        return index

    def _next_data(self) -> Any:
        progress = self._progress
        try:
            if progress is not None and self._to_replay:
                while self._to_replay:
                    self._to_replay -= 1
                    self._next_batch()
                progress.caught_up()
            batch = self._next_batch()
        except StopIteration:
            self._engine.end_epoch()
            if progress is not None:
                progress.is_finished, progress.resumed = True, None
            raise
        except Exception:
            if progress is not None:  # the loop may go on after a batch that failed
                progress.note_batch()
            raise
        if progress is not None:
            progress.note_batch()
        self._engine.note_batch()
        return batch


class LocalIterator(_Resumable, _SingleProcessDataLoaderIter):  # type: ignore[misc]
    def __init__(self, loader: Any, engine: Engine, progress: Progress | None) -> None:
        self._engine, self._progress = engine, progress
        super().__init__(loader)
        self._delivery = Delivery(engine, self._pin_memory)
        self._fetcher = RecordingFetcher(self._dataset_fetcher, engine.habits, engine.renderer)
        self._has_started = False

    def _next_data(self) -> Any:
        if not self._has_started:
            self._has_started = True
            if (skipped := self._start_epoch()) and self._progress is not None:
                self._skip_indices(skipped)
                self._progress.caught_up()
        return super()._next_data()

    def _next_batch(self) -> Any:
        index = self._note_index(self._next_index())
        if self._fetcher.is_resting():
            self._engine.account.rested_batches += 1
            batch = self._fetcher.as_written(index)
        else:
            batch = self._fetcher.fetch(index, self._engine.account, self._delivery.finish_here)
        return self._delivery.place(batch)


class _WithSetup:
    """The loader as torch's iterator should see it."""

    def __init__(self, loader: Any, setup: WorkerSetup) -> None:
        self._loader = loader
        self.worker_init_fn = setup

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class WorkerIterator(_Resumable, _MultiProcessingDataLoaderIter):  # type: ignore[misc]
    _receiver: Receiver | None = None
    _data_queue: Any

    def __init__(self, loader: Any, engine: Engine, progress: Progress | None) -> None:
        self._engine, self._progress = engine, progress
        self._to_skip = 0
        prepare_hooks()
        spool = Spool(loader.num_workers)
        setup = WorkerSetup(
            loader.worker_init_fn,
            spool,
            progress.workers if progress else None,
            Habits(engine.habits.records_tensors),
        )
        super().__init__(_WithSetup(loader, setup))
        works_ahead = self._pin_memory or engine.device is not None
        delivery = Delivery(engine, self._pin_memory)
        self._data_queue = self._receiver = Receiver(self._data_queue, spool, delivery, works_ahead)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        skipped = self._to_skip = self._start_epoch()
        super()._reset(loader, first_iter)
        if skipped and self._progress is not None:
            self._progress.caught_up()

    def _next_index(self) -> Any:
        if skipped := self._to_skip:
            self._to_skip = 0
            self._skip_indices(skipped)
            # Each batch must go to the worker whose generators it would have had.
            for _ in range(skipped % self._num_workers):
                next(self._worker_queue_idx_cycle)
        return self._note_index(super()._next_index())

    def _next_batch(self) -> Any:
        shipment: Shipment = _MultiProcessingDataLoaderIter._next_data(self)
        if shipment.account is None:
            self._engine.account.rested_batches += 1
        else:
            self._engine.account.add(shipment.account)
            self._engine.habits.note_bypasses(shipment.records_tensors)
        if shipment.random_state and self._progress is not None:
            self._progress.workers.setdefault(shipment.worker, {}).update(shipment.random_state)
        return shipment.batch

    def _shutdown_workers(self) -> None:
        if self._receiver is not None:
            self._receiver.stop()
        super()._shutdown_workers()
