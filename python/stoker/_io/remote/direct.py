"""Fetches a range from a web server on the calling thread, straight into the engine's memory.

Through aiohttp, each byte is copied three more times, on one thread for the whole process. So the
usual case takes this way: a plain request that is answered with just the bytes asked for. Anything
else, such as a redirect or a refusal, is left to aiohttp.
"""

from __future__ import annotations

import collections
import functools
import http.client
import io
import socket
import ssl
import time
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

from stoker._io.remote.failures import is_transient_status
from stoker._io.remote.retries import POLL_SECONDS, Transfer

_LONGEST_CONNECT = 2.0  # seconds for each of a host's addresses; aiohttp then tries them together
_LONGEST_IDLE = 10.0  # seconds, after which a router may have forgotten a connection


class Origin(NamedTuple):
    is_secure: bool
    host: str
    port: int


class Received(NamedTuple):
    size: int  # This is less than was asked for if the answer was cut short.
    headers: Any


class _BusyServerError(ConnectionError):
    def __init__(self, response: http.client.HTTPResponse) -> None:
        super().__init__(response.reason)
        self.status = response.status


class _WatchedSocket(io.RawIOBase):
    """A socket as http.client uses it for one request, which reports progress and notices stalls.

    Closing it leaves the real one open.
    """

    def __init__(self, real: socket.socket, transfer: Transfer) -> None:
        self._real = real
        self._transfer = transfer
        self._check = transfer.watch()
        self.sendall = real.sendall

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def close(self) -> None:
        pass

    def readable(self) -> bool:
        return True

    def readinto(self, room: Any) -> int:
        while True:
            self._check()
            try:
                count = self._real.recv_into(room)
            except TimeoutError as error:
                if error.errno:  # The system has given up on the connection.
                    raise
                continue
            if self._transfer.progress:  # The headers of an error are no progress.
                self._transfer.advance(count)
            return count


_Idle = collections.deque[tuple[float, http.client.HTTPConnection]]


class DirectConnections:
    """The connections to one server. Any number of threads may use them."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._idle: _Idle = collections.deque()
        weakref.finalize(self, _close_all, self._idle)

    def receive(
        self, transfer: Transfer, target: str, headers: Mapping[str, str], room: memoryview
    ) -> Received | None:
        """Fills `room` from the answer to a GET, or returns None if that is not the usual one."""
        if connection := self._idle_connection():
            try:
                return self._ask(connection, transfer, target, headers, room)
            except (ConnectionResetError, BrokenPipeError, ssl.SSLEOFError):
                if transfer.progress:  # Otherwise the server had closed it while it was idle.
                    raise
        connection = self._new_connection(min(_LONGEST_CONNECT, transfer.patience))
        return self._ask(connection, transfer, target, headers, room) if connection else None

    def _idle_connection(self) -> http.client.HTTPConnection | None:
        while True:
            try:
                since, connection = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - since < _LONGEST_IDLE:
                return connection
            connection.close()

    def _new_connection(self, timeout: float) -> http.client.HTTPConnection | None:
        is_secure, host, port = self._origin
        connection = (
            http.client.HTTPSConnection(host, port, timeout=timeout, context=_tls_context())
            if is_secure
            else http.client.HTTPConnection(host, port, timeout=timeout)
        )
        try:
            connection.connect()
        except OSError:
            connection.close()
            return None
        connection.sock.settimeout(POLL_SECONDS)
        return connection

    def _ask(
        self,
        connection: http.client.HTTPConnection,
        transfer: Transfer,
        target: str,
        headers: Mapping[str, str],
        room: memoryview,
    ) -> Received | None:
        real, is_reusable = connection.sock, False
        connection.sock = _WatchedSocket(real, transfer)
        try:
            connection.request("GET", target, headers=headers)
            with connection.getresponse() as response:
                if is_transient_status(response.status):
                    raise _BusyServerError(response)
                if (response.status, response.length) != (206, len(room)):
                    return None
                transfer.advance()
                size = response.readinto(room)
                is_reusable = size == len(room) and not response.will_close
                return Received(size, response.headers)
        finally:
            connection.sock = real
            if is_reusable:
                self._idle.append((time.monotonic(), connection))
            else:
                connection.close()


def _close_all(idle: _Idle) -> None:
    while idle:
        idle.pop()[1].close()


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()
