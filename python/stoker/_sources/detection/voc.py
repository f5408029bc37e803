"""`stoker.voc`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from typing_extensions import Unpack

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, DecodeError, NotFoundError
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
from stoker._sources.images import IMAGE_EXTENSIONS, SourceOptions
from stoker._values import AnyPath, path_text

VOC_YEAR = re.compile(r"VOC(20\d\d|devkit)", re.IGNORECASE)

_NAMES_FILES = ("labelmap.txt", "class_names.txt", "classes.txt", "labels.txt", "label_list.txt")
_BACKGROUND = re.compile(r"_*background_*", re.IGNORECASE)
_FLAGGED_ID = re.compile(r"(.+?)\s+(-1|0|1)")


def voc(
    path: AnyPath,
    split: str | None = None,
    *,
    classes: Sequence[str | int] | Mapping[str, int] | Mapping[int, int] | None = None,
    masks: bool | None = None,
    keep_difficult: bool = True,
    keep_empty: bool = True,
    one_based: bool = False,
    encoding: str | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """The images of a Pascal VOC data set, with the objects of their XML files.

    A batch holds `image`, `boxes` as (xmin, ymin, xmax, ymax) and `labels`, which start at 1. There
    are also `difficult`, `truncated` and the other fields of `coco`.

    Args:
        path: The data set's folder or zip file, VOCdevkit, or a folder of images and XML files.
        split: A list in ImageSets, or a sub-folder. By default the training split, or all images.
        classes: The classes to keep, in the labels' order; or a dict of them and their labels.
        masks: True puts `masks`, one for each object, and `mask`, with each pixel's class, in the
            batch, where the data set has them. The split is then that of ImageSets/Segmentation.
        keep_difficult: False leaves out the objects marked `difficult`.
        keep_empty: False leaves out the images that have no object.
        one_based: By default the corners are as written, as torchvision gives them. True subtracts
            1 from xmin and ymin, for files that number pixels from 1, as the challenge's own do.
        encoding: That of the files, if it is not Unicode and they do not declare it.
        options: Those of `image_folder`.

    Example:
        stoker.voc("VOCdevkit/VOC2012", "val", masks=True).select("image", "mask")
    """
    from stoker._io.tables.text import codec_named  # This is slow to import.

    top = open_folder(path_text(path), options, encoding)
    if split_named(top.name) and top.parent.is_named(*IMAGE_FOLDERS) and not _holds_xml(top):
        top, split = top.parent.parent, choose_split({top.name: top.name}, split, str(top))
    top = _top_of(top)
    parts = _parts_by_split(top)
    chosen = next(iter(parts.values()))
    lists = _lists_of_ids(chosen.top, masks is True or not chosen.annotations)
    if lists and len(parts) == 1:
        ids = _read_ids(top, choose_split(lists, split, str(top)))
    else:
        chosen, ids = choose_split(parts, split, str(top)), None
        refuse_inner_splits(chosen.images)
        if split is None:
            _refuse_held_out_default(top, chosen)
    folders = {
        "images": chosen.images,
        "annotations": chosen.annotations,
        "class_masks": chosen.top.folder("SegmentationClass"),
        "object_masks": chosen.top.folder("SegmentationObject"),
    }
    present = {key: each.join("") for key, each in folders.items() if each}
    others = [
        each.annotations.join("")
        for each in _parts_of_data_set(top, parts)
        if each.annotations and each.key != chosen.key
    ]
    root, paths = relative_paths(top, [*present.values(), *others])
    return Pipeline._open(
        "voc",
        root=root,
        **dict(zip(present, paths, strict=False)),
        other_annotations=paths[len(present) :],
        ids=ids,
        **_class_list(top, chosen, classes),
        encoding=encoding and codec_named(encoding).name,
        one_based=one_based,
        **class_choice(classes),
        masks=masks,
        keep_difficult=keep_difficult,
        keep_empty=keep_empty,
        **options,
    )


@dataclass(frozen=True)
class _Part:
    """The folders of a data set, or of one split that has its own."""

    top: Folder
    images: Folder
    annotations: Folder | None

    @property
    def key(self) -> str:
        if not self.annotations:
            return ""
        path = self.annotations.path
        return path if self.annotations.is_remote else os.path.abspath(path)


def _top_of(folder: Folder) -> Folder:
    if folder.is_named(*IMAGE_FOLDERS, *LABEL_FOLDERS) and not (
        folder.files_ending(".xml") and folder.files_ending(*IMAGE_EXTENSIONS)
    ):
        parent = folder.parent
        if parent.folder(*IMAGE_FOLDERS) and parent.folder(*LABEL_FOLDERS):
            return parent
    while not (folder.folder(*IMAGE_FOLDERS) or folder.splits() or folder.files_ending(".xml")):
        inner = folder.subfolders()
        years = [each for each in inner if VOC_YEAR.fullmatch(each.name)]
        if len(years) > 1:
            raise ArgumentError(
                f"{folder}: it holds {' and '.join(each.name for each in years)}. Open one, as in "
                f'voc("{years[-1]}"), or open each and join them with stoker.concat.'
            )
        if len(years or inner) != 1:
            break
        folder = (years or inner)[0]
    return folder


def _part_in(folder: Folder) -> _Part:
    images = folder.folder(*IMAGE_FOLDERS) or folder
    candidates = [*filter(None, map(folder.folder, LABEL_FOLDERS)), images, folder]
    annotations = next(filter(_holds_xml, candidates), None)
    return _Part(folder, images, annotations)


def _holds_xml(folder: Folder) -> bool:
    return bool(folder.files_ending(".xml")) or any(
        each.files_ending(".xml") for each in folder.subfolders()[:8]
    )


def _parts_by_split(top: Folder) -> dict[str, _Part]:
    """Splits lie in train/, or in images/train and annotations/train. Otherwise there is one."""
    if not top.folder(*IMAGE_FOLDERS) and top.splits():
        parts = {name: _part_in(each) for name, each in top.splits().items()}
    else:
        whole = _part_in(top)
        parts = {top.own_split(): whole}
        if whole.annotations and whole.images.splits() and not top.folder("ImageSets"):
            parts = {
                name: _Part(top, each, whole.annotations.folder(name))
                for name, each in whole.images.splits().items()
            }
    found = {
        name: each
        for name, each in parts.items()
        if each.annotations or each.top.folder("SegmentationClass")
    }
    if not found:
        raise NotFoundError(f"{top}: there are no XML files here, or in a folder Annotations.")
    return found


def _parts_of_data_set(top: Folder, parts: Mapping[str, _Part]) -> list[_Part]:
    """If one split's folder was named, these are the splits beside it too."""
    found = [*parts.values(), *map(_part_in, top.in_each_split())]
    return list({each.key: each for each in found}.values())


def _refuse_held_out_default(top: Folder, chosen: _Part) -> None:
    """The only split is not the whole data set if other XML files lie outside it."""
    inner = chosen.images if chosen.top is top else chosen.top
    rest = _part_in(top).annotations
    is_held_out = inner is not top and split_named(inner.name) in ("val", "test")
    if is_held_out and rest and rest.files_ending(".xml"):
        raise ArgumentError(
            f"{top}: its only split is {inner.name}, and the XML files in {rest} belong to none. "
            f'Move them and their images to a folder train, or pass split="{inner.name}".'
        )


def _lists_of_ids(top: Folder, for_masks: bool) -> dict[str, str]:
    sets = top.folder("ImageSets")
    tasks = ("Segmentation",) if for_masks else ("Main", "Segmentation")
    if sets:
        folders = [*filter(None, map(sets.folder, (*tasks, "Main"))), sets]
        paths = next(filter(None, (each.files_ending(".txt") for each in folders)), [])
    else:
        paths = [each for each in top.files_ending(".txt") if split_named(_stem(each))]
    return {_stem(each): each for each in sorted(paths, key=lambda each: "_" in _stem(each))}


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _read_ids(top: Folder, path: str) -> list[str]:
    """A list for one class, such as cat_train.txt, marks the images without it with -1."""
    lines = [line.replace("\\", "/") for line in top.read_lines(path)]
    flagged = [_FLAGGED_ID.fullmatch(line) for line in lines]
    if all(flagged) and ("_" in _stem(path) or any(line.endswith("-1") for line in lines)):
        return [each[1] for each in flagged if each and each[2] != "-1"]
    return lines


def _class_list(top: Folder, part: _Part, classes: Any) -> dict[str, Any]:
    """Where splits have lists of their own, all take the training split's, to number alike."""
    near = [*part.top.with_data_set_above(), *filter(None, [part.annotations])]
    own = _read_class_list(top, near)
    shared = _read_class_list(top, [each for folder in near for each in folder.in_each_split()])
    if not own or not part.top.folder("SegmentationClass"):
        return shared
    # The values and colours of a split's masks follow its own list.
    if classes is None and own["names"] != shared["names"]:
        raise ArgumentError(
            f"{part.top}: its list of classes differs from the training split's, so their masks "
            "number the classes differently. Open each split with the same classes=[...]."
        )
    return own


def _read_class_list(top: Folder, near: list[Folder]) -> dict[str, Any]:
    """The names of the classes 1, 2, ... and, from CVAT's labelmap.txt, the colours of 0, 1, ..."""
    path = next(filter(None, (each.file(*_NAMES_FILES) for each in near)), None)
    if path is None:
        return {}
    colors: dict[str, str] = {}
    for line in top.read_lines(path):
        name, *rest = line.split(":") if _stem(path).lower() == "labelmap" else [line]
        if name != "__ignore__":
            colors[name.strip()] = rest[0] if rest else ""
    names = [name for name in colors if not _BACKGROUND.fullmatch(name)]
    if not all(colors.values()):
        return {"names": names}
    background = next((colors[name] for name in colors if name not in names), "0,0,0")
    levels = [each.split(",") for each in (background, *map(colors.__getitem__, names))]
    if not all(len(rgb) == 3 and all(each.strip().isdecimal() for each in rgb) for rgb in levels):
        raise DecodeError(
            f"{_core.printable_address(path)}: each line must be name:red,green,blue."
        )
    return {"names": names, "colors": [[int(each) for each in rgb] for rgb in levels]}
