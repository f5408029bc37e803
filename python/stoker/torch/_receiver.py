"""Renders the workers' batches as they arrive, while the script trains on earlier ones."""

from __future__ import annotations

import atexit
import contextlib
import queue
import threading
import weakref
from typing import Any

from torch._utils import ExceptionWrapper

from stoker.torch._delivery import Delivery
from stoker.torch._shipment import Shipment, unpickle_batch
from stoker.torch._spool import Spool

_POLL_SECONDS = 0.1
_EXIT_SECONDS = 2.0
_DYING_SECONDS = 1.0

_running: weakref.WeakSet[Receiver] = weakref.WeakSet()


class Receiver:
    """Takes the place of the queue that torch's iterator reads."""

    def __init__(self, arrivals: Any, spool: Spool, delivery: Delivery, works_ahead: bool) -> None:
        self._arrivals = arrivals
        self._spool = spool
        self._delivery = delivery
        self._works_ahead = works_ahead
        # With the one in hand, two batches are ready. The workers' own prefetch is recordings.
        self._ready: queue.Queue[Any] = queue.Queue(maxsize=1)
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def get(self, timeout: float) -> Any:
        if self._thread is not None:
            message = self._ready.get(timeout=timeout)
            if isinstance(message, Exception):
                raise message
            return message
        # A thread would only slow a loader that has nothing to render.
        message = self._receive(timeout)
        if self._works_ahead:
            self._thread = threading.Thread(target=self._run, name="stoker-receiver", daemon=True)
            _running.add(self)
            self._thread.start()
        return message

    def stop(self) -> None:
        self._stopping.set()

    def _receive(self, timeout: float) -> tuple[Any, Any]:
        try:
            return self._opened(self._arrivals.get(timeout=timeout))
        except (ConnectionError, EOFError):
            # A killed worker's sockets close just before torch can see, and say, that it has ended.
            self._stopping.wait(_DYING_SECONDS)
            raise

    def _opened(self, message: tuple[Any, Any]) -> tuple[Any, Any]:
        number, shipment = message
        if not isinstance(shipment, Shipment):
            return message
        try:
            if ticket := shipment.ticket:
                self._works_ahead = True
                try:
                    tensors = self._delivery.render(self._spool.view(ticket))
                finally:
                    self._spool.free(ticket)
                shipment.batch = unpickle_batch(shipment.batch, tensors)
            shipment.batch = self._delivery.place(shipment.batch)
        except (ConnectionError, EOFError):
            raise  # to torch's iterator, which then looks at its workers
        except Exception:
            return number, ExceptionWrapper(where="while stoker finished the batch")
        return message

    def _run(self) -> None:
        self._delivery.adopt_thread()
        while not self._stopping.is_set():
            try:
                message: Any = self._receive(_POLL_SECONDS)
            except queue.Empty:
                continue
            except Exception as error:  # torch's iterator knows what to make of it
                message = error
            while not self._stopping.is_set():
                with contextlib.suppress(queue.Full):
                    self._ready.put(message, timeout=_POLL_SECONDS)
                    break
            del message


@atexit.register
def _stop_all() -> None:
    """The engine must not be rendering when the process ends."""
    receivers = list(_running)
    for receiver in receivers:
        receiver.stop()
    for receiver in receivers:
        # If a worker was killed in mid-message, the thread waits for ever, outside the engine.
        if receiver._thread is not None:
            receiver._thread.join(_EXIT_SECONDS)
