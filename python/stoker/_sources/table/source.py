from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from typing_extensions import Unpack

from stoker._api import Pipeline
from stoker._errors import ArgumentError, ArgumentTypeError, NotFoundError
from stoker._io.files import Files, without_query
from stoker._io.tables.text_format import TextFormat
from stoker._sources.images import SourceOptions
from stoker._values import AnyPath, path_text

if TYPE_CHECKING:
    from stoker._sources.table.samples import Request

TABLE_ENDING = re.compile(r"\.(csv|tsv|jsonl|ndjson|parquet)(\.gz)?$", re.IGNORECASE)


def table(
    csv_or_frame: Any,
    image: str | int | None = None,
    label: str | int | Sequence[str] | Literal[False] | None = None,
    root: AnyPath | None = None,
    *,
    columns: Sequence[str | int] = (),
    classes: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    separator: str | None = None,
    suffix: str = "",
    header: bool = True,
    skip_rows: int | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """The rows of a CSV, TSV, JSON Lines or Parquet file, or of a data frame.

    A table in several files is given as a pattern, a folder or a list.

    Args:
        image: The column of paths, of URLs or of image files' bytes. None looks for the usual
            names.
        label: A column of class names, of numbers, of vectors, or of lists of classes, which become
            multi-hot; or several columns of numbers. None looks for the usual names, and False
            reads none. The label -1 means that a row has no class.
        root: Where relative paths start; by default the table's own folder.
        columns: More columns to read, as fields of the same names.
        classes: The class names in the labels' order; by default those found, sorted.
        kinds: What fields hold, where the guess is wrong, as in `{"id": "text", "mask": "mask"}`.
        separator: Separates the classes within a cell, as " " does in "cloudy road".
        suffix: Is added to each path, as ".jpg" is to a bare id.
        header: False for a file with none, whose columns go by number: by default 0 and 1.
        skip_rows: The number of lines above the header; by default found from the file.
        delimiter: The character between cells; by default found from the file.
        quoting: False if quotation marks are ordinary characters, and True if they enclose cells.
        decimal: The numbers' decimal mark, where the file leaves it in doubt.
        encoding: That of a text file with no byte order mark; by default UTF-8.
        options: As for `image_folder`.
    """
    from stoker._sources.table.samples import open_table  # which imports pyarrow

    request = request_of(
        image=image,
        label=label,
        root=root,
        columns=columns,
        classes=classes,
        kinds=kinds,
        separator=separator,
        suffix=suffix,
        header=header is not None and header,
        skip_rows=skip_rows,
        delimiter=delimiter,
        quoting=quoting,
        decimal=decimal,
        encoding=encoding,
        **options,
    )
    return open_table(*tables_at(csv_or_frame, options), request)


def request_of(
    *,
    image: str | int | None,
    label: Any = None,
    root: AnyPath | None = None,
    columns: Sequence[str | int] = (),
    classes: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    separator: str | None = None,
    suffix: str = "",
    **options: Any,
) -> Request:
    from stoker._sources.table.samples import Request

    of_text = ("encoding", "delimiter", "decimal", "quoting", "header", "skip_rows")
    if isinstance(classes, (str, set, frozenset)):
        raise ArgumentTypeError(f"table: classes must be a list of names; got {classes!r:.80}.")
    if not isinstance(kinds or {}, Mapping):
        raise ArgumentTypeError(f"table: kinds must be a dict by field; got {kinds!r:.80}.")
    return Request(
        image=image,
        label=label,
        root=None if root is None else path_text(root),
        columns=[columns] if isinstance(columns, (str, int)) else list(columns),
        classes=None if classes is None else [str(name) for name in classes],
        kinds=kinds or {},
        separator=separator,
        suffix=suffix,
        format=TextFormat(**{name: options.pop(name, None) for name in of_text}),
        options=options,
    )


def tables_at(csv_or_frame: Any, options: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """A data frame and no files, or None and the files."""
    paths = csv_or_frame if isinstance(csv_or_frame, (list, tuple)) else [csv_or_frame]
    if not paths or not all(isinstance(path, (str, os.PathLike)) for path in paths):
        return csv_or_frame, []
    return None, [file for path in paths for file in _files_at(path_text(path), options)]


def _files_at(path: str, options: Mapping[str, Any]) -> list[str]:
    """A folder's tables must differ only in their numbers, or training would get the test rows."""
    storage = Files(path, options)
    files = storage.expand(path, TABLE_ENDING)
    if not files:
        raise NotFoundError(f"{path}: there are no CSV, TSV, JSON Lines or Parquet files.")
    names = (os.path.basename(without_query(file)) for file in files)
    patterns = sorted({re.sub(r"\d.*(?=\.)", "*", name) for name in names})
    if len(patterns) > 1 and (storage.is_folder(path) or path.endswith("/")):
        raise ArgumentError(
            f"{path} holds several tables: {', '.join(patterns):.200}. Name one, as in "
            f"table({os.path.join(path, patterns[-1])!r})."
        )
    return files
