"""Finds the structure of a data set's items from the first one, and names their fields."""

from __future__ import annotations

import collections
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stoker._pipeline.fields import is_planar_tensor
from stoker._pipeline.structure import Branch, Form, Leaf, Part, keys_of, values_of
from stoker._values import comes_from

# A list under such a name has an entry for each object, so its length varies.
_PER_OBJECT = ("boxes", "bboxes", "masks", "keypoints", "labels")


def is_container(value: Any) -> bool:
    """A list or tuple of numbers is not one: it is an array, like token ids or a box."""
    if keys_of(value) is not None:
        return True
    return isinstance(value, (tuple, list)) and not _is_numeric(value)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return keys_of(value) is None and all(map(_is_numeric, value))
    return isinstance(value, (numbers.Number, np.bool_))


def find_parts(names: Sequence[str], values: Sequence[Any], kinds: Mapping[str, str]) -> list[Part]:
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
        if not is_container(value) or (keys is None and _is_one_field(name, value, kinds)):
            return _leaf(name, value)
        if keys is None:
            endings = [f"_{number + 1}" for number in range(len(value))]
            if not is_container(value[0]):  # which would have a NAME_2 of its own
                endings[0] = ""
            places = [(name + ending, path + ending) for ending in endings]
        else:
            paths = {str(key): f"{path}_{key}" for key in keys}
            places = [(key if uses[key] == 1 else inner, inner) for key, inner in paths.items()]
        entries = zip(places, values_of(value, keys), strict=True)
        return Branch(name, type(value), keys, tuple(describe(*at, entry) for at, entry in entries))

    return [describe(name, name, value) for name, value in zip(names, values, strict=True)]


def _keys_inside(value: Any) -> Iterator[str]:
    if is_container(value):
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


def are_alike(first: Any, second: Any) -> bool:
    """Whether two values are the same sort of image, as an image and its mask are not."""

    def sort_of(value: Any) -> tuple[Any, ...]:
        if comes_from(value, "PIL"):
            return (value.mode,)
        shape = getattr(value, "shape", ())
        channels = shape[:1] if is_planar_tensor(value) else shape[2:]
        return type(value), getattr(value, "dtype", None), len(shape), tuple(channels)

    return sort_of(first) == sort_of(second)
