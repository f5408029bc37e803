"""Reads remote files for the engine, as src/storage/remote_storage.h describes.

The client picks a `Backend` for each address, retries its requests through a `Retrier`, and checks
each range with a `ChangeDetector`, so that a file that is replaced is never read as a mixture.
"""

from __future__ import annotations

import concurrent.futures
import gzip
import io
import os
import re
import threading
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from stoker import _core
from stoker._errors import (
    ArgumentError,
    DecodeError,
    NotFoundError,
    ReadError,
    StateError,
    StorageTimeoutError,
)
from stoker._io.remote.backend import Backend, FileInfo
from stoker._io.remote.buckets import CONNECTIONS, GoogleBucket, S3Bucket
from stoker._io.remote.changes import ChangeDetector
from stoker._io.remote.failures import FailureReader
from stoker._io.remote.filesystem import FileSystem, origin_of
from stoker._io.remote.hub import HuggingFaceHub
from stoker._io.remote.listings import Listings
from stoker._io.remote.retries import Retrier, Transfer
from stoker._io.remote.web import WebServer
from stoker._progress import log_warning

DEFAULT_TIMEOUT = 60.0

Entry = tuple[str, int, str]  # path, size and version

_LARGEST_WHOLE_FILE = 4 << 30
_GZIP_NAME = re.compile(r"\.t?gz($|\?)", re.IGNORECASE)
# Each protocol's backend, and the package that fsspec needs for it.
_BACKENDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("http", "https"), (WebServer, "aiohttp")),
    **dict.fromkeys(("s3", "s3a"), (S3Bucket, "s3fs")),
    **dict.fromkeys(("gs", "gcs"), (GoogleBucket, "gcsfs")),
    "hf": (HuggingFaceHub, "huggingface_hub"),
}


class Client:
    """Any number of threads may use it, and every error names the file.

    It serves any address, since a table may mix them, but passes `storage_options` only to the
    file system of `url`.
    """

    def __init__(
        self,
        url: str,
        storage_options: Mapping[str, Any] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self._kind = _kind_of(url)
        self._options = dict(storage_options or {})
        self._retrier = Retrier(timeout, FailureReader(self._options))
        self._detectors: dict[str, ChangeDetector] = {}
        self._entries: dict[str, Entry] = {}
        self._ignores_ranges = False
        self._forget_connections()
        self._backend(url)

    def __call__(self, method: str, *arguments: Any) -> Any:
        """The engine calls the other methods through this one."""
        return getattr(self, method)(*arguments)

    def read(self, path: str, begin: int = 0, end: int | None = None, size: int = 0) -> bytes:
        """Returns a whole file, or the bytes from `begin` to `end` of one that has `size`."""
        if end is not None:
            return bytes(self._read_range(path, range(begin, end), size))
        backend = self._backend(path)
        reply = self._retrier.run(path, lambda transfer: backend.read(transfer, path, None))
        # Servers also label a .gz file with this encoding, and its reader expects it compressed.
        if reply.encoding in ("gzip", "x-gzip") and not _GZIP_NAME.search(path):
            return _gunzip(path, bytes(reply.content))
        return bytes(reply.content)

    def read_into(self, path: str, begin: int, size: int, buffer: Any) -> bytes | None:
        """Fills `buffer` with a range and returns None, or returns the range if that is cheaper."""
        room = memoryview(buffer)
        content = self._read_range(path, range(begin, begin + len(room)), size, room)
        return None if content is room else bytes(content)

    def version(self, path: str) -> str:
        """Returns a text that changes with a file's content, or "" if the server gives none."""
        try:
            info = self._listings.find(path, self._infos_in) or self._info(path)
        except StorageTimeoutError:
            raise
        except ReadError:  # Reading the file will report it.
            return ""
        return f"{info.size} {info.version}" if info and info.version else ""

    def look_up(self, paths: Sequence[str]) -> Sequence[Entry | None]:
        """Returns each path's entry, or None where it is not a file."""
        if len(paths) == 1:
            return [self._look_up_one(paths[0])]
        found: dict[str, FileInfo | None] = {}
        for folder, count in Counter(path.rpartition("/")[0] for path in paths).items():
            if count > CONNECTIONS:
                found.update(self._infos_in(folder))
        rest = [path for path in paths if path not in found]
        if len(rest) <= 1:
            found.update((path, self._info(path)) for path in rest)
        else:
            pool = concurrent.futures.ThreadPoolExecutor(CONNECTIONS // 2, "stoker-look-up")
            try:
                found.update(zip(rest, pool.map(self._info, rest), strict=True))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        return [self._entry(path, info) if (info := found[path]) else None for path in paths]

    def match(self, pattern: str) -> Sequence[Entry]:
        """Returns the files that fit a pattern with wildcards."""
        try:
            found = self._backend(pattern).match(pattern)
        except NotFoundError:
            return []
        entries = [self._entry(path, info) for path, info in found.items() if info]
        undescribed = [path for path, info in found.items() if not info]
        return entries + [entry for entry in self.look_up(undescribed) if entry]

    def list(self, root: str) -> Sequence[str]:
        """Returns the paths below `root`, relative to it. Those of folders end in "/"."""
        return self._backend(root).walk(root, is_recursive=True)

    def children(self, folder: str) -> Sequence[str]:
        """Returns those paths of `list` that are directly in `folder`, and lists no deeper."""
        return self._backend(folder).walk(folder, is_recursive=False)

    def _read_range(
        self, path: str, span: range, size: int, room: memoryview | None = None
    ) -> bytes | memoryview:
        backend = self._backend(path)
        detector = self._detectors.setdefault(path, ChangeDetector(FileInfo(size, "", {})))

        def attempt(transfer: Transfer) -> bytes | memoryview:
            content, marks, _ = (
                backend.read(transfer, path, span)
                if room is None
                else backend.read_into(transfer, path, span, room)
            )
            if len(content) == size != len(span):
                self._note_ignored_range(path)
                content = content[span.start : span.stop]
            if len(content) != len(span):
                check_size()
                raise ConnectionError(f"got {len(content):,} bytes in place of {len(span):,}")
            if not detector.accepts(marks, span.start, content):
                raise _replaced(path)
            return content

        def check_size() -> None:
            info = backend.current_info(path)
            if info is None or not detector.agrees_with(info.all_marks):
                raise _replaced(path)

        try:
            return self._retrier.run(path, attempt)
        except (NotFoundError, StorageTimeoutError):
            raise
        except ReadError as refusal:
            if "HTTP 416" in str(refusal):  # The range lies beyond the end of the file.
                check_size()
            raise

    def _entry(self, path: str, info: FileInfo) -> Entry:
        self._detectors[path] = ChangeDetector(info)
        entry = self._entries[path] = path, info.size, info.version
        return entry

    def _look_up_one(self, path: str) -> Entry | None:
        """A video is looked up for each of its clips. Reading it notices a later change."""
        if known := self._entries.get(path):
            return known
        info = self._backend(path).listed_info(path)
        if info is None and _core.names_video(path):
            info = self._listings.find(path, self._infos_in)
        info = info or self._info(path)
        return self._entry(path, info) if info else None

    def _info(self, path: str) -> FileInfo | None:
        try:
            return self._backend(path).info(path)
        except NotFoundError:
            return None

    def _infos_in(self, folder: str) -> Mapping[str, FileInfo]:
        try:
            found = self._backend(folder).infos_in(folder)
        except StorageTimeoutError:
            raise
        except ReadError:  # Its files may be readable all the same.
            return {}
        return {f"{folder}/{name}": info for name, info in found.items()}

    def _forget_connections(self) -> None:
        self._backends: dict[str, Backend] = {}
        self._connecting = threading.Lock()
        self._listings = Listings()
        self._process = os.getpid()

    def _backend(self, path: str) -> Backend:
        if self._process != os.getpid():  # fsspec's event loop does not survive a fork.
            self._forget_connections()
        kind = _kind_of(path)
        origin = kind if kind == "https" else origin_of(path)
        if known := self._backends.get(origin):
            return known
        with self._connecting:
            for name, backend in self._backends.items():
                if name == origin or ("::" in name and origin.startswith(f"{name}/")):
                    return backend  # The second case is a path below an archive's address.
            self._backends[origin] = self._connect(kind, path)
            return self._backends[origin]

    def _connect(self, kind: str, url: str) -> Backend:
        backend_type, package = _BACKENDS.get(kind, (FileSystem, ""))
        options = self._options if kind == self._kind else {}

        def attempt(_: Transfer) -> Backend:
            try:
                backend: Backend = backend_type(url, options, self._retrier)
            except ImportError as error:
                advice = f"run `pip install fsspec {package}`" if package else str(error)
                shown = _core.printable_address(url)
                raise ArgumentError(f"{shown}: to read {kind}://, {advice}.") from error
            return backend

        return self._retrier.run(url, attempt)

    def _note_ignored_range(self, path: str) -> None:
        if not self._ignores_ranges:
            self._ignores_ranges = True
            shown = _core.printable_address(path)
            log_warning(f"{shown}: the server sends the whole file for each range, which is slow.")


def _kind_of(path: str) -> str:
    """Returns the protocol, or the chain of them, that an address starts with."""
    protocol = path.partition("://")[0] if "://" in path else "file"
    return "https" if protocol.lower() in ("http", "https") else protocol


def _replaced(path: str) -> StateError:
    return StateError(
        f"{_core.printable_address(path)}: the file was replaced after it was opened. Open the "
        "source again to read the new content."
    )


def _gunzip(path: str, content: bytes) -> bytes:
    shown = _core.printable_address(path)
    pieces, size = [], 0
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while size <= _LARGEST_WHOLE_FILE and (piece := stream.read(1 << 20)):
                pieces.append(piece)
                size += len(piece)
    except (OSError, EOFError, zlib.error) as error:
        raise DecodeError(f"{shown}: the server sent damaged gzip data: {error}.") from None
    if size > _LARGEST_WHOLE_FILE:
        raise DecodeError(f"{shown}: it inflates to more than 4 GiB, the limit for one file.")
    return b"".join(pieces)
