"""Finds and reads local and remote files. Patterns, listing and zip files are the engine's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from stoker import _core
from stoker._errors import ReadError, StorageTimeoutError, unreadable

STORAGE_OPTIONS = ("storage_options", "timeout")


def without_query(path: str) -> str:
    return path.partition("?")[0] if path.startswith(("http://", "https://")) else path


def read_file(path: str, options: Mapping[str, Any] | None = None) -> bytes:
    """Unlike the engine's reader, this also takes a pipe, or a local file of any size."""
    if _core.names_zip_file(path) and not os.path.exists(path):
        return Files(path, options).storage.read(path)
    if _core.is_url(path):
        from stoker._io.remote import Client  # This imports asyncio, which is slow.

        return Client(path, **_for_storage(options)).read(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise unreadable(path, error) from None


def list_zip(path: str, recursive: bool = True) -> list[str] | None:
    """Lists a zip file, or a folder in one, as the sources see it.

    Args:
        path: Such as "photos.zip" or "photos.zip/train".
        recursive: False leaves out the files in its sub-folders.

    Returns:
        The relative paths of all files below it, and its own sub-folders, which end in "/". It is
        empty if the zip file has no such folder, and None if the path leads into no zip file.

    Example:
        files = [name for name in stoker.list_zip("photos.zip/train") if not name.endswith("/")]
    """
    if not _core.names_zip_file(path) or os.path.isdir(path):
        return None
    files = Files(path)
    if not files.is_folder(path):
        return []
    children = files.storage.children(path)
    if not recursive:
        return sorted(children)
    folders = [name for name in children if name.endswith("/")]
    return sorted([*folders, *files.storage.walk(path)])


def _for_storage(options: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (options or {}).items() if name in STORAGE_OPTIONS}


class Files:
    """The storage that holds `path`. Of a source's `options`, it takes those about storage."""

    def __init__(
        self,
        path: str,
        options: Mapping[str, Any] | None = None,
        storage: _core.Storage | None = None,
    ) -> None:
        self.storage = storage or _core.open_storage(path, _for_storage(options))

    def is_file(self, path: str) -> bool:
        try:
            return not path.endswith("/") and self.storage.is_file(path)
        except StorageTimeoutError:
            raise
        except ReadError:  # A bucket that may not be listed answers "forbidden" for a missing file.
            return False

    def is_folder(self, path: str) -> bool:
        """This includes zip files and the folders in them. Other remote folders give False."""
        return self.storage.is_known_folder(path)

    def is_pattern(self, path: str) -> bool:
        """A file whose name happens to contain a wildcard is not a pattern."""
        if not _core.stands_for_many(path) or os.path.exists(path):
            return False
        if "*" not in path and "{" not in path and self.is_folder(path):
            return False
        return "*" in without_query(path) or not self.is_file(path)

    def expand(self, path: str, ending: re.Pattern[str]) -> list[str]:
        """Returns the file itself, a pattern's matches, or a folder's files that have `ending`."""
        if not self.is_pattern(path) and self.is_folder(path):
            found = sorted(os.path.join(path, name) for name in self.storage.children(path))
        elif _core.is_url(path) and path.endswith("/"):
            found = self.storage.find(f"{path}*")
        else:
            return self.storage.find(path) if self.is_pattern(path) else [path]
        return [file for file in found if ending.search(without_query(file))]
