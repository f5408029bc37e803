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
    """Waits on a thread of its own for each step's loss."""

    def __init__(self, journal: Journal) -> None:
        self.result: Any = None
        self._journal = journal
        self._arrived = now()
        self._sent: queue.SimpleQueue[tuple[int, float, Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=journal.guarded("JAX's steps", self._run), name="stoker-doctor", daemon=True
        )
        self._thread.start()

    def batch_arrived(self) -> None:
        self._arrived = now()

    def step_ended(self, step: int) -> None:
        if hasattr(self.result, "block_until_ready") and self._thread.is_alive():
            self._sent.put((step, self._arrived, self.result))
        self.result = None

    def finish(self) -> None:
        self._sent.put(None)
        self._thread.join(timeout=60)

    def _run(self) -> None:
        previous_end = now()
        while sent := self._sent.get():
            step, arrived, result = sent
            result.block_until_ready()
            end, start = now(), max(arrived, previous_end)
            self._journal.add("device", (step, end - start, start - previous_end))
            previous_end = end
