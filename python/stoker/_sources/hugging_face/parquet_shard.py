"""A Parquet file, of which only the footer is read when it is opened."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import DecodeError
from stoker._sources.hugging_face.card import ColumnPath
from stoker._sources.hugging_face.leaves import leaves_of
from stoker._sources.hugging_face.shard import (
    LARGEST_METADATA,
    MEMORY_POOL,
    Piece,
    Shard,
    StoredFile,
    group_into_parts,
    refusing_damage,
)

_ROWS_IN_PIECE = 4096  # A row group may have millions.
_READ_BYTES = 1 << 20
_MOST_ROWS = 1 << 40


class ParquetShard(Shard):
    form = "parquet"

    def __init__(self, file: StoredFile, tail: bytes, is_remote: bool) -> None:
        super().__init__(file.entry.path)
        self._file, self.entry = file, file.entry
        self._footer_size = int.from_bytes(tail[-8:-4], "little") + 8
        if self._footer_size > min(file.size - 4, LARGEST_METADATA):
            raise DecodeError("the Parquet footer is damaged")
        self._footer: bytes | None = tail[-self._footer_size :]
        if len(tail) < self._footer_size:
            self._footer = file.range(file.size - self._footer_size, self._footer_size)
        self._keeps_footer = is_remote
        self.digest = hashlib.sha256(self._footer).hexdigest()
        metadata = self._parse_footer()
        with refusing_damage("the Parquet footer"):
            self.schema = metadata.schema.to_arrow_schema()
            leaves = leaves_of(self.schema, {}).values()
            self._numbers = {leaf.path: leaf.number for leaf in leaves}
            self._levels = {
                leaf.path: metadata.schema.column(leaf.number).max_definition_level
                for leaf in leaves
                if not leaf.shape
            }
            sizes = [metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)]
        self._group_rows = _core.parquet_chunk_places(self._footer, 0)[:, 0].copy()
        rows = self._group_rows.tolist()
        if sum(rows) != metadata.num_rows or len(rows) != len(sizes) or sum(rows) > _MOST_ROWS:
            raise DecodeError("the Parquet footer's counts of rows do not agree")
        self._parts = group_into_parts(rows, sizes, is_remote)
        self.part_rows = [sum(rows[part.start : part.stop]) for part in self._parts]

    def forget_footer(self) -> None:
        """A local one is read again when it is needed, so memory does not grow with the files."""
        if not self._keeps_footer:
            self._footer = None

    def _read_footer(self) -> bytes:
        size = self._footer_size
        return self._footer or self._file.range(self._file.size - size, size)

    def _parse_footer(self) -> Any:
        with refusing_damage("the Parquet footer"):
            return pq.read_metadata(pa.BufferReader(b"PAR1" + self._read_footer()))

    def _chunks(self, path: ColumnPath) -> NDArray[np.int64]:
        """A row of the engine's ChunkPlace for each row group."""
        chunks: NDArray[np.int64] = _core.parquet_chunk_places(
            self._read_footer(), self._numbers.get(path, -1)
        )
        return chunks

    def read(self, part: int, path: ColumnPath) -> Iterator[Piece]:
        if path not in self._numbers:
            yield Piece(self.part_rows[part], "this file has no such column")
            return
        reader = pq.ParquetReader(MEMORY_POOL)
        reader.open(
            pa.PythonFile(StoredFile(self._file.storage, self._file.entry), "r"),
            metadata=_recent_metadata(self),
            buffer_size=_READ_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        for group in self._parts[part]:
            left = int(self._group_rows[group])
            try:
                with refusing_damage(f"row group {group}"):
                    batches = reader.iter_batches(
                        _ROWS_IN_PIECE, [group], [self._numbers[path]], False
                    )
                    while left:
                        batch: Any = next(batches, ())
                        if not 0 < len(batch) <= left:
                            raise ValueError("its count of rows is wrong")
                        batch.validate(full=True)
                        left -= len(batch)
                        yield Piece(len(batch), batch.column(0), path[1:])
            except DecodeError as error:
                yield Piece(left, str(error))

    def places(self, path: ColumnPath) -> NDArray[np.int64] | None:
        if path not in self._levels:
            return None
        chunks = self._chunks(path)
        firsts = np.cumsum(self._group_rows) - self._group_rows
        table = np.column_stack([firsts, chunks, np.full(len(chunks), self._levels[path])])
        return np.asarray(table[chunks[:, 7] != 0], np.int64)  # those that are supported

    def stored_bytes(self, path: ColumnPath) -> NDArray[np.int64]:
        return self._chunks(path)[:, 3]

    def is_compressed(self, path: ColumnPath) -> bool:
        return bool(self._chunks(path)[:, 4].any())


@functools.lru_cache(4)
def _recent_metadata(shard: ParquetShard) -> Any:
    return shard._parse_footer()
