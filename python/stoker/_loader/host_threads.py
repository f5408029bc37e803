"""The Python threads that run users' code, because the engine's threads never take the GIL.

An engine thread puts a call in the HostQueue, and waits until a host thread has run it.
Code that needs seeded global generators runs in a worker process, one for each host thread.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stoker import _core
from stoker._loader.fork_gate import ForkGate
from stoker._loader.generators import Key, seeded_generators
from stoker._loader.position import Cursor

if TYPE_CHECKING:
    from stoker._loader.processes import WorkerProcess

_SECONDS_TO_CLOSE = 0.2  # A function that is still running then is left to finish by itself.


class _ThreadState(threading.local):
    seed = 0  # of the pipeline that this thread is working for
    host: HostThreads | None = None  # set on a host thread
    process: WorkerProcess | None = None


_thread = _ThreadState()


def call_seeded(function: Callable[[int], Any], index: int, epoch: int, position: int) -> Any:
    """Calls `function(index)` with generators that are seeded for this place in the stream.

    Threads share the global generators, so each host thread calls in a process of its own. Any
    other thread is the user's, whose generators are put back afterwards.
    """
    key = (_thread.seed, epoch, position, index)
    if _thread.host is None:
        with seeded_generators(function, key):
            return function(index)
    return _thread.host.call_in_process(function, index, key)


class HostThreads:
    """They start with the first batch. With no queue, users' code runs on the fetching thread."""

    def __init__(self, queue: _core.HostQueue | None, seed: int) -> None:
        self._seed = seed
        self._threads = [
            threading.Thread(target=self._serve, args=(queue,), name="stoker-python", daemon=True)
            for _ in range(queue.callers() if queue else 0)
        ]
        self._processes: list[WorkerProcess] = []
        self._gate = ForkGate()
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._has_started = self._is_closed = False

    def fetch(self, core: _core.Loader, cursor: Cursor) -> tuple[list[Any], list[int]]:
        if self._threads:
            if self._pid != os.getpid():
                return core.fetch(cursor)  # This raises the error about a fork.
            self._start()
            try:
                self._gate.add(-1)
                return core.fetch(cursor)
            finally:
                self._gate.add(1)
        outer_seed, _thread.seed = _thread.seed, self._seed
        try:
            return core.fetch(cursor)
        finally:
            _thread.seed = outer_seed

    def call_in_process(self, function: Callable[[int], Any], index: int, key: Key) -> Any:
        if _thread.process is None:
            from stoker._loader.processes import WorkerProcess

            _thread.process = WorkerProcess(self._gate)
            with self._lock:
                self._processes.append(_thread.process)
                if self._is_closed:
                    _thread.process.close()
        self._gate.add(-1)
        try:
            return _thread.process.call(function, index, key)
        finally:
            self._gate.add(1)

    def refresh_processes(self) -> None:
        """Restarts the workers, as a DataLoader does, so they see changes between epochs."""
        for process in self._processes:
            process.is_stale = True

    def close(self) -> None:
        """The queue must be closed first."""
        if self._pid != os.getpid():
            return
        with self._lock:
            self._is_closed = True
        for process in self._processes:
            process.close()
        self._gate.open_for_good()
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        for thread in self._threads:
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(0.0, deadline - time.monotonic()))

    def _start(self) -> None:
        with self._lock:
            if not self._has_started:
                self._has_started = True
                for thread in self._threads:
                    thread.start()

    def _serve(self, queue: _core.HostQueue) -> None:
        _thread.seed, _thread.host = self._seed, self
        while (call := queue.take()) is not None:
            self._gate.add(1)
            try:
                queue.answer(call, call.function(*call.arguments))
            except BaseException as error:  # the consumer gets it, with its traceback
                queue.fail(call, error)
            self._gate.add(-1)
            del call
        if _thread.process:
            _thread.process.stop()
