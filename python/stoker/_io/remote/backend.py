"""What the client asks of each kind of storage."""

from __future__ import annotations

import abc
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from stoker._io.remote.retries import Transfer

# Marks identify a file's content, such as {"size": "512", "etag": "abc"}. Two answers that
# disagree on a mark come from different contents.
Marks = Mapping[str, str]


class FileInfo(NamedTuple):
    size: int
    version: str  # This is empty unless it is sure to change with the content.
    marks: Marks

    @property
    def all_marks(self) -> Marks:
        return {**self.marks, "size": str(self.size)}


class Reply(NamedTuple):
    content: bytes | memoryview
    marks: Marks
    encoding: str = ""  # This is the Content-Encoding that the content still has.


class Backend(abc.ABC):
    """Paths are whole addresses. Each method but `read` retries by itself."""

    @abc.abstractmethod
    def read(self, transfer: Transfer, path: str, span: range | None) -> Reply:
        """Tries once to read the bytes in `span`, or the whole file."""

    def read_into(self, transfer: Transfer, path: str, span: range, room: memoryview) -> Reply:
        """Is like `read`, but may put the bytes in `room` and give that as the content."""
        return self.read(transfer, path, span)

    @abc.abstractmethod
    def info(self, path: str) -> FileInfo | None:
        """Returns None for a folder, and raises NotFoundError if there is nothing."""

    @abc.abstractmethod
    def match(self, pattern: str) -> Mapping[str, FileInfo | None]:
        """Returns the files that fit, each with its info where the listing gives it."""

    @abc.abstractmethod
    def walk(self, root: str, is_recursive: bool) -> Sequence[str]:
        """Returns the paths below `root`, relative to it. Those of folders end in "/"."""

    def current_info(self, path: str) -> FileInfo | None:
        """Returns `info` from the server itself, and not from an earlier listing."""
        return self.info(path)

    def listed_info(self, path: str) -> FileInfo | None:
        """Returns a video's info if `walk` has seen it, and makes no request."""
        return None

    def infos_in(self, folder: str) -> Mapping[str, FileInfo]:
        """Returns the files of a folder by name, if one listing can describe them."""
        return {}


async def fill(
    room: memoryview, next_piece: Callable[[], Awaitable[bytes]], transfer: Transfer
) -> memoryview:
    """Copies a body into `room` while each piece is in the CPU's cache, and returns that part."""
    size = 0
    while piece := await next_piece():
        room[size : size + len(piece)] = piece
        size += len(piece)
        transfer.advance(len(piece))
    return room if size == len(room) else room[:size]


def range_header(span: range) -> str:
    return f"bytes={span.start}-{span.stop - 1}"


def size_mark(content_range: str | None) -> dict[str, str]:
    """Returns the whole file's size as a mark, from a header such as "bytes 0-9/512"."""
    found = re.search(r"/(\d+)$", content_range or "")
    return {"size": found[1]} if found else {}


def bare_etag(etag: str) -> str:
    return etag.removeprefix("W/").strip('"')
