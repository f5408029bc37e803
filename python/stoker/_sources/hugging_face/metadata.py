"""A metadata file that lists the images in its folder, as a table with typed columns."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stoker._errors import DecodeError, naming_errors
from stoker._io.files import read_file
from stoker._io.tables import arrow
from stoker._io.tables.cells import plain_name
from stoker._io.tables.reading import read_table
from stoker._io.tables.table import Column
from stoker._io.tables.text_format import TextFormat
from stoker._sources.hugging_face.arrow_shard import MemoryShard
from stoker._sources.table.values import numbers_in, parsed_lists
from stoker._values import composed


class MetadataShard(MemoryShard):
    def __init__(
        self, path: str, arguments: Mapping[str, Any], folders: Collection[str] | None
    ) -> None:
        """With `folders`, it keeps the images in those."""
        content = read_file(path, arguments)
        self.image_columns: list[str] = []
        columns = {}
        with naming_errors(path):
            table = read_table(content, TextFormat(arguments["encoding"]), ["file_name"])
            for position, name in enumerate(table.names):
                if not name:  # pandas writes its index so.
                    continue
                column = table.column(position)
                if image := _image_named_by(name):
                    self.image_columns.append(image)
                    columns[image] = arrow.from_texts(
                        [t.replace("\\", "/") for t in column.texts()]
                    )
                else:
                    is_label = name.lower() in ("label", str(arguments["label"]).lower())
                    columns.setdefault(name, _typed(column, is_label, arguments["kinds"] or {}))
            if not self.image_columns:
                raise DecodeError(f"there is no column 'file_name'; {table.show_names()}.")
        rows = pa.table(columns)
        if folders is not None:
            beside, tops = posixpath.dirname(path), tuple(_plain(each) + "/" for each in folders)
            own = (posixpath.join(beside, each) for each in rows[self.image_columns[0]].to_pylist())
            kept = np.flatnonzero([_plain(each).startswith(tops) for each in own])
            rows = rows.take(arrow.from_numpy(kept))
        super().__init__(path, rows, hashlib.sha256(content).hexdigest())


def _plain(path: str) -> str:
    return composed(posixpath.normpath(path)).lower()


def _image_named_by(name: str) -> str | None:
    if plain_name(name) == plain_name("file_name"):
        return "image"
    found = re.fullmatch(r"(.+)_file_name", name)
    return found[1] if found else None


def _typed(column: Column, is_label: bool, kinds: Mapping[str, str]) -> pa.Array:
    """Delimited text has only strings, some of which stand for numbers or lists."""
    if not column.is_unparsed or kinds.get(column.name) == "text":
        return column.values
    filled = np.flatnonzero(
        arrow.is_filled(column.values) & arrow.to_numpy(column.values.is_valid())
    )
    if not len(filled):
        return column.values
    remedy = f"To read the column as text, pass kinds={{{column.name!r}: 'text'}}"
    try:
        cells = arrow.take(column.values, filled)
        present = replace(column, values=cells, place=lambda row: column.place(int(filled[row])))
        values = parsed_lists(present).values
        if values is present.values:
            numbers = numbers_in(present, None, remedy, is_label)
            if numbers is None:
                return column.values
            values = arrow.from_numpy(numbers)
    except DecodeError:
        if is_label:
            raise
        return column.values
    # An index beyond the values takes the null that follows them.
    positions = np.full(len(column.values), len(filled))
    positions[filled] = np.arange(len(filled))
    return arrow.take(pa.concat_arrays([values, pa.nulls(1, values.type)]), positions)
