"""Where a loader is in its stream of batches, and where its next iteration starts.

`cursor` is what a saved state holds, and `start` is where the next `for` loop begins. They differ
inside an epoch: a resumed loader finishes the epoch, but a new loop begins the next one.

A *look* takes one batch to inspect it, and must not use up an epoch. The loader cannot always tell
a look from a loop's first batch, so an iteration is a *trial* until it takes a second one.
"""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass

Cursor = tuple[int, int]  # the epoch, and the position in its global stream


@dataclass(eq=False)
class Iteration:
    """Only its iterator holds it, so a weak reference shows whether the iterator is alive."""

    earlier_trial: _Trial | None  # the one that was open when the iterator was made
    statement: object = None  # the `for` statement that drives it, if there is one
    generation: int = 0
    steps: int = 0
    is_finished: bool = False


@dataclass(frozen=True, eq=False)
class _Trial:
    """An iteration that has given only one batch so far, and so may be a look."""

    iteration: weakref.ref[Iteration]
    epoch: int
    following: Cursor
    statement: object


class Position:
    """An iteration that stops early uses up its epoch, and an endless stream continues.

    A look does not count. `next(iter(loader))` is known to be one, and has a cursor of its own.
    Any other iteration is on trial until its second batch: it counts only while its iterator is
    alive. Only the first of several such in a row is forgiven, as the others are short epochs,
    and not even that one if the same `for` statement runs again.
    """

    def __init__(self, is_endless: bool, epoch: int = 0) -> None:
        self._is_endless = is_endless
        self._lock = threading.RLock()
        self._generation = 0  # iterations of an earlier one no longer move the position
        self._loop: weakref.ref[Iteration] | None = None
        self._cursor = self.start = (epoch, 0)
        self._trial: _Trial | None = None
        self._next_look: Cursor | None = None
        self._looks = 0
        self.has_moved = False
        self.was_chosen = epoch != 0  # by the user, so that a framework must not overrule it

    @property
    def cursor(self) -> Cursor:
        """The first batch that has not been delivered."""
        with self._lock:
            if self._trial and self._trial.iteration() and not self._is_in_loop():
                return self._trial.following
            return self._cursor

    def load(self, cursor: Cursor, next_look: Cursor | None = None) -> None:
        with self._lock:
            self._generation += 1
            self._cursor = self.start = cursor
            self._loop = self._trial = None
            self._next_look, self._looks = next_look, 2 if next_look else 0
            self.has_moved, self.was_chosen = False, True

    def set_epoch(self, epoch: int) -> None:
        with self._lock:
            if epoch != self._cursor[0]:
                generation, trial = self._generation, self._trial
                self.load((epoch, 0))
                if trial and trial.epoch == epoch:  # a loop that has just begun names its epoch
                    self._generation, self._trial = generation, trial
            elif epoch != self.start[0]:
                self.start = (epoch, 0)
                if not self._is_in_loop():
                    self._cursor = self.start
            if self._trial and not self._trial.iteration():
                self._trial = None
            self._next_look, self._looks = None, 0
            self.was_chosen = True

    def new_iteration(self) -> Iteration:
        return Iteration(self._trial)

    def begin(self, iteration: Iteration, statement: object) -> Cursor:
        with self._lock:
            iteration.statement = statement
            if trial := self._trial:
                # In zip(loader, loader) the first iterator is no look, so the second must differ.
                is_zipped = trial is not iteration.earlier_trial
                is_repeated = statement is not None and statement == trial.statement
                if is_zipped or (is_repeated and not self._is_in_loop()):
                    self.move(trial.following, trial.epoch)
            iteration.generation = self._generation
            return self.start

    def step(self, iteration: Iteration, epoch: int, following: Cursor, is_sure: bool) -> None:
        """Notes that a batch of `epoch` was delivered. `is_sure` rules out a look."""
        with self._lock:
            iteration.steps += 1
            if iteration.generation != self._generation:
                return
            if is_sure or iteration.steps > 1:
                self._trial = None
            elif self._trial is None or self._is_in_loop():
                self._trial = _Trial(weakref.ref(iteration), epoch, following, iteration.statement)
                return
            self._loop = weakref.ref(iteration)
            self.move(following, epoch)

    def move(self, following: Cursor, epoch: int) -> None:
        """Counts the batches of `epoch` that come before `following` as delivered."""
        with self._lock:
            start = following if self._is_endless else max(self.start, (epoch + 1, 0))
            if start != self.start:
                self.start, self._next_look = start, None
            self._cursor = following if following[0] == epoch else start
            self._looks = 0
            self.has_moved = True

    @property
    def next_look(self) -> Cursor:
        return self._next_look or self.start

    def note_look(self, next_look: Cursor) -> None:
        with self._lock:
            self._next_look = next_look
            self._looks += 1

    def look_to_save(self, is_first_state: bool) -> Cursor | None:
        """Returns the next look's cursor, if the program trains by calling `next(iter(loader))`.

        A single look, or looks inside a loop, must not change the saved state.
        """
        with self._lock:
            only_looked = is_first_state and not (self.has_moved or self.was_chosen)
            is_drawing = self._looks > (0 if only_looked else 1) and not self._is_in_loop()
            return self._next_look if is_drawing else None

    def _is_in_loop(self) -> bool:
        loop = self._loop() if self._loop else None
        return loop is not None and not loop.is_finished
