"""Converts the values that users' code returns into the engine's fields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stoker import _core
from stoker._errors import DecodeError, ShapeError
from stoker._values import as_array, comes_from

CHANNEL_COUNTS = (1, 3, 4)
_MODES_WITH_PLAIN_VALUES = ("L", "RGB", "RGBA", "I;16", "I", "F")


class _NewField(NamedTuple):
    name: str
    kind: str
    is_annotation: bool = False
    converted_boxes: bool = False
    per_object: bool | None = False
    is_named_per_object: bool = False

    @property
    def is_image(self) -> bool:
        return self.kind == "image"


@dataclass
class FieldList:
    """What a function's parameters are matched against."""

    fields: list[Any]  # as PipelineInfo lists them
    selection: Sequence[str] = ()
    view: Sequence[str] = ()  # the fields that an op around the function is limited to

    @classmethod
    def of(cls, info: _core.PipelineInfo) -> FieldList:
        return cls(info.fields, info.columns() if info.has_selection else ())

    @classmethod
    def of_image(cls) -> FieldList:
        return cls([_NewField("image", "image")])

    def only(self, names: Sequence[str]) -> FieldList:
        return replace(self, view=names)

    def add(self, names: Sequence[str], kinds: Mapping[str, str]) -> None:
        known = {field.name for field in self.fields}
        self.fields += [
            _NewField(name, kinds.get(name, "array")) for name in names if name not in known
        ]


def is_planar_tensor(value: Any) -> bool:
    """PyTorch's images have their channels first."""
    return comes_from(value, "torch") and value.ndim == 3 and value.shape[0] in CHANNEL_COUNTS


def as_rgb(image: Any) -> Any:
    """Converts a Pillow image to RGB, and raises if dropping alpha would leave it blank."""
    if "A" in image.getbands() or "transparency" in image.info:
        *colors, alpha = (low < high for low, high in image.convert("RGBA").getextrema())
        if alpha and not any(colors):
            raise DecodeError(
                "the image has one colour throughout, and its drawing is in the alpha channel "
                "alone. Convert it to RGBA, or give its file's bytes and pass background=."
            )
    return image.convert("RGB")


def as_field(value: Any, name: str, kind: str) -> Any:
    if isinstance(value, (bytes, bytearray)) or (kind == "text" and isinstance(value, str)):
        return value
    if kind == "image" and not isinstance(value, np.ndarray):
        if comes_from(value, "PIL") and value.mode not in _MODES_WITH_PLAIN_VALUES:
            value = as_rgb(value)
        elif is_planar_tensor(value):
            value = value.permute(1, 2, 0)
    try:
        array = as_array(value)
    except ValueError:  # lists of unequal length
        array = None
    if array is None or kind == "text" or array.dtype.kind in "OUSMm":
        needed = "a str" if kind == "text" else "an array or a number"
        raise ShapeError(f"the field {name!r} needs {needed}; got {value!r:.80}.")
    return array
