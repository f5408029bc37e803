"""Times steps on asynchronous devices, without ever making the host wait.

Both timers journal `(step, busy, idle)`: how long the device spent on the step, and how long it
had nothing to do before it. A wait for data matters only in so far as it leaves the device idle.
"""

from __future__ import annotations

import queue
import threading
from collections import deque
from typing import Any

from .clocks import now
from .journal import Journal
from .threads import Place
from .timeline import TRAINING

_AWAITED_STEPS = 100
_MAX_PROGRAMS = 256


class CudaTimer:
    """Puts an event into the stream when a batch arrives and another when its step is sent."""

    def __init__(self, journal: Journal, torch: Any, device: Any) -> None:
        self._journal, self._torch, self._device = journal, torch, device
        self._arrived: Any = None
        self._previous_end: Any = None
        self._unresolved: deque[tuple[int, Any, Any, Any]] = deque()
        self.batch_arrived = journal.guarded("the GPU's steps", self._batch_arrived)
        self.step_ended = journal.guarded("the GPU's steps", self._step_ended)
        self.finish = journal.guarded("the GPU's steps", self._finish)

    def _batch_arrived(self) -> None:
        self._arrived = record_cuda_event(self._torch, self._device)

    def _step_ended(self, step: int) -> None:
        if self._arrived is None:
            self._previous_end = None
            return
        end = record_cuda_event(self._torch, self._device)
        if self._previous_end is not None:
            self._unresolved.append((step, self._previous_end, self._arrived, end))
        self._previous_end, self._arrived = end, None
        self._resolve()

    def _resolve(self) -> None:
        while self._unresolved and self._unresolved[0][-1].query():
            step, previous_end, arrived, end = self._unresolved.popleft()
            busy, idle = arrived.elapsed_time(end), previous_end.elapsed_time(arrived)
            self._journal.add("device", (step, max(0.0, busy) / 1e3, max(0.0, idle) / 1e3))

    def _finish(self) -> None:
        if self._unresolved:
            self._unresolved[-1][-1].synchronize()
            self._resolve()


def record_cuda_event(torch: Any, device: Any) -> Any:
    event = torch.cuda.Event(enable_timing=True)
    event.record(torch.cuda.current_stream(device))
    return event


class JaxTimer:
    """Knows which of the programs that were sent to the device is running.

    The host can run dozens of steps ahead, which makes a short run's first steps look instant.
    A thread therefore waits for each of their results. Later steps keep the device's pace.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._programs: deque[tuple[Any, str, list[Place]]] = deque(maxlen=_MAX_PROGRAMS)
        self._sent: queue.SimpleQueue[tuple[int, float, Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=journal.guarded("JAX's steps", self._run), name="stoker-doctor", daemon=True
        )
        self._thread.start()

    def enqueued(self, result: Any, state: str, stack: list[Place], step: int) -> None:
        programs = self._programs
        while programs and _is_done(programs[0][0]):
            programs.popleft()
        programs.append((result, state, stack))
        if state == TRAINING and step < _AWAITED_STEPS:
            self._sent.put((step, now(), result))

    def running(self) -> tuple[str, list[Place]] | None:
        """The state and the stack that sent the running program. Any thread may ask."""
        unfinished = (item for item in list(self._programs) if not _is_done(item[0]))
        return next((item[1:] for item in unfinished), None)

    def batch_arrived(self) -> None:
        """The device's work begins when it is enqueued."""

    def step_ended(self, step: int) -> None:
        """It ends with its result."""

    def finish(self) -> None:
        self._sent.put(None)
        self._thread.join(timeout=60)
        self._programs.clear()

    def _run(self) -> None:
        previous_end: float | None = None
        while sent := self._sent.get():
            step, arrived, result = sent
            try:
                result.block_until_ready()
            except RuntimeError:  # it was donated to the next call
                previous_end = None
                continue
            end = now()
            if previous_end is not None:
                start = max(arrived, previous_end)
                self._journal.add("device", (step, end - start, start - previous_end))
            previous_end = end


def _is_done(result: Any) -> bool:
    try:
        return bool(result.is_ready())
    except RuntimeError:  # donated or deleted
        return True
