"""Finds the structure of a data set's items from the first one, and infers their fields."""

from __future__ import annotations

import collections
import contextlib
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, ShapeError
from stoker._pipeline.fields import CHANNEL_COUNTS, as_field, is_planar_tensor
from stoker._pipeline.structure import (
    Branch,
    Form,
    Leaf,
    Part,
    flatten,
    keys_of,
    leaves_of,
    values_of,
)
from stoker._values import as_array, comes_from

# A list under such a name has an entry for each object, so its length varies.
_PER_OBJECT = ("boxes", "bboxes", "masks", "keypoints", "labels")


def infer_fields(
    names: list[str], entries: Sequence[Any], kinds: Mapping[str, str]
) -> tuple[list[str], list[Part], dict[str, dict[str, Any]]]:
    """Returns the names and parts of the first item, and the fields that the engine infers."""
    are_named = bool(names)
    names = names or _default_names(entries, kinds)
    parts = _find_parts(names, entries, kinds)
    leaves = [leaf for part in parts for leaf in leaves_of(part)]
    values = list(flatten(parts, entries))
    if not leaves:
        raise ArgumentError("from_dataset: the first item holds no values.")
    examples = [_example_of(value, leaf) for leaf, value in zip(leaves, values, strict=True)]
    for number in _find_images(leaves, values, names):
        examples[number]["content"] = "image"
    is_guessed_name = not are_named and parts[0] is leaves[0] and "image" not in kinds
    if is_guessed_name and not _starts_like_an_image(examples[0]):
        examples[0]["name"] = "data"  # A default name must not influence the inference.
    engine_kinds = {name: "bytes" if kind == "object" else kind for name, kind in kinds.items()}
    fields = _core.infer_fields(examples, engine_kinds, "from_dataset")
    inferred = dict(zip([leaf.name for leaf in leaves], fields, strict=True))
    may_rename = not are_named and "label" not in kinds and "mask" not in inferred
    if may_rename and names[1:2] == ["label"] and inferred["label"]["kind"] == "mask":
        names[1] = "mask"
        parts = _find_parts(names, entries, kinds)
        inferred = {"mask" if name == "label" else name: each for name, each in inferred.items()}
    return names, parts, inferred


def _default_names(entries: Sequence[Any], kinds: Mapping[str, str]) -> list[str]:
    first: Any = entries[0] if entries else None
    if _is_container(first):
        views = first if keys_of(first) is None else [None]
        is_image = all(_may_be_image(view) and _are_alike(view, views[0]) for view in views)
    else:
        is_image = _may_be_image(first)
    has_target = any(entry is None or _is_container(entry) for entry in entries[1:2])
    second = "target" if has_target or "target" in kinds else "label"
    if "mask" in kinds and not has_target:
        second = "mask"
    others = (f"field{number}" for number in range(2, len(entries)))
    return ["image" if is_image else "data", second, *others][: len(entries)]


def _may_be_image(value: Any) -> bool:
    if _is_image_object(value):
        return True
    with contextlib.suppress(ValueError):  # lists of unequal length
        return not _is_container(value) and as_array(value).ndim > 1
    return False


def _find_images(leaves: list[Leaf], values: list[Any], names: list[str]) -> list[int]:
    """The first value that is certainly an image, and those like it in the same sequence."""
    numbers = [n for n, leaf in enumerate(leaves) if leaf.form != "object"]
    first = next((n for n in numbers if _is_image_object(values[n])), None)
    if first is None:
        return []
    sibling = re.compile(rf"{re.escape(leaves[first].name)}_\d+")
    return [first] + [
        n
        for n in numbers
        if sibling.fullmatch(leaves[n].name)
        and leaves[n].name not in names
        and _are_alike(values[n], values[first])
    ]


def _example_of(value: Any, leaf: Leaf) -> dict[str, Any]:
    if leaf.form == "object":
        return {"name": leaf.name, "bytes": b""}
    if isinstance(value, str):
        return {"name": leaf.name, "content": "text"}
    if isinstance(value, (bytes, bytearray)):
        return {"name": leaf.name, "bytes": value}
    try:
        array = as_field(value, leaf.name, "array")
    except ShapeError as error:
        remedy = f"To get such values as a list, pass kinds={{{leaf.name!r}: 'object'}}."
        raise ShapeError(f"{error} {remedy}") from None
    return {"name": leaf.name, "dtype": array.dtype.name, "shape": array.shape}


def _is_image_object(value: Any) -> bool:
    """Whether the value is an image file, a Pillow image or a (C, H, W) tensor."""
    if isinstance(value, (bytes, bytearray)):
        (field,) = _core.infer_fields([{"name": "", "bytes": value}], None, "")
        return bool(field["kind"] == "image")
    return comes_from(value, "PIL") or is_planar_tensor(value)


def _starts_like_an_image(example: dict[str, Any]) -> bool:
    """Whether a tuple's first value keeps the name "image", from which the engine infers."""
    shape = example.get("shape", ())
    has_channels = len(shape) == 3 and shape[2] in CHANNEL_COUNTS
    return has_channels or (len(shape) == 2 and example["dtype"] == "uint8")


def _is_container(value: Any) -> bool:
    """A list or tuple of numbers is not one: it is an array, like token ids or a box."""
    if keys_of(value) is not None:
        return True
    return isinstance(value, (tuple, list)) and not _is_numeric(value)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return keys_of(value) is None and all(map(_is_numeric, value))
    return isinstance(value, (numbers.Number, np.bool_))


def _find_parts(
    names: Sequence[str], values: Sequence[Any], kinds: Mapping[str, str]
) -> list[Part]:
    """Describes each of an item's values.

    A nested value is named by its key, since kinds are inferred from names. If that key occurs
    twice, its path is the name. The entries of a sequence are NAME, NAME_2 and so on.
    """
    uses = collections.Counter(names)
    uses.update(key for value in values for key in _keys_inside(value))

    def describe(name: str, path: str, value: Any) -> Part:
        keys = keys_of(value)
        if kinds.get(name) == "object":
            return Leaf(name, "object")
        if value is None:
            return None
        if not _is_container(value) or (keys is None and _is_one_field(name, value, kinds)):
            return _leaf(name, value)
        if keys is None:
            endings = [f"_{number + 1}" for number in range(len(value))]
            if not _is_container(value[0]):  # which would have a NAME_2 of its own
                endings[0] = ""
            places = [(name + ending, path + ending) for ending in endings]
        else:
            paths = {str(key): f"{path}_{key}" for key in keys}
            places = [(key if uses[key] == 1 else inner, inner) for key, inner in paths.items()]
        entries = zip(places, values_of(value, keys), strict=True)
        return Branch(name, type(value), keys, tuple(describe(*at, entry) for at, entry in entries))

    return [describe(name, name, value) for name, value in zip(names, values, strict=True)]


def _keys_inside(value: Any) -> Iterator[str]:
    if _is_container(value):
        keys = keys_of(value)
        yield from map(str, keys or ())
        for entry in values_of(value, keys):
            yield from _keys_inside(entry)


def _is_one_field(name: str, entries: Sequence[Any], kinds: Mapping[str, str]) -> bool:
    """Whether a list of arrays is stacked. Several images are fields of their own."""
    if any(isinstance(entry, (str, bytes)) or keys_of(entry) for entry in entries):
        return False
    if name in kinds:
        return kinds[name] != "image" and f"{name}_2" not in kinds
    return name in _PER_OBJECT


def _leaf(name: str, value: Any) -> Leaf:
    form: Form = "other"
    if isinstance(value, (np.ndarray, np.generic)):
        form = "numpy"
    elif isinstance(value, (tuple, list, numbers.Number)) and _is_numeric(value):
        form = "tuple" if isinstance(value, tuple) else "plain"
    elif comes_from(value, "torch"):
        form = "torch"
    elif comes_from(value, "PIL"):
        form = "pillow"
    shape: Sequence[int] = getattr(value, "shape", ())
    is_scalar = isinstance(value, numbers.Number) or getattr(value, "shape", None) == ()
    return Leaf(name, form, len(shape), is_planar_tensor(value), is_scalar)


def _are_alike(first: Any, second: Any) -> bool:
    """Whether two values are the same sort of image, as an image and its mask are not."""

    def sort_of(value: Any) -> tuple[Any, ...]:
        if comes_from(value, "PIL"):
            return (value.mode,)
        shape = getattr(value, "shape", ())
        channels = shape[:1] if is_planar_tensor(value) else shape[2:]
        return type(value), getattr(value, "dtype", None), len(shape), tuple(channels)

    return sort_of(first) == sort_of(second)
