"""Cuts the training thread's time into steps, and times their waits for data.

Keras says where its steps end. Elsewhere a step runs from fetching a batch to fetching the next,
provided that a backward pass lies between: that tells training from validation.
"""

from __future__ import annotations

import enum
import itertools
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from .clocks import now
from .journal import Journal
from .sources import Shapes, Source, shapes_of

T = TypeVar("T")
MOST_STEPS = 100_000
_MOST_UPDATES_PER_BATCH = 12


class Event(enum.Enum):
    OPEN = enum.auto()
    BATCH = enum.auto()
    END = enum.auto()


class Fetch(NamedTuple):
    source: Source
    event: Event
    start: float
    seconds: float
    running: float


class DeviceTimer(Protocol):
    """Follows a device that works behind the host's back."""

    def batch_arrived(self) -> None: ...
    def step_ended(self, step: int) -> None: ...
    def finish(self) -> None: ...


def fetches_of_step(pending: Sequence[Fetch]) -> list[Fetch]:
    """Of the fetches since the last step, those that fed this one; the rest were validation."""
    batches = Counter(fetch.source for fetch in pending if fetch.event is Event.BATCH)
    own: list[Fetch] = []
    opened: set[Source] = set()
    for fetch in reversed(pending):
        is_other_loop = fetch.source is not pending[-1].source and batches[fetch.source] > 1
        if fetch.event is Event.END or is_other_loop or fetch.source in opened:
            break
        if fetch.event is Event.OPEN:
            opened.add(fetch.source)
        own.append(fetch)
    return own[::-1]


class Timeline:
    """Journals each step as `(start, end, fetch, fetch running, backward, closing, flags)`.

    `closing` is the time that the loader took to end the previous epoch. Flags are letters:
    e opens an epoch, s has a new shape, w is warm-up, r is replayed.
    """

    def __init__(self, journal: Journal, after_step: Callable[[int], None]) -> None:
        self.thread = threading.get_ident()
        self.steps = 0
        self.is_open = True
        self.is_fetching = False
        self.is_framed = False  # a framework is marking the steps
        self.is_muted = False  # a callback is running, and its fetches are its own business
        self.is_replaying = False
        self.has_seen_backward = False
        self.device: DeviceTimer | None = None
        self.before_fetch: Callable[[], None] | None = None
        self.after_fetch: Callable[[], None] | None = None
        self.after_untrained_fetch: Callable[[int], None] | None = None
        self.total_fetch_seconds = 0.0
        self.flags = ""
        self.note_batch = journal.guarded("batch shapes", self._note_batch)
        self._journal = journal
        self._after_step = after_step
        self._pending: deque[Fetch] = deque(maxlen=MOST_STEPS)
        self._touched: set[Source] = set()
        self._used: set[int] = set()
        self._shapes: set[Shapes] = set()
        self._replayed: dict[str, Any] = {}
        self._boundary = now()
        self._backward = 0.0
        self._is_trained = False
        self._updates: Counter[int] = Counter()

    def role_of(self, thread: int) -> str:
        if thread != self.thread:
            return "thread"
        return "fetch" if self.is_fetching else "loop"

    def fetch(self, source: Source, event: Event, produce: Callable[[], T]) -> T:
        """Runs `produce`, which opens `source` or takes its next batch."""
        if not self.is_open or self.is_muted:
            return produce()
        if self.is_fetching or threading.get_ident() != self.thread:
            return self._fetch_untimed(source, event, produce)
        if self._is_trained:
            self.end_step()
        elif not self.steps and not self.is_framed and self.after_untrained_fetch:
            self.after_untrained_fetch(len(self._pending))
        if self.before_fetch:
            self.before_fetch()
        if self.is_replaying and event is Event.BATCH:
            produce = self._replay(source, produce)
        start, running = now(), time.thread_time()
        self.is_fetching = True
        try:
            batch = self._fetch_untimed(source, event, produce)
        except StopIteration:
            event = Event.END
            raise
        finally:
            self.is_fetching = False
            running = time.thread_time() - running
            self._pending.append(Fetch(source, event, start, now() - start, running))
        if event is Event.BATCH:
            self.note_batch(batch)
            if self.device:
                self.device.batch_arrived()
            if self.after_fetch:
                self.after_fetch()
        return batch

    def _fetch_untimed(self, source: Source, event: Event, produce: Callable[[], T]) -> T:
        source.last_fetched = now()
        self._touched.add(source)
        try:
            batch = produce()
        except StopIteration:
            source.count_fetch(self._journal, exhausted=True)
            raise
        source.count_fetch(self._journal, exhausted=False)
        return batch

    def _replay(self, source: Source, produce: Callable[[], T]) -> Callable[[], T]:
        def repeat() -> T:
            if source.kind not in self._replayed:
                self._replayed[source.kind] = produce()
            batch: T = self._replayed[source.kind]
            return batch

        return repeat

    def _note_batch(self, batch: Any) -> None:
        shapes = shapes_of(batch)
        if shapes and shapes not in self._shapes and len(self._shapes) < 10_000:
            self._shapes.add(shapes)
            self.flags += "s"
            self._journal.add("shapes", (self.steps, shapes))

    def mark_trained(self, backward_seconds: float = 0.0) -> None:
        self._backward += backward_seconds
        self.has_seen_backward |= backward_seconds > 0
        if not self.is_framed:
            self.thread = threading.get_ident()
            self._is_trained = True

    def mark_update(self, optimizer: int) -> None:
        """Weights were updated. That ends the step of a loop which uses no known loader."""
        if self._is_trained:
            self._updates[optimizer] += 1
            if not self._pending or self._updates[optimizer] > _MOST_UPDATES_PER_BATCH:
                self.end_step()
                for listener in (self.before_fetch, self.after_fetch):
                    if listener and self.is_open:
                        listener()

    def begin_epoch(self) -> None:
        self._pending.clear()
        self._boundary = now()
        self.flags = "e"

    def end_step(self) -> None:
        if not self.is_open:
            return
        self._write_step(now())
        if self.device:
            self.device.step_ended(self.steps - 1)
        self._after_step(self.steps)
        self._boundary = now()

    def _write_step(self, end: float) -> None:
        pending = list(self._pending)
        own = pending if self.is_framed or len(pending) == 1 else fetches_of_step(pending)
        start = own[0].start if own and not self.is_framed else self._boundary
        if not own and not self.is_framed and not self.steps:
            start = end - self._backward  # nothing else tells this step from the start-up
        closing = 0.0
        for fetch in pending:
            if fetch.event is Event.END and own and fetch.source.kind == own[-1].source.kind:
                self.flags += "e"
                closing += fetch.seconds if fetch.source is own[-1].source else 0.0
        if any(fetch.event is Event.OPEN for fetch in own):
            self.flags += "e"
        seconds = sum(fetch.seconds for fetch in own)
        running = sum(fetch.running for fetch in own)
        flags = self.flags + "r" * self.is_replaying
        self._journal.add("step", (start, end, seconds, running, self._backward, closing, flags))
        self._note_sources(start)
        self.steps += 1
        self.total_fetch_seconds += seconds
        self._pending.clear()
        self._updates.clear()
        self._backward, self._is_trained, self.flags = 0.0, False, ""

    def _note_sources(self, since: float) -> None:
        touched, self._touched = self._touched, set()
        for source in list(touched):
            if source.last_fetched >= since and source.serial not in self._used:
                self._used.add(source.serial)
                self._journal.add("used", source.serial)

    def close(self) -> None:
        self.is_open = False
        if not self.steps:
            self._take_fetches_for_steps()
        if self.device:
            self.device.finish()

    def _take_fetches_for_steps(self) -> None:
        """With no backward pass to go by, as in a JAX loop, the busiest loader marks the steps."""
        pending = list(self._pending)
        if not pending:
            return
        kind = Counter(fetch.source.kind for fetch in pending).most_common(1)[0][0]
        counts = Counter(fetch.source for fetch in pending if fetch.source.kind == kind)
        longest = max(counts.values())
        self._pending.clear()
        self._journal.add("fact", ("steps_are_fetches", True))
        self._touched = {source for source in self._touched if counts[source] * 2 > longest}
        for fetch, following in itertools.pairwise(pending):
            if counts[fetch.source] * 2 > longest:
                self._pending.append(fetch)
                if fetch.event is Event.BATCH:
                    self._write_step(following.start)
