"""Finds and reads the files that make up a table."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stoker._core import is_url
from stoker._errors import ArgumentError, NotFoundError, unreadable
from stoker._values import path_text

if TYPE_CHECKING:
    from stoker._io.remote import Client

TABLE_ENDING = re.compile(r"\.(csv|tsv|jsonl|ndjson|parquet)(\.gz)?$", re.IGNORECASE)


def table_files(given: Any, options: Mapping[str, Any]) -> list[str] | None:
    """From a file, a pattern, a folder or a list of them. None for anything else."""
    listed = given if isinstance(given, (list, tuple)) and given else [given]
    if not all(isinstance(each, (str, os.PathLike)) for each in listed):
        return None
    return [file for each in listed for file in _files_at(path_text(each), options)]


def read_file(path: str, options: Mapping[str, Any]) -> bytes:
    if is_url(path):
        return _client(path, options).read(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise unreadable(path, error) from None


def folder_of(path: str) -> str:
    return os.path.dirname(_without_query(path))


def _without_query(path: str) -> str:
    return path.partition("?")[0] if path.startswith(("http://", "https://")) else path


def _client(path: str, options: Mapping[str, Any]) -> Client:
    from stoker._io.remote import DEFAULT_TIMEOUT, Client  # which local tables need not import

    return Client(path, options.get("storage_options"), options.get("timeout", DEFAULT_TIMEOUT))


def _files_at(path: str, options: Mapping[str, Any]) -> list[str]:
    if is_url(path):
        if "*" not in _without_query(path):
            return [path]
        found = [entry[0] for entry in _client(path, options).match(path)]
    elif os.path.isdir(path):
        found = _parts_in(path)
    elif os.path.exists(path) or not re.search(r"[*?\[]", path):
        return [path]
    else:
        found = glob.glob(path, recursive=True)
    if not found:
        raise NotFoundError(f"{path}: there are no CSV, TSV, JSON Lines or Parquet files.")
    return sorted(found)


def _parts_in(folder: str) -> list[str]:
    """Their names must differ only in numbers, or a training table would gain the test rows."""
    found = [
        file
        for file in glob.glob(os.path.join(glob.escape(folder), "*"))
        if TABLE_ENDING.search(file)
    ]
    patterns = sorted({re.sub(r"\d.*(?=\.)", "*", os.path.basename(file)) for file in found})
    if len(patterns) > 1:
        raise ArgumentError(
            f"{folder} holds several tables: {', '.join(patterns):.200}. Name one, as in "
            f"table({os.path.join(folder, patterns[-1])!r})."
        )
    return found
