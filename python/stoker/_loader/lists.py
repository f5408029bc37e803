"""Batches in the form that detectors take: a list of images, and a list of dicts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from stoker import _core
from stoker._errors import ArgumentError
from stoker._loader.batch import batch_class
from stoker._pipeline.base import PipelineBase
from stoker._values import as_array

# With no select(), targets have these too where the source does, for torchvision's evaluation.
_EVALUATION_FIELDS = ("image_id", "area", "iscrowd", "original_size")
_OBJECT_SOURCES = ("coco", "yolo", "voc")
_IMAGE_KINDS = ("image", "clip")
_BACKGROUND = re.compile(r"background|^_*bg_*$|^n/a$", re.IGNORECASE)


def as_lists(
    pipeline: PipelineBase, options: dict[str, Any]
) -> tuple[_core.Pipeline, Callable[[list[Any]], Any]]:
    """Returns a pipeline that pads every field, and a function that unpads its batches."""
    info = pipeline._info
    if pipeline.batch_size is None or info.nesting:
        raise ArgumentError("loader: as_lists needs batch(), and no select(inputs=...).")
    kinds = pipeline.fields
    names = info.columns(options["on_error"] == "mask")
    if not info.has_selection:
        names += [name for name in _EVALUATION_FIELDS if name in kinds and name not in names]
    image = next((name for name in names if kinds.get(name) in _IMAGE_KINDS), None)
    if image is None:
        raise ArgumentError(f"loader: as_lists needs an image; the batch has {', '.join(names)}.")
    has_background = options.pop("zero_is_background", True) and "labels" in names
    check_labels = _ZeroLabelCheck.of(pipeline) if has_background else None
    padded = [name for name in names if kinds.get(name, "text") not in ("text", "bytes", "label")]
    selected = list(dict.fromkeys(names + [f"{name}_shape" for name in padded]))
    core = pipeline._then("ragged", fields=padded)._then("select", fields=selected)._core
    make = batch_class(("images", "targets"))

    def pack(values: list[Any]) -> Any:
        columns = dict(zip(selected, values, strict=True))
        for name in padded:
            columns[name] = unpadded(columns[name], as_array(columns[f"{name}_shape"]).tolist())
        if check_labels:
            check_labels(columns["labels"])
        if "image_id" in names and kinds["image_id"] != "text":  # evaluators use it as a key
            columns["image_id"] = [as_array(number).tolist() for number in columns["image_id"]]
        images = list(columns[image])
        rest = [name for name in names if name != image]
        return make(images, [{name: columns[name][i] for name in rest} for i in range(len(images))])

    return core, pack


def unpadded(rows: Any, shapes: list[list[int]]) -> list[Any]:
    return [rows[(i, *map(slice, shape))] for i, shape in enumerate(shapes)]


class _ZeroLabelCheck:
    """Refuses objects with the label 0, which torchvision's detectors take for background."""

    def __init__(self, name: str, has_contiguous: bool) -> None:
        self._name = name
        self._remedy = (
            "Open the source with contiguous=True, or start" if has_contiguous else "Start"
        )

    @classmethod
    def of(cls, pipeline: PipelineBase) -> _ZeroLabelCheck | None:
        """Raises if the source has such objects. Returns a check if only batches can show it."""
        info, labels = pipeline._info, pipeline._field("labels")
        is_from_hub = info.source == "huggingface" and "boxes" in pipeline.fields
        names = labels.classes if labels and ("iscrowd" in pipeline.fields or is_from_hub) else []
        if not names or _BACKGROUND.search(names[0]):
            return None
        if info.source in _OBJECT_SOURCES and info.source_argument("labels") is not None:
            return None  # the user chose each label
        check = cls(names[0], has_contiguous=not is_from_hub)
        if info.calls_user_code:  # which may well add 1 to the labels
            return check
        counts = _core.object_counts(pipeline._core)
        if counts is None or counts["labelled_zero"]:
            raise check._error()
        return None

    def __call__(self, labels: Iterable[Any]) -> None:
        if any((as_array(row) == 0).any() for row in labels):
            raise self._error()

    def _error(self) -> ArgumentError:
        return ArgumentError(
            f"loader: the class {self._name!r} has the label 0, which torchvision's detectors take "
            f"for the background. {self._remedy} classes= "
            'with "background". If your model has no background class, pass '
            "zero_is_background=False beside as_lists=True."
        )
