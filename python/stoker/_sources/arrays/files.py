"""Opens .npy, .npz, raw and text files, and never loads pickles.

Large local arrays are mapped. The engine fetches the rows of large remote ones as it needs them.
"""

from __future__ import annotations

import contextlib
import io
import math
import os
import shutil
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import ArgumentError, DecodeError, Error, unreadable
from stoker._io.files import without_query
from stoker._io.streams import is_plain_file, open_stream, size_of
from stoker._sources.arrays.lending import Lender, describe_layout
from stoker._sources.arrays.raw import RAW_ENDING, find_numbers, looks_raw

Options = Mapping[str, Any] | None

_SMALLEST_MAPPED = 256 << 10  # a process may have only some 65,000 maps
_LARGEST_INFLATED_IN_MEMORY = 64 << 20
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]

    @property
    def size_in_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def array_over(self, buffer: Any, offset: int = 0) -> NDArray[Any]:
        order: Any = "F" if self.is_fortran else "C"
        return np.ndarray(self.shape, self.dtype, buffer, offset, order=order)


@dataclass(frozen=True)
class _FileLender:
    """Has the engine map the file, which then costs no descriptor, or fetch its rows."""

    place: dict[str, Any]

    def __call__(self, text_is_classes: bool) -> dict[str, Any]:
        return self.place


class _TableLender(Lender):
    def __init__(self, values: NDArray[Any], columns: list[str]) -> None:
        super().__init__(values, "the table")
        self._columns = columns

    def __call__(self, text_is_classes: bool) -> dict[str, Any]:
        return {**super().__call__(text_is_classes), "columns": self._columns}


def open_array_file(description: Mapping[str, Any], options: Options) -> Lender | _FileLender:
    """`description` has the "file"; for an .npz the "member", or else the "field" wanted; for a
    "table" the reader's options; and for a "raw" file its "dtype"."""
    path = description["file"]
    with _opened(path, options) as file:
        size = size_of(file)
        if "raw" in description:
            dtype, offset = find_numbers(path, file.peek(), size, description["raw"].get("dtype"))
            file.seek(offset)
            header = _Header(((size - offset) // dtype.itemsize,), False, dtype)
            return _lend(file, header, path, path, offset, size)
        if file.peek().startswith(_ZIP_MAGIC):
            return _open_member(file, path, description)
        if _is_text(path, file.peek()):
            from stoker._sources.arrays.series import read_series  # which imports pyarrow

            return _TableLender(*read_series(file.read(), path, **_table_options(description)))
        return _lend(file, _read_header(file, path, size), path, path, file.tell(), size)


def _table_options(description: Mapping[str, Any]) -> Mapping[str, Any]:
    """Version 0.1.0 saved them as "text" or not at all, and read float32 unless told otherwise."""
    if "table" in description:
        return dict(description["table"])
    options = {"dtype": "float32", **description.get("text", {}), "is_version_1": True}
    options["skip_rows"] = options.get("skip_rows") or None
    return options


def _is_text(path: str, start: bytes) -> bool:
    is_binary = start.startswith((npy.MAGIC_PREFIX, b"\x80", *_ZIP_MAGIC))
    return not is_binary and not without_query(path).lower().endswith((".npy", ".npz"))


def sort_of_file(
    path: str, options: Options, may_be_raw: bool = False
) -> Literal["npy", "npz", "raw", "text"]:
    """A file is raw if its ending says so, or with `may_be_raw` if it is nothing else."""
    name = without_query(path).lower()
    if _core.is_url(path) and name.endswith(".npy"):
        return "npy"  # This saves two requests.
    with _opened(path, options) as file:
        start = file.peek()
    if start.startswith(_ZIP_MAGIC):
        return "npz"
    if start.startswith(npy.MAGIC_PREFIX) or name.endswith((".npy", ".npz")):
        return "npy"
    if RAW_ENDING.search(name) or (may_be_raw and looks_raw(start)):
        return "raw"
    return "text" if _is_text(path, start) else "npy"


def members_of(path: str, options: Options = None) -> list[str] | None:
    """The names of the arrays in an .npz file; None for a file of another sort."""
    with _opened(path, options) as file:
        if not file.peek().startswith(_ZIP_MAGIC):
            return None
        return list(_members(zipfile.ZipFile(file)))


@contextlib.contextmanager
def _opened(path: str, options: Options) -> Iterator[io.BufferedReader]:
    try:
        with open_stream(path, options) as file:
            size = size_of(file)
            yield file
    except Error:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, struct.error) as error:
        if isinstance(error.__context__, Error):  # zipfile blames the file for any failed read.
            raise error.__context__ from None
        raise DecodeError(
            f"{path}: the .npz file, of {size:,} bytes, is cut short or damaged ({error})."
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    entries = archive.infolist()
    return {entry.filename[:-4]: entry for entry in entries if entry.filename.endswith(".npy")}


def _open_member(
    file: io.BufferedReader, path: str, description: Mapping[str, Any]
) -> Lender | _FileLender:
    archive = zipfile.ZipFile(file)
    members = _members(archive)
    if not members:
        raise DecodeError(
            f"{path}: the archive holds no .npy arrays. Pickles are never loaded; "
            "save a spreadsheet as CSV."
        )
    name = description.get("member")
    if name is None:
        name = next(iter(members)) if len(members) == 1 else description.get("field")
    if name not in members:
        raise ArgumentError(f"{path} has no array {name!r}; it has {', '.join(members):.400}.")
    entry = members[name]
    shown = f"{path}: {name}"
    with archive.open(entry) as stream:
        header = _read_header(stream, shown, entry.file_size)
        if entry.compress_type != zipfile.ZIP_STORED:
            return Lender(_load(stream, header), shown)
        file.seek(entry.header_offset + 26)
        start = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
        return _lend(stream, header, shown, path, start + stream.tell(), size_of(file))


def _read_header(stream: IO[bytes], shown: str, size: int) -> _Header:
    start = stream.read(npy.MAGIC_LEN)
    if start[:1] == b"\x80":
        raise DecodeError(f"{shown}: the file is a pickle, which could run code, so it is refused.")
    if len(start) < npy.MAGIC_LEN or not start.startswith(npy.MAGIC_PREFIX):
        raise DecodeError(f"{shown}: the file, of {size:,} bytes, does not start as .npy files do.")
    read: Any = npy.read_array_header_1_0 if start[-2] == 1 else npy.read_array_header_2_0
    try:
        header = _Header(*read(stream))
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise DecodeError(
            f"{shown}: the file, of {size:,} bytes, has a cut or damaged header ({error!s:.200})."
        ) from None
    if header.dtype.hasobject:
        raise DecodeError(
            f"{shown}: the array holds pickled objects, which could run code, so it is refused. "
            "Save numbers or strings, or load it yourself and pass the list."
        )
    needed = stream.tell() + header.size_in_bytes
    if size < needed or min(header.shape, default=0) < 0:
        raise DecodeError(
            f"{shown}: the file ends after {size:,} bytes, but its {header.dtype} array of shape "
            f"{header.shape} needs {needed:,}."
        )
    return header


def _lend(
    stream: IO[bytes], header: _Header, shown: str, path: str, offset: int, file_size: int
) -> Lender | _FileLender:
    if header.size_in_bytes < _SMALLEST_MAPPED or header.dtype.kind in "US":
        return Lender(header.array_over(stream.read(header.size_in_bytes)), shown)
    if is_plain_file(path):
        layout = describe_layout(header.array_over(np.memmap(path, mode="r"), offset), shown)
        return _FileLender({**layout, "file": os.path.abspath(path), "offset": offset})
    if not header.shape or (header.is_fortran and len(header.shape) > 1):
        return Lender(_load(stream, header), shown)  # Each of its rows is spread over the file.
    layout = describe_layout(np.empty((1, *header.shape[1:]), header.dtype), shown)
    place = {"shape": header.shape, "file": path, "offset": offset, "file_size": file_size}
    return _FileLender(layout | place)


def _load(stream: IO[bytes], header: _Header) -> NDArray[Any]:
    """A large array goes to a temporary file, so that the system can evict its pages."""
    if header.size_in_bytes <= _LARGEST_INFLATED_IN_MEMORY:
        return header.array_over(stream.read(header.size_in_bytes))
    folder = _core.cache_folder()
    is_usable = folder and os.access(folder, os.W_OK)
    with tempfile.TemporaryFile(dir=folder if is_usable else None) as copy:
        shutil.copyfileobj(stream, copy, 8 << 20)
        copy.flush()
        return header.array_over(np.memmap(copy, mode="r"))
