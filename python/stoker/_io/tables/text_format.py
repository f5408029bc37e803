"""What a user can say about a table's text. It does not import pyarrow."""

from __future__ import annotations

from dataclasses import dataclass

from stoker._errors import ArgumentError
from stoker._values import whole_number


@dataclass(frozen=True)
class TextFormat:
    """An option that is None is detected from the file."""

    encoding: str | None = None
    delimiter: str | None = None  # " " is any run of spaces and tabs
    decimal: str | None = None
    quoting: bool | None = None
    header: bool | None = None
    skip_rows: int | None = None
    is_version_1: bool = False  # for a pipeline that version 0.1.0 saved, which keeps its rows

    def __post_init__(self) -> None:
        delimiter = "," if self.delimiter is None else self.delimiter
        is_character = isinstance(delimiter, str) and len(delimiter.encode()) == 1
        if not is_character or delimiter in '"\r\n\0':
            raise ArgumentError(
                "delimiter must be one ASCII character, other than a quotation mark or a line end; "
                f"got {delimiter!r:.60}."
            )
        if self.decimal not in (None, ".", ","):
            raise ArgumentError(f"decimal must be '.' or ','; got {self.decimal!r:.60}.")
        for name, flag in ("header", self.header), ("quoting", self.quoting):
            # pandas reads header=0 as "the first line", which is the opposite of False.
            if flag is not None and not isinstance(flag, bool):
                raise ArgumentError(f"{name} must be True or False; got {flag!r:.60}.")
        if self.skip_rows is not None:
            whole_number(self.skip_rows, "skip_rows", least=0)
