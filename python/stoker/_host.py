"""The Python threads that run users' functions for the engine, whose own threads may not."""

from __future__ import annotations

import threading
import time

from stoker import _core

_PATIENCE = 0.2  # seconds; a function that is still running then is left to finish by itself


class HostThreads:
    def __init__(self, queue: _core.HostQueue) -> None:
        self._threads = [
            threading.Thread(target=_serve, args=(queue,), name="stoker-python", daemon=True)
            for _ in range(queue.callers())
        ]
        self._starting = threading.Lock()
        self._started = False

    def start(self) -> None:
        with self._starting:
            if not self._started:
                self._started = True
                for thread in self._threads:
                    thread.start()

    def join(self) -> None:
        """Call it once the queue is closed."""
        deadline = time.monotonic() + _PATIENCE
        for thread in self._threads:
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(0.0, deadline - time.monotonic()))


def _serve(queue: _core.HostQueue) -> None:
    while (call := queue.take()) is not None:
        try:
            queue.answer(call, call.function(*call.arguments))
        except BaseException as error:  # the consumer gets it, with its traceback
            queue.fail(call, error)
        del call
