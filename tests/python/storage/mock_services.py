"""Storage services on loopback, which serve a dict of files and record each request."""

import contextlib
import hashlib
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest
from records.shard_files import png, tar_bytes

from stoker._cli import main


def labelled_tar(labels):
    """Shards with as many one-digit labels have the same size."""
    pairs = (((f"{n}.png", png(0)), (f"{n}.cls", b"%d" % label)) for n, label in enumerate(labels))
    return tar_bytes(member for pair in pairs for member in pair)


def run_command(capsys, *words):
    """Returns all that a `stoker` command prints."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ending:  # noqa: PT012
        patch.setattr(sys, "argv", ["stoker", *map(str, words)])
        main()
    printed = capsys.readouterr()
    message = ending.value.code if isinstance(ending.value.code, str) else ""
    return printed.out + printed.err + message


def digest(content):
    return hashlib.sha1(content).hexdigest()


class MockServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.files = {}
        self.requests = []  # Each is (method, target, headers).
        self.service = self.as_site
        self.override = lambda request: None  # It may give (status, headers, body).
        self.headers_of = lambda content: {"ETag": f'"{digest(content)}"'}
        self.link_to = quote
        self.pieces, self.pause = 1, 0.0  # A file's content is sent in so many parts.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, protocol):
        """Returns the root's address, and options that keep the client on this machine."""
        if protocol == "http":
            return self.url, None
        package, self.service, root, options = {
            "s3": ("s3fs", self.as_s3, "s3://data", {"anon": True}),
            "gs": ("gcsfs", self.as_gcs, "gs://data", {"token": "anon"}),
            "hf": ("huggingface_hub", self.as_hub, "hf://datasets/me/set@v2", {"token": False}),
        }[protocol]
        pytest.importorskip(package)
        return root, options | {"endpoint" if protocol == "hf" else "endpoint_url": self.url}

    def file(self, name, headers=None):
        if name not in self.files:
            return 404, {"X-Error-Code": "EntryNotFound"}, b""
        content = self.files[name]
        return 200, {"Content-Type": "binary/x", **(headers or self.headers_of)(content)}, content

    def below(self, prefix, is_recursive):
        """Returns the names of the files and of the folders that a listing shows."""
        names = [name for name in sorted(self.files) if name.startswith(prefix)]
        deeper = [] if is_recursive else [name for name in names if "/" in name[len(prefix) :]]
        folders = {name[: name.index("/", len(prefix)) + 1] for name in deeper}
        return [name for name in names if name not in deeper], sorted(folders)

    def as_site(self, path, query):
        name = path[1:]
        if name in self.files or not any(self.below(f"{name.rstrip('/')}/".lstrip("/"), True)):
            return self.file(name)
        if not path.endswith("/"):
            return 301, {"Location": quote(path) + "/"}, b""
        files, folders = self.below(name, False)
        links = ["?C=N;O=D", "../", "/", "#top", "mailto:x", "http://[bad", "//other.invalid/a.png"]
        links += [self.link_to(child[len(name) :]) for child in files + folders]
        page = "".join(f'<a class="x" href="{link}">x</a>' for link in links)
        return 200, {"Content-Type": "text/html"}, page.encode()

    def as_s3(self, path, query):
        if "list-type" not in query:
            return self.file(path.removeprefix("/data/"))
        files, folders = self.below(query.get("prefix", ""), "delimiter" not in query)
        rows = [
            f"<Contents><Key>{name}</Key><Size>{len(self.files[name])}</Size>"
            f"<ETag>{digest(self.files[name])}</ETag></Contents>"
            for name in files
        ] + [f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>" for name in folders]
        first = int(query.get("continuation-token", 0))
        if first + 2 < len(rows):
            more = f"<NextContinuationToken>{first + 2}</NextContinuationToken>"
            rows[first + 1] += f"<IsTruncated>true</IsTruncated>{more}"
        page = "".join(rows[first : first + 2])
        return 200, {}, f"<ListBucketResult>{page}</ListBucketResult>".encode()

    def as_gcs(self, path, query):
        def generation(content):
            return str(int(digest(content)[:8], 16))

        def described(name):
            content = self.files[name]
            return {"name": name, "size": len(content), "generation": generation(content)}

        name = path.partition("/o/")[2]
        if path.startswith("/download"):
            return self.file(name, lambda content: {"x-goog-generation": generation(content)})
        if name:
            return as_json(described(name)) if name in self.files else self.file(name)
        files, folders = self.below(query.get("prefix", ""), "delimiter" not in query)
        return as_json({"items": [described(name) for name in files], "prefixes": folders})

    def as_hub(self, path, query):
        if "/resolve/v2/" in path:
            return self.file(path.partition("/resolve/v2/")[2])
        if "/tree/v2" not in path:
            return as_json([] if "/paths-info/" in path else {"id": "me/set", "sha": "0" * 40})
        prefix = (path.partition("/tree/v2")[2].strip("/") + "/").lstrip("/")
        files, folders = self.below(prefix, query.get("recursive", "").lower() == "true")
        rows = [{"type": "directory", "path": name[:-1], "oid": "0"} for name in folders]
        for name in files:
            content = self.files[name]
            rows.append(
                {"type": "file", "path": name, "size": len(content), "oid": digest(content)}
            )
        return as_json(rows) if rows else self.file(None)


def as_json(value):
    return 200, {"Content-Type": "application/json"}, json.dumps(value).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append((self.command, self.path, self.headers))
        query = {name: values[0] for name, values in parse_qs(parts.query).items()}
        status, headers, body = server.override(self) or server.service(unquote(parts.path), query)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if status == 200 and wanted:
            first, last = int(wanted[1]), min(int(wanted[2]), len(body) - 1)
            headers = {**headers, "Content-Range": f"bytes {first}-{last}/{len(body)}"}
            status, body = (206, body[first : last + 1]) if first <= last else (416, b"")
        self.send_response_only(status)
        headers = {"Date": self.date_time_string(), **headers}
        for name, value in {**headers, "Content-Length": len(body), "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        pieces = server.pieces if headers.get("Content-Type") == "binary/x" else 1
        for piece in range(pieces if self.command != "HEAD" else 0):
            time.sleep(server.pause * (piece > 0))
            self.wfile.write(body[len(body) * piece // pieces : len(body) * (piece + 1) // pieces])

    do_HEAD = do_POST = do_GET
