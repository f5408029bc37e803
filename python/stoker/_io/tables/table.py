"""A table of any format as named Arrow columns."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stoker._errors import DecodeError
from stoker._io.tables import arrow
from stoker._io.tables.cells import plain_name
from stoker._values import whole_number


@dataclass(frozen=True)
class Table:
    """A column is loaded when it is asked for, so one that nobody reads cannot cause an error."""

    names: Sequence[str]  # empty strings where the file gives none
    load: Callable[[int], pa.Array]
    place: Callable[[int], str]  # says where a row is, for errors
    delimiter: str | None = None  # of delimited text, whose cells are all strings
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # by column, if declared
    is_mixed: Callable[[int], bool] | None = None  # whether a column's strings were partly numbers

    def column(self, position: int) -> Column:
        values = self.load(position)
        is_unparsed = pa.types.is_large_string(values.type) and (
            self.delimiter is not None or (self.is_mixed is not None and self.is_mixed(position))
        )
        return Column(self, position, values, self.place, is_unparsed)

    def find(self, name: str | int) -> int | None:
        """Finds a column by position, by its exact name, or else ignoring case and spacing."""
        if not isinstance(name, str):
            name = whole_number(name, "a column that is not named")
            return name % len(self.names) if -len(self.names) <= name < len(self.names) else None
        found = [i for i, own in enumerate(self.names) if own == name] or [
            i for i, own in enumerate(self.names) if plain_name(own) == plain_name(name)
        ]
        if len(found) > 1:
            raise DecodeError(
                f"{len(found)} columns are called {name!r}; choose one by its number, of {found}."
            )
        return found[0] if found else None

    def show_names(self) -> str:
        if any(self.names):
            return f"the columns are {', '.join(self.names):.300}"
        return f"there are {len(self.names):,} columns, with no header"


@dataclass(frozen=True)
class Column:
    table: Table
    position: int
    values: pa.Array  # text is large_string, and bytes are large_binary
    place: Callable[[int], str]
    is_unparsed: bool  # it holds strings that may stand for numbers

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    @property
    def title(self) -> str:
        return f"column {self.name or self.position!r}"

    @property
    def is_string(self) -> bool:
        return bool(pa.types.is_large_string(self.values.type))

    def refuse(self, row: int | np.integer[Any], problem: str) -> NoReturn:
        raise DecodeError(f"{self.place(int(row))}, {self.title}: {problem}.")

    def refuse_any(self, is_wrong: NDArray[Any], problem: str) -> None:
        """Raises for the first wrong cell, with its value followed by `problem`."""
        if is_wrong.any():
            row = int(is_wrong.argmax())
            self.refuse(row, f"{self.values[row].as_py()!r:.60} {problem}")

    def require_values(self) -> None:
        is_missing = arrow.to_numpy(pc.is_null(self.values, nan_is_null=True))
        if self.is_string:
            is_missing = is_missing | ~arrow.is_filled(self.values)
        if is_missing.any():
            self.refuse(is_missing.argmax(), "there is no value")

    def texts(self) -> list[str]:
        """Each cell as text. A null is empty."""
        try:
            values: list[Any] = self.values.to_pylist()
        except UnicodeDecodeError:  # file names need not be UTF-8
            names = self.values.view(pa.large_binary()).to_pylist()
            values = [name and name.decode(errors="surrogateescape") for name in names]
        if self.is_string and not self.values.null_count:
            return values
        return ["" if value is None else str(value) for value in values]

    def with_values(self, values: pa.Array) -> Column:
        is_unparsed = self.is_unparsed and pa.types.is_large_string(values.type)
        return replace(self, values=values, is_unparsed=is_unparsed)

    @functools.cached_property
    def distinct(self) -> tuple[Column, NDArray[Any]]:
        """Each value once, in the order of first use, and for each row the number of its value."""
        encoded = self.values.dictionary_encode(null_encoding="encode")
        codes = arrow.to_numpy(encoded.indices)

        place_of_row = self.place

        def place(code: int) -> str:
            return place_of_row(int((codes == code).argmax()))

        return replace(self, values=encoded.dictionary, place=place), codes

    def items(self) -> tuple[Column, NDArray[Any]]:
        """The items of a column of lists, one after another, and the length of each list."""
        self.require_values()
        lengths = arrow.to_numpy(pc.list_value_length(self.values))

        def place(item: int) -> str:
            return self.place(int(np.searchsorted(np.cumsum(lengths), item, "right")))

        return replace(self.with_values(simplified(self.values.flatten())), place=place), lengths


def simplified(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, with one type in the place of Arrow's several for text and for bytes."""
    type = values.type
    if isinstance(type, pa.BaseExtensionType):
        chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
        return simplified(pa.chunked_array([each.storage for each in chunks], type.storage_type))
    if pa.types.is_dictionary(type):
        return simplified(values.cast(type.value_type))
    if pa.types.is_string(type) or pa.types.is_string_view(type):
        values = values.cast(pa.large_string())
    elif pa.types.is_binary(type) or pa.types.is_binary_view(type):
        values = values.cast(pa.large_binary())
    elif pa.types.is_struct(type) and {each.name for each in type} == {"bytes", "path"}:
        # This is how Hugging Face stores an image. The bytes are null where it is in a file.
        content, path = (simplified(pc.struct_field(values, name)) for name in ("bytes", "path"))
        return path if content.null_count > path.null_count else content
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
