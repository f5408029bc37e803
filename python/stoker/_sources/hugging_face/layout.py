"""Finds the files of one split, in the layouts that the Hub and `datasets` use."""

from __future__ import annotations

import fnmatch
import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker import _core
from stoker._errors import (
    ArgumentError,
    DecodeError,
    NotFoundError,
    ReadError,
    StorageTimeoutError,
    naming_errors,
)
from stoker._io.files import Files, read_file, without_query
from stoker._sources.hugging_face.card import Card, Subset, read_card
from stoker._sources.hugging_face.splits import (
    Splits,
    by_split,
    choose_split,
    is_split_name,
    split_folders,
    split_named_by,
)
from stoker._sources.images import IMAGE_EXTENSIONS

DATA_ENDING = re.compile(r"\.(parquet|parq|arrow|feather)$", re.IGNORECASE)
METADATA_NAME = re.compile(r"(^|/)metadata\.(csv|jsonl|parquet)$")

_MEDIA_ENDINGS = (*IMAGE_EXTENSIONS, *(f".{name}" for name in _core.video_extensions()))
_HIDDEN = re.compile(r"(^|/)(\.|__[^/]*/)")
_NUMBERED = re.compile(r"(.*)-(\d{5})-of-(\d{5})[^/]*")
# The Hub converts every data set to this form, on its branch refs/convert/parquet.
_CONVERTED = re.compile(r"(?:([^/]+)/)?(?:partial-)?([^/]+?)(?:-part\d+)?/\d{4}\.parquet")


class OnlyImagesError(ArgumentError):
    """The split is a plain folder of images."""

    folder: str


@dataclass
class Layout:
    root: str  # where the relative paths of images start
    splits: Splits  # the paths of each one's files
    card: Card = field(default_factory=lambda: Card([], []))
    subset: str | None = None
    is_folder: bool = True  # and not files that the user chose
    # Each split's folders, if one metadata file lists the images of all splits.
    listed_folders: Splits = field(default_factory=dict)
    features: Any = None  # from dataset_info.json
    image_folders: dict[str, str] = field(default_factory=dict)  # of the splits with no table
    mixed_folders: dict[str, str] = field(default_factory=dict)  # those that hold other splits too

    def files_of(self, split: str) -> list[str]:
        if split in self.mixed_folders:
            raise ArgumentError(
                f"{self.mixed_folders[split]} holds the images of {split!r} among those of other "
                "splits. Open one split's folder with stoker.image_folder, or a pattern of its "
                "files with stoker.image_files."
            )
        if split in self.image_folders:
            error = OnlyImagesError(
                f"{self.image_folders[split]} has images, but no Parquet, Arrow or metadata file "
                "with columns. Open it with stoker.image_folder."
            )
            error.folder = self.image_folders[split]
            raise error
        if not self.splits[split]:
            raise NotFoundError(
                f"{self.root}: the split {split!r} has no Parquet, Arrow or metadata files. If it "
                "is in tar files, open those with stoker.tar_shards."
            )
        return self.splits[split]


def find_layout(
    files: Files, path: str | list[str], split: str | None, config: str | None, options: Any
) -> Layout:
    """`options` are those of the storage."""
    if isinstance(path, str) and not _names_files(files, path):
        if not _core.is_url(path) and not files.is_folder(path):
            is_hub_name = re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", path) and not DATA_ENDING.search(
                path
            )
            hint = f" For the Hub's data set, write hf://datasets/{path}." if is_hub_name else ""
            raise NotFoundError(f"{path}: there is no such file or folder.{hint}")
        return _Folder(files, path, config, options).layout(split)
    if not path:
        raise ArgumentError("huggingface: the list of files is empty.")
    if config is not None:
        raise ArgumentError(f"{path}: config= chooses within a folder, but these are files.")
    found = []
    for each in [path] if isinstance(path, str) else path:
        if not files.is_pattern(each):
            found.append(each)
            continue
        matches = files.storage.find(each)
        found += [file for file in matches if _is_table(without_query(file))] or matches
    root = posixpath.dirname(without_query(found[0]))
    if split is None:
        return Layout(root, {"train": found}, is_folder=False)
    shared = posixpath.dirname(posixpath.commonprefix([root + "/", *found]))
    start = len(posixpath.dirname(shared)) + 1 if "/" in shared else 0
    by_name = {without_query(file)[start:]: file for file in found}
    splits = {key: [by_name[name] for name in own] for key, own in by_split(list(by_name)).items()}
    return Layout(root, splits, is_folder=False)


def _names_files(files: Files, path: str) -> bool:
    if files.is_folder(path) or path.endswith("/"):
        return False
    return _is_table(without_query(path)) or files.is_pattern(path) or os.path.isfile(path)


def _is_table(name: str) -> bool:
    return bool(DATA_ENDING.search(name) or METADATA_NAME.search(name))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**" and _matches(parts, pattern[1:]):
        return True
    if pattern[0].startswith("**") and _matches(parts[1:], pattern):
        return True
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


class _Folder:
    def __init__(self, files: Files, path: str, config: str | None, options: Any) -> None:
        self._files, self._config, self._options = files, config, options
        self._root = path.rstrip("/") or "/"
        self._names = set(files.storage.children(self._root))
        self._listings: dict[str, list[str]] = {}

    def layout(self, split: str | None) -> Layout:
        if {"snapshots/", "blobs/"} <= self._names:
            return self._below(f"snapshots/{self._snapshot()}").layout(split)
        if "dataset_dict.json" in self._names:
            names = self._json("dataset_dict.json", "splits")
            parts = {str(name): self._below(str(name)) for name in names}
            layout = parts[choose_split(parts, split, self._root)]._saved()
            layout.splits = {name: part._saved_files() for name, part in parts.items()}
            return layout
        if {"state.json", "dataset_info.json"} <= self._names:
            return self._saved()
        card = self._card()
        layout = self._declared(card) if card.subsets else self._undeclared()
        layout.card = card
        return layout

    def _path(self, name: str) -> str:
        return posixpath.join(self._root, name) if name else self._root

    def _below(self, name: str) -> _Folder:
        return _Folder(self._files, self._path(name), self._config, self._options)

    def _list(self, folder: str = "") -> list[str]:
        if folder not in self._listings:
            try:
                names = self._files.storage.walk(self._path(folder))
            except NotFoundError:  # A split may not have been downloaded.
                names = []
            names = [name for name in names if not _HIDDEN.search(name)]
            self._listings[folder] = sorted(posixpath.join(folder, name) for name in names)
        return self._listings[folder]

    def _json(self, name: str, key: str) -> Any:
        content = read_file(self._path(name), self._options)
        try:
            return json.loads(content).get(key) or {}
        except (ValueError, AttributeError, RecursionError) as error:
            raise DecodeError(f"{self._path(name)}: the file is damaged ({error}).") from None

    def _card(self) -> Card:
        if "README.md" not in self._names:
            return Card([], [])
        from stoker._io.tables.text import decode_text

        content = read_file(self._path("README.md"), self._options)
        with naming_errors(self._path("README.md")):
            return read_card(decode_text(content, None))

    def _snapshot(self) -> str:
        """The Hub's cache has a folder for each revision."""
        if self._files.is_file(self._path("refs/main")):
            return read_file(self._path("refs/main"), self._options).decode().strip()
        names = self._files.storage.children(self._path("snapshots"))
        if len(names) != 1:
            raise ArgumentError(f"{self._root} has {len(names)} snapshots; open one of them.")
        return names[0]

    def _choose_subset(self, names: Collection[str], default: str = "default") -> str:
        if self._config is None and (default in names or len(names) == 1):
            return default if default in names else next(iter(names))
        if self._config is not None and self._config in names:
            return self._config
        problem = "several subsets" if self._config is None else f"no subset {self._config!r}"
        raise ArgumentError(
            f"{self._root} has {problem}; choose one with config=, of {', '.join(names):.300}."
        )

    def _saved_files(self) -> list[str]:
        try:
            return [
                self._path(each["filename"]) for each in self._json("state.json", "_data_files")
            ]
        except (TypeError, KeyError):
            raise DecodeError(
                f"{self._path('state.json')}: its list of files is damaged."
            ) from None

    def _saved(self) -> Layout:
        """From `save_to_disk`."""
        self._choose_subset(["default", str(self._json("dataset_info.json", "config_name"))])
        folder = posixpath.basename(self._root)
        named = folder.lower() if is_split_name(folder) else "train"
        split = str(self._json("state.json", "_split") or named)
        features = self._json("dataset_info.json", "features")
        return Layout(self._root, {split: self._saved_files()}, features=features)

    def _cached(self, folders: list[str]) -> Layout:
        """From the cache of `load_dataset`, as in SUBSET/VERSION/HASH/NAME-SPLIT.arrow."""
        by_subset: Splits = {}
        for folder in folders:
            name = self._json(posixpath.join(folder, "dataset_info.json"), "config_name")
            by_subset.setdefault(str(name or "default"), []).append(folder)
        folder, *others = by_subset[self._choose_subset(by_subset)]
        if others:
            raise ArgumentError(
                f"{self._root} has several data sets or versions; open one of "
                f"{', '.join([folder, *others]):.300}."
            )
        info = posixpath.join(folder, "dataset_info.json")
        beside = [name for name in self._list() if posixpath.dirname(name) == folder]
        splits = {}
        for split in self._json(info, "splits"):
            own = re.compile(rf"-{re.escape(split)}(-\d+-of-\d+)?\.(arrow|parquet)$")
            splits[split] = [self._path(name) for name in beside if own.search(name)]
        return Layout(self._root, splits, features=self._json(info, "features"))

    def _declared(self, card: Card) -> Layout:
        subsets = {subset.name: subset for subset in card.subsets}
        default = next((each.name for each in card.subsets if each.is_default), "default")
        subset = subsets[self._choose_subset(subsets, default)]
        splits = {each: self._unzipped(self._matching(subset, each)) for each in subset.patterns}
        layout = (
            self._from_names(splits) if splits else self._from_listing(subset.folder.strip("./"))
        )
        layout.subset = subset.name
        return layout

    def _matching(self, subset: Subset, split: str) -> list[str]:
        found: list[str] = []
        for pattern in subset.patterns[split]:
            pattern = posixpath.normpath(posixpath.join(subset.folder, pattern.replace("\\", "/")))
            if pattern.startswith(("/", "..")) or ":/" in pattern:
                raise DecodeError(f"{self._path('README.md')}: {pattern} is outside the data set.")
            pattern = re.sub(r"(\*\*/)+", "**/", pattern)
            folder = posixpath.dirname(re.split(r"[*?\[]", pattern)[0])
            found += [
                name for name in self._list(folder) if _matches(name.split("/"), pattern.split("/"))
            ]
        return list(dict.fromkeys(found))

    def _undeclared(self) -> Layout:
        names = self._list()
        tables = [name for name in names if DATA_ENDING.search(name)]
        folders = [
            folder
            for folder, name in map(posixpath.split, names)
            if name == "dataset_info.json" and any(posixpath.dirname(t) == folder for t in tables)
        ]
        if saved := [each for each in folders if posixpath.join(each, "state.json") in names]:
            parts = {folder: self._below(folder)._saved_files() for folder in saved}
            return Layout(self._root, parts)
        if folders and self._json(posixpath.join(folders[0], "dataset_info.json"), "builder_name"):
            return self._cached(folders)
        converted = [found for name in tables if (found := _CONVERTED.fullmatch(name))]
        if tables and len(converted) == len(tables):
            subsets: dict[str, Splits] = {}
            for found in converted:
                splits = subsets.setdefault(found[1] or "default", {})
                splits.setdefault(found[2], []).append(found[0])
            return self._from_names(subsets[self._choose_subset(subsets)])
        subset = self._config
        if subset is not None:
            own = dict.fromkeys(name.partition("/")[0] for name in names if "/" in name)
            self._choose_subset(["default", *own])
        layout = self._from_listing(subset if subset and f"{subset}/" in self._names else "")
        layout.subset = subset
        return layout

    def _unzipped(self, names: list[str]) -> list[str]:
        """What the zip files hold, unless the data set lies beside them."""
        archives = [name for name in names if name.lower().endswith(".zip")]
        if not archives or any(map(_is_table, names)):
            return names
        inner = [name for archive in archives for name in self._list(archive)]
        has_more = len(media_in(inner)) > len(media_in(names))
        return inner if has_more or any(map(_is_table, inner)) else names

    def _from_listing(self, folder: str) -> Layout:
        names = self._unzipped(self._list(folder))
        # Pictures for the README may lie beside the tables, and small tables beside the images.
        tables = [name for name in names if METADATA_NAME.search(name)]
        images = media_in(names)
        data = [name for name in names if DATA_ENDING.search(name) and name not in tables]
        names = (tables if images else []) or data or tables or images
        if not names:
            raise NotFoundError(
                f"{self._path(folder)}: there are no Parquet, Arrow, metadata or image files. For "
                "tar files use stoker.tar_shards."
            )
        start = len(folder) + 1 if folder else 0
        parts = (part for name in tables for part in name[start:].split("/"))
        if names == tables and not any(map(split_named_by, parts)):
            folders = {posixpath.dirname(name[start:]) for name in images}
            # With the top among them, a single split's folder is seen too.
            tops = split_folders(folders, True) or split_folders({"", *folders}, True)
            if tops and tops.keys() >= folders - {""}:
                layout = Layout(self._root, {})
                for top in sorted(set(tops.values())):
                    split = str(split_named_by(posixpath.basename(top)))
                    layout.splits[split] = list(map(self._path, tables))
                    own = self._path(posixpath.join(folder, top))
                    layout.listed_folders.setdefault(split, []).append(own)
                return layout
        splits = by_split([name[start:] for name in names], are_images=names == images)
        if names == tables and all(posixpath.dirname(name[start:]) for name in tables):
            # A split with images but no metadata file is a split all the same.
            covered = tuple(posixpath.dirname(name) + "/" for name in tables)
            bare = [name[start:] for name in images if not name.startswith(covered)]
            tops = split_folders({"", *map(posixpath.dirname, bare)})
            named = [name for name in bare if posixpath.dirname(name) in tops]
            splits = (by_split(named, are_images=True) if named else {}) | splits
        return self._from_names(
            {split: [posixpath.join(folder, name) for name in own] for split, own in splits.items()}
        )

    def _from_names(self, splits: Mapping[str, list[str]]) -> Layout:
        layout = Layout(self._root, {})
        for split, names in splits.items():
            images = media_in(names)
            tables = [name for name in names if METADATA_NAME.search(name)]
            data = [name for name in names if DATA_ENDING.search(name) and name not in tables]
            tables = (tables if images else []) or data or tables
            layout.splits[split] = [self._path(name) for name in tables]
            if images and not tables:
                folder = posixpath.commonpath([posixpath.dirname(name) for name in images])
                others = [name for each in splits if each != split for name in splits[each]]
                if any(name.startswith(posixpath.join(folder, "")) for name in media_in(others)):
                    layout.mixed_folders[split] = self._path(folder)
                layout.image_folders[split] = self._path(self._top_of(folder, others))
        return layout

    def _top_of(self, folder: str, others: list[str]) -> str:
        """A split with one class is still the folder that is named after it."""
        parts = folder.split("/")
        for count in range(1, len(parts) + 1):
            top = "/".join(parts[:count])
            is_own = not any(name.startswith(top + "/") for name in others)
            if is_own and count >= len(parts) - 1 and split_named_by(parts[count - 1]):
                return top
        return "" if len(parts) == 1 and not others and is_split_name(self._root) else folder


def media_in(names: Iterable[str]) -> list[str]:
    """The images and the videos."""
    return [name for name in names if name.lower().endswith(_MEDIA_ENDINGS)]


def training_files_beside(
    files: Files, layout: Layout, paths: list[str], options: Any
) -> list[str]:
    """The training split of a split that was opened by its own files or folder."""
    folder, name = posixpath.split(paths[0])
    is_by_folder = split_named_by(posixpath.basename(folder)) in ("validation", "test")
    if layout.is_folder and layout.root != folder:
        return []
    try:
        if split_named_by(name) in ("validation", "test"):
            names = [each for each in files.storage.children(folder or ".") if _is_table(each)]
            found = by_split(sorted(names)).get("train", [])
            return [posixpath.join(folder, each) for each in found if split_named_by(each)]
        above = posixpath.dirname(folder)
        for each in files.storage.children(above or ".") if is_by_folder else ():
            if is_split_name(each.rstrip("/")) and split_named_by(each.rstrip("/")) == "train":
                beside = _Folder(files, posixpath.join(above, each), None, options)
                return beside.layout(None).splits.get("train", [])
    except (ReadError, NotFoundError, ArgumentError) as error:
        if isinstance(error, StorageTimeoutError):
            raise
    return []  # There is none, or it may not be listed.


def refuse_missing_shards(files: list[str]) -> None:
    """An interrupted download would otherwise train on a part of the data."""
    numbers: dict[tuple[str, int], set[int]] = {}
    for file in files:
        if found := _NUMBERED.fullmatch(without_query(file)):
            numbers.setdefault((found[1], int(found[3])), set()).add(int(found[2]))
    for (start, count), present in numbers.items():
        if len(present) < count:
            missing = min(set(range(count)) - present)
            raise NotFoundError(
                f"{start}-{missing:05}-of-{count:05} is missing: only {len(present)} of the "
                f"{count} files are there. To read just those, open the pattern {start}-*."
            )
