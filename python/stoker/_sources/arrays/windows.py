from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from typing_extensions import Unpack

from stoker._api import Pipeline
from stoker._core import is_url
from stoker._errors import ArgumentError, ArgumentTypeError, NotFoundError, ShapeError
from stoker._io.files import Files, without_query
from stoker._sources.arrays.files import Options, members_of, sort_of_file
from stoker._sources.arrays.lending import Lender
from stoker._sources.arrays.raw import RAW_ENDING, number_type
from stoker._values import path_text

_ENDINGS = ("npy", "npz", "csv", "tsv", "txt", "dat", "bvh")
SEQUENCE_ENDING = re.compile(rf"\.({'|'.join(_ENDINGS)})(\.gz)?$", re.IGNORECASE)


class TextOptions(TypedDict, total=False):
    """How delimited text is read. What is left out is found from the file."""

    columns: Sequence[str | int]
    delimiter: str
    decimal: Literal[".", ","]
    skip_rows: int
    header: bool
    quoting: bool
    encoding: str
    missing: float
    dtype: Any


def windows(
    sequences: Any,
    length: int,
    stride: int = 1,
    dilation: int = 1,
    *,
    target_offset: int | None = None,
    horizon: int | None = None,
    targets: Any = None,
    labels: Any = None,
    storage_options: Mapping[str, Any] | None = None,
    timeout: float = 60,
    **text: Unpack[TextOptions],
) -> Pipeline:
    """Every run of `length` consecutive rows within one sequence. No array is copied.

    The fields are `window`, then `target` and `label` if asked for. `sequence` and `start` say
    where a window lies.

    Args:
        sequences: An array with a row for each step; an .npy, .npz, raw or delimited text file; a
            folder or pattern of such files; or a list of any of these. Files may be remote.
        stride: Rows from one window's start to the next's.
        dilation: Rows from each row of a window, or of a target, to its next.
        target_offset: The target is the window this many rows later; 1 suits next-step prediction.
        horizon: The target has this many rows, and by default follows the window.
        targets: Other sequences to take the target from. With neither `target_offset` nor
            `horizon`, row i is the target of the window that starts at row i.
        labels: A number or string for each sequence.
        storage_options: For remote files, as is `timeout`, the seconds that a read may stall.
        text: For tables: columns, missing, dtype, encoding, delimiter, decimal, quoting, header and
            skip_rows; see the manual. `dtype` also gives the type of a raw file's numbers.

    Example:
        stoker.windows("train.bin", 1024, dtype="uint16", target_offset=1)
    """
    if unknown := text.keys() - TextOptions.__annotations__:
        is_step = unknown & {"shuffle", "batch_size"}
        hint = " Use .shuffle() and .batch() on the result." if is_step else ""
        raise ArgumentTypeError(f"windows has no argument {min(unknown)!r}.{hint}")
    options = {"storage_options": storage_options, "timeout": timeout}
    lent = list(_lend_each(sequences, text, options))
    lent_targets = None if targets is None else list(_lend_each(targets, text, options))
    files = [each for each in lent + (lent_targets or []) if isinstance(each, dict)]
    has_tables = any(map(_is_table, files))
    unused = text.keys() - {"dtype"} if any("raw" in file for file in files) else text.keys()
    if unused and not has_tables:
        raise ArgumentError(f"windows: {min(unused)} is for text files, and there is none here.")
    open_windows = functools.partial(
        Pipeline._open,
        "windows",
        length=length,
        stride=stride,
        dilation=dilation,
        target_offset=target_offset,
        horizon=horizon,
        labels=None if labels is None else Lender(labels, "windows: labels"),
        **options,
    )
    try:
        return open_windows(sequences=lent, targets=lent_targets)
    except ShapeError:
        # One table may need float64 where another does not, and then all get it.
        if text.get("dtype") is None and has_tables:
            with contextlib.suppress(ShapeError):
                wide_targets = lent_targets and _as_float64(lent_targets)
                return open_windows(sequences=_as_float64(lent), targets=wide_targets)
        raise


def _is_table(lent: Any) -> bool:
    return isinstance(lent, dict) and "table" in lent


def _as_float64(lent: list[Any]) -> list[Any]:
    return [
        {**each, "table": {**each["table"], "dtype": "float64"}} if _is_table(each) else each
        for each in lent
    ]


def _lend_each(given: Any, text: TextOptions, options: Options) -> Iterator[Any]:
    if isinstance(given, (Mapping, Iterator)):
        given = list(given.values() if isinstance(given, Mapping) else given)
    is_many = isinstance(given, (list, tuple)) and not (
        given and isinstance(given[0], (int, float, np.number))
    )
    for sequence in given if is_many else [given]:
        if not isinstance(sequence, (str, os.PathLike)):
            yield Lender(sequence, "windows: a sequence")
            continue
        dtype = text.get("dtype")
        for path in _files_at(path_text(sequence), options, dtype is not None):
            sort = sort_of_file(path, options, dtype is not None and "encoding" not in text)
            if sort == "npz" and (members := members_of(path, options)):
                yield from ({"file": path, "member": member} for member in members)
            elif sort == "raw":
                yield {"file": path, "raw": {} if dtype is None else {"dtype": number_type(dtype)}}
            else:
                yield {"file": path, "table": text} if sort == "text" else {"file": path}


def _files_at(path: str, options: Options, has_dtype: bool) -> list[str]:
    """Returns them in natural order, which puts take2 before take10."""
    if path.lower().endswith(".zip") and os.path.isfile(path) and members_of(path):
        return [path]  # It is an .npz file by another name, whose arrays keep their order.
    files = Files(path, options)
    is_remote_folder = is_url(path) and not (
        files.is_pattern(path) or path.endswith("/") or "." in _name_of(path) or files.is_file(path)
    )
    path += "/" * is_remote_folder
    found = files.expand(path, SEQUENCE_ENDING)
    # Raw files need a dtype, and often lie beside the text that they were made from.
    is_prose = has_dtype and all(_name_of(file).lower().endswith(".txt") for file in found)
    if (is_prose or not found) and (files.is_folder(path) or path.endswith("/")):
        found = _raw_files_in(files, path) or found
    if not found:
        raise NotFoundError(
            f"{path}: there are no files of sequences (.{', .'.join(_ENDINGS)}, .bin)."
        )
    return sorted(found, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))


def _name_of(path: str) -> str:
    return os.path.basename(without_query(path))


def _raw_files_in(files: Files, path: str) -> list[str]:
    """Their names must differ only in numbers, or training would get val.bin too."""
    found = files.expand(path, RAW_ENDING)
    patterns = sorted({re.sub(r"\d+", "*", _name_of(file)) for file in found})
    if len(patterns) > 1:
        raise ArgumentError(
            f"{path} holds several sets of raw files: {', '.join(patterns):.200}. Name one, as in "
            f"{os.path.join(path, patterns[0])!r}."
        )
    return found
