"""Divides the training thread's time into steps, and times their waits for data.

Keras says where its steps end. Elsewhere a step runs from fetching a batch to fetching the next,
provided that a backward pass lies between: that separates training from validation.

The model has just evicted the CPU caches, so each function call here costs a few microseconds.
The usual path, with one fetch for each step, therefore makes few calls.
"""

from __future__ import annotations

import itertools
import threading
import time
import weakref
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from .clocks import now
from .journal import Journal
from .sources import Describe, Shapes, Source, shapes_of

T = TypeVar("T")
MAX_STEPS = 100_000
_MAX_UPDATES_PER_BATCH = 12


Event = Literal["open", "batch", "end"]


class Fetch(NamedTuple):
    source: Source
    event: Event
    start: float
    seconds: float
    running: float


class DeviceTimer(Protocol):
    """Times the steps of an asynchronous device."""

    def batch_arrived(self) -> None: ...
    def step_ended(self, step: int) -> None: ...
    def finish(self) -> None: ...


def fetches_of_step(pending: Sequence[Fetch]) -> list[Fetch]:
    """Of the fetches since the last step, those that fed this one; the rest were validation."""
    batches = Counter(fetch.source for fetch in pending if fetch.event == "batch")
    own: list[Fetch] = []
    opened: set[Source] = set()
    for fetch in reversed(pending):
        is_other_loop = fetch.source is not pending[-1].source and batches[fetch.source] > 1
        if fetch.event == "end" or is_other_loop or fetch.source in opened:
            break
        if fetch.event == "open":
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
        self.is_in_fit = False  # a framework is marking the steps
        self.is_muted = False  # a callback is running, so fetches are ignored
        self.is_replaying = False
        self.has_seen_backward = False
        self.device: DeviceTimer | None = None
        self.before_fetch: Callable[[], None] | None = None
        self.after_fetch: Callable[[], None] | None = None
        self.after_untrained_fetch: Callable[[int], None] | None = None
        self.total_fetch_seconds = 0.0
        self.flags = ""
        self.note_batch = journal.guarded("batch shapes", self._note_batch)
        self.sources: weakref.WeakKeyDictionary[Any, Source] = weakref.WeakKeyDictionary()
        self._journal = journal
        self._after_step = after_step
        self._pending: deque[Fetch] = deque(maxlen=MAX_STEPS)
        self._candidates: dict[Source, float] = {}  # the last fetch time of each unused source
        self._shapes: set[Shapes] = set()
        self._replayed: dict[str, Any] = {}
        self._boundary = now()
        self._backward = 0.0
        self._is_trained = False
        self._updates: dict[int, int] = {}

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
        if not self.is_open or self.is_muted:
            return produce(owner)
        is_timed = not self.is_fetching and threading.get_ident() == self.thread
        if is_timed:
            if self._is_trained:
                self.end_step()
            elif not self.steps and not self.is_in_fit and self.after_untrained_fetch:
                self.after_untrained_fetch(len(self._pending))
            if self.before_fetch:
                self.before_fetch()
            if self.is_replaying and event == "batch":
                produce = self._replay(source, produce)
            start, running = now(), time.thread_time()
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
                running = time.thread_time() - running
                self._pending.append(Fetch(source, event, start, now() - start, running))
            # Stage timers grow as a loader runs, so it is described at doubling intervals.
            source.fetches += 1
            if event == "end" or source.fetches & (source.fetches - 1) == 0:
                source.describe(self._journal)
        if is_timed and event == "batch":
            self.note_batch(batch)
            if self.device:
                self.device.batch_arrived()
            if self.after_fetch:
                self.after_fetch()
        return batch

    def _replay(self, source: Source, produce: Callable[[Any], T]) -> Callable[[Any], T]:
        def repeat(owner: Any) -> T:
            if source.kind not in self._replayed:
                self._replayed[source.kind] = produce(owner)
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
        if not self.is_in_fit:
            self.thread = threading.get_ident()
            self._is_trained = True

    def mark_update(self, optimizer: int) -> None:
        """Weights were updated. That ends the step of a loop which uses no known loader."""
        if self._is_trained:
            updates = self._updates[optimizer] = self._updates.get(optimizer, 0) + 1
            if not self._pending or updates > _MAX_UPDATES_PER_BATCH:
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
        own = pending if self.is_in_fit or len(pending) == 1 else fetches_of_step(pending)
        start = own[0].start if own and not self.is_in_fit else self._boundary
        if not own and not self.is_in_fit and not self.steps:
            start = end - self._backward  # nothing else separates this step from the start-up
        flags = self.flags + "r" * self.is_replaying
        seconds = running = closing = 0.0
        for source, event, _, elapsed, _ in pending:
            if event == "end" and own and source.kind == own[-1].source.kind:
                flags += "e"
                closing += elapsed if source is own[-1].source else 0.0
        for _, event, _, elapsed, ran in own:
            seconds, running = seconds + elapsed, running + ran
            flags += "e" * (event == "open")
        self._journal.add("step", (start, end, seconds, running, self._backward, closing, flags))
        if self._candidates:
            self._note_sources(start)
        self.steps += 1
        self.total_fetch_seconds += seconds
        self._pending.clear()
        self._updates.clear()
        self._backward, self._is_trained, self.flags = 0.0, False, ""

    def _note_sources(self, since: float) -> None:
        candidates, self._candidates = self._candidates, {}
        for source, fetched in list(candidates.items()):
            if fetched >= since and not source.is_used:
                source.is_used = True
                self._journal.add("used", source.serial)

    def close(self) -> None:
        self.is_open = False
        if not self.steps:
            self._take_fetches_for_steps()
        if self.device:
            self.device.finish()

    def _take_fetches_for_steps(self) -> None:
        """Without backward passes, as in a JAX loop, each fetch of the busiest loader is a step."""
        pending = list(self._pending)
        if not pending:
            return
        kind = Counter(fetch.source.kind for fetch in pending).most_common(1)[0][0]
        counts = Counter(fetch.source for fetch in pending if fetch.source.kind == kind)
        longest = max(counts.values())
        self._pending.clear()
        self._journal.add("fact", ("steps_are_fetches", True))
        self._candidates = {s: t for s, t in self._candidates.items() if counts[s] * 2 > longest}
        for fetch, following in itertools.pairwise(pending):
            if counts[fetch.source] * 2 > longest:
                self._pending.append(fetch)
                if fetch.event == "batch":
                    self._write_step(following.start)
