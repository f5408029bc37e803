"""Calls a torchvision transform with the types that it needs. It ignores NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._errors import ArgumentError, ShapeError
from stoker._pipeline.fields import FieldList
from stoker._values import as_array

# The transforms of torchvision's first API that change the geometry. They take no annotations.
_MOVING = (
    "Resize",
    "Crop",
    "Pad",
    "Flip",
    "Rotation",
    "Affine",
    "Perspective",
    "Elastic",
    "Augment",
)


def is_transform(function: Any) -> bool:
    return any(_is_from(each, "torchvision.transforms") for each in _parts(function))


def _is_from(transform: Any, package: str) -> bool:
    return any(kind.__module__.startswith(package) for kind in type(transform).__mro__)


def _parts(transform: Any) -> Iterator[Any]:
    """The transforms inside a Compose or another container, in order."""
    if type(transform).__name__ in ("Sequential", "ModuleList") and _is_from(transform, "torch.nn"):
        inner = transform
    else:
        inner = (
            transform.transforms
            if _is_from(transform, "torchvision") and hasattr(transform, "transforms")
            else None
        )
    if inner is None:
        yield transform
        return
    for each in inner:
        yield from _parts(each)


@dataclass(frozen=True)
class Adapter:
    transform: Any
    fields: tuple[tuple[str, str], ...]  # names and kinds
    takes_pillow: bool
    takes_dict: bool  # as the second API does, which then moves all the fields together

    @classmethod
    def over(
        cls,
        transform: Any,
        images: str,
        chosen: str | Sequence[str] | None,
        info: FieldList,
    ) -> Adapter:
        parts = list(_parts(transform))
        names = [type(each).__name__ for each in parts]
        if mixing := {"MixUp", "CutMix"} & set(names):
            raise ArgumentError(f"map: use stoker's own ops.{min(mixing)}, which works on batches.")
        conversions = [name for name in names if name in ("ToTensor", "PILToTensor", "ToPILImage")]
        takes_pillow = images == "pil" or (
            images == "numpy" and conversions[:1] not in ([], ["ToPILImage"])
        )
        takes_dict = all(_is_from(each, "torchvision.transforms.v2") for each in parts)
        fields = [field for field in info.fields if field.is_image or field.is_annotation]
        if chosen := chosen or info.view:
            wanted = [chosen] if isinstance(chosen, str) else chosen
            kinds = {field.name: field.kind for field in info.fields}
            return cls(
                transform,
                tuple((name, kinds.get(name, "")) for name in wanted),
                takes_pillow,
                takes_dict,
            )
        if not any(field.is_image for field in fields):
            raise ArgumentError(
                "map: a torchvision transform needs an image, and the samples have none."
            )
        fields.sort(key=lambda field: not field.is_image)
        if not takes_dict:
            moves = any(word in name for name in names for word in _MOVING)
            if len(fields) > 1 and (moves or fields[1].is_image):
                raise ArgumentError(
                    f"map: this transform would change {fields[0].name!r} but not "
                    f"{fields[1].name!r}. Use torchvision.transforms.v2 or stoker's ops, or name "
                    f"the field with ops.Function(transform, fields={fields[0].name!r})."
                )
            fields = fields[:1]
        elif "SanitizeBoundingBoxes" in names:
            fields += [field for field in info.fields if field.name == "labels"]
        elif any(field.converted_boxes for field in fields):
            raise ArgumentError("map: put the torchvision transform before ConvertBoxes.")
        return cls(
            transform, tuple((field.name, field.kind) for field in fields), takes_pillow, takes_dict
        )

    @property
    def __name__(self) -> str:
        return type(self.transform).__name__

    def __call__(self, *values: Any) -> Any:
        size = values[0].shape[1:3] if self.fields[0][1] == "clip" else values[0].shape[:2]
        given = {
            name: self._wrap(value, kind, size)
            for (name, kind), value in zip(self.fields, values, strict=True)
        }
        if self.takes_dict:
            results = self.transform(given)
        else:
            results = {name: self.transform(value) for name, value in given.items()}
        return {
            name: _unwrap(results[name], value, kind, size)
            for (name, kind), value in zip(self.fields, values, strict=True)
        }

    def _wrap(self, value: Any, kind: str, size: tuple[int, int]) -> Any:
        import torch
        from torchvision import tv_tensors

        if kind == "image" and self.takes_pillow:
            from PIL import Image

            return Image.fromarray(value[..., 0] if value.shape[2:] == (1,) else value)
        tensor = torch.from_numpy(np.atleast_3d(value) if kind == "image" else value)
        if kind in ("image", "clip"):
            tensor = tensor.movedim(-1, -3)
            wrap = tv_tensors.Image if kind == "image" else tv_tensors.Video
            return wrap(tensor) if self.takes_dict else tensor
        if kind == "mask":
            return tv_tensors.Mask(tensor.movedim(-1, 0) if _has_channels(value, size) else tensor)
        if kind == "boxes":
            return tv_tensors.BoundingBoxes(tensor.reshape(-1, 4), format="XYXY", canvas_size=size)
        if kind == "keypoints":
            raise ShapeError(
                "a torchvision transform cannot swap or hide keypoints. Use stoker's ops, or leave "
                "the keypoints as they are with ops.Function(transform, fields='image')."
            )
        return tensor


def _has_channels(mask: Any, size: tuple[int, int]) -> bool:
    return bool(mask.ndim == 3 and mask.shape[:2] == size and mask.shape[1:] != size)


def _unwrap(result: Any, given: Any, kind: str, size: tuple[int, int]) -> Any:
    if not hasattr(result, "movedim"):
        return result
    if kind in ("image", "clip"):
        return np.moveaxis(as_array(result), -3, -1)
    return result.movedim(0, -1) if kind == "mask" and _has_channels(given, size) else result
