"""Remote files, through fsspec, with retries under one deadline."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from stoker import _core
from stoker._errors import ArgumentError, Error, NotFoundError, ReadError, StorageTimeoutError
from stoker._progress import log_warning

DEFAULT_TIMEOUT = 60.0

_Entry = tuple[str, int, str]  # path, size and version
_Result = TypeVar("_Result")

_CONNECTIONS = 64
_FIRST_PATIENCE = 5.0  # seconds for a request's first try; each stall doubles it
_SLOWEST_RATE = 1e6  # bytes a second that still count as an answer
_MEMORY_OF_FAILURE = 1.0  # seconds in which reads queued behind a failed one fail at once
_VERSION_KEYS = ("generation", "ETag", "etag", "mtime", "LastModified", "Last-Modified", "created")
_PACKAGES = {"gs": "gcsfs", "gcs": "gcsfs", "s3": "s3fs", "s3a": "s3fs", "http": "aiohttp"}
_PACKAGES["https"] = _PACKAGES["http"]


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z0-9+-]+://", path) is not None


class Client:
    """One file system. Any number of threads may use it, and every error names the object."""

    def __init__(
        self, url: str, options: Mapping[str, Any] | None = None, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        self._protocol = url.partition("://")[0]
        self._options = dict(options or {})
        self._timeout = timeout
        self._failures: dict[str, tuple[float, str]] = {}
        self._ignores_ranges = False
        self._connect(url)

    def __call__(self, method: str, *arguments: Any) -> Any:
        """The engine's way in."""
        return getattr(self, method)(*arguments)

    def read(self, path: str, begin: int = 0, end: int | None = None, size: int = 0) -> bytes:
        """A whole file, or exactly the bytes from `begin` to `end` of one that has `size`."""

        def attempt(patience: float) -> bytes:
            if end is None:
                return bytes(self._request("cat_file", patience, path))
            content = bytes(self._request("cat_file", patience, path, start=begin, end=end))
            if len(content) == end - begin:
                return content
            if len(content) == size:
                self._note_ignored_range(path)
                return content[begin:end]
            now = self._request("info", patience, path)["size"]
            if now not in (size, None):
                raise ReadError(f"{path}: it has {now:,} bytes, but had {size:,} when opened.")
            raise ConnectionError(f"got {len(content):,} bytes in place of {end - begin:,}")

        return self._retrying(path, attempt, 0 if end is None else end - begin)

    def look_up(self, paths: Sequence[str]) -> Sequence[_Entry | None]:
        """Each path's entry, or None where it is not a file."""
        listed: dict[str, _Entry] = {}
        if not self._is_web:
            for folder, count in Counter(path.rpartition("/")[0] for path in paths).items():
                if count > _CONNECTIONS:
                    listed.update((entry[0], entry) for entry in self._entries_in(folder))
        rest = [path for path in paths if path not in listed]
        if len(rest) <= 1:
            return [listed.get(path) or self._entry(path) for path in paths]
        pool = concurrent.futures.ThreadPoolExecutor(_CONNECTIONS // 2, "stoker-look-up")
        try:
            found = dict(zip(rest, pool.map(self._entry, rest), strict=True))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return [listed.get(path) or found[path] for path in paths]

    def match(self, pattern: str) -> Sequence[_Entry]:
        """The files that fit a pattern with wildcards."""
        try:
            found = self._listing("glob", pattern, detail=True)
        except NotFoundError:
            return []
        files = {self._url(name): info for name, info in found.items() if info["type"] == "file"}
        if self._is_web:  # an index page gives no sizes
            return [entry for entry in self.look_up(list(files)) if entry]
        return [_entry_from(path, info) for path, info in files.items()]

    def list(self, root: str) -> Sequence[str]:
        """The paths of all files below `root`, relative to it, and of folders, ending in "/"."""
        # Buckets list a prefix in one go. Elsewhere an unreadable folder must not vanish quietly.
        options = {} if _PACKAGES.get(self._protocol) in ("gcsfs", "s3fs") else _STRICT_WALK
        found = self._listing("find", root + "/" if self._is_web else root, detail=True, **options)
        return self._relative_paths(root, found)

    def children(self, folder: str) -> Sequence[str]:
        """Those paths of `list` that are directly in `folder`, without listing any deeper."""
        found = self._listing("ls", folder + "/" if self._is_web else folder, detail=True)
        paths = self._relative_paths(folder, {info["name"]: info for info in found})
        return [path for path in paths if path and "/" not in path[:-1]]

    def _relative_paths(self, root: str, found: Mapping[str, Mapping[str, Any]]) -> Sequence[str]:
        from urllib.parse import unquote

        start = self._filesystem()._strip_protocol(root).rstrip("/") + "/"
        names = (
            name.rstrip("/") + "/" if info.get("type") == "directory" else name
            for name, info in found.items()
        )
        below = [name[len(start) :] for name in names if name.startswith(start)]
        return [unquote(name) for name in below if "?" not in name] if self._is_web else below

    @property
    def _is_web(self) -> bool:
        return self._protocol in ("http", "https")

    def _connect(self, url: str) -> None:
        options = dict(self._options)
        if _PACKAGES.get(self._protocol) == "s3fs":
            pool = {"max_pool_connections": _CONNECTIONS}
            options["config_kwargs"] = pool | options.get("config_kwargs", {})
        try:
            import fsspec

            self._connected = fsspec.filesystem(self._protocol, **options)
        except ImportError as error:
            package = _PACKAGES.get(self._protocol)
            advice = f"run `pip install fsspec {package}`" if package else str(error)
            raise ArgumentError(f"{url}: to read {self._protocol}://, {advice}.") from error
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"{url}: {error}.") from error
        self._process = os.getpid()

    def _filesystem(self) -> Any:
        if self._process != os.getpid():  # fsspec's event loop does not survive a fork
            self._connect(f"{self._protocol}://")
        return self._connected

    def _url(self, name: str) -> str:
        return name if is_url(name) else f"{self._protocol}://{name}"

    def _entry(self, path: str) -> _Entry | None:
        try:
            info = self._listing("info", path)
        except NotFoundError:
            return None
        if info["type"] != "file":
            return None
        if info["size"] is None:
            raise ReadError(f"{path}: the server does not say how large the file is.")
        return _entry_from(path, info)

    def _entries_in(self, folder: str) -> Sequence[_Entry]:
        try:
            found = self._listing("ls", folder, detail=True)
        except StorageTimeoutError:
            raise
        except ReadError:  # its objects may be readable all the same
            return []
        files = [info for info in found if info["type"] == "file"]
        return [_entry_from(self._url(info["name"]), info) for info in files]

    def _listing(self, method: str, path: str, **options: Any) -> Any:
        def attempt(patience: float) -> Any:
            self._filesystem().invalidate_cache()  # or new files would never show
            return self._request(method, patience, path, **options)

        # A long listing is many requests, and starting it again would lose them all.
        return self._retrying(path, attempt, 0 if method == "info" else float("inf"))

    def _request(self, method: str, patience: float, path: str, **options: Any) -> Any:
        filesystem = self._filesystem()
        if not filesystem.async_impl:
            return getattr(filesystem, method)(path, **options)
        request = getattr(filesystem, f"_{method}")(path, **options)
        future = asyncio.run_coroutine_threadsafe(request, filesystem.loop)
        give_up = time.monotonic() + patience
        try:
            while not concurrent.futures.wait([future], min(0.1, patience)).done:
                _core.check_interrupt()
                if time.monotonic() >= give_up:
                    raise TimeoutError(f"no answer in {patience:.2g} s")
            return future.result()
        finally:
            future.cancel()

    def _retrying(self, path: str, attempt: Callable[[float], _Result], size: float) -> _Result:
        failed_at, message = self._failures.get(path, (-_MEMORY_OF_FAILURE, ""))
        if time.monotonic() < failed_at + _MEMORY_OF_FAILURE:
            raise StorageTimeoutError(message)
        deadline = time.monotonic() + self._timeout
        patience = min(_FIRST_PATIENCE + size / _SLOWEST_RATE, self._timeout / 4)
        if size == float("inf"):
            patience = self._timeout
        tries = 0
        while True:
            tries += 1
            try:
                return attempt(max(0.01, min(patience, deadline - time.monotonic())))
            except Error:
                raise
            except Exception as error:
                cause = _root_cause(error)
                _raise_if_lasting(path, cause)
            if isinstance(cause, TimeoutError):
                patience *= 2
            pause = random.Random().uniform(0.5, 1) * min(0.02 * 2 ** min(tries, 10), 2)
            if time.monotonic() + pause >= deadline:
                message = (
                    f"{path}: gave up after {tries} tries in {self._timeout:g} s; the last said "
                    f"{_summary(cause)}. The source's timeout= sets how long to try."
                )
                self._failures[path] = (time.monotonic(), message)
                raise StorageTimeoutError(message) from cause
            time.sleep(pause)
            _core.check_interrupt()

    def _note_ignored_range(self, path: str) -> None:
        if not self._ignores_ranges:
            self._ignores_ranges = True
            log_warning(f"{path}: the server sends the whole file for each range, which is slow.")


_STRICT_WALK = {"on_error": "raise", "withdirs": True}


def _entry_from(path: str, info: Mapping[str, Any]) -> _Entry:
    version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")
    return path, int(info["size"]), version


def _root_cause(error: BaseException) -> BaseException:
    """fsspec reports any failure to look at a web address as a missing file."""
    cause = error.__cause__
    is_disguise = cause is not None and type(cause).__module__.startswith(("aiohttp", "asyncio"))
    if isinstance(error, FileNotFoundError) and (is_disguise or isinstance(cause, OSError)):
        return cause or error
    return error


def _summary(error: BaseException) -> str:
    status = getattr(error, "status", None)
    if isinstance(status, int) and status >= 400:
        return f"HTTP {status} {getattr(error, 'message', '')}".strip()
    return f"{type(error).__name__}: {str(error).rstrip('.'):.300}".removesuffix(": ")


def _raise_if_lasting(path: str, error: BaseException) -> None:
    """Raises what another try would not cure."""
    status = getattr(error, "status", None) or getattr(error, "code", None)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        raise NotFoundError(f"{path}: there is no such file.") from error
    is_refusal = isinstance(status, int) and 400 <= status < 500 and status not in (408, 429)
    is_forbidden = isinstance(error, PermissionError) or str(error).startswith("Forbidden")
    if is_refusal or is_forbidden or isinstance(error, IsADirectoryError):
        raise ReadError(f"{path}: cannot read it: {_summary(error)}.") from error
    is_mistake = isinstance(error, (TypeError, ValueError, NotImplementedError))
    if is_mistake or "Credential" in type(error).__name__:
        raise ArgumentError(f"{path}: {_summary(error)}. Check storage_options.") from error
