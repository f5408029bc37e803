"""Calls a torchvision or timm transform with the types that it needs. It ignores NumPy arrays."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._errors import ArgumentError, ShapeError
from stoker._pipeline.draws import next_seed
from stoker._pipeline.fields import FieldList
from stoker._pipeline.objects import has_channels, keep_objects, object_fields
from stoker._recording.in_pipelines import SampleImages, sample_images
from stoker._values import as_array

# Parts of the names of the transforms that change the geometry, and of models' presets that do.
_MOVING = re.compile(
    "Resize|Crop|Pad|Flip|Rotation|Affine|Perspective|Elastic|Aug|Zoom|ScaleJitter|ShortestSize"
    "|Classification|Segmentation"
)


def is_transform(function: Any) -> bool:
    return any(_is_from(each, ("torchvision.transforms", "timm.data")) for each in _parts(function))


def _is_from(transform: Any, package: str | tuple[str, ...]) -> bool:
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
    moves_sample: bool = False  # so the engine must check that no other field is left behind
    per_object: tuple[str, ...] | None = None  # if it drops boxes, the fields that lose their rows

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
        needs_pillow = conversions[:1] not in ([], ["ToPILImage"]) or any(
            _is_from(each, "timm.data") for each in parts
        )
        takes_pillow = images == "pil" or (images == "numpy" and needs_pillow)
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
        moves = any(_MOVING.search(name) for name in names)
        per_object = None
        if not takes_dict:
            if len(fields) > 1 and (moves or fields[1].is_image):
                raise ArgumentError(
                    f"map: this transform would change {fields[0].name!r} but not "
                    f"{fields[1].name!r}. Use torchvision.transforms.v2 or stoker's ops, or name "
                    f"the field with ops.Function(transform, fields={fields[0].name!r})."
                )
            fields = fields[:1]
        elif "SanitizeBoundingBoxes" in names:
            plain, per_object = object_fields(info)
            fields += plain
        elif any(field.converted_boxes for field in fields):
            raise ArgumentError("map: put the torchvision transform before ConvertBoxes.")
        named = tuple((field.name, field.kind) for field in fields)
        return cls(transform, named, takes_pillow, takes_dict, moves, per_object)

    @property
    def __name__(self) -> str:
        return type(self.transform).__name__

    def __call__(self, *values: Any) -> Any:
        with sample_images(next_seed()) as images:
            return self._apply(images, values)

    def _apply(self, images: SampleImages, values: Sequence[Any]) -> dict[str, Any]:
        shape = images.shape_of(values[0])
        size = shape[1:3] if self.fields[0][1] == "clip" else shape[:2]
        given = {
            name: self._wrap(images, value, kind, size)
            for (name, kind), value in zip(self.fields, values, strict=True)
        }
        if self.takes_dict:
            results = self._apply_to_all(given)
        else:
            results = {name: self.transform(value) for name, value in given.items()}
        return {
            name: images.result_of(results[name], value)
            if kind == "image"
            else _unwrap(results[name], value, kind, size)
            for (name, kind), value in zip(self.fields, values, strict=True)
        }

    def _apply_to_all(self, given: dict[str, Any]) -> Any:
        """SanitizeBoundingBoxes drops only rows of "labels", so that carries the rows' numbers."""
        import torch

        plain = [name for name, kind in self.fields if kind in ("array", "label")]
        boxes = next((name for name, kind in self.fields if kind == "boxes"), None)
        if self.per_object is None or boxes is None:
            return self.transform(given)
        count = len(given[boxes])
        results = self.transform(given | {"labels": torch.arange(count)})
        return results | keep_objects(given, plain, self.per_object, results["labels"], count)

    def _wrap(self, images: SampleImages, value: Any, kind: str, size: tuple[int, ...]) -> Any:
        import torch
        from torchvision import tv_tensors

        if kind == "image" and self.takes_pillow:
            return images.as_pillow(value)
        if kind == "image":
            tensor = images.as_tensor(value)
            return tensor.as_subclass(tv_tensors.Image) if self.takes_dict else tensor
        tensor = torch.from_numpy(value)
        if kind == "clip":
            tensor = tensor.movedim(-1, -3)
            return tv_tensors.Video(tensor) if self.takes_dict else tensor
        if kind == "mask":
            return tv_tensors.Mask(tensor.movedim(-1, 0) if has_channels(value, size) else tensor)
        if kind == "boxes":
            return tv_tensors.BoundingBoxes(tensor.reshape(-1, 4), format="XYXY", canvas_size=size)
        if kind == "keypoints":
            raise ShapeError(
                "a torchvision transform cannot swap or hide keypoints. Use stoker's ops, or leave "
                "the keypoints as they are with ops.Function(transform, fields='image')."
            )
        return tensor


def _unwrap(result: Any, given: Any, kind: str, size: tuple[int, ...]) -> Any:
    if not hasattr(result, "movedim"):
        return result
    if kind == "clip":
        return np.moveaxis(as_array(result), -3, -1)
    return result.movedim(0, -1) if kind == "mask" and has_channels(given, size) else result
