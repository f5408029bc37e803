"""python -m benchmarks.harness.slow_server FOLDER SECONDS

Serves byte ranges on loopback, each after a delay, as object storage would. It prints its address,
and ends when its standard input does.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

RANGE = re.compile(rb"Range: bytes=(\d+)-(\d+)")
MORE = getattr(socket, "MSG_MORE", 0)  # The headers then travel with the body.


@contextlib.contextmanager
def serving(folder: Path, delay: float) -> Iterator[str]:
    """The folder's address. The server is another process, so that it does not share the GIL."""
    command = [sys.executable, __file__, str(folder), str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield server.stdout.readline().decode().strip()


@functools.cache
def opened(name: bytes) -> tuple[int, int]:
    """Returns a file's descriptor and size. The size of a missing one is 0."""
    path = Path(sys.argv[1], Path(name.decode()).name)
    return (os.open(path, os.O_RDONLY), path.stat().st_size) if path.is_file() else (-1, 0)


class Handler(socketserver.BaseRequestHandler):
    """Parses no more than it must: http.server would take the loader's CPU time."""

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        delay, request = float(sys.argv[2]), b""
        with contextlib.suppress(ConnectionError):
            while part := self.request.recv(4096):
                request += part
                if request.endswith(b"\r\n\r\n"):
                    time.sleep(delay)
                    self.answer(request)
                    request = b""

    def answer(self, request: bytes) -> None:
        method, name, _ = request.split(maxsplit=2)
        descriptor, size = opened(name)
        wanted = RANGE.search(request)
        first, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        status = b"404 Not Found" if not size else b"206 Partial Content" if wanted else b"200 OK"
        headers = b'Content-Length: %d\r\nETag: "%s-%d"\r\n' % (end - first, name, size)
        if wanted:
            headers += b"Content-Range: bytes %d-%d/%d\r\n" % (first, end - 1, size)
        has_body = method == b"GET" and first < end
        self.request.sendall(b"HTTP/1.1 %s\r\n%s\r\n" % (status, headers), MORE if has_body else 0)
        while has_body and first < end:
            first += os.sendfile(self.request.fileno(), descriptor, first, end - first)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def server_bind(self) -> None:
        # BBR, the default of some systems, paces even loopback with a timer for each packet.
        if hasattr(socket, "TCP_CONGESTION"):
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        super().server_bind()


def main() -> None:
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_address[1]}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
