"""Tells whether a command's SOURCE names shards, and of which format."""

from __future__ import annotations

import glob
import json
import os
import re
import zlib
from collections.abc import Iterable

from stoker import _core
from stoker._errors import NotFoundError, ReadError, StorageTimeoutError
from stoker._io.remote import Client, is_url
from stoker._io.shards import MANIFEST_NAME

_START_BYTES = 4096
_MOST_FILES_TRIED = 8
_ANY_NAME = re.compile("")
_SHARD_NAME = re.compile(r"\.(tar|tgz|tfrec|record)|-\d+-of-\d+", re.IGNORECASE)


def shard_format(source: str) -> str | None:
    """That of a shard, a pattern or a folder of shards: "tfrecord" or "tar". Otherwise None."""
    files = _Remote(source) if is_url(source) else _Local()
    counted = re.sub(r"@(\d+)$", lambda count: f"-00000-of-{int(count[1]):05}", source)
    if counted != source or re.search(r"[*?[{]", source) or files.is_file(source):
        first = _core.expand_braces(counted)[0]
        found = _format_of(files, [source] if files.is_file(source) else files.match(first))
        if found or not files.is_folder(source):
            return found or _format_by_name(counted)
    folder = source.rstrip("/")
    if files.is_file(manifest := f"{folder}/{MANIFEST_NAME}"):
        try:
            return (
                "tar" if json.loads(files.read(manifest))["shard_format"] == "tar" else "tfrecord"
            )
        except (ValueError, LookupError, TypeError):
            return "tfrecord"
    if files.is_file(f"{folder}/dataset_info.json") or files.has_versions(folder):
        return "tfrecord"
    # One archive that was left beside the class folders does not make a folder of shards.
    if files.has_folders(folder):
        return None
    return _format_of(files, files.match(f"{files.escape(folder)}/*", _SHARD_NAME))


def _format_by_name(source: str) -> str | None:
    """For files that are damaged or missing, of which the source can then say so."""
    if not _SHARD_NAME.search(source.rpartition("/")[2]):
        return None
    return "tar" if re.search(r"\.(tar|tgz)", source.lower()) else "tfrecord"


def _format_of(files: _Local | _Remote, paths: Iterable[str]) -> str | None:
    for path in sorted(paths)[:_MOST_FILES_TRIED]:
        start = files.read(path, _START_BYTES)
        try:
            inflated = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(start, _START_BYTES)
        except zlib.error:
            inflated = b""
        if found := _core.shard_format(start) or _core.shard_format(inflated):
            return found
    return None


class _Local:
    is_file = staticmethod(os.path.isfile)
    is_folder = staticmethod(os.path.isdir)
    escape = staticmethod(glob.escape)

    def match(self, pattern: str, name: re.Pattern[str] = _ANY_NAME) -> list[str]:
        paths = (path for path in glob.iglob(pattern) if name.search(os.path.basename(path)))
        return [path for path in paths if os.path.isfile(path)]

    def has_folders(self, folder: str) -> bool:
        return next(glob.iglob(f"{glob.escape(folder)}/*/"), None) is not None

    def has_versions(self, folder: str) -> bool:
        return bool(glob.glob(f"{glob.escape(folder)}/[0-9]*.*.*/dataset_info.json"))

    def read(self, path: str, most: int = -1) -> bytes:
        try:
            with open(path, "rb") as file:
                return file.read(most)
        except OSError:
            return b""


class _Remote:
    def __init__(self, url: str) -> None:
        self._client = Client(url)

    def is_file(self, path: str) -> bool:
        try:
            return not path.endswith("/") and self._client.look_up([path])[0] is not None
        except StorageTimeoutError:
            raise
        except ReadError:
            return False

    def is_folder(self, path: str) -> bool:
        return "." not in path.rpartition("/")[2] and not re.search(r"[*?[{]|@\d+$", path)

    def escape(self, path: str) -> str:
        return path

    def match(self, pattern: str, name: re.Pattern[str] = _ANY_NAME) -> list[str]:
        paths = (path for path, _, _ in self._client.match(pattern))
        return [path for path in paths if name.search(os.path.basename(path))]

    def has_folders(self, folder: str) -> bool:
        return False

    def has_versions(self, folder: str) -> bool:
        return False

    def read(self, path: str, most: int = -1) -> bytes:
        if most < 0:
            return self._client.read(path)
        entry = self._client.look_up([path])[0]
        if entry is None:
            raise NotFoundError(f"{path}: there is no such file.")
        return self._client.read(path, 0, min(most, entry[1]), entry[1]) if entry[1] else b""
