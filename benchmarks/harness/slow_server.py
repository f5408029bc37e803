"""python -m benchmarks.harness.slow_server FOLDER SECONDS

Serves byte ranges on loopback, each after a delay, as object storage would. It prints its address,
and ends when its standard input does.
"""

from __future__ import annotations

import contextlib
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@contextlib.contextmanager
def serving(folder: Path, delay: float) -> Iterator[str]:
    """The folder's address. The server is another process, so that it takes no turn at the GIL."""
    command = [sys.executable, __file__, str(folder), str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield server.stdout.readline().decode().strip()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        time.sleep(float(sys.argv[2]))
        path = Path(sys.argv[1], Path(self.path).name)
        size = path.stat().st_size if path.is_file() else 0
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        first, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        self.send_response(404 if not size else 206 if wanted else 200)
        self.send_header("Content-Length", str(end - first))
        self.end_headers()
        if size and self.command == "GET":
            with path.open("rb") as file, contextlib.suppress(ConnectionError):
                self.connection.sendfile(file, first, end - first)

    do_HEAD = do_GET


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
