"""The one reader of tables. It detects a file's format from its content."""

from __future__ import annotations

import contextlib
import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from stoker._errors import DecodeError, Error
from stoker._io.tables import frames
from stoker._io.tables.delimited import read_delimited
from stoker._io.tables.table import Column, Table, simplified
from stoker._io.tables.text import decode_text
from stoker._io.tables.text_format import TextFormat

_JSON_START = re.compile(r'(?:\s*(?:#|//|```)[^\n]*\n)*\s*(?:\[\s*)?\{\s*["\'}]')


def read_table(
    content: bytes, format: TextFormat, names: Collection[str] = (), is_series: bool = False
) -> Table:
    """Delimited text, JSON Lines or Parquet. `read_delimited` explains the last two arguments."""
    content = unzipped(content)
    if content.startswith(b"PAR1\x15") or (
        content.startswith(b"PAR1") and content.endswith(b"PAR1")
    ):
        return from_parquet(pa.BufferReader(content))
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DecodeError("this is a spreadsheet or an archive; save the table as CSV.")
    text = decode_text(content, format.encoding)
    if format.delimiter is None and _JSON_START.match(text):
        return frames.from_json(text, format.skip_rows or 0)
    return read_delimited(text, format, names, is_series)


def unzipped(content: bytes) -> bytes:
    try:
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise DecodeError(f"the gzip file is cut short or damaged ({error}).") from None


def from_parquet(source: pa.NativeFile) -> Table:
    import pyarrow.parquet

    with _refusing_damage():
        file = pyarrow.parquet.ParquetFile(source)
        schema = file.schema_arrow

    def load(position: int) -> pa.Array:
        name = schema.names[position]
        with _refusing_damage():
            return simplified(file.read([name]).column(schema.names[:position].count(name)))

    return Table(schema.names, load, frames.row_place, None, frames.declared_classes(schema))


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except Error:  # The storage's own errors pass through pyarrow.
        raise
    except (ValueError, OSError, pa.ArrowException) as error:
        raise DecodeError(f"the Parquet file is cut short or damaged ({error}).") from None


def concatenate(tables: Sequence[Table], files: Sequence[str]) -> tuple[Table, list[int]]:
    """One table with the first one's columns, which it finds by name, and each part's length."""
    first = tables[0]
    lengths = [len(table.load(len(table.names) - 1)) for table in tables]
    starts = np.cumsum([0, *lengths])
    for table, file in zip(tables, files, strict=True):
        if table.class_names != first.class_names:
            raise DecodeError(
                f"{file} declares other classes than {files[0]}. Open each by itself, and join "
                "them with stoker.concat, which keeps every label's name."
            )
        if (table.delimiter is None) != (first.delimiter is None):
            raise DecodeError(f"{file} has another format than {files[0]}.")

    def columns(position: int) -> Iterator[Column]:
        name = first.names[position]
        for table, file in zip(tables, files, strict=True):
            found = position if table.names == first.names else table.find(name or position)
            if found is None:
                raise DecodeError(f"{file} has no column {name!r}; {table.show_names()}.")
            yield table.column(found)

    def is_mixed(position: int) -> bool:
        return any(column.is_unparsed for column in columns(position))

    def load(position: int) -> pa.Array:
        name = first.names[position]
        parts = [pa.Table.from_arrays([column.values], [name]) for column in columns(position)]
        try:
            return simplified(pa.concat_tables(parts, promote_options="permissive").column(0))
        except pa.ArrowException as error:
            raise DecodeError(f"column {name!r} differs between the files ({error}).") from None

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return f"{files[part]}: {tables[part].place(row - starts[part])}"

    return Table(first.names, load, place, first.delimiter, first.class_names, is_mixed), lengths
