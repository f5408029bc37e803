from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from stoker._errors import UsageError
from stoker._loader.position import Cursor
from stoker._loader.trainers import find_trainer

if TYPE_CHECKING:
    from stoker._loader.loader import Loader


class EpochIterator:
    """One iteration of a loader. It has its own cursor, so that a look cannot disturb a loop."""

    def __init__(self, loader: Loader, is_look: bool) -> None:
        self._loader = loader
        self._is_look = is_look
        self._iteration = loader._position.new_iteration()
        self._lock = threading.Lock()
        self._has_started = False
        self._cursor: Cursor | None = None
        self._epoch = 0
        self._is_for_trainer = self._is_read_ahead = False

    def __iter__(self) -> EpochIterator:
        return self

    def __next__(self) -> Any:
        with self._lock:
            # This waits for the first batch, because Lightning calls set_epoch() after iter().
            if not self._has_started:
                self._start()
            cursor = self._cursor
            own = cursor and self._skip(cursor, self._loader._share.worker)
            if cursor is None or own is None:
                self._finish()
                raise StopIteration
            # As with a DataLoader, a batch that fails is passed, unless trying again may help.
            self._cursor = self._skip(cursor, self._loader._share.workers)
            try:
                batch = self._loader._next_batch(own, moves=False)
            except (KeyboardInterrupt, TimeoutError, UsageError):
                self._cursor = cursor
                raise
            except StopIteration as error:
                raise UsageError("a function in the pipeline raised StopIteration.") from error
            self._count(cursor)
            return self._loader._hand_over(batch, is_last=self._cursor is None)

    def _start(self) -> None:
        loader = self._loader
        loader._prepare(is_look=self._is_look)
        start = loader._position.begin(self._iteration)
        if self._is_look:
            start = loader._position.next_look
        self._epoch = start[0]
        self._cursor = None if loader._core.size() == 0 else start
        if trainer := find_trainer():  # and not a callback, which may only be looking
            self._is_for_trainer, self._is_read_ahead = True, trainer.reads_ahead()
        self._has_started = True

    def _skip(self, start: Cursor, batches: int) -> Cursor | None:
        cursor: Cursor | None = start
        for _ in range(batches):
            cursor = cursor and self._loader._core.after(cursor)
        return cursor

    def _count(self, cursor: Cursor) -> None:
        position = self._loader._position
        if self._is_look:
            position.note_look(self._look_after(cursor))
            self._is_look = False  # in case it goes on after all
        elif self._is_read_ahead:  # the batch just given is trained on only after the next is
            position.step(self._iteration, self._epoch, cursor, is_sure=True)
        else:
            following = self._cursor or (self._epoch + 1, 0)
            position.step(self._iteration, self._epoch, following, self._is_for_trainer)

    def _finish(self) -> None:
        if not self._iteration.is_finished and self._loader._core.size() != 0:
            end = (self._epoch + 1, 0)
            self._loader._position.step(self._iteration, self._epoch, end, is_sure=True)
            self._loader._end_iteration()
        self._iteration.is_finished = True

    def _look_after(self, cursor: Cursor) -> Cursor:
        """As from a DataLoader: another full batch if shuffled, and otherwise the first again."""
        info = self._loader._placed_info
        following = self._cursor
        if following and info.samples is not None:
            is_short = info.samples - following[1] < following[1] - cursor[1]
            if is_short or not info.is_shuffled:
                following = None
        return following or (self._epoch + 1, 0)
