"""Attributes a step's time to operations, by the CPU's clock or a GPU's.

`charge(account)` adds the time since the previous call to that account, and `charge(None)` discards
it. A GPU's times are known only later, so `CudaMeter` fills the accounts in `settle`.
"""

from __future__ import annotations

import threading
import time
from typing import Any

from ..clocks import ThreadClock
from ..devices import record_cuda_event
from ..threads import cpu_clock_ids

Account = list[float]  # a mutable number of seconds


class CpuMeter:
    def __init__(self) -> None:
        self._clock = ThreadClock(cpu_clock_ids().get(threading.get_ident()))
        self._queueing, self._running = self._clock.queueing(), time.thread_time()
        self._mark = time.perf_counter()

    def charge(self, account: Account | None) -> None:
        """Adds the time since the last call to `account`, less any spent queueing for a core."""
        elapsed = time.perf_counter() - self._mark
        if elapsed > 2e-4:
            queueing = self._clock.queueing()
            ran = min(elapsed, time.thread_time() - self._running)  # some queueing may be older
            elapsed = max(ran, elapsed - (queueing - self._queueing))
            self._queueing = queueing
        if account is not None:
            account[0] += elapsed
        self._running = time.thread_time()
        self._mark = time.perf_counter()

    def credit(self, account: Account, charged: Account) -> None:
        """Moves time whose owner was not known when it was charged."""
        account[0] += charged[0]

    def settle(self) -> None:
        """Nothing is outstanding on the CPU."""


class CudaMeter:
    def __init__(self, torch: Any, device: Any) -> None:
        self._torch, self._device = torch, device
        self._marks: list[tuple[Account | None, Any]] = []
        self._credits: list[tuple[Account, Account]] = []
        self.charge(None)

    def charge(self, account: Account | None) -> None:
        if not self._torch.cuda.is_current_stream_capturing():
            self._marks.append((account, record_cuda_event(self._torch, self._device)))

    def credit(self, account: Account, charged: Account) -> None:
        self._credits.append((account, charged))

    def settle(self) -> None:
        self._torch.cuda.synchronize(self._device)
        for (_, start), (account, end) in zip(self._marks, self._marks[1:], strict=False):
            if account is not None:
                account[0] += max(0.0, start.elapsed_time(end)) / 1e3
        for account, charged in self._credits:
            account[0] += charged[0]
