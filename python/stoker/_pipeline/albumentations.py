"""Calls an Albumentations transform with its image, masks and boxes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._errors import ArgumentError
from stoker._pipeline.draws import next_seed
from stoker._pipeline.fields import FieldList
from stoker._pipeline.objects import has_channels, keep_objects, object_fields
from stoker._recording.in_pipelines import SampleImages, sample_images
from stoker._values import as_array, comes_from


def is_transform(function: Any) -> bool:
    return comes_from(function, "albumentations")


def _moves(transform: Any) -> bool:
    if inner := getattr(transform, "transforms", None):
        return any(_moves(each) for each in inner if is_transform(each))
    return isinstance(transform, sys.modules["albumentations"].DualTransform)


@dataclass(frozen=True)
class Adapter:
    compose: Any
    fields: tuple[tuple[str, str], ...]  # names and kinds, the image first
    moves_sample: bool
    per_object: tuple[str, ...] = ()  # the fields that lose their rows when a box is dropped

    @classmethod
    def over(cls, transform: Any, chosen: str | Sequence[str] | None, info: FieldList) -> Adapter:
        library = sys.modules["albumentations"]
        compose = (
            transform if isinstance(transform, library.Compose) else library.Compose([transform])
        )
        moves = _moves(compose)
        wanted = [chosen] if isinstance(chosen, str) else chosen or info.view
        fields = [
            field
            for field in info.fields
            if (
                field.name in wanted
                if wanted
                else field.is_image or (moves and field.is_annotation)
            )
        ]
        fields.sort(key=lambda field: not field.is_image)
        kinds = [field.kind for field in fields]
        others = set(kinds[1:]) - {"mask", "boxes"}
        if kinds[:1] != ["image"] or others or kinds.count("boxes") > 1:
            found = ", ".join(f"{field.name!r} ({field.kind})" for field in fields) or "no image"
            raise ArgumentError(
                "map: an Albumentations transform takes one image, its masks and one field of "
                f"boxes, but the samples have {found}. Use stoker's ops, or choose the fields with "
                "ops.Function(transform, fields=[...])."
            )
        per_object: tuple[str, ...] = ()
        if "boxes" in kinds:
            if "bboxes" not in compose.processors or any(each.converted_boxes for each in fields):
                raise ArgumentError(
                    "map: to move the boxes, give the Compose bbox_params in any format, and put "
                    "it before ConvertBoxes."
                )
            plain, per_object = object_fields(info)
            fields += plain
        named = tuple((field.name, field.kind) for field in fields)
        return cls(compose, named, moves and not wanted, per_object)

    @property
    def __name__(self) -> str:
        return type(self.compose).__name__

    def __call__(self, *values: Any) -> Any:
        with sample_images(next_seed(), is_albumentations=True) as images:
            return self._apply(images, dict(zip(dict(self.fields), values, strict=True)))

    def _apply(self, images: SampleImages, given: dict[str, Any]) -> dict[str, Any]:
        def named(*kinds: str) -> list[str]:
            return [name for name, kind in self.fields if kind in kinds]

        [image] = named("image")
        size = images.shape_of(given[image])[:2]
        is_stack = {
            name: given[name].ndim == 3 and not has_channels(given[name], size)
            for name in named("mask")
        }
        layers = [
            each
            for name, stack in is_stack.items()
            for each in (given[name] if stack else [given[name]])
        ]
        # Albumentations stacks a list of masks, so each is given as a target of its own.
        targets = {f"stoker_mask_{number}": layer for number, layer in enumerate(layers)}
        if new := {key: "mask" for key in targets if key not in self.compose.additional_targets}:
            self.compose.add_targets(new)
        for name in named("boxes"):
            targets |= self._box_targets(given[name], size)
        moved = images.call_compose(self.compose, given[image], targets)

        results = given | {image: images.result_of(moved["image"], given[image])}
        shape = moved["image"].shape
        new_size = tuple(shape[1:] if hasattr(moved["image"], "movedim") else shape[:2])
        masks = (as_array(moved[f"stoker_mask_{number}"]) for number in range(len(layers)))
        for name, stack in is_stack.items():
            parts = [next(masks) for _ in range(len(given[name]) if stack else 1)]
            results[name] = (
                np.array(parts, given[name].dtype).reshape(-1, *new_size) if stack else parts[0]
            )
        for name in named("boxes"):
            results[name], kept = self._moved_boxes(moved["bboxes"], new_size)
            stacks = [
                mask
                for mask, stack in is_stack.items()
                if stack and len(given[mask]) == len(given[name])
            ]
            results |= {mask: results[mask][kept] for mask in stacks}
            results |= keep_objects(
                given, named("array", "label"), self.per_object, kept, len(given[name])
            )
        return results

    def _box_targets(self, boxes: Any, size: tuple[int, ...]) -> dict[str, Any]:
        """A fifth column carries each box's row number."""
        rows = np.column_stack([np.reshape(boxes, (-1, 4)), np.arange(len(boxes))]).astype(
            np.float32
        )
        params = self.compose.processors["bboxes"].params
        labels = {name: list(range(len(rows))) for name in params.label_fields or ()}
        return {"bboxes": _converted(rows, "pascal_voc", params.format, size), **labels}

    def _moved_boxes(self, boxes: Any, size: tuple[int, ...]) -> tuple[Any, Any]:
        rows = np.reshape(np.asarray(boxes, np.float32), (-1, 5))
        rows = _converted(rows, self.compose.processors["bboxes"].params.format, "pascal_voc", size)
        return rows[:, :4].astype(np.float32), rows[:, 4].astype(np.int64)


def _converted(rows: Any, source: str, target: str, size: tuple[int, ...]) -> Any:
    from albumentations.core import bbox_utils

    shape = {"height": size[0], "width": size[1]}
    if source == target or len(rows) == 0:
        return rows
    if source != "albumentations":
        rows = bbox_utils.convert_bboxes_to_albumentations(rows, source, shape)
    if target != "albumentations":
        rows = bbox_utils.convert_bboxes_from_albumentations(rows, target, shape)
    return rows
