"""Arrow record batches, in a file or in memory."""

from __future__ import annotations

import hashlib
import mmap
import struct
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import DecodeError
from stoker._sources.hugging_face.card import ColumnPath
from stoker._sources.hugging_face.leaves import leaves_of
from stoker._sources.hugging_face.shard import (
    LARGEST_METADATA,
    ROWS_IN_PART,
    Piece,
    Shard,
    StoredFile,
    arrays_down_to,
    group_into_parts,
    refusing_damage,
)


def _arrow_place(values: pa.Array, path: ColumnPath, shift: int) -> list[int] | None:
    """The engine's ArrowPlace, with `shift` added to each address. This reads no buffer."""
    *parents, leaf = arrays_down_to(values, path)
    width = 4 if pa.types.is_binary(leaf.type) else 8 if pa.types.is_large_binary(leaf.type) else 0
    with_nulls = [array for array in (leaf, *parents) if array.null_count]
    if not width or not len(leaf) or len(with_nulls) > 2:
        return None
    _, offsets, data = leaf.buffers()
    bitmaps = [8 * (array.buffers()[0].address + shift) + array.offset for array in with_nulls]
    start, size = (data.address + shift, data.size) if data is not None and data.size else (0, 0)
    first_offset = offsets.address + shift + leaf.offset * width
    return [len(leaf), first_offset, width, start, size, *[*bitmaps, -1, -1][:2]]


def _buffer_bytes(values: pa.Array, path: ColumnPath) -> int:
    return sum(each.size for each in arrays_down_to(values, path)[-1].buffers() if each is not None)


class _BlankBody:
    """Gives pyarrow a message's head, and then untouched memory in the place of its body.

    pyarrow copies nothing, so the arrays that it makes show where in the body each buffer lies.
    """

    closed = False

    def __init__(self, head: bytes, most: int) -> None:
        self._head, self._most = head, most
        self.body: Any = b""

    def read(self, count: int) -> Any:
        if self._head or not count:
            content, self._head = self._head[:count], self._head[count:]
            return content
        if count > self._most:
            raise DecodeError("the Arrow file is cut short")
        self.body = mmap.mmap(-1, count, mmap.MAP_PRIVATE)
        return self.body


class _Batch(NamedTuple):
    head: bytes
    body_offset: int
    body_size: int
    rows: int
    is_plain: bool  # Its buffers lie in the file as they do in memory.


class ArrowShard(Shard):
    form = "arrow"

    def __init__(self, file: StoredFile, start: int, is_remote: bool) -> None:
        super().__init__(file.entry.path)
        self._file, self.entry = file, file.entry
        self._preamble = b""  # the schema and the dictionaries
        self._batches: list[_Batch] = []
        try:
            self._find_batches(start, 16 << 10 if is_remote else 1 << 10)
        except DecodeError as error:
            if self.schema is None:
                raise
            self.damage = str(error).rstrip(".")
        self.digest = hashlib.sha256(b"".join(each.head for each in self._batches)).hexdigest()
        rows = [batch.rows for batch in self._batches]
        self._parts = group_into_parts(rows, [each.body_size for each in self._batches], is_remote)
        self.part_rows = [sum(rows[part.start : part.stop]) for part in self._parts]
        if self.damage:  # One bad row stands for the rest of the file.
            self.part_rows.append(1)

    def _find_batches(self, offset: int, usual_size: int) -> None:
        while offset < self._file.size or self.schema is None:
            _core.check_interrupt()
            head = self._file.range(offset, usual_size)
            if len(head) < 8:
                raise DecodeError("the Arrow file is cut short")
            marker, size = struct.unpack_from("<iI", head)
            if marker == -1 and size == 0 and self.schema is not None:
                return
            if marker != -1 or not 0 < size <= min(self._file.size - offset - 8, LARGEST_METADATA):
                raise DecodeError(f"the Arrow message at byte {offset:,} is cut short or damaged")
            head = head[: size + 8] if len(head) >= size + 8 else self._file.range(offset, size + 8)
            with refusing_damage(f"the Arrow message at byte {offset:,}"):
                offset += len(head) + self._add_message(head, offset + len(head))

    def _add_message(self, head: bytes, body_offset: int) -> int:
        blank = _BlankBody(head, self._file.size - body_offset)
        message = pa.ipc.read_message(pa.PythonFile(blank, "r"))
        size = len(blank.body)
        if self.schema is None:
            schema = pa.ipc.read_schema(message)
            self._paths = set(leaves_of(schema, {}))
            self.schema, self._preamble = schema, head
        elif message.type == "dictionary":
            self._preamble += head + self._file.range(body_offset, size)
        else:
            batch = _Batch(head, body_offset, size, 0, True)
            try:
                values = self._blank(batch)[0]
            except (ValueError, OSError, KeyError, pa.ArrowException):  # as when it is compressed
                batch = batch._replace(is_plain=False)
                values = self._whole(batch)
            self._batches.append(batch._replace(rows=values.num_rows))
        return size

    def _blank(self, batch: _Batch) -> tuple[pa.RecordBatch, Any, int]:
        """The batch over blank memory, that memory, and its address."""
        blank = _BlankBody(batch.head, batch.body_size)
        message = pa.ipc.read_message(pa.PythonFile(blank, "r"))
        values = pa.ipc.read_record_batch(message, self.schema)
        address = pa.py_buffer(blank.body).address
        if not batch.rows:  # It is being opened.
            values.validate()
            buffers = (each for column in values.columns for each in column.buffers() if each)
            if not all(0 <= each.address - address < batch.body_size for each in buffers):
                raise ValueError("pyarrow has copied a buffer")
        return values, blank.body, address

    def _whole(self, batch: _Batch) -> pa.RecordBatch:
        body = self._file.buffer(batch.body_offset, batch.body_size)
        return pa.ipc.open_stream(b"".join([self._preamble, batch.head, body])).read_next_batch()

    def _read_batch(self, batch: _Batch, path: ColumnPath) -> Piece:
        if not batch.is_plain:
            arrays = arrays_down_to(self._whole(batch).column(path[0]), path[1:])
        else:
            values, memory, address = self._blank(batch)
            arrays = arrays_down_to(values.column(path[0]), path[1:])
            for buffer in [*(each.buffers()[0] for each in arrays[:-1]), *arrays[-1].buffers()]:
                if buffer:
                    at = buffer.address - address
                    content = self._file.buffer(batch.body_offset + at, buffer.size)
                    memory[at : at + buffer.size] = content
        arrays[-1].validate(full=True)
        return Piece(batch.rows, arrays[0], path[1:])

    def read(self, part: int, path: ColumnPath) -> list[Piece]:
        if part == len(self._parts):
            return [Piece(1, self.damage)]
        if path not in self._paths:
            return [Piece(self.part_rows[part], "this file has no such column")]
        pieces = []
        for number in self._parts[part]:
            try:
                with refusing_damage(f"record batch {number}"):
                    pieces.append(self._read_batch(self._batches[number], path))
            except DecodeError as error:
                pieces.append(Piece(self._batches[number].rows, str(error)))
        return pieces

    def places(self, path: ColumnPath) -> NDArray[np.int64] | None:
        table, first = [], 0
        for batch in self._batches if path in self._paths else ():
            if batch.is_plain:
                values, _, address = self._blank(batch)
                shift = batch.body_offset - address
                if place := _arrow_place(values.column(path[0]), path[1:], shift):
                    table.append([first, *place])
            first += batch.rows
        return np.array(table, np.int64) if table else None

    def stored_bytes(self, path: ColumnPath) -> NDArray[np.int64]:
        """The first batch stands for all."""
        sizes = np.array([batch.body_size for batch in self._batches], np.int64)
        if not len(sizes) or path not in self._paths:
            return sizes * 0
        first = self._batches[0]
        values = self._blank(first)[0] if first.is_plain else self._whole(first)
        share = _buffer_bytes(values.column(path[0]), path[1:]) / max(first.body_size, 1)
        return (sizes * share).astype(np.int64)


class MemoryShard(Shard):
    """A table that is in memory, or mapped into it."""

    form = "arrow"

    def __init__(self, title: str, table: pa.Table, digest: str) -> None:
        super().__init__(title)
        self._table, self.schema, self.digest = table, table.schema, digest
        self._paths = set(leaves_of(self.schema, {}))
        whole, rest = divmod(len(table), ROWS_IN_PART)
        self.part_rows = [ROWS_IN_PART] * whole + [rest]

    def read(self, part: int, path: ColumnPath) -> list[Piece]:
        if path not in self._paths:
            return [Piece(self.part_rows[part], "this file has no such column")]
        column = self._table.column(path[0]).slice(part * ROWS_IN_PART, ROWS_IN_PART)
        return [Piece(len(chunk), chunk, path[1:]) for chunk in column.chunks]

    def places(self, path: ColumnPath) -> NDArray[np.int64] | None:
        table, first = [], 0
        for chunk in self._table.column(path[0]).chunks if path in self._paths else ():
            if place := _arrow_place(chunk, path[1:], 0):
                table.append([first, *place])
            first += len(chunk)
        return np.array(table, np.int64) if table else None
