"""Any object with __len__ and __getitem__ as a source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from stoker._errors import ArgumentError, ArgumentTypeError, Error, ShapeError
from stoker._fields import CHANNEL_COUNTS, as_field, is_planar_tensor
from stoker._images import DecodeOptions, read_image
from stoker._pipeline import Pipeline
from stoker._values import as_array, comes_from

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SAMPLES_TO_TRY = 8  # for one that shows the fields, so that on_error covers sample 0 too
_KINDS_BY_NAME = {"masks": "mask", "boxes": "boxes", "keypoints": "keypoints"}


def from_dataset(
    obj: Any,
    fields: Sequence[str] | Mapping[str, str] | None = None,
    **decode: Unpack[DecodeOptions],
) -> Pipeline:
    """The items of an object with `__len__` and `__getitem__`, such as a PyTorch Dataset.

    An item is one value, a tuple or a dict, of arrays, tensors, Pillow images, numbers, text or
    the bytes of image files. Several threads call `__getitem__` at once.

    fields: The values' names, or a dict of names and kinds. By default a dict's keys, or `image`
        and `label`, with kinds guessed from the first item.
    """
    if not (hasattr(obj, "__len__") and hasattr(obj, "__getitem__")):
        raise ArgumentTypeError(
            f"from_dataset needs __len__ and __getitem__, which {type(obj).__name__} lacks."
        )
    if len(obj) == 0:
        raise ArgumentError("from_dataset: the dataset is empty.")
    first = _first_item(obj)
    keys = None
    if isinstance(first, Mapping):
        keys = tuple(fields if fields and all(name in first for name in fields) else first)
    values = _values_of(first, keys)
    kinds = [_guess_kind(value, number, values[0]) for number, value in enumerate(values)]
    names = list(fields or keys or getattr(first, "_fields", None) or _default_names(values, kinds))
    if len(names) != len(values):
        raise ArgumentError(f"from_dataset: {len(names)} fields, but an item has {len(values)}.")
    if isinstance(fields, Mapping):
        kinds = list(fields.values())
    elif "image" in kinds:
        kinds = [_KINDS_BY_NAME.get(name, kind) for name, kind in zip(names, kinds, strict=True)]
    is_rgb = tuple(comes_from(value, "PIL") and value.mode == "RGB" for value in values)
    return Pipeline._open(
        "dataset",
        item=_Items(obj, keys, tuple(zip(names, kinds, strict=True)), is_rgb),
        count=len(obj),
        fields=[str(name) for name in names],
        kinds=kinds,
        classes=[str(name) for name in getattr(obj, "classes", ())],
        labels=_known_labels(obj),
        **decode,
    )


@dataclass(frozen=True, eq=False, repr=False)
class _Items:
    dataset: Any
    keys: tuple[Any, ...] | None
    fields: tuple[tuple[str, str], ...]
    is_rgb: tuple[bool, ...]  # collections of photographs hold the odd grey or CMYK one

    def __call__(self, index: int) -> list[Any]:
        values = _values_of(self.dataset[index], self.keys)
        if len(values) != len(self.fields):
            raise ShapeError(
                f"the item has {len(values)} values; the first has {len(self.fields)}."
            )
        return [
            as_field(value.convert("RGB") if is_rgb and hasattr(value, "mode") else value, *field)
            for value, field, is_rgb in zip(values, self.fields, self.is_rgb, strict=True)
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Items) and self.dataset is other.dataset

    def __repr__(self) -> str:
        return f"<{type(self.dataset).__name__}>"


def _first_item(dataset: Any) -> Any:
    for index in range(min(len(dataset), _SAMPLES_TO_TRY)):
        try:
            return dataset[index]
        except Exception:  # the loader meets it again, and follows on_error
            continue
    return dataset[0]


def _values_of(item: Any, keys: tuple[Any, ...] | None) -> Sequence[Any]:
    if keys is not None:
        return [item[key] for key in keys]
    return item if isinstance(item, (tuple, list)) else [item]


def _size_of(picture: Any) -> tuple[int, ...]:
    return tuple(picture.shape[1:]) if is_planar_tensor(picture) else np.shape(picture)[:2]


def _guess_kind(value: Any, number: int, first: Any) -> str:
    if isinstance(value, str):
        return "text"
    if isinstance(value, (bytes, bytearray)):
        try:
            read_image(bytes(value))
        except Error:
            return "bytes"
        return "image"
    array = as_array(as_field(value, f"number {number}", "array"))
    if array.ndim == 0:
        return "label"
    is_whole = array.dtype.kind in "iub"
    if array.ndim == 2 and number > 0 and is_whole and array.shape == _size_of(first):
        return "mask"
    has_channels = array.ndim == 3 and array.shape[2] in CHANNEL_COUNTS
    is_grey = array.ndim == 2 and array.dtype == np.uint8
    is_picture = has_channels or is_grey or is_planar_tensor(value) or comes_from(value, "PIL")
    return "image" if is_picture else "array"


def _default_names(values: Sequence[Any], kinds: Sequence[str]) -> list[str]:
    first = "image" if kinds[0] == "image" or getattr(values[0], "ndim", 0) > 1 else "data"
    second = "mask" if kinds[1:2] == ["mask"] else "label"
    return [first, second, *(f"field{number}" for number in range(2, len(values)))][: len(values)]


def _known_labels(dataset: Any) -> Any:
    """torchvision's datasets list their labels, which lets samplers work without reading."""
    targets = getattr(dataset, "targets", None)
    if targets is None or getattr(dataset, "target_transform", None) is not None:
        return None
    try:
        labels = as_array(targets)
    except ValueError:
        return None
    is_usable = labels.shape == (len(dataset),) and labels.dtype.kind in "iu"
    return labels.astype(np.int64) if is_usable else None
