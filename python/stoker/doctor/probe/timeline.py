"""Divides the training thread's time into steps, and times their waits for data.

A step is one update of the weights. Keras says where its steps end. In a loop over a known loader,
a step runs from a fetch to the first fetch after an update, which separates training from
validation and joins the batches of gradient accumulation. In any other loop it runs from update
to update. Where no optimizer is seen, computing the gradients counts as the update.

Short, plain steps take a cheaper path: see `streak`.
"""

from __future__ import annotations

import itertools
import weakref
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from threading import get_ident
from typing import Any, Literal, Protocol, TypeVar

from .clocks import LONG_FETCH, FetchClock, now
from .journal import Journal
from .sources import Describe, Shapes, Source, padding_of, shapes_of
from .streak import Streak, packed

T = TypeVar("T")
MAX_STEPS = 100_000
TRAINING, NO_GRADIENTS, COLLECTING = "training", "no_gradients", "collecting"
_MAX_UPDATES_PER_STEP = 12  # by one optimizer, as a GAN's critic makes several
_MAX_BATCHES_PER_STEP = 512  # beyond this, the optimizer that was seen is not in use
_STEPS_WITH_SHAPES = 16
_STEPS_WITH_PADDING = 3  # these are always warm-up, so they may wait for a GPU
_LONGEST_STEP_OF_STREAK = 0.02

Event = Literal["open", "batch", "end"]
Fetch = tuple[Source, Event, float, float, float]  # with its start, seconds and seconds running


class DeviceTimer(Protocol):
    """Times the steps of an asynchronous device."""

    def batch_arrived(self) -> None: ...
    def step_ended(self, step: int) -> None: ...
    def finish(self) -> None: ...


def fetches_of_step(pending: Sequence[Fetch]) -> list[Fetch]:
    """Of the fetches since the last step, those that fed this one; the rest were validation."""
    batches = Counter(source for source, event, *_ in pending if event == "batch")
    own: list[Fetch] = []
    opened: set[Source] = set()
    for fetch in reversed(pending):
        source, event = fetch[:2]
        is_other_loop = source is not pending[-1][0] and batches[source] > 1
        is_read_ahead = not own and source.is_used  # Accelerate finds the end before the last step
        if (event == "end" and not is_read_ahead) or is_other_loop or source in opened:
            break
        if event == "open":
            opened.add(source)
        own.append(fetch)
    return own[::-1]


class Timeline:
    """Journals each step as the fields of `assemble.steps.Row`."""

    def __init__(self, journal: Journal, after_step: Callable[[int], None]) -> None:
        self.thread = get_ident()
        self.streak = Streak()
        self.steps = 0  # without those of the current streak
        self.state = ""  # of the training thread: TRAINING, NO_GRADIENTS or unknown
        self.is_open = True
        self.is_fetching = False
        self.is_in_fit = False  # a framework is marking the steps
        self.is_muted = False  # a callback is running, so fetches are ignored
        self.is_replaying = False
        self.has_seen_backward = False
        self.has_optimizer = False
        self.needs_shapes = False  # a new shape can make the framework compile
        self.device: DeviceTimer | None = None
        self.before_fetch: Callable[[], None] | None = None
        self.after_fetch: Callable[[], None] | None = None
        self.after_untrained_fetch: Callable[[int], None] | None = None
        self.total_fetch_seconds = 0.0  # in Keras's fit
        self.next_report = 0  # the step from which `after_step` is called
        self.flags = ""
        self.note_batch = journal.guarded("batch shapes", self._note_batch)
        self.sources: weakref.WeakKeyDictionary[Any, Source] = weakref.WeakKeyDictionary()
        self._journal, self._add_entry = journal, journal.entries.append
        self._after_step = after_step
        self._clock = FetchClock()
        self._pending: deque[Fetch] = deque(maxlen=MAX_STEPS)
        self._candidates: dict[Source, float] = {}  # the last fetch time of each unused source
        self._shapes: set[Shapes] = set()
        self._replayed: dict[str, Any] = {}
        self._boundary = self._trained_at = now()
        self._start = self._fetch = self._running = self._closing = self._backward = 0.0
        self._batches = 0
        self._is_trained = self._was_plain = False
        self._updates: dict[Hashable, int] = {}
        self._updaters: set[Hashable] = set()
        self._last_updater: Hashable = None

    def role_of(self, thread: int) -> str:
        if thread != self.thread:
            return "thread"
        return "fetch" if self.is_fetching else "loop"

    def source_of(self, owner: Any, kind: str, describe: Describe) -> Source:
        if (source := self.sources.get(owner)) is None:
            source = self.sources[owner] = Source(kind, owner, describe)
        return source

    def fetch(self, source: Source, event: Event, produce: Callable[[Any], T], owner: Any) -> T:
        """Runs `produce(owner)`, which opens `source` or takes its next batch."""
        streak = self.streak
        if source is not streak.source or not (streak.updates and streak.room) or event != "batch":
            return self._checked_fetch(source, event, produce, owner)
        if (time := now()) > self._clock.due:
            self._clock.read(time)
        streak.rows.append(
            (streak.start, time, streak.fetch, streak.running, streak.backward, streak.trained_at)
        )
        streak.room -= 1
        streak.start, streak.backward, streak.updates = time, 0.0, 0
        self.is_fetching, streak.is_in_loop = True, False
        try:
            return produce(owner)
        except StopIteration:
            event = "end"
            raise
        finally:
            self.is_fetching, streak.is_in_loop = False, streak.source is source
            streak.fetch = streak.running = now() - time
            if streak.fetch >= LONG_FETCH:
                streak.running = self._clock.running(time, streak.fetch)
            if event == "end":
                self._end_streak(event)
                source.describe(self._journal)

    def _begin_streak(self, source: Source) -> None:
        is_watched = self.needs_shapes or self.device or self.before_fetch or self.after_fetch
        is_special = self._start or self.flags or self.is_replaying or self._candidates
        room = self.next_report - self.steps - 1
        is_early = self.steps < _STEPS_WITH_SHAPES
        if len(self._pending) == 1 and room > 0 and not (is_watched or is_special or is_early):
            self.streak.begin(source, room, *self._pending.pop()[2:])

    def _end_streak(self, event: Event = "batch") -> None:
        """Journals the streak's steps, and carries on with its unfinished one."""
        streak = self.streak
        source, rows = streak.source, streak.rows
        if source is None:
            return
        streak.source, streak.rows, streak.is_in_loop = None, [], False
        self._add_entry(("streak", packed(rows)))
        self.steps += len(rows)
        source.fetches += len(rows)
        self._pending.append((source, event, streak.start, streak.fetch, streak.running))
        self._boundary, self._backward = streak.start, streak.backward
        if streak.backward:
            self._is_trained, self._trained_at = True, streak.trained_at
        if streak.updates:
            self._updates[None] = streak.updates

    def _checked_fetch(
        self, source: Source, event: Event, produce: Callable[[Any], T], owner: Any
    ) -> T:
        if not self.is_open or self.is_muted:
            return produce(owner)
        is_timed = not self.is_fetching and get_ident() == self.thread
        follows_streak = self.streak.source is not None
        if is_timed:
            if follows_streak:
                self._end_streak()
            if self._is_trained:
                if self._updates or not self.has_optimizer or self._batches > _MAX_BATCHES_PER_STEP:
                    self.end_step()
                else:
                    self._accumulate()
            elif not self.steps and not self.is_in_fit and self.after_untrained_fetch:
                self.after_untrained_fetch(len(self._pending))
            if self.before_fetch:
                self.before_fetch()
            if self.state == NO_GRADIENTS and self.has_seen_backward and not source.is_used:
                self._pending.append((source, "end", now(), 0.0, 0.0))
                return produce(owner)  # validation, even if it leaves before the end
            if self.is_replaying and event == "batch":
                produce = self._replay(source, produce)
            if (start := now()) > self._clock.due:
                self._clock.read(start)
            self.is_fetching = True
        if not source.is_used:
            self._candidates[source] = now()
        try:
            batch = produce(owner)
        except StopIteration:
            event = "end"
            raise
        finally:
            if is_timed:
                self.is_fetching = False
                seconds = now() - start
                ran = seconds if seconds < LONG_FETCH else self._clock.running(start, seconds)
                self._pending.append((source, event, start, seconds, ran))
            # Stage timers grow as a loader runs, so it is described at growing intervals.
            source.fetches += 1
            if event == "end" or source.fetches >= source.next_description:
                source.describe(self._journal)
        if is_timed and event == "batch":
            if self.needs_shapes or self.steps < _STEPS_WITH_SHAPES:
                self.note_batch(batch)
            if self.device:
                self.device.batch_arrived()
            if self.after_fetch:
                self.after_fetch()
            if self._was_plain and self.has_optimizer and self.is_open and not follows_streak:
                self._begin_streak(source)
        return batch

    def _replay(self, source: Source, produce: Callable[[Any], T]) -> Callable[[Any], T]:
        def repeat(owner: Any) -> T:
            if source.kind not in self._replayed:
                self._replayed[source.kind] = produce(owner)
            batch: T = self._replayed[source.kind]
            return batch

        return repeat

    def _note_batch(self, batch: Any) -> None:
        if self.steps < _STEPS_WITH_PADDING and (padding := padding_of(batch)):
            self._journal.add("padding", padding)
        shapes = shapes_of(batch)
        if shapes and shapes not in self._shapes and len(self._shapes) < 10_000:
            self._shapes.add(shapes)
            self.flags += "s"
            self._journal.add("shapes", (self.steps, shapes))

    @property
    def is_fed(self) -> bool:
        """Whether a known loader gave this step a batch."""
        if not self._pending:
            return self._batches > 0
        source, event = self._pending[-1][:2]
        return event != "end" or source.is_used

    def mark_trained(self, backward_seconds: float = 0.0) -> None:
        """Gradients were computed, which the caller may have timed."""
        if self.streak.source:
            if self.streak.backward and not backward_seconds:
                return
            self._end_streak()
        if backward_seconds:
            self._backward += backward_seconds
            self.has_seen_backward = True
            self._trained_at = now()
        if not self.is_in_fit:
            self.thread = get_ident()
            self._is_trained = True

    def mark_update(self, updater: Hashable) -> None:
        """An optimizer, or a line that computes gradients, has updated the weights."""
        if self.streak.source:
            self._end_streak()
        if not self._is_trained and not self._batches:
            return
        self._trained_at = now()
        updates = self._updates[updater] = self._updates.get(updater, 0) + 1
        if updates > _MAX_UPDATES_PER_STEP:
            self._last_updater = updater
        elif (self._pending and self._pending[-1][1] == "batch") or self.is_fed:
            return
        elif updater not in self._updaters:
            # Of several that take turns, the one that appeared last ends each round.
            self._updaters.add(updater)
            self._last_updater = updater
            if len(self._updaters) > 1:
                return
        if updater == self._last_updater:
            self.end_step()
            for listener in (self.before_fetch, self.after_fetch):
                if listener and self.is_open:
                    listener()

    def begin_epoch(self) -> None:
        self._end_streak()
        self._pending.clear()
        self._boundary = now()
        self.flags = "e"

    def end_step(self) -> None:
        if not self.is_open:
            return
        end, pending, self._was_plain = now(), self._pending, False
        is_special = self._start or self.flags or self.is_replaying or self._candidates
        if is_special or not self.steps or len(pending) > 1:
            self._write_step(end)
        elif not pending:
            self._write_plain_step(self._boundary, end, 0.0, 0.0)
        elif pending[0][1] == "batch":
            _, _, start, fetch, running = pending.pop()
            self._write_plain_step(self._boundary if self.is_in_fit else start, end, fetch, running)
            self._was_plain = end - start < _LONGEST_STEP_OF_STREAK and not self.is_in_fit
        else:
            self._write_step(end)
        if self.device:
            self.device.step_ended(self.steps - 1)
        if self.steps >= self.next_report:
            self._after_step(self.steps)
        self._boundary = end

    def _accumulate(self) -> None:
        self._take_fetches()
        self._is_trained = False
        if self.device:
            self.device.step_ended(self.steps)

    def _take_fetches(self) -> None:
        """Adds the pending fetches that fed the model to the step."""
        pending = list(self._pending)
        self._pending.clear()
        own = pending if self.is_in_fit else fetches_of_step(pending)
        if not own:
            return
        last = own[-1][0]
        if not self._start and not self.is_in_fit:
            self._start = own[0][2]
        for source, event, _, seconds, _ in pending[: len(pending) - len(own)]:
            if event == "end" and source.kind == last.kind and source.is_used:
                self.flags += "e"
                self._closing += seconds if source is last else 0.0
        for source, event, _, seconds, running in own:
            self._fetch += seconds
            self._running += running
            if event == "open":
                self.flags += "e"
            elif event == "batch" and source is last:
                self._batches += 1

    def _write_plain_step(self, start: float, end: float, fetch: float, running: float) -> None:
        after = end - self._trained_at if self._trained_at > start else 0.0
        self._add_entry(("step", (start, end, fetch, running, self._backward, 0, "", after)))
        self.steps += 1
        self.total_fetch_seconds += fetch
        self._updates.clear()
        self._backward, self._is_trained = 0.0, False

    def _write_step(self, end: float) -> None:
        self._take_fetches()
        start = self._start or self._boundary
        if not self._start and not self.is_in_fit and not self.steps:
            start = end - self._backward  # nothing else separates this step from the start-up
        after = end - self._trained_at if self._trained_at > start else 0.0
        flags = self.flags + "r" if self.is_replaying else self.flags
        times = (start, end, self._fetch, self._running, self._backward, self._closing)
        self._journal.add("step", (*times, flags, after, 1 if self.is_in_fit else self._batches))
        if self._candidates:
            self._note_sources(start if self._start or self.is_in_fit else end)
        self.steps += 1
        self.total_fetch_seconds += self._fetch
        self._updates.clear()
        self._start = self._fetch = self._running = self._closing = self._backward = 0.0
        self._batches, self._is_trained, self.flags = 0, False, ""

    def _note_sources(self, since: float) -> None:
        candidates, self._candidates = self._candidates, {}
        for source, fetched in list(candidates.items()):
            if fetched >= since and not source.is_used:
                source.is_used = True
                self._journal.add("used", source.serial)

    def abandon(self) -> None:
        self.is_open = False
        self._end_streak()

    def close(self) -> None:
        self.abandon()
        if not self.steps and not self.has_seen_backward:
            self._take_fetches_for_steps()
        if self.device:
            self.device.finish()

    def _take_fetches_for_steps(self) -> None:
        """Without backward passes, as in inference, each fetch of the busiest loader is a step."""
        pending = list(self._pending)
        if not pending:
            return
        kind = Counter(source.kind for source, *_ in pending).most_common(1)[0][0]
        counts = Counter(source for source, *_ in pending if source.kind == kind)
        longest = max(counts.values())
        self._pending.clear()
        self._journal.add("fact", ("steps_are_fetches", True))
        self._candidates = {s: t for s, t in self._candidates.items() if counts[s] * 2 > longest}
        for fetch, following in itertools.pairwise(pending):
            if counts[fetch[0]] * 2 > longest:
                self._pending.append(fetch)
                if fetch[1] == "batch":
                    self._write_step(following[2])
