"""A web server on loopback that serves a folder, counts what it sends, and misbehaves on demand."""

import contextlib
import re
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


class FileServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sent = []  # (name, bytes) for each answer with a file's content
        self.fault = lambda name: None  # gives a status, "reset", "cut", "stall" or "whole"
        self.closing = threading.Event()
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def bytes_sent(self):
        """Once requests have stopped coming."""
        while True:
            count = len(self.sent)
            time.sleep(0.05)
            if count == len(self.sent):
                return sum(size for _, size in self.sent)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):  # clients keep idle ones for a while
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        path = self.server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        fault = self.server.fault(path.name)
        if fault in ("reset", "stall"):
            self.server.closing.wait(None if fault == "stall" else 0)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        elif isinstance(fault, int) or not path.exists():
            self.answer(fault if isinstance(fault, int) else 404, b"")
        elif path.is_dir():
            names = [quote(child.name) + "/" * child.is_dir() for child in path.iterdir()]
            page = "".join(f'<a href="{name}">x</a>' for name in names)
            self.answer(200, page.encode(), {"Content-Type": "text/html"})
        else:
            self.send_file(path, fault)

    do_HEAD = do_GET

    def send_file(self, path, fault):
        content, status = path.read_bytes(), 200
        headers = {"ETag": f'"{path.stat().st_mtime_ns}"'}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and fault != "whole":
            first, last = int(wanted[1]), min(int(wanted[2]), len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            content, status = content[first : last + 1], 206 if first <= last else 416
        if self.command == "GET":
            self.server.sent.append((path.name, len(content)))
        self.answer(status, content, headers, is_cut=fault == "cut")

    def answer(self, status, content, headers=(), is_cut=False):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: len(content) // 2] if is_cut else content)
        self.close_connection = is_cut
