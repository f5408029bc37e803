"""Parquet tables that hold their images' bytes, which the engine reads in place."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import DecodeError, naming_errors
from stoker._io.files import Files, without_query
from stoker._io.tables.reading import from_parquet
from stoker._io.tables.table import Table
from stoker._sources.arrays.lending import Lender
from stoker._sources.hugging_face.leaves import leaves_of
from stoker._sources.hugging_face.parquet_shard import ParquetShard
from stoker._sources.hugging_face.shard import StoredFile
from stoker._sources.hugging_face.shards import open_shard


def tables_with_images(
    files: list[str], image_names: Sequence[str | int], options: Mapping[str, Any]
) -> tuple[list[Table], str] | None:
    """The tables, with a placeholder for each image, and the images' column. None for others."""
    if not all(without_query(file).lower().endswith(".parquet") for file in files):
        return None
    if len({_core.is_url(file) for file in files}) > 1:
        return None
    storage = Files(files[0], options).storage
    tables, title = [], ""
    for entry in storage.entries(files):
        shard = open_shard(storage, entry, _core.is_url(entry.path))
        if not isinstance(shard, ParquetShard):
            raise DecodeError(f"{shard.title}: {shard.damage or 'this is not a Parquet file'}.")
        with naming_errors(shard.title):
            table = from_parquet(pa.PythonFile(StoredFile(storage, entry), "r"))
            title = title or _column_of_bytes(shard, table, image_names)
        if not title:
            return None
        tables.append(_with_placeholders(table, title, sum(shard.part_rows)))
    return tables, title


def _column_of_bytes(shard: ParquetShard, table: Table, names: Sequence[str | int]) -> str:
    position = next((found for name in names if (found := table.find(name)) is not None), None)
    title = "" if position is None or not shard.part_rows else table.names[position]
    for leaf in leaves_of(shard.schema, {}).values():
        if leaf.title == title and leaf.is_bytes and not leaf.shape:
            return "" if shard.has_only_nulls(leaf.path) else title
    return ""


def _with_placeholders(table: Table, title: str, rows: int) -> Table:
    def load(position: int) -> pa.Array:
        if table.names[position] != title:
            return table.load(position)
        buffers = [None, pa.py_buffer(np.arange(rows + 1)), pa.py_buffer(bytes(rows))]
        return pa.Array.from_buffers(pa.large_binary(), rows, buffers)

    return replace(table, load=load)


@dataclass(eq=False)
class _Repeated:
    """Lends one file as every row's, so that the other fields' kinds are guessed beside it."""

    content: bytes
    rows: int

    def __post_init__(self) -> None:
        self._lender = Lender([self.content], "table: 'image'")

    def __call__(self, text_is_classes: bool) -> dict[str, Any]:
        lent = self._lender(text_is_classes)
        return lent | {"items": np.tile(lent["items"], (self.rows, 1))}


def open_in_place(
    files: list[str], title: str, cells: dict[str, Any], options: Mapping[str, Any]
) -> Pipeline:
    """`cells` are the arguments of the source `arrays`, without the images."""
    images = {"path": files, "image": title, "label": False, "boxes": False, **options}
    alone = Pipeline._open("huggingface", **images, kinds={"image": "bytes"}).select("image")
    first = b"\0"
    with contextlib.suppress(DecodeError), alone.take(1).loader(threads=0) as loader:
        first = next(iter(loader))[0]
    fields = {"image": _Repeated(first, len(alone)), **cells["fields"]}
    return Pipeline._open("table_in_place", images=images, cells=cells | {"fields": fields})
