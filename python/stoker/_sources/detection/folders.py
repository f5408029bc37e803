"""Looking around in a data set's folders, whose names people spell in many ways."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

from stoker import _core
from stoker._errors import (
    ArgumentError,
    DecodeError,
    NotFoundError,
    ReadError,
    StorageTimeoutError,
    naming_errors,
)
from stoker._io.files import Files
from stoker._values import composed

T = TypeVar("T")

IMAGE_FOLDERS = ("images", "JPEGImages", "image", "imgs", "img")
LABEL_FOLDERS = ("labels", "Annotations", "annotation", "xmls", "xml")

_LARGEST_TEXT = 1 << 30
_MOST_FOLDERS_SEARCHED = 32


def split_named(name: str) -> str | None:
    """Returns "val" for "valid" or "val2017", and so on; None if the name is not a split's."""
    found = _core.SplitName(name)
    return found.kind if found.kind and not found.subject else None


def choose_split(splits: Mapping[str, T], wanted: str | None, where: str) -> T:
    """With no `wanted` split, it takes the training split, or the only one."""
    if wanted is not None and not isinstance(wanted, str):
        raise ArgumentError(f"split must be a name such as 'val'; got {wanted!r:.60}.")
    if wanted is None and len(splits) == 1:
        return next(iter(splits.values()))
    for name in ("train", "trainval") if wanted is None else (wanted,):
        alike = [each for each in splits if each.lower() == name.lower()] or [
            each for each in splits if split_named(each) and split_named(each) == split_named(name)
        ]
        if len(alike) == 1:
            return splits[alike[0]]
    problem = f"it has no split {wanted!r}" if wanted else "choose a split with split="
    advice = " To hold some images out, use .split([0.9, 0.1])." if len(splits) == 1 else ""
    raise ArgumentError(f"{where}: {problem}; it has {', '.join(splits):.300}.{advice}")


def class_choice(classes: Any) -> dict[str, Any]:
    """The engine's arguments for a source's `classes`."""
    if isinstance(classes, Mapping):
        return {"classes": classes.keys(), "labels": classes.values()}
    return {"classes": classes}


class Folder:
    """A local or remote folder. It is listed once, and names match in any case or Unicode form."""

    def __init__(self, files: Files, path: str, encoding: str | None = None) -> None:
        self.files = files
        self.path = path.rstrip("/") or path
        self.encoding = encoding
        self._folders: dict[str, Folder] = {}

    def __str__(self) -> str:
        return str(_core.printable_address(self.path))

    @cached_property
    def names(self) -> list[str]:
        """Those of sub-folders end in "/"."""
        return sorted(self.files.storage.children(self.path))

    @property
    def name(self) -> str:
        return os.path.basename(self.path if self.is_remote else os.path.abspath(self.path))

    @property
    def is_remote(self) -> bool:
        return bool(_core.is_url(self.path))

    @cached_property
    def parent(self) -> Folder:
        """Above a host or a bucket, or where listing is not allowed, it is empty."""
        if not self.is_remote:
            parent = self.at(os.path.normpath(os.path.join(self.path, os.pardir)))
        elif "/" in self.path.partition("://")[2]:
            parent = self.at(self.path.rpartition("/")[0])
        else:
            parent = self.at(self.path)
            parent.names = []
        try:
            _ = parent.names
        except StorageTimeoutError:
            raise
        except ReadError:
            parent.names = []
        return parent

    def at(self, path: str) -> Folder:
        if path not in self._folders:
            self._folders[path] = Folder(self.files, path, self.encoding)
        return self._folders[path]

    def join(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    def subfolders(self) -> list[Folder]:
        return [self.at(self.join(name)) for name in self.names if name.endswith("/")]

    def folder(self, *names: str) -> Folder | None:
        """The first of these sub-folders that is there."""
        found = self._find(f"{name}/" for name in names)
        return self.at(self.join(found)) if found else None

    def file(self, *names: str) -> str | None:
        """The path of the first of these files that is there."""
        found = self._find(iter(names))
        return self.join(found) if found else None

    def files_ending(self, *endings: str) -> list[str]:
        return [self.join(name) for name in self.names if name.lower().endswith(endings)]

    def descend(self, parts: list[str]) -> Folder | None:
        folder: Folder | None = self
        for part in parts:
            folder = folder and (folder.parent if part == ".." else folder.folder(part))
        return folder

    def splits(self) -> dict[str, Folder]:
        """The sub-folders that are named like splits."""
        return {each.name: each for each in self.subfolders() if split_named(each.name)}

    def own_split(self) -> str:
        """The split that the folder's own path names. One that names none is for training."""
        name = self.parent.name if self.is_named(*IMAGE_FOLDERS) else self.name
        return name if split_named(name) else "train"

    def is_named(self, *names: str) -> bool:
        return self.name.lower() in (name.lower() for name in names)

    def with_data_set_above(self) -> Iterator[Folder]:
        """This folder and, while its name shows it to be a part of a data set, those above it."""
        folder = self
        for _ in range(3):
            yield folder
            if not (split_named(folder.name) or folder.is_named(*IMAGE_FOLDERS)):
                return
            folder = folder.parent

    def in_each_split(self) -> list[Folder]:
        """This folder and its like in the other splits, the training split's first.

        For val/labels they are train/labels and so on, and for pets_val they include pets_train.
        """
        is_inner = self.is_named(*IMAGE_FOLDERS, *LABEL_FOLDERS)
        split = self.parent if is_inner else self
        if not (pattern := _split_pattern(split.name)):
            return [self]
        alike = [each for each in split.parent.subfolders() if _split_pattern(each.name) == pattern]
        alike.sort(key=lambda each: not _core.SplitName(each.name).is_training)
        found = (each.folder(self.name) if is_inner else each for each in alike)
        return list(filter(None, found)) or [self]

    def read_text(self, path: str, limit: int = _LARGEST_TEXT) -> str:
        from stoker._io.tables.text import decode_text  # This is slow to import.

        content = bytes(self.files.storage.read_start(path, limit + 1))
        with naming_errors(_core.printable_address(path)):
            if len(content) > limit:
                raise DecodeError(f"the file is over the limit of {limit:,} bytes.")
            return decode_text(content, self.encoding)

    def read_lines(self, path: str) -> list[str]:
        """The lines that are neither blank nor comments, without blanks or quotes around them."""
        lines = (line.strip() for line in self.read_text(path).split("\n"))
        return [_unquoted(line) for line in lines if line and not line.startswith("# ")]

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {_key(name): name for name in self.names} | {name: name for name in self.names}

    def _find(self, names: Iterator[str]) -> str | None:
        found = (self._by_key.get(name) or self._by_key.get(_key(name)) for name in names)
        return next(filter(None, found), None)


def open_folder(path: str, options: Mapping[str, Any], encoding: str | None) -> Folder:
    folder = Folder(Files(path, options), path, encoding)
    if not folder.names:
        raise NotFoundError(f"{folder}: the folder is empty, or is not there.")
    return folder


def refuse_inner_splits(folder: Folder) -> None:
    """For a folder that is read whole as one split, which must not mix held-out images in."""
    pending = [folder]
    for above in itertools.islice(pending, _MOST_FOLDERS_SEARCHED):
        inner = above.subfolders()
        training = next((each for each in inner if _core.SplitName(each.name).is_training), None)
        held_out = next((each for each in inner if _core.SplitName(each.name).is_held_out), None)
        if training and held_out:
            raise ArgumentError(
                f"{folder}: {training} and {held_out} look like two splits, which would be read as "
                "one. Open one of them, or name them train and val in the data set's own folder."
            )
        pending += inner


def relative_paths(folder: Folder, paths: list[str]) -> tuple[str, list[str]]:
    """A root, which is `folder` if it holds all the paths, and the paths from there."""
    root = folder.join("")
    if not all(path.startswith(root) for path in paths):
        if not folder.is_remote:
            paths = [os.path.abspath(path) + "/" * path.endswith("/") for path in paths]
        root = os.path.commonprefix(paths).rpartition("/")[0] + "/"  # noqa: RUF071, as URLs need
    return root.rstrip("/") or "/", [path[len(root) :] for path in paths]


def _split_pattern(name: str) -> str | None:
    """What the names of one data set's splits share: "pets_" for pets_train and pets_val."""
    found = _core.SplitName(name)
    if not found.kind:
        return None
    return found.rest if found.subject else "*"


def _key(name: str) -> str:
    return (name if name.isascii() else composed(name)).lower()


def _unquoted(line: str) -> str:
    return line[1:-1] if len(line) > 2 and line[0] == line[-1] and line[0] in "'\"" else line
