"""A file object for any path that the engine reads."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import Any

from stoker import _core
from stoker._io.files import Files


def is_plain_file(path: str) -> bool:
    """Whether the system can open the path, which is then neither remote nor in a zip file."""
    return not _core.is_url(path) and (not _core.names_zip_file(path) or os.path.exists(path))


def open_stream(path: str, options: Mapping[str, Any] | None = None) -> io.BufferedReader:
    """Opens a file to read. Of a remote file, only the parts that are read are fetched."""
    return open(path, "rb") if is_plain_file(path) else io.BufferedReader(_Ranges(path, options))


def size_of(stream: io.BufferedReader) -> int:
    raw = stream.raw
    return raw.size if isinstance(raw, _Ranges) else os.fstat(stream.fileno()).st_size


class _Ranges(io.RawIOBase):
    def __init__(self, path: str, options: Mapping[str, Any] | None) -> None:
        self._storage = Files(path, options).storage
        self._entry = self._storage.entry(path)
        self._position = 0
        self.size = self._entry.size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("the position is before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._next(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return bytes(self._next(self.size))

    def _next(self, count: int) -> memoryview:
        count = min(count, self.size - self._position)
        if count <= 0:
            return memoryview(b"")
        content = self._storage.read_range(self._entry, self._position, count)
        self._position += count
        return memoryview(content)
