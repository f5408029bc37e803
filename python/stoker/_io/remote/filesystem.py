"""Any file system that fsspec knows, opened as `fsspec.core.url_to_fs` opens it."""

from __future__ import annotations

import contextlib
import datetime
import re
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from stoker import _core
from stoker._errors import ReadError
from stoker._io.remote.backend import Backend, FileInfo, Marks, Reply, bare_etag
from stoker._io.remote.retries import Retrier, Transfer

_TAG_KEYS = ("generation", "ETag", "etag", "md5Hash", "sha")
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "modify", "created")
# Times may count whole minutes, so a file this new may change again and keep its time.
_SETTLING_SECONDS = 120
# Each of these has one connection, which threads must take turns to use.
_SERIAL_PROTOCOLS = frozenset({"ftp", "sftp", "ssh"})
# Most libraries cannot say how far a read has come, so a large one is made of several.
_PIECE_BYTES = 4 << 20
# Asking whether a file has changed may take this share of the time.
_SHARE_FOR_CHECKS = 0.05


def origin_of(address: str) -> str:
    """Returns the part of an address that chooses the file system: its host, or its archive."""
    protocols, _, rest = address.partition("://")
    if "::" in rest and not rest.startswith("["):
        return f"{protocols}://::{rest.partition('::')[2]}"
    return f"{protocols}://{rest.partition('/')[0]}" if rest else "file://"


def _seconds(modified: object) -> int | None:
    """Returns a time as seconds since 1970, whichever form the file system gives it in."""
    if isinstance(modified, str) and re.match(r"\d{14}", modified):  # This is FTP's form.
        modified = datetime.datetime.strptime(f"{modified[:14]}Z", "%Y%m%d%H%M%S%z")
    if isinstance(modified, datetime.datetime):
        modified = modified.timestamp()
    return int(modified) if isinstance(modified, (int, float)) else None


class FileSystem(Backend):
    """The engine appends names to addresses, so zip://a::s3://b/c.zip/d means a/d in c.zip."""

    # Without the first of these, a folder that cannot be listed would be left out in silence.
    _walk_options: Mapping[str, Any] = {"on_error": "raise", "withdirs": True}

    def __init__(self, url: str, options: Mapping[str, Any], retrier: Retrier) -> None:
        self._url = url
        self._retrier = retrier
        self._options = options
        self._archive = origin_of(url).partition("://::")[2]
        protocols = re.findall(r"(?:^|::)(\w+)(?=::|://)", url)
        self._is_chain = bool(self._archive) or len(protocols) > 1
        self._serial_protocols = _SERIAL_PROTOCOLS.intersection(protocols)
        self._is_serial = self._is_chain or bool(self._serial_protocols)
        self._turn = threading.RLock() if self._is_serial else contextlib.nullcontext()
        self._is_broken = False
        self._next_check = 0.0
        self._walked: dict[str, FileInfo] = {}
        self._connect()

    def read(self, transfer: Transfer, path: str, span: range | None) -> Reply:
        content = self._read_bytes(transfer, self._inner(path), span)
        return Reply(content, {} if span is None else self._recheck(path))

    def info(self, path: str) -> FileInfo | None:
        found = self._ask("info", path)
        if found["type"] == "directory":
            return None
        if found["size"] is None:
            shown = _core.printable_address(path)
            raise ReadError(f"{shown}: the server does not say how large the file is.")
        return self._file_info(found)

    def current_info(self, path: str) -> FileInfo | None:
        with self._turn:
            self._filesystem.invalidate_cache()
            return self.info(path)

    def match(self, pattern: str) -> Mapping[str, FileInfo | None]:
        found = self._ask("glob", pattern, detail=True)
        inner = self._inner(pattern)
        if self._archive:
            outer_start, inner_start = origin_of(self._url) + "/", ""
        else:  # An address and its inner path differ only in how they start.
            shared = next(
                n for n in range(len(inner), -1, -1) if pattern.endswith(inner[len(inner) - n :])
            )
            outer_start = pattern[: len(pattern) - shared]
            inner_start = inner[: len(inner) - shared]
        return {
            outer_start + name[len(inner_start) :]: self._listed_info(info)
            for name, info in found.items()
            if info["type"] != "directory"
        }

    def walk(self, root: str, is_recursive: bool) -> Sequence[str]:
        if is_recursive:
            found = self._ask("find", root, detail=True, **self._walk_options)
        else:
            found = {info["name"]: info for info in self._ask("ls", root, detail=True)}
        self._filesystem.dircache.clear()  # It would hold a dict for each of millions of files.
        start = f"{self._inner(root).strip('/')}/".lstrip("/")
        for name, info in found.items():
            if _core.names_video(name) and (listed := self._listed_info(info)):
                self._walked[name.strip("/")] = listed
        paths = (
            name.strip("/") + "/" * (info["type"] == "directory") for name, info in found.items()
        )
        return [path[len(start) :] for path in paths if path.startswith(start) and path != start]

    def listed_info(self, path: str) -> FileInfo | None:
        return self._walked.pop(self._inner(path).strip("/"), None) if self._walked else None

    def infos_in(self, folder: str) -> Mapping[str, FileInfo]:
        return {
            listed["name"].rpartition("/")[2]: info
            for listed in self._ask("ls", folder, detail=True)
            if (info := self._listed_info(listed))
        }

    def _connect(self) -> None:
        import fsspec.core
        from fsspec.implementations.cached import CachingFileSystem

        # fsspec adds to the dicts of options that it is given.
        options = {k: dict(v) if isinstance(v, dict) else v for k, v in self._options.items()}
        for protocol in self._serial_protocols:
            options[protocol] = {"skip_instance_cache": True} | options.get(protocol, {})
        if self._is_chain:  # An instance from an earlier source would hold its old files.
            options["skip_instance_cache"] = True
        self._opener = self._filesystem = fsspec.core.url_to_fs(self._url, **options)[0]
        # Some of fsspec's caches can open a file that they cannot describe, so ask what they wrap.
        while isinstance(self._filesystem, CachingFileSystem):
            self._filesystem = self._filesystem.fs
        self._filesystem.invalidate_cache()
        self._is_async = not self._is_chain and self._filesystem.async_impl
        self._is_broken = False

    def _inner(self, path: str) -> str:
        """Returns a path as the file system names it."""
        if self._archive:
            member, _, below = path.partition(f"::{self._archive}")
            path = (
                f"{member.rstrip('/')}{below}" if not member.endswith("://") else member + below[1:]
            )
        protocols, mark, rest = path.partition("://")
        return str(self._filesystem._strip_protocol(protocols.rpartition("::")[2] + mark + rest))

    def _file_info(self, found: Mapping[str, Any]) -> FileInfo:
        marks = {key: bare_etag(str(found[key])) for key in _TAG_KEYS if found.get(key)}
        version = next(iter(marks.values()), "")
        if modified := next(filter(None, (_seconds(found.get(key)) for key in _TIME_KEYS)), None):
            marks["modified"] = str(modified)
            if not version and time.time() - modified >= _SETTLING_SECONDS:
                version = marks["modified"]
        # A chain may serve a stale copy of its own.
        return FileInfo(int(found["size"]), "" if self._is_chain else version, marks)

    def _listed_info(self, found: Mapping[str, Any]) -> FileInfo | None:
        is_described = found["type"] == "file" and found.get("size") is not None
        return self._file_info(found) if is_described else None

    def _recheck(self, path: str) -> Marks:
        """Reads do not say which version they came from, so this asks, as often as is cheap."""
        start = time.monotonic()
        if self._is_chain or start < self._next_check:
            return {}
        info = self.current_info(path)
        self._next_check = start + (time.monotonic() - start) / _SHARE_FOR_CHECKS
        return info.all_marks if info else {}

    def _read_bytes(self, transfer: Transfer, inner: str, span: range | None) -> bytes:
        if self._is_async:
            return self._read_in_pieces(transfer, inner, span)
        limits = {} if span is None else {"start": span.start, "end": span.stop}
        if self._is_chain:
            with self._turn, self._opener.open(inner, "rb") as file:
                file.seek(limits.get("start", 0))
                return bytes(file.read(-1 if span is None else len(span)))
        # Where fsspec's own cat_file is used, it reads 5 MB ahead unless it is told otherwise.
        is_buffered = type(self._filesystem).cat_file.__module__ == "fsspec.spec"
        options = {"cache_type": "none"} if is_buffered else {}
        return bytes(self._request(transfer, "cat_file", inner, **limits, **options))

    def _read_in_pieces(self, transfer: Transfer, inner: str, span: range | None) -> bytes:
        if span is None:
            size = self._request(transfer, "info", inner)["size"]
            if size is None or size <= _PIECE_BYTES:
                return bytes(self._request(transfer, "cat_file", inner))
            span = range(size)
        pieces = []
        for start in span[::_PIECE_BYTES]:
            end = min(start + _PIECE_BYTES, span.stop)
            pieces.append(self._request(transfer, "cat_file", inner, start=start, end=end))
            transfer.advance(end - start)
        return b"".join(pieces)

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        return self._retrier.run(
            path, lambda transfer: self._request(transfer, method, self._inner(path), **options)
        )

    def _request(self, transfer: Transfer, method: str, inner: str, **options: Any) -> Any:
        if self._is_async:
            request = getattr(self._filesystem, f"_{method}")(inner, **options)
            return transfer.wait(request, self._filesystem.loop, is_patient=method != "info")
        with self._turn:
            if self._is_broken:
                self._connect()
            try:
                return getattr(self._filesystem, method)(inner, **options)
            except Exception as error:
                is_missing = isinstance(error, FileNotFoundError)
                self._is_broken = bool(self._serial_protocols) and not is_missing
                raise
