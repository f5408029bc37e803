"""python -m benchmarks.harness.slow_server FOLDER SECONDS

Serves byte ranges on loopback, each after a delay, as object storage would. It prints its address,
and ends when its standard input does.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def serving(folder: Path, delay: float) -> Iterator[str]:
    """The folder's address. The server is another process, so that it does not share the GIL."""
    command = [sys.executable, __file__, str(folder), str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield server.stdout.readline().decode().strip()


class Handler(socketserver.StreamRequestHandler):
    """Parses no more than it must: http.server would take the loader's CPU time."""

    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            while request := b"".join(itertools.takewhile(bytes.strip, self.rfile)).decode():
                time.sleep(float(sys.argv[2]))
                self.answer(request)

    def answer(self, request: str) -> None:
        method, name, _ = request.split(maxsplit=2)
        path = Path(sys.argv[1], Path(name).name)
        size = path.stat().st_size if path.is_file() else 0
        wanted = re.search(r"Range: bytes=(\d+)-(\d+)", request)
        first, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        status = "404 Not Found" if not size else "206 Partial Content" if wanted else "200 OK"
        headers = f'Content-Length: {end - first}\r\nETag: "{name}-{size}"\r\n'
        if wanted:
            headers += f"Content-Range: bytes {first}-{end - 1}/{size}\r\n"
        self.wfile.write(f"HTTP/1.1 {status}\r\n{headers}\r\n".encode())
        if size and method == "GET":
            with path.open("rb", buffering=0) as file:
                self.connection.sendfile(file, first, end - first)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256


def main() -> None:
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_address[1]}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
