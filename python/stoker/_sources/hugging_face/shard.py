"""One file of a data set. It gives one column of a few rows at a time, which is a *part*."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import DecodeError, Error
from stoker._sources.hugging_face.card import ColumnPath

# pyarrow's usual allocator keeps tens of megabytes for each thread that has called it.
MEMORY_POOL = pa.system_memory_pool()

ROWS_IN_PART = 1024  # at most, where row groups are smaller
_BYTES_IN_PART = 128 << 20  # of all columns
LARGEST_METADATA = 1 << 30
_LARGEST_EMPTY_CHUNK = 16 << 10


class Piece(NamedTuple):
    """Consecutive rows of a column, or the reason why they cannot be read."""

    rows: int
    values: pa.Array | str
    members: ColumnPath = ()  # of the structs that lie between `values` and the column


class Shard:
    """The base class stands for a file that cannot be opened, as one bad row."""

    form = ""  # of the rows of places()
    entry: _core.FileEntry | None = None  # for the engine's storage
    schema: pa.Schema | None = None
    part_rows: Sequence[int] = (1,)
    digest = ""  # changes with the content

    def __init__(self, title: str, damage: str = "") -> None:
        self.title, self.damage = title, damage

    def read(self, part: int, path: ColumnPath) -> Iterable[Piece]:
        return [Piece(1, self.damage)]

    def places(self, path: ColumnPath) -> NDArray[np.int64] | None:
        """Where the engine finds a column of bytes: the first row and the place of each stretch."""
        return None

    def stored_bytes(self, path: ColumnPath) -> NDArray[np.int64]:
        """The size of the column in each row group, after decompression."""
        return np.zeros(1, np.int64)

    def is_compressed(self, path: ColumnPath) -> bool:
        return False

    def has_only_nulls(self, path: ColumnPath) -> bool:
        """Whether the first rows of a column of files have none. Large columns are not read."""
        if self.stored_bytes(path)[:1].sum() > _LARGEST_EMPTY_CHUNK:
            return False
        pieces = [
            each
            for each in itertools.islice(self.read(0, path), 1)
            if not isinstance(each.values, str)
        ]
        leaves = [arrays_down_to(each.values, each.members)[-1] for each in pieces]
        return bool(leaves) and all(leaf.null_count == len(leaf) for leaf in leaves)


class StoredFile:
    """A file of the engine's storage, with the methods that pyarrow needs."""

    closed = False

    def __init__(self, storage: _core.Storage, entry: _core.FileEntry) -> None:
        self.storage, self.entry, self._position = storage, entry, 0
        self.size: int = entry.size

    def buffer(self, offset: int, count: int) -> Any:
        count = min(count, self.size - offset)
        if count <= 0 or offset < 0:
            return b""
        return self.storage.read_range(self.entry, offset, count)

    def range(self, offset: int, count: int) -> bytes:
        return bytes(self.buffer(offset, count))

    def read(self, count: int) -> Any:
        content = self.buffer(self._position, count)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        pass


@contextlib.contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    try:
        yield
    except Error:  # The storage's own errors pass through pyarrow.
        raise
    except (ValueError, OSError, EOFError, OverflowError, pa.ArrowException) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise DecodeError(f"{what} is damaged ({cause:.200})") from None


def group_into_parts(rows: Sequence[int], sizes: Sequence[int], is_remote: bool) -> list[range]:
    """Each row group costs a request, so a remote part has only one."""
    starts, held_rows, held_bytes = [], ROWS_IN_PART, 0
    for number, (count, size) in enumerate(zip(rows, sizes, strict=True)):
        held_rows, held_bytes = held_rows + count, held_bytes + size
        if not number or is_remote or held_rows > ROWS_IN_PART or held_bytes > _BYTES_IN_PART:
            starts.append(number)
            held_rows, held_bytes = count, size
    return list(map(range, starts, [*starts[1:], len(rows)]))


def arrays_down_to(values: pa.Array, path: ColumnPath) -> list[pa.Array]:
    """The structs around a column, and then the column or the lists that it is in."""
    arrays = [values]
    while path and pa.types.is_struct(arrays[-1].type):
        arrays.append(arrays[-1].field(path[0]))
        path = path[1:]
    return arrays
