"""Requests are tried again until they have made no progress for as long as the timeout."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import random
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from stoker import _core
from stoker._errors import Error, StorageTimeoutError
from stoker._io.remote.failures import FailureReader

_Result = TypeVar("_Result")

POLL_SECONDS = 0.1  # between the checks for a stall or an interrupt
_FIRST_PATIENCE = 5.0  # seconds to wait for an answer to begin; each stall doubles it
_MEMORY_OF_FAILURE = 1.0  # seconds in which reads queued behind a failed one fail at once

# This lets a hook inside a storage library report the progress of the request that it serves.
current_transfer: contextvars.ContextVar[Transfer | None] = contextvars.ContextVar(
    "current_transfer", default=None
)


class Transfer:
    """One try of a request, and how far it has come."""

    def __init__(self, patience: float, timeout: float) -> None:
        self.patience = patience
        self._timeout = timeout
        self._count = 0
        self.response: Any = None  # This is the latest aiohttp response.

    @property
    def progress(self) -> int:
        """A number that grows with each answer and each byte received."""
        body = None if self.response is None else self.response.content
        return self._count + getattr(body, "total_bytes", 0)

    def advance(self, amount: int = 1) -> None:
        self._count += amount

    def follow(self, response: Any) -> None:
        """Counts the body of an aiohttp response as it arrives."""
        self._count, self.response = self.progress + 1, response

    def watch(self, is_patient: bool = False) -> Callable[[], None]:
        """Returns a function to call while waiting, which raises after a stall or an interrupt.

        An answer that has begun may pause for the whole timeout, because starting again would
        lose what has arrived. `is_patient` grants that from the start.
        """
        progress, quiet_since = self.progress, time.monotonic()
        patience = self._timeout if is_patient else self.patience
        next_check = quiet_since + min(POLL_SECONDS, patience)

        def check() -> None:
            nonlocal progress, quiet_since, patience, next_check
            if (now := time.monotonic()) < next_check:
                return
            next_check = now + min(POLL_SECONDS, patience)
            _core.check_interrupt()
            if self.progress != progress:
                progress, quiet_since, patience = self.progress, now, self._timeout
            elif now - quiet_since >= patience:
                raise TimeoutError(f"nothing arrived for {patience:.3g} s")

        return check

    def wait(
        self, request: Awaitable[_Result], loop: asyncio.AbstractEventLoop, is_patient: bool = False
    ) -> _Result:
        """Runs `request` on fsspec's event loop, and cancels it if it stalls."""

        async def run() -> _Result:
            current_transfer.set(self)
            return await request

        check = self.watch(is_patient)
        future = asyncio.run_coroutine_threadsafe(run(), loop)
        try:
            while not concurrent.futures.wait([future], POLL_SECONDS).done:
                check()
            return future.result()
        finally:
            future.cancel()


class Retrier:
    def __init__(self, timeout: float, failures: FailureReader) -> None:
        self.timeout = timeout
        self._failures = failures
        self._given_up: dict[str, tuple[float, str]] = {}

    def run(self, path: str, attempt: Callable[[Transfer], _Result]) -> _Result:
        """Returns the first result of `attempt`, or raises a stoker error that names `path`."""
        given_up_at, message = self._given_up.get(path, (-_MEMORY_OF_FAILURE, ""))
        if time.monotonic() < given_up_at + _MEMORY_OF_FAILURE:
            raise StorageTimeoutError(message)
        deadline = time.monotonic() + self.timeout
        patience = min(_FIRST_PATIENCE, self.timeout / 4)
        tries = furthest = 0
        while True:
            tries += 1
            transfer = Transfer(max(0.01, min(patience, deadline - time.monotonic())), self.timeout)
            try:
                return attempt(transfer)
            except Error:
                raise
            except Exception as error:
                failure = self._failures.read(path, error)
            # This is outside the handler so that the library's error, which may quote a signed
            # address or a password, does not travel with ours as its context.
            if failure.permanent is not None:
                raise failure.permanent
            if transfer.progress > furthest:
                furthest, deadline = transfer.progress, time.monotonic() + self.timeout
            if failure.is_stall:
                patience *= 2
            pause = random.Random().uniform(0.5, 1) * min(0.02 * 2 ** min(tries, 10), 2)
            if time.monotonic() + pause >= deadline:
                message = (
                    f"{_core.printable_address(path)}: gave up after {tries} tries and "
                    f"{self.timeout:g} s without progress; the last said {failure.summary}. "
                    "The source's timeout= sets how long to try."
                )
                self._given_up[path] = (time.monotonic(), message)
                raise StorageTimeoutError(message)
            time.sleep(pause)
            _core.check_interrupt()
