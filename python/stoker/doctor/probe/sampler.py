"""Samples the Python stack of every thread of this process.

A background thread wakes at random intervals and records each thread's stack, with the CPU time
and the run-queue time that the thread has gained. Wall time beyond those two was spent blocked.
"""

from __future__ import annotations

import contextlib
import gc
import random
import threading
from collections import deque
from collections.abc import Callable, Set
from time import thread_time

from .clocks import TIME_PER_COST, ThreadClock, now
from .frames import DEEPEST_STACK, StackTable, rewound
from .journal import Journal
from .memory import resident_bytes
from .switching import PROMPT, SHORT, SwitchInterval, sharpen_timers
from .threads import Place, can_read_stacks, cpu_clock_ids, current_stacks
from .timeline import COLLECTING, TRAINING, Timeline

_FIRST_INTERVAL = 0.02
_SAMPLES_TO_DOUBLE_INTERVAL = 600  # long runs need a lower rate, and stay small
_FREE_SAMPLES = 25  # a short run needs these whatever they cost
_EAGER_SAMPLES = 300  # enough for a verdict; after these, sampling limits its own cost further
_BUDGET, _LEAST_BUDGET = 0.015, 0.004  # shares of the time, for the hooks and sampling together
_HOOKS_PER_STEP = 35e-6
_SAMPLES_PER_FLUSH = 12
_LATE = 0.003
_LONG_HOLD, _SAMPLES_AFTER_LONG_HOLD = 0.06, 5
_SAMPLES_PER_QUEUE_READ = 5  # it is slow to read, so it is read seldom unless there is contention


def _microseconds(wall: float, running: float, queueing: float) -> tuple[int, int, int]:
    return int(wall * 1e6), int(running * 1e6), int(queueing * 1e6)


class Ticks:
    """Schedules samples at random intervals, so that they cannot lock onto the loop's rhythm.

    A call that holds the GIL delays a sample. That sample counts for every tick that it missed,
    and the next stays on schedule. Otherwise the code after such a call would seldom be sampled.
    """

    def __init__(self, start: float, interval: float) -> None:
        self._jitter = random.Random()
        self._last, self.due = start, start + interval

    def take(self, time: float, interval: float) -> float:
        """Returns the seconds that a sample taken at `time` counts for."""
        first, time = self._last, max(time, self.due)
        while self.due <= time:
            self._last = self.due
            self.due += interval * self._jitter.uniform(0.5, 1.5)
        return self._last - first


class _Thread:
    def __init__(self, clock_id: int | None) -> None:
        self.clock = ThreadClock(clock_id)
        self._running, self._queueing = self.clock.running(), self.clock.queueing()
        self._last_seen = now()
        self._since_queue_read, self._is_contended = 0, True
        self.stack: int | None = None

    def advance(self, time: float, wall: float, gap: float, is_late: bool) -> tuple[float, float]:
        """Returns the seconds of `wall` that the thread ran and queued, at its recent rates.

        The last sample was `gap` ago, but a native thread is only seen while it runs Python.
        If the sample is late, the thread's CPU time is likely that of the call which delayed it.
        """
        share = wall / max(gap if is_late else time - self._last_seen, gap, 1e-9)
        self._last_seen = time
        running = self.clock.running()
        if running == self._running:
            return 0.0, 0.0
        ran, self._running = share * (running - self._running), running
        ran = min(ran, wall) if is_late else ran
        self._since_queue_read += 1
        if self._since_queue_read < _SAMPLES_PER_QUEUE_READ and not self._is_contended:
            return ran, 0.0
        before, self._queueing = self._queueing, self.clock.queueing()
        queued = share * max(0.0, self._queueing - before)
        self._since_queue_read, self._is_contended = 0, queued > 0.1 * wall
        return ran, queued


class Sampler:
    """Journals `(time, role, stack, wall, running, queueing, state, device)`, and the memory."""

    def __init__(self, journal: Journal, timeline: Timeline) -> None:
        self.running_program: Callable[[], tuple[str, list[Place]] | None] | None = None
        self.device_memory: Callable[[], int] = int
        self._journal, self._timeline = journal, timeline
        self._count = self._next_short_switching = self._next_prompt_switching = 0
        self._last_time = self._reset_at = now()
        self._cost = self._cpu_time = 0.0  # a recent mean for one sample, and the total
        self._recent = 0  # samples since the start, or since `reset_rate`
        self._threads: dict[int, _Thread] = {}
        self._table = StackTable(journal)
        self._calls: deque[tuple[str, list[Place]]] = deque()
        self._collector: int | None = None  # the thread that is collecting garbage
        self._switch_interval = SwitchInterval()
        self._alarm = threading.Lock()  # released to stop; an Event costs more at each wake-up
        self._thread = threading.Thread(target=self._run, name="stoker-doctor", daemon=True)

    def start(self) -> None:
        self._alarm.acquire()
        gc.callbacks.append(self._on_collection)
        self._thread.start()

    def stop(self) -> None:
        self._alarm.release()
        if self._thread is not threading.current_thread():  # a finaliser can run on any thread
            self._thread.join()

    def add_call(self, state: str, stack: list[Place]) -> None:
        """Journals the stack of a call that trains or infers, which no sample may happen to hit."""
        self._calls.append((state, stack))

    def _on_collection(self, phase: str, _: object) -> None:
        # A collection holds the GIL, so a sample that it delays is taken as this is entered.
        self._collector = threading.get_ident() if phase == "start" else None

    def reset_rate(self) -> None:
        """Restores the initial sampling rate, which falls during a long start-up."""
        self._recent, self._reset_at = 0, now()

    def release(self) -> None:
        """Undoes the changes to the interpreter, which a forked child also inherits."""
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        self._switch_interval.set(None)

    def _interval(self) -> float:
        interval = _FIRST_INTERVAL * (1 + self._recent / _SAMPLES_TO_DOUBLE_INTERVAL)
        before, self._cpu_time = self._cpu_time, thread_time()
        self._cost += (self._cpu_time - before - self._cost) / min(self._recent + 1, 20)
        if self._recent < _FREE_SAMPLES:
            return interval
        hooks = _HOOKS_PER_STEP * self._timeline.steps / (now() - self._reset_at)
        share = max(_LEAST_BUDGET, _BUDGET - hooks)
        if self._recent >= _EAGER_SAMPLES:
            share = min(share, 1 / TIME_PER_COST)
        return max(interval, self._cost / share)

    def _run(self) -> None:
        sample = self._journal.guarded("stacks", self._sample)
        flush = self._journal.guarded("the memory", self._flush)
        self._journal.guarded("the timers", sharpen_timers)()
        self._switch_interval.set(SHORT)
        ticks = Ticks(now(), _FIRST_INTERVAL)
        try:
            while not self._alarm.acquire(timeout=max(0.0, ticks.due - now())):
                time, interval = now(), self._interval()
                is_late = time > ticks.due + _LATE
                sample(time, ticks.take(time, interval), is_late)
                self._count, self._recent = self._count + 1, self._recent + 1
                if self._count % _SAMPLES_PER_FLUSH == 0 or self._count == 3 or interval > 0.25:
                    flush()
                    self._journal.flush()
                    if self._journal.is_abandoned:
                        return
            flush()
        finally:
            self.release()

    def _flush(self) -> None:
        while self._calls:
            state, stack = self._calls.popleft()
            self._journal.add("call", (state, self._table.number(stack)))
        if self._timeline.steps:
            self.note_memory()

    def note_memory(self) -> None:
        self._journal.add("memory", (now(), resident_bytes(), self.device_memory()))

    def _sample(self, time: float, wall: float, is_late: bool) -> None:
        if not can_read_stacks():
            raise RuntimeError(
                "this Python cannot show them safely; use 3.11.1 or later, with a GIL"
            )
        timeline = self._timeline
        # The training thread can take the GIL back and move on, so its state comes first.
        trainer, state, collector = timeline.thread, timeline.state, self._collector
        trainers_role = timeline.role_of(trainer)
        stacks = current_stacks(DEEPEST_STACK)
        program = self.running_program() if self.running_program else None
        del stacks[threading.get_ident()]
        if stacks.keys() - self._threads.keys():
            self._track_threads(stacks.keys())
        busy, gap, self._last_time = 0, time - self._last_time, time
        for ident, seen in stacks.items():
            if (thread := self._threads.get(ident)) is None:
                continue
            try:
                running, queueing = thread.advance(time, wall, gap, is_late)
            except OSError:  # it ended, and another thread may have its id
                del self._threads[ident]
                continue
            role, doing = (trainers_role, state) if ident == trainer else ("thread", "")
            stack, device = seen, ""
            if ident == collector:
                doing = COLLECTING
            elif is_late and running > wall / 2:
                stack = rewound(seen)
            if program and ident == trainer and program[0] == TRAINING:
                device = TRAINING
            elif program and role == "loop":  # the time belongs to the line that sent the program
                device, (doing, stack) = "other", program
            if role != "thread" or running or thread.stack is None:
                thread.stack = self._table.number(stack)
            elif stack[0][0].co_name in ("wait", "_worker", "select"):
                continue  # pools hold many idle threads
            busy += running > 0.2 * wall
            micros = _microseconds(wall, running, queueing)
            self._journal.add("sample", (time, role, thread.stack, *micros, doing, device))
        if is_late and wall > _LONG_HOLD and not busy:
            busy = self._sample_departed(stacks.keys(), time, wall, gap)
        self._adapt_switching(busy, wall if is_late else 0.0)

    def _adapt_switching(self, busy: int, delayed: float) -> None:
        """A short interval would slow several busy threads down, and is costly in long calls."""
        if busy and delayed:
            self._next_prompt_switching = self._count + _SAMPLES_AFTER_LONG_HOLD
        # With the usual interval, a thread that often takes the GIL back delays a sample too.
        if busy and delayed > _LONG_HOLD and self._switch_interval.is_shortened:
            self._next_short_switching = self._count + _SAMPLES_AFTER_LONG_HOLD
        if busy > 1 or self._count < self._next_short_switching:
            self._switch_interval.set(None)
        else:
            self._switch_interval.set(
                SHORT if self._count < self._next_prompt_switching else PROMPT
            )

    def _sample_departed(self, present: Set[int], time: float, wall: float, gap: float) -> int:
        """A native thread can end its long call and leave Python before the sampler gets the GIL.

        The time then goes to the stack on which it was last seen busy.
        """
        found = 0
        for ident in self._threads.keys() - present:
            thread = self._threads[ident]
            with contextlib.suppress(OSError):  # it has ended
                running, queueing = thread.advance(time, wall, gap, is_late=True)
                if running > wall / 2 and thread.stack is not None:
                    micros = _microseconds(wall, running, queueing)
                    self._journal.add("sample", (time, "thread", thread.stack, *micros, "", ""))
                    found += 1
        return found

    def _track_threads(self, alive: Set[int]) -> None:
        clock_ids = cpu_clock_ids()
        if len(self._threads) > len(alive) + 64:
            self._threads = {i: thread for i, thread in self._threads.items() if i in alive}
        for ident in alive - self._threads.keys():
            if clock_ids and ident not in clock_ids:  # it has left Python since
                continue
            try:
                self._threads[ident] = _Thread(clock_ids.get(ident))
            except OSError:
                continue
