"""Chooses which columns become which fields."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from stoker import _core
from stoker._errors import ArgumentError, ArgumentTypeError
from stoker._sources.hugging_face import cells
from stoker._sources.hugging_face.card import ColumnPath
from stoker._sources.hugging_face.leaves import UNKNOWN, Leaf
from stoker._sources.hugging_face.shard import Piece
from stoker._values import composed

_IMAGE_NAMES = ("image", "img", "image_bytes", "jpg", "jpeg", "png", "webp")
_TARGET_NAMES = ("label", "labels", "annotation", "target", "gt")
_LABEL_NAMES = ("label", "labels", "class", "target", "category")
_BOX_NAMES = ("bbox", "bboxes", "box", "boxes", "bounding_box", "bounding_boxes")
_OBJECT_LABEL_NAMES = (
    *("category", "categories", "category_id", "category_ids", "label", "labels"),
    *("class", "classes", "class_id", "class_ids", "class_labels"),
)
_COCO_NAMES = ("area", "iscrowd", "keypoints")  # These are named as `coco` names them.
_MOST_AXES = 7  # A batch adds one.


@dataclass
class Field:
    name: str
    title: str  # the column's own name
    path: ColumnPath
    convert: Callable[[Piece], cells.Cells] = cells.strings
    content: str = "numbers"  # the engine's FieldExample::Content
    dtype: str = "uint8"
    shape: tuple[int, ...] = (UNKNOWN,)
    kind: str | None = None
    classes: Sequence[str] = ()
    per_object: bool | None = None
    padding: int = 0
    selected: bool = False
    paths: ColumnPath | None = None  # of the images whose bytes are null
    holds_bytes: bool = False  # which the engine can read by itself
    is_video: bool = False


@dataclass
class FieldChooser:
    leaves: Mapping[ColumnPath, Leaf]
    arguments: Mapping[str, Any]  # of `huggingface`
    names_in: Callable[[Leaf], list[str]]  # finds the class names in a column of text
    path_columns: Sequence[str] = ()  # text that the layout declares to be images' paths
    _left: dict[str, Leaf] = field(default_factory=dict)  # by title

    def choose(self) -> list[Field]:
        of_images = {(*leaf.path[:-1], "path") for leaf in self.leaves.values() if leaf.is_file}
        self._left = {
            leaf.title: leaf
            for leaf in self.leaves.values()
            if leaf.path not in of_images and _is_readable(leaf)
        }
        videos = self._asked_video()
        images = [] if videos and self.arguments["image"] is None else self._images()
        videos = videos or [self._video(leaf) for leaf in [*self._left.values()] if leaf.is_video]
        if len(videos) == 1 and "video" not in (*self._left, *(each.name for each in images)):
            videos[0].name = "video"
        objects = self._objects(has_image=bool(images))
        media = [*videos, *images] if self.arguments["video"] else [*images, *videos]
        fields = [*media, *self._label(has_classes=len(objects) > 1), *objects]
        has_target = 0 < len(media) < len(fields) or any(map(self._is_target, images[1:]))
        taken = {each.name for each in fields}
        for title, leaf in self._left.items():
            if title not in taken and not leaf.is_image:
                is_mask = bool(images) and len(leaf.shape) > 1 and _core.is_named_mask(title)
                selected = not has_target or (is_mask and UNKNOWN not in leaf.shape)
                is_label = any(each.path == leaf.path for each in fields)
                fields.append(replace(_plain(leaf), selected=selected and not is_label))
        if not media:  # Inputs come before their label.
            fields.sort(key=lambda each: each.name == "label")
        if not fields:
            raise ArgumentError("there is no column that stoker can read.")
        return self._with_asked_columns(fields)

    def _with_asked_columns(self, fields: list[Field]) -> list[Field]:
        """They come after the default fields, in the order given."""
        for name in self.arguments["columns"]:
            found = [each for each in fields if each.name == name]
            found = found or [each for each in fields if f"{each.title}.".startswith(f"{name}.")]
            if not found:
                raise self._no_column(name, "columns")
            added = [replace(each, selected=True) for each in found if not each.selected]
            names = {each.name for each in added}
            fields = [each for each in fields if each.name not in names] + added
        return fields

    def _no_column(self, name: str, argument: str) -> ArgumentError:
        titles = dict.fromkeys(leaf.title for leaf in self.leaves.values())
        if name in titles:
            return ArgumentError(f"the column {name!r} cannot be read as {argument}=.")
        return ArgumentError(
            f"there is no column {name!r} for {argument}=; "
            f"the columns are {', '.join(titles):.400}."
        )

    def _named(self, name: Any, argument: str, fits: Callable[[Leaf], bool]) -> Leaf:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"{argument} must be a column's name, or False; got {name!r}.")
        if name not in self._left or not fits(self._left[name]):
            raise self._no_column(name, argument)
        return self._left[name]

    def _asked_video(self) -> list[Field]:
        """`stoker.videos` asks for a column by its name, or with True for the evident one."""
        asked = self.arguments["video"]
        if asked is None:
            return []
        listed = [self._left[title] for title in self.path_columns]
        if listed and asked in ("file_name", "video") and asked not in self._left:
            asked = listed[0].title
        if asked is not True:
            return [self._video(self._named(asked, "field", _may_be_file))]
        files = [leaf for leaf in self._left.values() if _may_be_file(leaf)]
        found = (
            [leaf for leaf in files if leaf.is_video]
            or [leaf for leaf in listed if leaf.names_videos]
            or listed[:1]
            or [leaf for leaf in files if leaf.is_string and leaf.names_videos]
            or [leaf for leaf in files if leaf.is_bytes and not leaf.is_image]
        )
        if len(found) != 1:
            titles = ", ".join(leaf.title for leaf in found or files)
            problem = "several columns may hold" if found else "no column seems to hold"
            raise ArgumentError(f"{problem} videos; choose one with field=, of {titles:.400}.")
        return [self._video(found[0])]

    def _video(self, leaf: Leaf) -> Field:
        """It stays bytes, from which `stoker.videos` takes clips."""
        return replace(
            self._image(self._left.pop(leaf.title)), content="bytes", kind="bytes", is_video=True
        )

    def _images(self) -> list[Field]:
        asked, kinds = self.arguments["image"], self.arguments["kinds"] or {}
        single = {title: leaf for title, leaf in self._left.items() if _may_be_file(leaf)}
        if asked is False:
            return []
        if asked is not None:
            names = asked if isinstance(asked, list) else [asked]
            leaves = [self._named(name, "image", _may_be_file) for name in names]
        else:
            leaves = [
                leaf
                for title, leaf in single.items()
                if leaf.is_image
                or title in self.path_columns
                or (leaf.is_bytes and title.lower() in _IMAGE_NAMES)
            ]
        label = self.arguments["label"]
        if isinstance(label, str) and label in single and single[label].is_image:
            leaves.append(single[label])
        leaves += [leaf for title, leaf in single.items() if kinds.get(title) in ("image", "mask")]
        fields = [
            self._image(self._left.pop(title))
            for title in dict.fromkeys(each.title for each in leaves)
        ]
        fields.sort(key=lambda each: (self._is_target(each), each.name != "image"))
        is_single = sum(not self._is_target(each) for each in fields) == 1
        if is_single and fields[0].name not in kinds and all(f.name != "image" for f in fields):
            fields[0].name = "image"
        if fields and (len(fields) == 1 or not self._is_target(fields[0])):
            fields[0].kind = "image"
        return fields

    def _is_target(self, image: Field) -> bool:
        kind = (self.arguments["kinds"] or {}).get(image.name)
        if kind is not None:
            return bool(kind == "mask")
        return _core.is_named_mask(image.name) or image.name.lower() in _TARGET_NAMES

    def _image(self, leaf: Leaf) -> Field:
        image = Field(leaf.title, leaf.title, leaf.path, content="image", selected=True)
        image.is_video = leaf.is_video
        if leaf.is_string:
            return replace(image, convert=cells.nulls, paths=leaf.path)
        beside = (*leaf.path[:-1], "path")
        paths = beside if leaf.is_file and beside in self.leaves else None
        return replace(image, paths=paths, holds_bytes=True)

    def _label(self, has_classes: bool) -> list[Field]:
        asked = self.arguments["label"]
        if asked is False or (isinstance(asked, str) and self._is_image(asked)):
            return []
        if asked is not None:
            leaf = self._named(asked, "label", lambda each: each.is_number or each.is_string)
        else:
            usable = {
                title.lower(): leaf for title, leaf in self._left.items() if _may_be_label(leaf)
            }
            declared = [leaf for leaf in usable.values() if leaf.classes and not leaf.shape]
            usual = [usable[name] for name in _LABEL_NAMES if name in usable]
            # Declared classes count for more than a name such as "category" does.
            sure = [leaf for leaf in usual if leaf.title.lower() in _LABEL_NAMES[:2]]
            found = sure or (declared if len(declared) == 1 else usual)
            if not found or (has_classes and not sure):
                return []
            leaf = found[0]
        if (self.arguments["kinds"] or {}).get("label", "label") != "label":
            return [replace(_plain(leaf), name="label", selected=True)]
        label = self._labels(leaf, None if has_classes else self.arguments["classes"])
        if leaf.shape and label.classes:
            by_number, width = label.convert, len(label.classes)
            label.convert = lambda piece: cells.multi_hot(by_number(piece), width)
            label.dtype, label.shape = "float32", (width,)
        return [replace(label, name="label", kind="label")]

    def _is_image(self, title: str) -> bool:
        return any(leaf.is_image and leaf.title == title for leaf in self.leaves.values())

    def _labels(self, leaf: Leaf, given: list[str] | None) -> Field:
        label = replace(_plain(leaf), selected=True, padding=cells.UNLABELLED)
        if not leaf.is_string and not pa.types.is_integer(leaf.type):
            return replace(label, classes=given or ())
        label = replace(label, content="numbers", dtype="int64", shape=leaf.shape)
        label.classes = given or (self.names_in(leaf) if leaf.is_string else leaf.classes)
        number_of = {composed(name): i for i, name in reversed(list(enumerate(label.classes)))}
        if leaf.is_string:
            label.convert = functools.partial(
                cells.named_labels, shape=leaf.shape, number_of=number_of
            )
        elif not label.classes:
            label.convert = lambda piece: cells.numbers(
                piece, "int64", leaf.shape, cells.UNLABELLED
            )
        else:
            renumbered = np.arange(len(label.classes))
            # Names that the data set does not know are new names for its classes.
            if given and any(composed(name) in number_of for name in leaf.classes):
                renumbered = np.array([number_of.get(composed(name), -2) for name in leaf.classes])
            label.convert = lambda piece: cells.numbered_labels(piece, leaf.shape, renumbered)
        return label

    def _objects(self, has_image: bool) -> list[Field]:
        """The boxes, their labels, and the other members of their struct."""
        asked = self.arguments["boxes"]
        found = [
            leaf
            for leaf in self._left.values()
            if _may_be_boxes(leaf) and leaf.path[-1].lower() in _BOX_NAMES
        ]
        if isinstance(asked, str):
            found = [leaf for leaf in found if leaf.path[0] == asked]
        if asked is False or (asked is None and not (found and has_image)):
            return []
        if asked is None and len(found) > 1:
            titles = ", ".join(leaf.title for leaf in found)
            raise ArgumentError(f"several columns hold boxes; choose one with boxes=, of {titles}.")
        leaf = found[0] if len(found) == 1 else self._named(asked, "boxes", _may_be_boxes)
        del self._left[leaf.title]
        convert = functools.partial(cells.boxes, rank=len(leaf.shape))
        boxes = Field("boxes", leaf.title, leaf.path, convert, "numbers", "float32", (UNKNOWN, 4))
        fields = [replace(boxes, kind="boxes", selected=True)]
        if len(leaf.shape) == 1:
            return fields

        beside = [
            each
            for each in self._left.values()
            if each.shape
            and each.path[:-1] == leaf.path[:-1]
            and (each.is_number or each.is_string)
        ]
        lists = {each.path[-1].lower(): each for each in beside if len(each.shape) == 1}
        labels = [each for each in lists.values() if each.classes]
        usual = [lists[name] for name in _OBJECT_LABEL_NAMES if name in lists]
        labels = [each for each in usual if each.classes] or usual or labels[: len(labels) == 1]
        if labels:
            del self._left[labels[0].title]
            label = self._labels(labels[0], self.arguments["classes"])
            fields.append(replace(label, name="labels", kind="array", per_object=True))
        for each in beside if len(leaf.path) > 1 else ():
            if each.is_number and each.title in self._left:
                del self._left[each.title]
                member = replace(_object_member(each), per_object=True)
                if each.path[-1] in _COCO_NAMES and each.path[-1] not in self._left:
                    member.name = each.path[-1]
                fields.append(member)
        return fields


def _object_member(leaf: Leaf) -> Field:
    member = _plain(leaf)
    if leaf.path[-1] != "keypoints" or len(leaf.shape) not in (2, 3):
        return member
    member = replace(member, kind="keypoints")
    if len(leaf.shape) == 3:
        return member
    return replace(member, convert=cells.keypoints, dtype="float32", shape=(UNKNOWN, UNKNOWN, 3))


def _plain(leaf: Leaf) -> Field:
    own = Field(leaf.title, leaf.title, leaf.path, classes=leaf.classes)
    if leaf.is_bytes:
        return replace(own, content="bytes", holds_bytes=True)
    if not leaf.is_number:
        return replace(own, content="text")
    fill = cells.UNLABELLED if leaf.classes else None
    if pa.types.is_decimal(leaf.type) or leaf.classes:
        dtype = "int64" if leaf.classes else "float64"
    else:
        dtype = np.dtype(leaf.type.to_pandas_dtype()).name
    convert = functools.partial(cells.numbers, dtype=dtype, shape=leaf.shape, fill=fill)
    return replace(own, convert=convert, dtype=dtype, shape=leaf.shape, padding=fill or 0)


def _is_readable(leaf: Leaf) -> bool:
    if leaf.is_bytes or leaf.is_file:
        return not leaf.shape
    is_time = pa.types.is_temporal(leaf.type) and not pa.types.is_interval(leaf.type)
    return len(leaf.shape) <= _MOST_AXES and (leaf.is_number or leaf.is_string or is_time)


def _may_be_file(leaf: Leaf) -> bool:
    return not leaf.shape and (leaf.is_file or leaf.is_bytes or leaf.is_string)


def _may_be_label(leaf: Leaf) -> bool:
    """Lists of plain numbers under such a name are as often tokens or a mask."""
    if len(leaf.path) > 1 or not (leaf.is_number or leaf.is_string):
        return False
    is_named = leaf.title == "label" or bool(leaf.classes) or leaf.is_string
    return not leaf.shape or (len(leaf.shape) == 1 and is_named)


def _may_be_boxes(leaf: Leaf) -> bool:
    return leaf.is_number and len(leaf.shape) in (1, 2) and leaf.shape[-1] in (4, UNKNOWN)
