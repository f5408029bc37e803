"""`stoker.yolo`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, NotFoundError
from stoker._io.files import Files
from stoker._sources.detection.folders import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    Folder,
    choose_split,
    class_choice,
    open_folder,
    refuse_inner_splits,
    relative_paths,
    split_named,
)
from stoker._sources.detection.yolo_config import (
    CONFIG_ENDINGS,
    YoloConfig,
    configs_in,
    find_config,
    read_config,
)
from stoker._sources.detection.yolo_paths import listed_images, locate
from stoker._sources.images import IMAGE_EXTENSIONS, SourceOptions
from stoker._values import AnyPath, path_text

_NAMES_FILES = ("obj.names", "classes.names", "classes.txt", "_darknet.labels", "labels.txt")


def yolo(
    path: AnyPath,
    split: str | None = None,
    *,
    classes: Sequence[str | int] | Mapping[str, int] | Mapping[int, int] | None = None,
    contiguous: bool = False,
    masks: bool | None = None,
    kpt_shape: Sequence[int] | None = None,
    keep_empty: bool = True,
    encoding: str | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """The images of a YOLO data set, with the boxes, polygons or keypoints of their label files.

    A batch holds `image`, `boxes` as (left, top, right, bottom) in pixels, `labels` and any
    `keypoints`. The other fields are those of `coco`. An image with no label file has no objects.

    Args:
        path: The data set's folder or zip file, its data.yaml or obj.data, one split's folder, or
            a text file that lists images.
        split: Such as "val", which also finds "valid". By default the training split.
        classes: The classes to keep, by name or number, in the labels' order; or a dict of them and
            their labels. By default the labels are the files' numbers. If no file names the
            classes, this list does.
        contiguous: Adds 1 to each label, which leaves 0 for the background.
        masks: True puts the polygons' masks in the batch, and False saves their memory.
        kpt_shape: The keypoints of an object and the numbers for each, as in (17, 3), if no
            data.yaml says so.
        keep_empty: False leaves out the images that have no object.
        encoding: That of data.yaml and the lists of classes and images, if it is not Unicode.
        options: Those of `image_folder`.

    Example:
        stoker.yolo("pets/data.yaml", "val").map(ops.Letterbox(640)).batch(16)
    """
    folder, given_file = _folder_and_file(path_text(path), options, encoding)
    is_list = given_file is not None and not given_file.lower().endswith(CONFIG_ENDINGS)
    home, config = _describe(folder, None if is_list else given_file, split)
    if given_file and is_list:
        own = given_file.rpartition("/")[2][: -len(".txt")]
        name, places = choose_split({own: (own, [given_file])}, split, given_file)
    else:
        own_config = config if home is folder else YoloConfig()
        name, places = _find_split(folder, own_config, split)
        if split_named(name) == "train":
            held_out = [each for each in _held_out_places(folder, own_config) if not _is_list(each)]
            places = [each for place in places for each in _without(folder, place, held_out)]
            if not places:
                raise NotFoundError(f"{folder}: all images of {name} belong to held-out splits.")
    entries = [
        entry
        for place in places
        for entry in (listed_images(folder, place) if _is_list(place) else [place])
    ]
    root, images = relative_paths(folder, entries)
    return Pipeline._open(
        "yolo",
        root=root,
        images=[image or "./" for image in images],
        kpt_shape=config.kpt_shape if kpt_shape is None else kpt_shape,
        flip_pairs=config.flip_pairs,
        needs_labels=split_named(name) != "test",
        **_classes(home, config, entries[0], classes, contiguous),
        masks=masks,
        keep_empty=keep_empty,
        **options,
    )


def _is_list(place: str) -> bool:
    return not place.lower().endswith(("/", *IMAGE_EXTENSIONS))


def _folder_and_file(
    path: str, options: SourceOptions, encoding: str | None
) -> tuple[Folder, str | None]:
    if path.lower().endswith((*CONFIG_ENDINGS, ".txt")):
        if not Files(path, options).is_file(path):
            raise NotFoundError(f"{_core.printable_address(path)}: there is no such file.")
        above, slash, name = path.rpartition("/")
        folder = open_folder(above or slash or ".", options, encoding)
        return folder, folder.join(name)
    folder = open_folder(path, options, encoding)
    # Archives often wrap a data set in one more folder.
    while len(inner := folder.subfolders()) == 1 and not _is_top(folder, inner[0]):
        folder = inner[0]
    return folder, None


def _is_top(folder: Folder, only: Folder) -> bool:
    return bool(
        split_named(only.name)
        or only.is_named(*IMAGE_FOLDERS, *LABEL_FOLDERS)
        or configs_in(folder)
        or folder.files_ending(".names", *IMAGE_EXTENSIONS)
        or folder.file("train.txt", *_NAMES_FILES)
    )


def _describe(
    folder: Folder, config_file: str | None, split: str | None
) -> tuple[Folder, YoloConfig]:
    """The config, which for one split's folder lies further up, and the folder that holds it."""
    for each in folder.with_data_set_above():
        if found := config_file or find_config(each):
            return each, read_config(each, found, split)
    return folder, YoloConfig()


def _find_split(folder: Folder, config: YoloConfig, split: str | None) -> tuple[str, list[str]]:
    """The split's name, and its folders, lists or images."""
    found = _splits_by_name(folder, split)
    described = {split_named(name) for name in config.splits}
    kinds = described | {split_named(name) for name in found}
    if kinds and kinds <= {"val", "test"} and (rest := _images_in_no_split(folder, config)):
        found["train"] = rest.join("")
    names = [*config.splits, *(name for name in found if split_named(name) not in described)]
    if not names:
        images = folder.folder(*IMAGE_FOLDERS) or folder
        refuse_inner_splits(images)
        found = {folder.own_split(): images.join("")}
    name = choose_split({name: name for name in names or found}, split, str(folder))
    if name not in config.splits:
        return name, [found[name]]
    places = [locate(folder, config, written) for written in config.splits[name]]
    if all(places):
        return name, list(filter(None, places))
    if len(places) == 1:
        with contextlib.suppress(ArgumentError):
            return name, [choose_split(found, name, str(folder))]
    raise NotFoundError(
        f"{_core.printable_address(config.file)}: {name} is "
        f"{config.splits[name][places.index(None)]!r}, which is not there, nor in {folder}."
    )


def _images_in_no_split(folder: Folder, config: YoloConfig) -> Folder | None:
    """People often hold some images out in a folder, and leave the rest where they were."""
    images = folder.folder(*IMAGE_FOLDERS)
    rest = images or folder
    loose = rest.files_ending(*IMAGE_EXTENSIONS)
    stems = (path.rpartition("/")[2].rpartition(".")[0] for path in loose)
    has_samples = loose and (images or folder.file(*(f"{stem}.txt" for stem in stems)))
    held_out = _held_out_places(folder, config)
    is_apart = all(each.endswith("/") and each != rest.join("") for each in held_out)
    return rest if has_samples and is_apart else None


def _held_out_places(folder: Folder, config: YoloConfig) -> list[str]:
    places = [
        locate(folder, config, written)
        for name, paths in config.splits.items()
        for written in paths
        if split_named(name) in ("val", "test")
    ]
    by_name = _splits_by_name(folder, None)
    places += (by_name[name] for name in by_name if split_named(name) in ("val", "test"))
    return list(filter(None, places))


def _without(folder: Folder, place: str, held_out: list[str]) -> list[str]:
    """`place`, or its parts if a held-out split lies inside it."""
    own = _comparable(folder, place)
    inside = [each for each in held_out if _comparable(folder, each).startswith(f"{own}/")]
    if not inside:
        return [place]
    skipped = {_comparable(folder, each) for each in inside}
    whole = folder.at(place)
    kept = [each for each in whole.subfolders() if _comparable(folder, each.path) not in skipped]
    parts = [part for each in kept for part in _without(folder, each.join(""), inside)]
    with_images = (part for part in parts if _is_image(part) or _holds_images(folder.at(part)))
    return [*whole.files_ending(*IMAGE_EXTENSIONS), *with_images]


def _holds_images(folder: Folder) -> bool:
    return any(map(_is_image, folder.names)) or any(map(_holds_images, folder.subfolders()))


def _is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_EXTENSIONS)


def _comparable(folder: Folder, place: str) -> str:
    return place.rstrip("/") if folder.is_remote else os.path.abspath(place)


def _splits_by_name(folder: Folder, wanted: str | None) -> dict[str, str]:
    """The splits that show in the names train/images, images/train, train and train.txt."""
    found = {}
    for path in folder.files_ending(".txt"):
        name = path.rpartition("/")[2][: -len(".txt")]
        if split_named(name) and not folder.file(*(name + end for end in IMAGE_EXTENSIONS)):
            found[name] = path
    images = folder.folder(*IMAGE_FOLDERS)
    for above in filter(None, (folder, images)):
        named = above.splits()
        other = above.folder(wanted) if isinstance(wanted, str) else None
        if other and not other.is_named(*IMAGE_FOLDERS, *LABEL_FOLDERS):
            named[other.name] = other
        for name, each in named.items():
            found = {key: found[key] for key in found if not _is_list_of(found[key], key, name)}
            has_images = above is not images and each.folder(*IMAGE_FOLDERS)
            found[name] = (has_images or each).join("")
    return found


def _is_list_of(place: str, key: str, name: str) -> bool:
    return _is_list(place) and split_named(key) == split_named(name)


def _classes(
    home: Folder, config: YoloConfig, entry: str, classes: Any, contiguous: bool
) -> dict[str, Any]:
    """The engine's arguments: the names of the files' numbers, and the labels that they get."""
    path = None if config.names else _names_file(home, config, entry)
    names = _read_names(home, path) if path else config.names
    if not names and isinstance(classes, Sequence) and all(isinstance(c, str) for c in classes):
        names = [name for name in classes if name != "background"]
    names = names or [str(number) for number in range(config.class_count or 0)]
    if path and classes is None and (trained := _names_for_training(home, path)) not in ([], names):
        order = [*trained, *(name for name in names if name not in trained)]
        return {"names": names, "classes": ["background"] * contiguous + order}
    return {"names": names, **class_choice(classes), "contiguous": contiguous}


def _names_file(home: Folder, config: YoloConfig, entry: str) -> str | None:
    if config.names_file and (named := locate(home, YoloConfig(), config.names_file)):
        return named
    images = home.at(entry.rpartition("/")[0])
    near = [*home.with_data_set_above(), *images.with_data_set_above()]
    near += [labels for each in near if (labels := each.folder(*LABEL_FOLDERS))]
    near += [inner for each in near if (inner := each.folder(images.name))]
    near += filter(None, [home.folder("train")])
    for each in near:
        own = each.files_ending(".names")
        if found := each.file(*_NAMES_FILES) or (own[0] if len(own) == 1 else None):
            return found
    return None


def _read_names(home: Folder, path: str) -> list[str]:
    """A blank line within the list still takes a number."""
    lines = home.read_text(path).strip().splitlines()
    return [line.strip() or str(number) for number, line in enumerate(lines)]


def _names_for_training(home: Folder, path: str) -> list[str]:
    """labelImg writes a list into each split's folder, in the order in which it met the classes."""
    above, _, name = path.rpartition("/")
    lists = (each.file(name) for each in home.at(above).in_each_split())
    return _read_names(home, next(filter(None, lists), path))
