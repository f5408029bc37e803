"""Finds what a YOLO data set's paths mean here. They were often written on another machine."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from stoker import _core
from stoker._errors import NotFoundError
from stoker._sources.detection.folders import IMAGE_FOLDERS, Folder, split_named
from stoker._sources.detection.yolo_config import YoloConfig

_FILES_TRIED = 16


def locate(folder: Folder, config: YoloConfig, written: str) -> str | None:
    """A file, or a folder with "/" at its end. `folder` holds the config."""
    others = [each for paths in config.splits.values() for each in paths if each != written]
    whole = written if _is_absolute(written) else f"{config.base or '.'}/{written}"
    parts = _parts(whole)
    is_local = not folder.is_remote
    if is_local and os.path.isabs(whole) and (found := _as_found(whole)):
        return found

    # Roboflow writes ../train/images for what lies beside data.yaml. Further up is another export.
    climbs = parts[:1] == [".."]
    is_inside = (
        climbs
        and not config.base
        and any(
            _walk(folder, _parts(each)[1:]) for each in (written, *others) if each.startswith("..")
        )
    )
    attempts = [] if is_inside or _is_absolute(whole) else [parts]
    # A shorter ending, without the split's name or shared with another split, is not this split.
    shortest = 2 if len(parts) > 1 and split_named(parts[-2]) else 1
    attempts += (
        ending
        for ending in _endings(parts[climbs:])
        if len(ending) >= shortest
        and not any(_parts(other)[-len(ending) :] == ending for other in others)
    )
    for attempt in [*attempts, *([[]] if not _parts(written) else [])]:
        if found := _walk(folder, attempt):
            return found
    if _is_absolute(whole) or is_inside:
        return None
    # The config may lie one folder below its data set or above it, or expect a working directory.
    inner = folder.subfolders()
    for near in (folder.parent, *(inner if len(inner) == 1 else ())):
        if found := _walk(near, parts):
            return found
    return _as_found(whole) if is_local else None


def _as_found(path: str) -> str | None:
    return os.path.join(path, "") if os.path.isdir(path) else path if os.path.isfile(path) else None


def listed_images(folder: Folder, list_file: str) -> list[str]:
    """The images that a text file lists, one on each line."""
    lines = [line.replace("\\", "/").rpartition("/") for line in folder.read_lines(list_file)]
    names: dict[str, list[str]] = {}
    for written, _, name in lines:
        names.setdefault(written, []).append(name)
    beside = folder.at(list_file.rpartition("/")[0])
    bases = [beside, folder, *filter(None, [folder.folder(*IMAGE_FOLDERS)])]
    homes = {written: _home(bases, written, some[:_FILES_TRIED]) for written, some in names.items()}
    if not any(homes.values()):
        cause = (
            f"its images, such as {''.join(lines[0])}, are not in or near {folder}"
            if lines
            else "it lists no images"
        )
        raise NotFoundError(f"{_core.printable_address(list_file)}: {cause}.")
    return [
        (home.file(name) or home.join(name))
        if (home := homes[written])
        else beside.join("/".join([*_parts(written), name]))
        for written, _, name in lines
    ]


def _home(bases: list[Folder], written: str, names: list[str]) -> Folder | None:
    """The folder that holds any of `names`, which a list says to be in `written`."""

    def candidates() -> Iterator[Folder | None]:
        if not bases[0].is_remote and os.path.isabs(written) and os.path.isdir(written):
            yield bases[0].at(written)
        for ending in [*_endings(_parts(written)), []]:
            yield from (base.descend(ending) for base in bases)

    return next((each for each in candidates() if each and each.file(*names)), None)


def _walk(folder: Folder, parts: Iterable[str]) -> str | None:
    *above, last = list(parts) or ["."]
    for part in above:
        if not (below := _step(folder, part)):
            return None
        folder = below
    below = _step(folder, last)
    return below.join("") if below else folder.file(last)


def _step(folder: Folder, name: str) -> Folder | None:
    """A folder called "valid" also answers to "val", and the other way round."""
    if name in (".", ".."):
        return folder if name == "." else folder.parent
    spellings = ("val", "valid", "validation")
    return folder.folder(name, *(spellings if name in spellings else ()))


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\", "~")) or path[1:2] == ":" or "://" in path


def _parts(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def _endings(parts: list[str]) -> list[list[str]]:
    return [parts[first:] for first in range(len(parts))]
