"""Samples the Python stack of every thread of this process.

A background thread wakes at random intervals and records each thread's stack, with the CPU time
and the run-queue time that the thread has gained. Wall time beyond those two was spent blocked.
"""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Callable, Set
from time import thread_time
from types import CodeType

from .clocks import TIME_PER_COST, ThreadClock, now
from .journal import Journal
from .origins import function_name, origin
from .threads import Place, can_read_stacks, cpu_clock_ids, current_stacks

_FIRST_INTERVAL = 0.02
_SAMPLES_TO_DOUBLE_INTERVAL = 600  # long runs need a lower rate, and stay small
_EAGER_SAMPLES = 300  # enough for a verdict; after these, sampling limits its own cost
_SAMPLES_PER_FLUSH = 12
_DEEPEST_STACK = 200
_SAMPLES_PER_QUEUE_READ = 5  # it is slow to read, so it is read seldom unless there is contention

# With Python's usual 5 ms, the sampler would get the GIL where the program next gives it up, so
# NumPy calls and reads would be blamed for the pure Python before them.
_FAST_SWITCH_INTERVAL = 1e-4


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

    def advance(self, time: float, wall: float, gap: float) -> tuple[float, float]:
        """Returns the seconds of `wall` that the thread ran and queued, at its recent rates.

        The last sample was `gap` ago, but a native thread is only seen while it runs Python.
        """
        share = wall / max(time - self._last_seen, gap, 1e-9)
        self._last_seen = time
        running = self.clock.running()
        if running == self._running:
            return 0.0, 0.0
        ran, self._running = share * (running - self._running), running
        self._since_queue_read += 1
        if self._since_queue_read < _SAMPLES_PER_QUEUE_READ and not self._is_contended:
            return ran, 0.0
        before, self._queueing = self._queueing, self.clock.queueing()
        queued = share * max(0.0, self._queueing - before)
        self._since_queue_read, self._is_contended = 0, queued > 0.1 * wall
        return ran, queued


class Sampler:
    """Journals `(time, role, stack, wall, running, queueing)`, and each stack once."""

    def __init__(self, journal: Journal, role_of: Callable[[int], str]) -> None:
        self._journal = journal
        self._count = 0
        self._last_time = now()
        self._recent = 0  # samples since the start, or since `reset_rate`
        self._role_of = role_of
        self._threads: dict[int, _Thread] = {}
        self._frames: dict[tuple[int, int], int] = {}
        self._codes: list[CodeType] = []  # kept alive, since their ids are keys
        self._stacks: dict[tuple[int, ...], int] = {}
        self._usual_switch_interval = sys.getswitchinterval()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="stoker-doctor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not threading.current_thread():  # a finaliser can run on any thread
            self._thread.join()

    def reset_rate(self) -> None:
        """Restores the initial sampling rate, which falls during a long start-up."""
        self._recent = 0

    def release(self) -> None:
        """Restores the GIL's switch interval, which a forked child also inherits."""
        self._set_fast_switching(False)

    def _interval(self) -> float:
        interval = _FIRST_INTERVAL * (1 + self._recent / _SAMPLES_TO_DOUBLE_INTERVAL)
        if self._recent < _EAGER_SAMPLES:
            return interval
        return max(interval, TIME_PER_COST * thread_time() / self._count)

    def _run(self) -> None:
        sample = self._journal.guarded("stacks", self._sample)
        ticks = Ticks(now(), _FIRST_INTERVAL)
        try:
            while not self._stopping.wait(ticks.due - now()):
                time, interval = now(), self._interval()
                sample(time, ticks.take(time, interval))
                self._count, self._recent = self._count + 1, self._recent + 1
                if self._count % _SAMPLES_PER_FLUSH == 0 or self._count == 3 or interval > 0.1:
                    self._journal.flush()
                    if self._journal.is_abandoned:
                        return
        finally:
            self.release()

    def _sample(self, time: float, wall: float) -> None:
        if not can_read_stacks():
            raise RuntimeError(
                "this Python cannot show them safely; use 3.11.1 or later, with a GIL"
            )
        stacks = current_stacks(_DEEPEST_STACK)
        del stacks[threading.get_ident()]
        # The training thread can take the GIL back and move on, so its role comes first.
        roles = {ident: self._role_of(ident) for ident in stacks}
        if stacks.keys() - self._threads.keys():
            self._track_threads(stacks.keys())
        busy, gap, self._last_time = 0, time - self._last_time, time
        for ident, stack in stacks.items():
            if (thread := self._threads.get(ident)) is None:
                continue
            try:
                running, queueing = thread.advance(time, wall, gap)
            except OSError:  # it ended, and another thread may have its id
                del self._threads[ident]
                continue
            role = roles[ident]
            if role != "thread" or running or thread.stack is None:
                thread.stack = self._stack_id(stack)
            elif stack[0][0].co_name in ("wait", "_worker", "select"):
                continue  # pools hold many idle threads
            busy += running > 0.2 * wall
            micros = (int(wall * 1e6), int(running * 1e6), int(queueing * 1e6))
            self._journal.add("sample", (time, role, thread.stack, *micros))
        # A short switch interval would slow several busy threads down.
        self._set_fast_switching(busy <= 1)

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

    def _set_fast_switching(self, is_wanted: bool) -> None:
        current = sys.getswitchinterval()
        is_fast = abs(current - _FAST_SWITCH_INTERVAL) < 2e-6
        if is_wanted and not is_fast:
            self._usual_switch_interval = current
            sys.setswitchinterval(_FAST_SWITCH_INTERVAL)
        elif is_fast and not is_wanted:
            sys.setswitchinterval(self._usual_switch_interval)

    def _stack_id(self, places: list[Place]) -> int:
        ids: list[int] = []
        for code, offset in places:
            found = self._frames.get((id(code), offset))
            ids.append(self._add_frame(code, offset) if found is None else found)
        stack = tuple(ids)
        if stack not in self._stacks:
            self._stacks[stack] = len(self._stacks)
            self._journal.add("stack", stack[::-1])
        return self._stacks[stack]

    def _add_frame(self, code: CodeType, offset: int) -> int:
        key = id(code), offset
        self._codes.append(code)
        self._frames[key] = len(self._frames)
        lines = (line for start, end, line in code.co_lines() if start <= offset < end)
        line = next(lines, None) or code.co_firstlineno
        self._journal.add(
            "frame", (*origin(code.co_filename), function_name(code), line, code.co_filename)
        )
        return self._frames[key]
