"""A schema as a flat list of columns, with what Hugging Face's features say about each."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from stoker import _core
from stoker._io.tables import arrow
from stoker._sources.hugging_face.card import ColumnPath

UNKNOWN = -1  # an extent that differs from row to row
Features = Mapping[ColumnPath, Mapping[str, Any]]

_DEEPEST_FEATURE = 64


@dataclass(frozen=True)
class Leaf:
    path: ColumnPath
    number: int  # among a Parquet file's columns
    type: pa.DataType
    shape: tuple[int, ...]  # of the lists around it
    classes: tuple[str, ...] = ()
    is_image: bool = False  # It is the member `bytes` of an image, beside `path`.
    is_video_file: bool = False  # It is that of a video.

    @property
    def is_file(self) -> bool:
        return self.is_image or self.is_video_file

    @property
    def title(self) -> str:
        return ".".join(self.path[:-1] if self.is_file else self.path)

    @property
    def is_video(self) -> bool:
        return self.is_video_file or (self.is_bytes and _core.is_named_video(self.title))

    @property
    def names_videos(self) -> bool:
        """Whether a column of text with this name would hold the paths of videos."""
        return bool(
            re.fullmatch(r"(video|clip)([_ ]?(path|file|url|file_?name))?", self.title, re.I)
        )

    @property
    def is_number(self) -> bool:
        return arrow.is_number(self.type) or pa.types.is_decimal(self.type)

    @property
    def is_bytes(self) -> bool:
        return "binary" in str(self.type)

    @property
    def is_string(self) -> bool:
        return "string" in str(self.type)


def features_in(described: Any, path: ColumnPath = (), depth: int = 0) -> dict[ColumnPath, Any]:
    """The innermost features of `Features.to_dict()`, in the form of any release."""
    if isinstance(described, list) and described:
        described = {"_type": "List", "feature": described[0]}
    if not isinstance(described, dict) or depth > _DEEPEST_FEATURE:
        return {}
    if not isinstance(described.get("_type"), str):
        members = (features_in(each, (*path, name), depth + 1) for name, each in described.items())
        return {path: feature for member in members for path, feature in member.items()}
    if "feature" in described:
        return features_in(described["feature"], path, depth + 1)
    return {path: described}


def features_of(schema: pa.Schema) -> dict[ColumnPath, Any]:
    try:
        return features_in(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError, RecursionError):
        return {}


def leaves_of(schema: pa.Schema, features: Features) -> dict[ColumnPath, Leaf]:
    leaves = {}
    found = (each for type, name in _members(schema) for each in _walk(type, name, ()))
    for number, (path, type, shape, is_file) in enumerate(found):
        if not path:
            continue
        feature = features.get(path, {})
        declared, names = feature.get("shape"), feature.get("names")
        if isinstance(declared, (list, tuple)) and 0 < len(declared) <= len(shape):
            extents = (
                each if isinstance(each, int) and each >= 0 else UNKNOWN for each in declared
            )
            shape = (*shape[: -len(declared)], *extents)
        has_names = isinstance(names, list) and pa.types.is_integer(type)
        # Other writers keep the struct of an image, and drop the features.
        usual = "Video" if _core.is_named_video(".".join(path[:-1])) else "Image"
        medium = features.get(path[:-1], {}).get("_type", usual) if is_file else None
        classes = tuple(map(str, names or ())) if has_names else ()
        leaves[path] = Leaf(
            path, number, type, shape, classes, medium == "Image", medium == "Video"
        )
    return leaves


def _members(fields: Any) -> list[tuple[pa.DataType, ColumnPath]]:
    """A name that is used twice names nothing."""
    uses = collections.Counter(each.name for each in fields)
    return [(each.type, (each.name,) if uses[each.name] == 1 else ()) for each in fields]


def _walk(
    type: pa.DataType, path: ColumnPath, shape: tuple[int, ...], is_file: bool = False
) -> Iterator[tuple[ColumnPath, pa.DataType, tuple[int, ...], bool]]:
    """Yields each of Parquet's columns in order. Those within a map have an empty path."""
    if isinstance(type, pa.BaseExtensionType):
        yield from _walk(type.storage_type, path, shape, is_file)
    elif pa.types.is_dictionary(type):
        yield from _walk(type.value_type, path, shape, is_file)
    elif arrow.is_list(type):
        yield from _walk(type.value_type, path, (*shape, getattr(type, "list_size", UNKNOWN)))
    elif pa.types.is_struct(type):
        holds_file = {each.name for each in type} in ({"bytes", "path"}, {"bytes"})
        for own_type, name in _members(type):
            own = (*path, *name) if path and name else ()
            yield from _walk(own_type, own, shape, holds_file and name == ("bytes",))
    elif type.num_fields:
        for number in range(type.num_fields):
            yield from _walk(type.field(number).type, (), shape)
    else:
        yield path, type, shape, is_file
