"""Tells from the names of files and folders which split each file is in."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable

from stoker import _core
from stoker._errors import ArgumentError

_UPLOADED = re.compile(r"data/([^/]+)-\d{5}-of-\d{5}[^/]*")
_NUMBERED = re.compile(r"([^/]+)-\d{5}-of-\d{5}[^/]*")

Splits = dict[str, list[str]]


def choose_split(splits: Collection[str], split: str | None, owner: str) -> str:
    if split is None and len(splits) == 1:
        return next(iter(splits))
    wanted = "train" if split is None else split
    if wanted in splits:
        return wanted
    for name in filter(is_split_name, splits if is_split_name(wanted) else ()):
        if split_named_by(name) == split_named_by(wanted):
            return name
    raise ArgumentError(
        f"{owner} has no split {wanted!r}; choose one with split=, of {', '.join(splits):.300}."
    )


def is_split_name(folder: str) -> bool:
    """Whether its name is a split's word and nothing more."""
    found = _core.SplitName(posixpath.basename(folder).lower().removesuffix(".zip"))
    return bool(found.kind) and not found.rest


def mixes_splits(names: Iterable[str]) -> bool:
    """Whether these name both a training split and one that is held out."""
    found = list(map(_core.SplitName, names))
    return any(each.is_training for each in found) and any(each.is_held_out for each in found)


def split_named_by(name: str) -> str | None:
    """A name such as train_val is a split of its own, so that no file is in two."""
    found = _core.SplitName(name)
    if found.names_several:
        return re.split(r"\.|-\d", name)[0]
    return "validation" if found.kind == "val" else found.kind or None


def split_folders(folders: Iterable[str], of_images: bool = False) -> dict[str, str]:
    """For each folder, the one at or above it that names its split.

    The outermost name decides, since a class may be called train or test_tube.
    """
    parts = {folder: folder.split("/") for folder in folders}
    shared = len(posixpath.commonprefix(list(parts.values())))
    found, is_flat = {}, True
    for folder, own in parts.items():
        for depth in range(shared, len(own)):
            if split_named_by(own[depth]):
                found[folder] = "/".join(own[: depth + 1])
                is_flat = is_flat and depth == len(own) - 1
                break
    if of_images and is_flat:
        # Among other folders of images, these are classes unless two are plainly splits.
        above = {posixpath.dirname(folder) for folder in found}
        others = (each for each in parts if each and each not in found)
        is_plain = sum(map(is_split_name, found)) > 1
        if not is_plain and any(posixpath.dirname(each) in above for each in others):
            return {}
    return found


def by_split(names: list[str], are_images: bool = False) -> Splits:
    """By the first rule that fits: the Hub's names, then words in folders' and in files' names."""
    folders = [posixpath.dirname(name) for name in names]
    found: list[str | None] = [
        match[1] if match else None for match in map(_UPLOADED.fullmatch, names)
    ]
    if not any(found):
        tops = split_folders(folders, are_images)
        named = {each: split_named_by(posixpath.basename(top)) for each, top in tops.items()}
        found = list(map(named.get, folders))
    if not any(found):
        found = _splits_of_files(list(map(posixpath.basename, names)), are_images)
    shared = posixpath.commonprefix([folder.split("/") for folder in set(folders)])
    if not any(found):
        return {next(filter(None, map(split_named_by, reversed(shared))), "train"): names}
    splits: Splits = {}
    for name, split in zip(names, found, strict=True):
        if split:
            splits.setdefault(split, []).append(name)
    # Another split may be named in another way. Without it, test could be the only split.
    rest = [name for name, split in zip(names, found, strict=True) if not split]
    taken = set(map(split_named_by, splits))
    for name in () if are_images else rest:
        split = next(filter(None, map(split_named_by, name.split("/")[len(shared) :])), None)
        if split and split not in taken:
            splits.setdefault(split, []).append(name)
    return splits


def _splits_of_files(names: list[str], are_images: bool) -> list[str | None]:
    if are_images:  # A photograph may be called train.jpg.
        found = list(map(split_named_by, names))
        return found if all(found) and len(set(found)) > 1 else []
    stems = [match[1] if match else None for match in map(_NUMBERED.fullmatch, names)]
    # As in the Hub's folder data, train_extra beside train is another split.
    is_plain = any(map(is_split_name, filter(None, stems)))
    return stems if is_plain else list(map(split_named_by, names))
